"""A chart's drawing, kept apart from its rows so that rows can be streamed into it."""

import json
import textwrap
from collections.abc import Callable, Mapping
from typing import Any

import altair as alt
import attrs
import pandas as pd

from tuneviz.views.theme import themed

PICKED = "picked"
"""The Vega parameter that holds the selected trial, or -1."""
IS_PICKED = f"datum.trial === {PICKED}"


@attrs.frozen
class Figure:
    """Two figures are equal when they differ only in their rows."""

    draw: Callable[..., alt.TopLevelMixin]
    """Builds the chart from `arguments`, naming its tables with `table`."""
    arguments: tuple[Any, ...]
    tables: Mapping[str, pd.DataFrame] = attrs.field(eq=False)
    caption: str = attrs.field(default="", eq=False)
    """How to read it, where that depends on the rows."""

    @staticmethod
    def of(chart: alt.TopLevelMixin) -> "Figure":
        """Wrap any Altair chart, less the light theme that `themed` may have given it."""
        bare = chart.copy(deep=False)
        bare.config = alt.Undefined
        return Figure(lambda: bare, (), {})

    def frame(self) -> alt.TopLevelMixin:
        """Return the chart without its rows."""
        return self.draw(*self.arguments).add_params(alt.param(name=PICKED, value=-1))

    def chart(self) -> alt.TopLevelMixin:
        """Return a plain Altair chart that holds its rows."""
        chart = themed(self.frame())
        if self.caption:
            chart.description = f"{chart.description}. {self.caption}"
        chart.datasets = {
            name: json.loads(rows.to_json(orient="records", double_precision=15))
            for name, rows in self.tables.items()
        }
        return chart


def table(name: str) -> alt.Chart:
    return alt.Chart(alt.NamedData(name=name))


def by_pick(picked: float, others: float, usual: float | str) -> alt.ExprRef:
    """Return a mark property for the selected trial, for the others, and with none selected."""
    return alt.ExprRef(f"{PICKED} < 0 ? {usual} : {IS_PICKED} ? {picked} : {others}")


def while_empty(name: str, text: str) -> alt.Chart:
    """Return a layer that shows `text` until the named table has rows."""
    return (
        alt.Chart(alt.InlineData(values=[{}]))
        .transform_filter(f"length(data('{name}')) === 0")
        .mark_text(text=text, fontSize=13, opacity=0.65)
    )


def labels(name: str, channels: list[Any], along: str = "", **mark: Any) -> list[alt.Chart]:
    """Return layers that write each row's `text`, readable over lines.

    Labels that are placed `along` a field of the x axis lean away from the nearer edge.
    """
    if along:
        mark["align"] = alt.ExprRef(f"scale('x', datum.{along}) < width / 3 ? 'left' : 'right'")
    return [
        table(name).mark_text(style=style, **mark).encode(*channels, text="text:N")
        for style in ("halo", "ink")
    ]


def panels(charts: list[Any], description: str, columns: int = 3) -> alt.ConcatChart:
    """Set small charts side by side, in rows."""
    nothing = alt.Chart(alt.InlineData(values=[{}])).mark_text(text="No setting is searched")
    return alt.concat(*charts or [nothing], columns=columns, spacing=24, description=description)


def steps_axis(ticks: int = 8) -> alt.X:
    return alt.X("steps:Q", title="Training steps", axis=counting_axis(ticks))


def value_axis(field: str, title: str, padding: int = 10) -> alt.Y:
    # Left to itself, Vega rounds the label of a lone value to a whole number.
    axis = alt.Axis(format=",.7~g")
    lines = textwrap.wrap(title, 36) if len(title) < 72 and "," in title else title
    return alt.Y(f"{field}:Q", title=lines, axis=axis, scale=alt.Scale(zero=False, padding=padding))


def counting_axis(ticks: int) -> alt.Axis:
    label = "format(datum.value, datum.value < 1000 ? '~g' : '~s')"
    return alt.Axis(labelExpr=label, tickCount=ticks, grid=False)


def score_colours() -> alt.Scale:
    """Viridis, less the ends that vanish on a white or a black page."""
    return alt.Scale(scheme=alt.SchemeParams("viridis", extent=[0.12, 0.92]))


def trial_tooltip() -> alt.Tooltip:
    return alt.Tooltip("trial:Q", title="Trial")


def zoom() -> alt.Parameter:
    # A bare wheel must go on scrolling the notebook. A pinch arrives with ctrlKey set.
    return alt.selection_interval(
        name="zoom", bind="scales", zoom="wheel![event.ctrlKey || event.metaKey]"
    )
