"""Parallel coordinates, with a brush on every axis."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from tuneviz.settings.distributions import Uniform
from tuneviz.views.axes import Axis
from tuneviz.views.figure import (
    IS_PICKED,
    PICKED,
    Figure,
    labels,
    score_colours,
    table,
    trial_tooltip,
    while_empty,
)
from tuneviz.views.history import History
from tuneviz.views.theme import BLUE, GREY, WIDTH

MAX_LINES = 400


def parallel(history: History, picked: int | None = None, axes: Sequence[Axis] = ()) -> Figure:
    """Pass earlier `axes` to hold them still under a brush. Results beyond them sit at the ends."""
    runs = history.runs(picked, MAX_LINES)
    axes, rows = axes or parallel_axes(history), history.results.loc[runs.index]
    # Every vertex carries its line's place on all axes, so that a brush can test the whole line.
    lines = runs[["trial", "score", "run"]].assign(
        **{f"u{place}": axis.units(rows).clip(0, 1) for place, axis in enumerate(axes)}
    )
    vertices = pd.concat(
        lines.assign(axis=place, unit=lines[f"u{place}"], setting=axis.title, text=axis.texts(rows))
        for place, axis in enumerate(axes)
    )
    ticks = pd.DataFrame(
        [
            (place, unit, text + _beyond(unit, axis.units(rows)))
            for place, axis in enumerate(axes)
            for unit, text in axis.ticks(10)
        ],
        columns=["axis", "unit", "text"],
    )
    tables = {"vertices": vertices.dropna(subset="unit"), "ticks": ticks}
    return Figure(_draw, (tuple(axis.title for axis in axes),), tables)


def brushed(
    history: History, brushes: Mapping[str, Any], axes: Sequence[Axis] = ()
) -> pd.DataFrame:
    """Return the results inside the chart's brushes, given as ranges by parameter name."""
    rows = history.results.loc[history.settled.index]
    inside = [
        axis.units(rows).clip(0, 1).between(*sorted(ends))
        for place, axis in enumerate(axes or parallel_axes(history))
        if (ends := brushes.get(f"brush{place}"))
    ]
    return rows[np.logical_and.reduce(inside)] if inside else rows[:0]


def parallel_axes(history: History) -> list[Axis]:
    scores = history.settled.score
    low, high = (scores.min(), scores.max()) if len(scores) else (0, 1)
    margin = 0 if high > low else max(abs(low), 1)
    return [
        *history.axes,
        Axis("score", "score", "Best score", Uniform(low - margin, high + margin)),
    ]


def _beyond(unit: float, units: pd.Series) -> str:
    if unit == 1 and units.max() > 1:
        return " or more"
    return " or less" if unit == 0 and units.min() < 0 else ""


def _draw(titles: tuple[str, ...]) -> alt.LayerChart:
    places = range(len(titles))
    x = alt.X("axis:Q", axis=None, scale=alt.Scale(domain=[-0.3, len(titles) - 0.7], nice=False))
    heights = {"axis": None, "scale": alt.Scale(domain=[-0.04, 1.12], nice=False)}
    y = alt.Y("unit:Q", **heights)
    brushes = [
        alt.selection_interval(
            name=f"brush{place}",
            encodings=["y"],
            on=f"[pointerdown[event.item && event.item.datum && event.item.datum.axis === {place}]"
            ", window:pointerup] > window:pointermove!",
            translate=False,
            zoom=False,
            # Vega's own rectangle would span every axis.
            mark=alt.BrushConfig(fillOpacity=0, strokeOpacity=0),
        )
        for place in places
    ]
    inside = " && ".join(
        f"(!brush{n}.unit || (isValid(datum.u{n}) && inrange(datum.u{n}, brush{n}.unit)))"
        for n in places
    )
    opacity = f"!({inside}) ? 0.05 : {PICKED} < 0 ? 0.8 : {IS_PICKED} ? 1 : 0.25"
    posts = alt.Chart(
        alt.InlineData(values=[{"axis": n, "text": text} for n, text in enumerate(titles)])
    ).encode(x)
    vertices = table("vertices").encode(
        x, y, alt.Color("score:Q", scale=score_colours(), legend=None)
    )
    return alt.layer(
        posts.mark_rule(color=GREY).encode(y=alt.YDatum(0, **heights), y2=alt.datum(1)),
        posts.transform_calculate(
            ends=f"[{', '.join(f'brush{n}.unit' for n in places)}][datum.axis]"
        )
        .transform_filter("isValid(datum.ends)")
        .transform_calculate(unit="datum.ends[0]", end="datum.ends[1]")
        .mark_rule(color=BLUE, strokeWidth=18, opacity=0.35)
        .encode(y, y2="end:Q"),
        vertices.mark_line(
            interpolate="monotone",
            opacity=alt.ExprRef(opacity),
            strokeWidth=alt.ExprRef(f"{IS_PICKED} ? 4 : 1.75"),
            cursor="pointer",
        ).encode(detail="run:N", tooltip=[trial_tooltip()]),
        # Vega-Lite lets a mark feel the pointer only if it has a tooltip.
        posts.mark_rule(
            strokeWidth=36, opacity=0.001, cursor="ns-resize", tooltip="Drag to filter"
        ).encode(y=alt.YDatum(-0.04, **heights), y2=alt.datum(1.04)),
        vertices.mark_circle(size=40, opacity=alt.ExprRef(opacity))
        .encode(
            tooltip=[
                trial_tooltip(),
                alt.Tooltip("setting:N", title="Axis"),
                alt.Tooltip("text:N", title="Value"),
                alt.Tooltip("score:Q", title="Score", format=".4~g"),
            ]
        )
        .add_params(*brushes),
        *labels("ticks", [x, y], align="left", dx=12, limit=90),
        posts.mark_text(fontWeight=600, limit=alt.ExprRef(f"width / {len(titles)} - 8")).encode(
            y=alt.YDatum(1.09, **heights), text="text:N"
        ),
        while_empty("vertices", "No scores yet").encode(y=alt.YDatum(0.75, **heights)),
    ).properties(
        width=WIDTH,
        height=320,
        description="Each line joins a trial's settings to the best score that they gave.",
    )
