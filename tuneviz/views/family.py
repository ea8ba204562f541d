"""Who descends from whom."""

import altair as alt
import pandas as pd

from tuneviz.views.figure import (
    PICKED,
    Figure,
    by_pick,
    labels,
    score_colours,
    steps_axis,
    table,
    trial_tooltip,
    while_empty,
)
from tuneviz.views.history import PRUNED, STOPPED, History
from tuneviz.views.theme import BLUE, GOLD, GREY, RED, WIDTH
from tuneviz.views.wording import counted

MAX_NODES = 2000


def family(history: History, picked: int | None = None, *, every_line: bool = False) -> Figure:
    """A crowded study shows only the copies that lead to the winner and to the picked trial."""
    nodes, winner = history.shown(picked, MAX_NODES), history.ancestry
    chosen = history.path_to(history.nodes.trial == picked)
    is_sparse = history.is_crowded and not every_line
    ends = nodes.drop_duplicates("trial", keep="last")
    ends = ends.assign(status=ends.trial.map(history.statuses))
    named = [winner[-1:].assign(text="Winner"), chosen[-1:].assign(text=f"Trial {picked}")]
    tables = {
        "nodes": nodes[["trial", "segment", "steps", "score", "run", "ruled_out"]],
        "links": nodes[nodes.copied & (not is_sparse)][
            ["trial", "steps", "parent_trial", "start_steps"]
        ],
        "ancestry": winner[["trial", "steps"]],
        "chosen": chosen[["trial", "steps"]],
        "ends": ends[ends.status.isin([STOPPED, PRUNED])][["trial", "steps", "status"]],
        "labels": pd.concat(named).drop_duplicates(["trial", "steps"])[["trial", "steps", "text"]],
    }
    caption = "Each row is a trial, and gold is the path of the winner's weights. "
    if is_sparse:
        copies = counted(int(history.nodes.copied.sum()), "copy", "copies")
        caption += f"Of {copies}, only those on a lit path are drawn."
    else:
        caption += "Dashed lines are copies."
    if len(nodes) < len(history.nodes):
        caption += f" It shows {len(nodes):,} of {len(history.nodes):,} results."
    lanes = min(max(len(history.latest), 8), 20)
    return Figure(_draw, (history.score_label, 90 + 26 * lanes), tables, caption)


def _draw(score_label: str, height: int) -> alt.LayerChart:
    x = steps_axis().scale(zero=False, nice=False, padding=16)
    lane = alt.Y(
        "trial:Q",
        title="Trial",
        scale=alt.Scale(reverse=True, zero=False, nice=False, padding=24),
        axis=alt.Axis(tickMinStep=1, format="d", grid=False, ticks=False, tickCount=height // 26),
    )
    nodes = table("nodes").encode(x, lane)
    size = "clamp(22000 / length(data('nodes')), 12, 170)"
    about = [trial_tooltip(), alt.Tooltip("segment:Q", title="Segment")]
    return alt.layer(
        table("ancestry")
        .mark_line(color=GOLD, strokeWidth=10, opacity=0.55, strokeCap="round", strokeJoin="round")
        .encode(x, lane),
        table("chosen").mark_line(color=BLUE, strokeWidth=3, strokeJoin="round").encode(x, lane),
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
                    titleLimit=500,
                    gradientThickness=8,
                    gradientOpacity=1,
                ),
            ),
            tooltip=[*about, alt.Tooltip("score:Q", title="Score", format=".4~g")],
        ),
        nodes.transform_filter("datum.ruled_out")
        .mark_point(color=RED, size=alt.ExprRef(f"0.6 * {size}"), strokeWidth=1.2, opacity=1)
        .transform_calculate(outcome="'Ruled out by a limit'")
        .encode(tooltip=[*about, alt.Tooltip("outcome:N", title="Outcome")]),
        nodes.transform_filter("!isValid(datum.score) && !datum.ruled_out")
        .mark_point(shape="cross", angle=45, filled=True, color=RED, size=150, opacity=1)
        .transform_calculate(outcome="'Failed'")
        .encode(tooltip=[*about, alt.Tooltip("outcome:N", title="Outcome")]),
        table("ends")
        .mark_text(align="left", dx=10, fontStyle="italic", style="ink")
        .encode(x, lane, text="status:N"),
        *labels("labels", [x, lane], along="steps", dy=-14, fontWeight=600),
        while_empty("nodes", "No scores yet"),
    ).properties(width=WIDTH, height=height, description="The family tree of the trials")
