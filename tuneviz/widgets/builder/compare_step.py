"""Every study in a folder, side by side."""

import html
from datetime import datetime
from functools import partial
from pathlib import Path

import ipywidgets

from tuneviz.api import Study
from tuneviz.errors import TunevizError
from tuneviz.study.process.progress import Progress
from tuneviz.study.storage.store import DATABASE
from tuneviz.views.comparison import comparison
from tuneviz.views.wording import score_text, subject_text
from tuneviz.widgets.components.parts import (
    Note,
    as_label,
    button,
    card,
    close_tree,
    column,
    make,
    on_edit,
    plain,
    show_if,
)
from tuneviz.widgets.dashboard.status import state_html
from tuneviz.widgets.live_chart import LiveChart
from tuneviz.widgets.state.app_state import AppState
from tuneviz.widgets.state.live_study import study_id

MAX_LISTED = 30
N_TICKED_AT_FIRST = 4


class _StudyRow(ipywidgets.Box):
    def __init__(self, folder: Path, is_ticked: bool, opener: ipywidgets.Button) -> None:
        self.folder = folder
        self.study: Study | None = None
        self.progress: Progress | None = None
        self.tick = make(
            ipywidgets.Checkbox, description=as_label(folder.name), value=is_ticked, indent=False
        )
        self._facts = make(ipywidgets.HTML, "tv-facts")
        super().__init__([self.tick, self._facts, opener], **plain(ipywidgets.Box, "tv-listed"))

    def refresh(self) -> None:
        try:
            self.study = self.study or Study.open(self.folder)
            self.progress = progress = self.study.progress()
        except TunevizError as error:
            self.study, self._facts.value = None, f"<small>{html.escape(str(error))}</small>"
            return
        best = (
            "No score" if progress.best_score is None else f"Best {score_text(progress.best_score)}"
        )
        changed = datetime.fromtimestamp((self.folder / DATABASE).stat().st_mtime)
        facts = best, f"on {subject_text(self.study.experiment)}", f"{changed:%Y-%m-%d %H:%M}"
        self._facts.value = f"<span>{state_html(progress)}</span>" + "".join(
            f"<span>{html.escape(fact)}</span>" for fact in facts
        )


class CompareStep(ipywidgets.Box):
    def __init__(self, state: AppState) -> None:
        self._state, self._folder = state, state.draft.folder
        self._rows: dict[tuple[Path, str | None], _StudyRow] = {}
        self._drawn: object = None
        self._list, self._note = column(classes="tv-studies"), Note()
        self._chart = make(LiveChart, "tv-comparison")
        self._chart_card = card(
            "Best score so far",
            self._chart,
            hint="Only studies with the same bars and costs share a chart.",
        )
        hint = f"in `{self._folder}`, newest first. Open also fills the forms."
        listing = card("Studies", self._list, self._note, hint=hint)
        super().__init__([listing, self._chart_card], **plain(ipywidgets.Box, "tv-column"))

    def sync(self) -> None:
        files = sorted(self._folder.glob(f"*/{DATABASE}"), key=lambda file: -file.stat().st_mtime)
        keys = [(file.parent, study_id(file.parent)) for file in files[:MAX_LISTED]]
        new = {
            key: self._row(key[0], place < N_TICKED_AT_FIRST)
            for place, key in enumerate(keys)
            if key not in self._rows
        }
        gone = [self._rows.pop(key) for key in list(self._rows) if key not in keys]
        # Rows keep their places, or a click could land on another study.
        self._rows = new | self._rows
        self._list.children = list(self._rows.values())
        for row in gone:
            close_tree(row)
        for row in self._rows.values():
            row.refresh()
        self._draw()

    def _row(self, folder: Path, is_ticked: bool) -> _StudyRow:
        row = _StudyRow(folder, is_ticked, button("Open", partial(self._open, folder)))
        on_edit(row.tick, self._draw)
        return row

    def _draw(self) -> None:
        chosen = [(row.study, row.progress) for row in self._rows.values() if row.tick.value]
        if chosen == self._drawn:
            return
        self._drawn, is_drawn = chosen, False
        with self._note.reporting():
            if studies := [study for study, _ in chosen if study]:
                self._chart.show(comparison(studies))
                is_drawn = True
            else:
                self._note.say(
                    "Tick the studies to compare." if self._rows else "There are none yet."
                )
        show_if(is_drawn, self._chart_card)

    def _open(self, folder: Path) -> None:
        with self._note.reporting():
            self._state.open(folder)
