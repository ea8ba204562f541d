"""Who descends from whom."""

import altair as alt

from tuneviz.views.figure import (
    PICKED,
    Figure,
    by_pick,
    score_colours,
    steps_axis,
    table,
    trial_tooltip,
    while_empty,
)
from tuneviz.views.history import History, sampled
from tuneviz.views.theme import GOLD, GREY, RED, WIDTH

MAX_NODES = 2000


def family(history: History, picked: int | None = None) -> Figure:
    nodes = history.shown(picked, MAX_NODES)
    copies = sampled(nodes[nodes.copied], MAX_NODES // 10)
    tables = {
        "nodes": nodes[["trial", "segment", "steps", "score", "run"]],
        "links": copies[["trial", "steps", "parent_trial", "start_steps"]],
        "ancestry": history.ancestry[["trial", "steps"]],
    }
    lanes = min(max(len(history.latest), 8), 20)
    return Figure(_draw, (history.score_label, 90 + 26 * lanes), tables)


def _draw(score_label: str, height: int) -> alt.LayerChart:
    x = steps_axis().scale(zero=False, nice=False, padding=16)
    lane = alt.Y(
        "trial:Q",
        title="Trial",
        scale=alt.Scale(reverse=True, zero=False, nice=False, padding=14),
        axis=alt.Axis(tickMinStep=1, format="d", grid=False, ticks=False, tickCount=height // 26),
    )
    nodes = table("nodes").encode(x, lane)
    size = "clamp(22000 / length(data('nodes')), 12, 170)"
    about = [trial_tooltip(), alt.Tooltip("segment:Q", title="Segment")]
    return alt.layer(
        table("ancestry")
        .mark_line(color=GOLD, strokeWidth=10, opacity=0.55, strokeCap="round", strokeJoin="round")
        .encode(x, lane),
        nodes.mark_line(color=GREY, strokeWidth=2, opacity=by_pick(1, 0.25, 0.7)).encode(
            detail="run:N"
        ),
        table("links")
        .mark_rule(color=GREY, strokeWidth=1.5, strokeDash=[4, 3], opacity=by_pick(1, 0.25, 0.9))
        .encode(x, lane, x2="start_steps:Q", y2="parent_trial:Q"),
        nodes.transform_filter("isValid(datum.score)")
        .mark_circle(
            size=alt.ExprRef(size),
            opacity=by_pick(1, 0.35, 1),
            stroke=GREY,
            strokeWidth=alt.ExprRef(f"datum.trial === {PICKED} ? 2 : 0.5"),
            cursor="pointer",
        )
        .encode(
            alt.Color(
                "score:Q",
                title=score_label,
                scale=score_colours(),
                legend=alt.Legend(
                    labelExpr="isFinite(datum.value) ? datum.label : ''",
                    titleOrient="left",
                    titleLimit=260,
                    gradientThickness=8,
                ),
            ),
            tooltip=[*about, alt.Tooltip("score:Q", title="Score", format=".4~g")],
        ),
        nodes.transform_filter("!isValid(datum.score)")
        .mark_point(shape="cross", angle=45, filled=True, color=RED, size=150, opacity=1)
        .transform_calculate(outcome="'Failed'")
        .encode(tooltip=[*about, alt.Tooltip("outcome:N", title="Outcome")]),
        while_empty("nodes", "No scores yet"),
    ).properties(width=WIDTH, height=height, description="The family tree of the trials")
