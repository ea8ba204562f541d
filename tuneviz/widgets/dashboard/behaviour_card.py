"""The selected trial at work on the validation period."""

import sys
import threading
from typing import NamedTuple

import ipywidgets

from tuneviz.api import Study
from tuneviz.search.events import SegmentId
from tuneviz.study.process.machine import WORKER_BYTES, free_bytes
from tuneviz.views import behaviour
from tuneviz.widgets.components.parts import Note, button, column, make, plain, row, show_if
from tuneviz.widgets.live_chart import LiveChart


class _Subject(NamedTuple):
    id: SegmentId
    is_chosen: bool


class BehaviourCard(ipywidgets.Box):
    """It trades on a thread of its own, so that the rest of the page goes on answering."""

    def __init__(self, study: Study) -> None:
        self._study, self._note = study, Note(classes="tv-grow")
        self._lock = threading.Lock()
        self._wanted: _Subject | None = None
        self._shown: _Subject | None = None
        self.worker: threading.Thread | None = None
        self._title = make(ipywidgets.HTML, "tv-heading")
        self._anyway = button("Trade it here", self._start, "tv-hidden")
        self._charts = row(classes="tv-split tv-hidden")
        super().__init__(
            [self._title, column(row(self._note, self._anyway), self._charts)],
            **plain(ipywidgets.Box, "tv-column tv-card tv-behaviour tv-hidden"),
        )

    def show(self, id: SegmentId | None, *, is_chosen: bool = False) -> None:
        """Show nothing, or a trial by its best segment or the one that was chosen on the front."""
        before, self._wanted = self._wanted, id and _Subject(id, is_chosen)
        show_if(id, self)
        if not id or self._wanted == before:
            return
        if not before or is_chosen or before.is_chosen or before.id.trial != id.trial:
            self._shown = None
            weights = "the point that you chose" if is_chosen else "its best score"
            has_folds = self._study.experiment.space.evaluation().folds > 1
            period = "the last fold of validation" if has_folds else "the validation period"
            self._title.value = (
                f'<span role="heading" aria-level="3">What trial {id.trial} does</span> '
                f"<small>on {period}, with the weights of {weights}</small>"
            )
            self._note.wait("Trading the validation period…")
            show_if(False, self._charts)
        needs_library = self._study.experiment.problem.uses_tensorflow
        if needs_library and "tensorflow" not in sys.modules and free_bytes() < WORKER_BYTES:
            self._note.say("This loads TensorFlow into the kernel, and memory is short.")
            show_if(True, self._anyway)
        else:
            self._start()

    def _start(self) -> None:
        show_if(False, self._anyway)
        with self._lock:
            if self.worker is None:
                self.worker = threading.Thread(target=self._work, name="tuneviz trial", daemon=True)
                self.worker.start()

    def _work(self) -> None:
        while True:
            with self._lock:
                if (wanted := self._wanted) in (None, self._shown) or not self.comm:
                    self.worker = None
                    return
                self._shown = wanted
            assert wanted
            try:
                run = self._study.backtest(None if wanted.is_chosen else wanted.id.trial)
                figures = behaviour.behaviour_figures(run)
            except Exception as error:
                if self._wanted == wanted:
                    self._note.warn(str(error))
                continue
            if self._wanted and self._wanted.id.trial == wanted.id.trial:
                self._charts.children = self._charts.children or [
                    make(LiveChart, f"tv-part tv-trial-{name}") for name in figures
                ]
                for chart, figure in zip(self._charts.children, figures.values(), strict=True):
                    chart.show(figure)
                self._note.say(repr(run))
                show_if(True, self._charts)
