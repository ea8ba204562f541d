"""What came of a study: the verdict, retraining, and taking the agent away."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import ipywidgets

from tuneviz.api import Study
from tuneviz.study.analysis.retraining import Retraining, retrainings
from tuneviz.study.analysis.verdict import is_judged, unsealings
from tuneviz.views.performance import verdict_figures
from tuneviz.views.report import verdict_html
from tuneviz.widgets.builder.refit_card import RefitCard
from tuneviz.widgets.components.parts import (
    Note,
    button,
    card,
    column,
    heading,
    make,
    plain,
    replace_children,
    row,
    show_if,
    walk,
)
from tuneviz.widgets.components.table import DataTable
from tuneviz.widgets.live_chart import LiveChart
from tuneviz.widgets.state.app_state import AppState

CheckedStudy = Callable[[], Study]
"""Returns the study, or raises if another has taken its folder."""


class ResultsStep(ipywidgets.Box):
    """Showing it leaves the test period sealed."""

    def __init__(self, state: AppState) -> None:
        assert state.live
        super().__init__(**plain(ipywidgets.Box, "tv-column tv-results"))
        self._live, self._study = state.live, partial(state.checked_study, state.live)
        self._state = state
        self._shown: object = None

    def sync(self) -> None:
        """Start afresh whenever the winner may have changed."""
        progress, study = self._live.progress, self._live.study
        is_running, has_score = progress.status == "running", progress.best_score is not None
        wanted = has_score, is_running or (progress.segments_done, self._live.history.winner)
        if wanted == self._shown:
            for each in walk(self):
                if isinstance(each, _RetrainingPanel | RefitCard):
                    each.refresh()
            return
        self._shown, cards = wanted, []
        if not has_score:
            cards.append(Note("No result has a score yet.", "tv-nothing"))
        elif is_running:
            text = "The winner may still change, so this waits until the study ends or is stopped."
            cards += [card("Is the winner real?", Note(text)), _take_away_card(self._study)]
        else:
            problem, is_refit = (
                study.experiment.problem,
                not study.experiment.space.evaluation().holdout,
            )
            cards += [_VerdictCard(self._study)] if problem.has_verdict and not is_refit else []
            cards.append(_take_away_card(self._study))
            cards += [] if is_refit else [_RetrainingCard(self._study)]
            cards += [RefitCard(self._state)] if problem.makes_agents and not is_refit else []
        replace_children(self, *cards)


class _VerdictCard(ipywidgets.Box):
    def __init__(self, checked: CheckedStudy) -> None:
        self._study, self._note, self._body, study = checked, Note(), column(), checked()
        label = "Unseal the test period"
        about = (
            "The test bars have had no part in training or in choosing the winner. They are a fair "
            "test only once, so finish tuning first."
        )
        if is_judged(study):
            label, about = "Look again", "This winner has had its verdict, which will not change."
        elif unsealings(study):
            label = "Test the new winner"
            about = (
                "Another winner has been tried on the test bars, so this one faces a higher bar."
            )
        self._offer = row(button(label, self._show_verdict, "tv-primary"), Note(about))
        children = heading("Is the winner real?"), self._offer, self._note, self._body
        super().__init__(children, **plain(ipywidgets.Box, "tv-column tv-card"))

    def _show_verdict(self) -> None:
        # A double click must not count as two looks.
        if self._body.children:
            return
        with self._note.reporting():
            self._note.wait("Trading the test period, and checking it in backtrader…")
            verdict = self._study().verdict()
            charts = []
            for name, figure in verdict_figures(verdict).items():
                charts.append(make(LiveChart, f"tv-{name}"))
                charts[-1].show(figure)
            replace_children(
                self._body, make(ipywidgets.HTML, value=verdict_html(verdict)), *charts
            )
            show_if(False, self._offer)
            self._note.say("")


class _RetrainingCard(ipywidgets.Box):
    def __init__(self, checked: CheckedStudy) -> None:
        self._note, self._runs, study = Note(), column(), checked()
        self._shown: dict[Path, _RetrainingPanel] = {}
        starts: dict[str, Callable[[], Retraining]] = {
            "Replay on 5 fresh seeds": lambda: Retraining(checked().replay(seeds=5))
        }
        if study.experiment.problem.has_verdict:
            starts["Walk forward in 4 folds"] = lambda: checked().walk_forward(folds=4)
        buttons = [button(label, partial(self._start, start)) for label, start in starts.items()]
        if not study.experiment.problem.learns:
            show_if(False, buttons[0])
        hint = "Run the winner's settings again, in the background."
        if study.experiment.problem.has_verdict:
            hint += " These are scored before the test period, and are no part of the verdict."
        title = heading("Does it repeat?", hint)
        super().__init__(
            [title, row(*buttons), self._note, self._runs],
            **plain(ipywidgets.Box, "tv-column tv-card"),
        )
        for retraining in retrainings(study):
            self._show(retraining)

    def _start(self, start: Callable[[], Retraining]) -> None:
        with self._note.reporting():
            self._show(start())

    def _show(self, retraining: Retraining) -> None:
        if (folder := retraining.study.folder) not in self._shown:
            self._shown[folder] = _RetrainingPanel(retraining)
            self._runs.children = tuple(self._shown.values())
        self._shown[folder].refresh()


class _RetrainingPanel(ipywidgets.Box):
    def __init__(self, retraining: Retraining) -> None:
        self._retraining, self._note = retraining, Note()
        self._table = make(DataTable, label=retraining.title)
        self._stop = button("Stop", partial(retraining.study.stop, wait=False))
        self._progress: object = None
        children = row(heading(retraining.title), self._stop), self._note, self._table
        super().__init__(children, **plain(ipywidgets.Box, "tv-column tv-panel tv-retraining"))

    def refresh(self) -> None:
        if (progress := self._retraining.progress()) == self._progress:
            return
        self._progress, rows = progress, self._retraining.table_text()
        self._table.show(rows)
        self._note.say(self._retraining.sentence)
        show_if(len(rows), self._table)
        show_if(progress.status == "running", self._stop)


def _take_away_card(checked: CheckedStudy) -> ipywidgets.Box:
    note, study = Note(), checked()
    name = study.folder.name

    def save_agent(path: str) -> None:
        folder = checked().best().save(path)
        note.say(f"Saved. Open it with `tv.load_agent({str(folder)!r})`.")

    def report(path: str) -> None:
        note.offer(checked().report(path), "Wrote")

    def writer(label: str, what: str, path: str, write: Callable[[str], None]) -> ipywidgets.Box:
        field = make(ipywidgets.Text, "tv-wide", description=what, value=path)

        def act() -> None:
            with note.reporting():
                note.wait("Writing…")
                write(field.value.strip() or path)

        return row(field, button(label, act))

    rows = [writer("Write the report", "HTML file", f"{name}.html", report)]
    if study.experiment.problem.makes_agents:
        rows.insert(0, writer("Save the agent", "Folder", f"{name}-agent", save_agent))
    hint = (
        "The report holds the verdict once this winner has had one."
        if study.experiment.problem.has_verdict
        else ""
    )
    return card("Take it away", *rows, note, hint=hint)
