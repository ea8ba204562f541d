"""Which study is on screen, and the buttons that act on all of it."""

from functools import partial

import ipywidgets

from tuneviz.search.events import AddBudget
from tuneviz.search.steering import refusal
from tuneviz.settings.fields import Field
from tuneviz.widgets.components.export_control import STUDY_FORMATS, ExportControl
from tuneviz.widgets.components.parts import (
    Note,
    button,
    column,
    is_shown,
    make,
    plain,
    row,
    show_if,
)
from tuneviz.widgets.components.typed_text import parse_checked
from tuneviz.widgets.dashboard import status
from tuneviz.widgets.state.app_state import AppState

_STEPS = Field(label="More steps per trial", help="", type=int, default=0, low=0)
_TRIALS = Field(label="More trials", help="", type=int, default=0, low=0)


class StudyBar(ipywidgets.Box):
    def __init__(self, state: AppState) -> None:
        assert state.live
        self._state, self._live = state, state.live
        study, experiment = state.live.study, state.live.study.experiment
        self._title, self._note = make(ipywidgets.HTML, "tv-title tv-grow"), Note()
        self._stop = button("Stop", self._press_stop, "tv-urgent")
        self._resume = button("Resume", self._press_resume, "tv-primary tv-urgent")
        takes_steps, takes_trials = (
            not refusal(more, experiment.method, experiment.space)
            for more in (AddBudget(steps=1), AddBudget(trials=1))
        )
        steps = experiment.steps // 2 or 1 if takes_steps and experiment.problem.learns else 0
        trials = 0 if steps else 10
        self._steps = make(ipywidgets.Text, description=_STEPS.label, value=f"{steps:,}")
        self._trials = make(ipywidgets.Text, description=_TRIALS.label, value=f"{trials}")
        show_if(steps, self._steps)
        show_if(takes_trials, self._trials)
        add = button("Add", self._add_budget, "tv-primary tv-urgent")
        self._budget = row(self._steps, self._trials, add, classes="tv-panel tv-hidden")
        export = column(ExportControl(study.export, STUDY_FORMATS), classes="tv-panel tv-hidden")
        toggles = [
            button(label, partial(_toggle, panel))
            for label, panel in {"Add budget…": self._budget, "Export…": export}.items()
        ]
        show_if(takes_steps or takes_trials, toggles[0])
        super().__init__(
            [
                row(self._title, self._stop, self._resume, *toggles),
                self._budget,
                export,
                self._note,
            ],
            **plain(ipywidgets.Box, "tv-column tv-study"),
        )
        self._live.listeners.append(self._show)
        self._show()

    def _show(self) -> None:
        progress = self._live.progress
        self._title.value = status.title_html(self._live.study, progress)
        show_if(progress.status == "running", self._stop)
        show_if(progress.status in ("stopped", "failed"), self._resume)

    def _press_stop(self) -> None:
        with self._note.reporting():
            self._state.checked_study(self._live).stop(wait=False)
            self._state.refresh()

    def _press_resume(self) -> None:
        with self._note.reporting():
            if (study := self._state.checked_study(self._live)).status != "running":
                study.resume()
            self._state.refresh()

    def _add_budget(self) -> None:
        # The panel closes as it acts, so a second click finds nothing to do.
        if not is_shown(self._budget):
            return
        with self._note.reporting():
            steps = parse_checked(_STEPS, self._steps.value)
            trials = parse_checked(_TRIALS, self._trials.value)
            if not (steps or trials):
                self._note.warn("Give more steps, more trials, or both.")
                return
            self._state.checked_study(self._live).add_budget(steps=steps, trials=trials)
            show_if(False, self._budget)
            self._state.refresh()
            if self._live.progress.status in ("stopped", "failed"):
                self._note.say("Added. It will be used when the study resumes.")


def _toggle(panel: ipywidgets.DOMWidget) -> None:
    show_if(not is_shown(panel), panel)
