"""Controls that act on the selected trial."""

from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets
import pandas as pd

from tuneviz.api import Study
from tuneviz.errors import TunevizError
from tuneviz.search.events import CloneTrial, SegmentId
from tuneviz.search.steering import refusal
from tuneviz.settings.space import Point
from tuneviz.study.storage.store import Store
from tuneviz.views.history import PAUSED, TRAINING, History
from tuneviz.views.wording import count_text, counted, score_text
from tuneviz.widgets.components.entry import Entry
from tuneviz.widgets.components.labels import in_labels
from tuneviz.widgets.components.parts import (
    Note,
    button,
    column,
    is_shown,
    plain,
    replace_children,
    row,
    show_if,
)
from tuneviz.widgets.components.setting_row import SettingRow
from tuneviz.widgets.components.typed_text import parse_checked


class TrialControls(ipywidgets.Box):
    """What the editor shows is what trains, however the trial changes meanwhile.

    Args:
        study: Returns the study to act on.
        search_again: Fills the forms around the selection.
        on_change: Called after a command, and when new controls have been added.
    """

    def __init__(
        self,
        study: Callable[[], Study],
        search_again: Callable[[], None],
        on_change: Callable[[], None],
    ) -> None:
        self._study, self._on_change = study, on_change
        experiment = study().experiment
        self._can_clone = not refusal(CloneTrial(0), experiment.method, experiment.space)
        self._history: History
        self._trial: int | None = None
        self._point: Point = {}
        self._offered: dict[SettingRow, Entry] = {}
        """Each row, with the entry that it first showed."""
        self._about, self._source, self._note = Note(classes="tv-grow"), Note(), Note()
        self._rows = column(classes="tv-form")
        self._stop = button("Stop trial", self._stop_trial, "tv-urgent")
        self._edit = button("Edit…", partial(self._open_editor, clones=False))
        self._clone = button("Clone…", partial(self._open_editor, clones=True))
        self._again = button("Search again around this", partial(self._report, search_again))
        self._sends = [
            button(label, partial(self._send, clones=clones), "tv-primary tv-urgent")
            for label, clones in {
                "Change this trial": False,
                "Clone with these settings": True,
            }.items()
        ]
        choices = row(*self._sends, button("Cancel", lambda: show_if(False, self._editor)))
        self._editor = column(self._source, self._rows, choices, classes="tv-editor tv-hidden")
        bar = row(self._about, self._stop, self._edit, self._clone, self._again)
        super().__init__(
            [self._editor, self._note, bar], **plain(ipywidgets.Box, "tv-column tv-selection")
        )

    def show(self, history: History, trial: int | None, n_brushed: int) -> None:
        if trial != self._trial:
            show_if(False, self._editor)
            self._note.say("")
        self._history, self._trial = history, trial
        status, best = history.statuses.get(trial), self._best().score.dropna()
        chosen = []
        if trial is not None:
            score = "".join(f", best score {score_text(each)}" for each in best)
            chosen.append(f"Trial {trial}: {(status or 'no result yet').lower()}{score}.")
        if n_brushed:
            chosen.append(f"The brushes hold {counted(n_brushed, 'trial')}.")
        self._about.say(
            " ".join(chosen)
            or "Pick a trial in any chart or table to see what it does, and steer it."
        )
        show_if(trial is not None and status in (TRAINING, PAUSED, None), self._stop)
        show_if(status in (TRAINING, PAUSED), self._edit)
        show_if(len(best) and self._can_clone, self._clone)
        show_if(len(best) or n_brushed, self._again)

    def _best(self) -> pd.DataFrame:
        return self._history.ranking[self._history.ranking.trial == self._trial]

    def _report(self, action: Callable[[], None]) -> None:
        with self._note.reporting():
            action()

    def _stop_trial(self) -> None:
        if (trial := self._trial) is not None and is_shown(self._stop):
            with self._note.reporting():
                self._study().stop_trial(trial)
                self._on_change()
                self._note.say(f"Trial {trial} will train no further.")

    def _open_editor(self, clones: bool) -> None:
        history, space = self._history, self._history.space
        nodes = self._best() if clones else history.latest[history.latest.trial == self._trial]
        with self._note.reporting(), Store(self._study().folder) as store:
            segment = store.segment(SegmentId(*map(int, nodes[["trial", "segment"]].iloc[0])))
            self._point = point = space.coerce(segment.point)
            usual = {n: v for n, v in space.resolved(point).items() if space.applies(n, point)}
            self._offered = {}
            for name, value in (point | usual).items():
                field = space.field(name)
                if field.mutable and (
                    field.common or name in point or name not in space.schema.fields
                ):
                    brief = float(f"{value:.4g}") if isinstance(value, float) else value
                    shown = SettingRow(name, field, lambda _: None)
                    shown.show(entry := Entry.of(field, brief))
                    self._offered[shown] = entry
            steps = count_text(segment.end_steps)
            self._source.say(
                f"The weights and settings of its best score, at {steps} steps."
                if clones
                else f"Its settings at {steps} steps. They hold from its next segment on."
            )
            replace_children(self._rows, *self._offered)
            show_if(not clones, self._sends[0])
            show_if(clones, self._sends[1])
            self._on_change()
            show_if(True, self._editor)

    def _edits(self) -> dict[str, Any] | None:
        """Return what was typed, and all else that could drift; None if some text is at fault."""
        edits, is_sound = {}, True
        for each, first in self._offered.items():
            try:
                if each.entry != first:
                    edits[each.name] = parse_checked(each.field, each.entry.texts["value"])
                elif each.name in self._point:
                    edits[each.name] = self._point[each.name]
            except TunevizError as error:
                each.show(each.entry, str(error))
                is_sound = False
        return edits if is_sound else None

    def _send(self, clones: bool) -> None:
        # The editor closes as it acts, so a second click finds nothing to do.
        trial = self._trial
        if trial is None or not is_shown(self._editor) or (edits := self._edits()) is None:
            return
        with self._note.reporting():
            try:
                if clones:
                    self._study().clone(trial, edits, best=True)
                else:
                    self._study().edit(trial, edits)
            except TunevizError as error:
                fields = {each.name: each.field for each in self._offered}
                raise TunevizError(in_labels(str(error), fields)) from None
            show_if(False, self._editor)
            self._on_change()
            self._note.say(
                f"A clone of trial {trial} starts from the weights of its best score."
                if clones
                else f"Trial {trial} changes from its next segment on."
            )
