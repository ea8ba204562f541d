"""Who descends from whom."""

import altair as alt

from tuneviz.views.figure import PICKED, Figure, by_pick, steps_axis, table, while_empty
from tuneviz.views.history import History, sampled
from tuneviz.views.theme import GOLD, GREY, RED, WIDTH

MAX_NODES = 2000


def family(history: History, picked: int | None = None) -> Figure:
    nodes = history.shown(picked, MAX_NODES)
    copies = sampled(nodes[nodes.copied], MAX_NODES // 10)
    # Each copy is a two-point line, since only lines can curve.
    ends = copies.assign(link=copies.index)[["link", "trial", "steps"]]
    starts = ends.assign(steps=copies.start_steps, lane=copies.parent_trial)
    tables = {
        "nodes": nodes[["trial", "segment", "steps", "score", "run"]],
        "links": starts.merge(ends.assign(lane=ends.trial), how="outer"),
        "ancestry": history.ancestry[["trial", "steps"]],
    }
    lanes = min(max(len(history.latest), 8), 20)
    return Figure(_draw, (history.score_label, 90 + 26 * lanes), tables)


def _draw(score_label: str, height: int) -> alt.LayerChart:
    x = steps_axis().scale(zero=False, nice=False, padding=16)

    def lane(field: str) -> alt.Y:
        return alt.Y(
            f"{field}:Q",
            title="Trial",
            scale=alt.Scale(reverse=True, zero=False, nice=False, padding=14),
            axis=alt.Axis(
                tickMinStep=1, format="d", grid=False, ticks=False, tickCount=height // 26
            ),
        )

    nodes = table("nodes").encode(x, lane("trial"))
    size = f"length(data('nodes')) < 300 ? 170 : {MAX_NODES * 15} / length(data('nodes'))"
    about = [alt.Tooltip("trial:Q", title="Trial"), alt.Tooltip("segment:Q", title="Segment")]
    return alt.layer(
        table("ancestry")
        .mark_line(
            color=GOLD, strokeWidth=10, opacity=0.55, strokeCap="round", interpolate="monotone"
        )
        .encode(x, lane("trial")),
        nodes.mark_line(color=GREY, strokeWidth=2, opacity=by_pick(1, 0.25, 0.7)).encode(
            detail="run:N"
        ),
        table("links")
        .mark_line(color=GREY, strokeWidth=1.5, strokeDash=[4, 3], opacity=by_pick(1, 0.25, 0.9))
        .encode(x, lane("lane"), detail="link:N"),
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
                scale=alt.Scale(scheme="viridis"),
                legend=alt.Legend(titleOrient="left", titleLimit=260, gradientThickness=8),
            ),
            tooltip=[*about, alt.Tooltip("score:Q", title="Score", format=".4~g")],
        ),
        nodes.transform_filter("!isValid(datum.score)")
        .mark_point(shape="cross", angle=45, filled=True, color=RED, size=150, opacity=1)
        .transform_calculate(outcome="'Failed'")
        .encode(tooltip=[*about, alt.Tooltip("outcome:N", title="Outcome")]),
        while_empty("nodes", "No results yet"),
    ).properties(width=WIDTH, height=height, description="The family tree of the trials")
