"""Each setting over the course of training."""

import altair as alt
import pandas as pd

from tuneviz.views.axes import Axis
from tuneviz.views.figure import Figure, by_pick, panels, steps_axis, table, trial_tooltip
from tuneviz.views.history import History
from tuneviz.views.theme import GOLD, PANEL_WIDTH

MAX_NODES = 1000


def schedules(history: History, picked: int | None = None) -> Figure:
    nodes, ancestry = history.shown(picked, MAX_NODES), history.ancestry
    # A value holds from the start of its segment, so the winner's line needs a point at zero.
    path = pd.concat([ancestry[:1].assign(steps=0), ancestry])
    tables = {
        "spans": nodes[["trial", "start_steps", "steps", "colour"]].assign(
            **history.setting_columns(nodes)
        ),
        "winner": path[["steps"]].assign(**history.setting_columns(path)),
    }
    return Figure(_draw, (history.axes,), tables)


def _draw(axes: tuple[Axis, ...]) -> alt.ConcatChart:
    def panel(axis: Axis, field: str) -> alt.LayerChart:
        x, y = steps_axis(ticks=4), axis.encode(alt.Y, field)
        applies = f"isValid(datum.{field})"
        return alt.layer(
            table("winner")
            .transform_filter(applies)
            .mark_line(color=GOLD, strokeWidth=7, opacity=0.6, interpolate="step-before")
            .encode(x, y),
            table("spans")
            .transform_filter(applies)
            .mark_rule(strokeWidth=by_pick(4, 2, 2), opacity=by_pick(1, 0.2, 0.9), cursor="pointer")
            .encode(
                x,
                y,
                x2="start_steps:Q",
                color=alt.Color("colour:N", scale=None),
                tooltip=[trial_tooltip(), axis.tooltip(field)],
            ),
        ).properties(width=PANEL_WIDTH, height=210)

    return panels(
        [panel(axis, f"v{place}") for place, axis in enumerate(axes)],
        "Each setting against training steps, with the schedule that made the winner in gold.",
    )
