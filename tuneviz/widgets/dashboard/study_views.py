"""A study's linked charts and tables."""

import threading
from collections.abc import Callable
from typing import Any

import ipywidgets
import pandas as pd
import traitlets

from tuneviz.views import effects, standings
from tuneviz.views.axes import Axis
from tuneviz.views.curves import curves, has_band, metric_title
from tuneviz.views.family import family
from tuneviz.views.figure import Figure
from tuneviz.views.history import History
from tuneviz.views.parallel import brushed, parallel, parallel_axes
from tuneviz.views.schedules import schedules
from tuneviz.widgets.components import parts
from tuneviz.widgets.components.parts import (
    Note,
    card,
    column,
    heading,
    make,
    on_edit,
    row,
    show_if,
)
from tuneviz.widgets.components.table import DataTable
from tuneviz.widgets.live_chart import LiveChart


class StudyViews(ipywidgets.Box):
    """A trial that is picked in one view is picked in all. `middle` sits between the rows."""

    trial = traitlets.Int(None, allow_none=True)

    def __init__(self, history: History, middle: list[Any]) -> None:
        super().__init__(**parts.plain(ipywidgets.Box, "tv-column"))
        self.history = history
        self._lock = threading.RLock()
        self._charts: list[LiveChart] = []
        self._brushed_axes: list[Axis] = []
        self._metric = make(ipywidgets.Dropdown, description="Show", options=[("Score", "score")])
        self._every = make(ipywidgets.Checkbox, description="Every line", indent=False)
        self.curves = self._chart(
            lambda h, trial: curves(h, self._metric.value, trial, every_line=self._every.value),
            "curves",
            pictured=True,
        )
        self.parallel = self._chart(lambda h, trial: parallel(h, trial, self._axes()), "parallel")
        self.leaders, self.feed, self.failures = map(
            self._table, ("Leaderboard", "Mutations", "Failures")
        )
        self._failure_card = card("Failures", self.failures, classes="tv-failures")
        self.ratings = self._chart(
            lambda h, trial: curves(h, "elo" if "elo" in h.metrics else "score", trial), "ratings"
        )

        effect_pages = {
            "Parallel coordinates": column(
                Note("Drag along an axis to filter; double-click to clear."), self.parallel
            ),
            "Importance": column(
                self._chart(lambda h, _: effects.importance(h), "importance"),
                self._chart(effects.scatter, "scatter"),
            ),
        }
        pages = {
            "Family tree": column(
                self._chart(
                    lambda h, trial: family(h, trial, every_line=self._every.value), "family"
                ),
                self.ratings,
            ),
            "Schedules": column(
                Note(
                    "Each trial's settings as it trains. Gold is the schedule that made the winner."
                ),
                self._chart(schedules, "schedules"),
            ),
        }
        if history.evolves:
            side = card("Mutations", self.feed, hint="newest first", classes="tv-side tv-feed")
            pages |= {"Leaderboard": self.leaders} | effect_pages
        else:
            side = card("Leaderboard", self.leaders, classes="tv-side")
            pages = effect_pages | {
                "Clones and edits": column(
                    self.feed, pages["Family tree"], pages["Schedules"], classes="tv-feed"
                )
            }
        title = heading("Learning curves")
        main = column(row(title, self._every, self._metric), self.curves, classes="tv-card tv-main")
        self.children = [
            self._failure_card,
            row(main, side, classes="tv-split"),
            *middle,
            parts.tabs(pages, "tv-card"),
        ]
        on_edit(self._metric, self.curves.refresh)
        on_edit(self._every, self.show)
        self.observe(lambda _: self.show(), "trial")
        self.show(history)

    def show(self, history: History | None = None) -> None:
        # New results and the user's picks arrive on different threads.
        with self._lock:
            self.history = history or self.history
            self._draw(self.history)

    def brushed(self) -> pd.DataFrame:
        """Return the results inside the brushes of the parallel coordinates."""
        return brushed(self.history, self.parallel.brushes, self._axes())

    def _axes(self) -> list[Axis]:
        """The axes stand still while they are brushed, so that a brush keeps its meaning."""
        if not (self.parallel.brushes and self._brushed_axes):
            self._brushed_axes = parallel_axes(self.history)
        return self._brushed_axes

    def _draw(self, history: History) -> None:
        options = [("Score", "score"), *((metric_title(history, m), m) for m in history.metrics)]
        if list(self._metric.options) != options:
            chosen, self._metric.options = self._metric.value, options
            self._metric.value = chosen
        for chart in self._charts:
            chart.refresh()
        show_if(history.is_crowded, self._every)
        self._fill(self.leaders, standings.leaders(history, self.trial), "No results yet.")
        nothing = (
            "Weak trials will copy strong ones here."
            if history.evolves
            else "No clones or edits yet."
        )
        self._fill(
            self.feed,
            standings.mutation_feed(history, self.trial),
            nothing
            if self.trial is None
            else f"Trial {self.trial} has not copied, been copied or changed.",
        )
        failures = standings.failures(history)
        self._fill(self.failures, failures)
        show_if(len(failures), self._failure_card)
        show_if("elo" in history.metrics, self.ratings)

    def _fill(self, table: DataTable, rows: pd.DataFrame, empty: str = "") -> None:
        coloured = self._every.value or not has_band(self.history)  # as the curves are
        trials = self.history.with_colours(rows.index.to_frame(), self.trial, coloured=coloured)
        table.show(rows, empty, list(trials.colour))

    def _chart(
        self, view: Callable[[History, int | None], Figure], name: str, **traits: Any
    ) -> LiveChart:
        chart = make(
            LiveChart, f"tv-{name}", source=lambda: view(self.history, self.trial), **traits
        )
        traitlets.link((self, "trial"), (chart, "trial"))
        self._charts.append(chart)
        return chart

    def _table(self, label: str) -> DataTable:
        table = make(DataTable, label=label)
        traitlets.link((self, "trial"), (table, "trial"))
        return table
