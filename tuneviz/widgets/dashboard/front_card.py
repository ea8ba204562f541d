"""The Pareto front, on which a click chooses the winner."""

from functools import partial

import ipywidgets

from tuneviz.views.front import FRONT, front
from tuneviz.widgets.components.parts import Note, button, heading, make, plain, row, show_if
from tuneviz.widgets.live_chart import LiveChart
from tuneviz.widgets.state.app_state import AppState


class FrontCard(ipywidgets.Box):
    def __init__(self, state: AppState) -> None:
        assert state.live
        self._state, self._live = state, state.live
        self._winner, self._problem = Note(classes="tv-grow"), Note()
        self._undo = button("Let the first metric choose", partial(self._choose, None))
        self.chart = make(LiveChart, "tv-front", source=lambda: front(self._live.history))
        title = heading("The front", "Click a point on it to make that the winner.")
        super().__init__(
            [title, self.chart, row(self._winner, self._undo), self._problem],
            **plain(ipywidgets.Box, "tv-column tv-card"),
        )
        self.chart.observe(lambda _: self._click(), "clicked")
        self._live.listeners.append(self._show)
        self._show()

    def _show(self) -> None:
        winner, is_chosen = self._live.history.winner, self._live.progress.chosen
        self.chart.refresh()
        show_if(is_chosen, self._undo)
        if winner:
            why = "your choice" if is_chosen else "the best by the first metric"
            self._winner.say(
                f"The verdict tests trial {winner.trial}, segment {winner.segment}: {why}."
            )

    def _click(self) -> None:
        if (point := self.chart.clicked).get("kind") == FRONT:
            self._choose((point["trial"], point["segment"]))

    def _choose(self, id: tuple[int, int] | None) -> None:
        with self._problem.reporting():
            self._state.checked_study(self._live).choose(id)
            self._state.refresh()
