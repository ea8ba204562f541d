"""The results of a search with several metrics, and the front among them."""

import textwrap

import altair as alt
import pandas as pd

from tuneviz.errors import TunevizError
from tuneviz.search.ranking import value_column
from tuneviz.views.figure import IS_PICKED, Figure, panels, table, trial_tooltip, while_empty
from tuneviz.views.history import History, sampled
from tuneviz.views.theme import BLUE, GOLD, GREY, RED, WIDTH

MAX_DOMINATED = 1500
FRONT, DOMINATED, RULED_OUT = "On the front", "Beaten on every metric", "Ruled out"


def front(history: History) -> Figure:
    """The first metric against each of the others, every one in its own sign."""
    metrics, nodes = history.space.evaluation().metrics, history.nodes
    if len(metrics) < 2:
        raise TunevizError("A front needs a list of metrics in `evaluation.metric`.")
    ids = pd.MultiIndex.from_frame(nodes[["trial", "segment"]])
    rows = nodes[["trial", "segment"]].assign(
        kind=DOMINATED, is_winner=ids.isin([history.winner] if history.winner else [])
    )
    for place, metric in enumerate(metrics):
        values = history.results.get(value_column(place), nodes.score) * metric.sign
        rows[f"m{place}"] = values.mask(nodes.ruled_out, history.unlimited(metric))
    rows.loc[ids.isin(history.front), "kind"] = FRONT
    rows.loc[nodes.ruled_out, "kind"] = RULED_OUT
    rows = rows.dropna()
    is_kept = (rows.kind == FRONT) | rows.is_winner
    rows = pd.concat([sampled(rows[~is_kept], MAX_DOMINATED), rows[is_kept]])
    titles = tuple(
        f"Validation {m.label}; {'more' if m.sign > 0 else 'less'} is better" for m in metrics
    )
    names = tuple(metric.name for metric in metrics)
    return Figure(_draw, (titles, names), {"results": rows}, "The gold ring marks the winner.")


def _draw(titles: tuple[str, ...], names: tuple[str, ...]) -> alt.TopLevelMixin:
    kinds = alt.Scale(domain=[FRONT, DOMINATED, RULED_OUT], range=[BLUE, GREY, RED])
    tooltip = [trial_tooltip(), alt.Tooltip("segment:Q", title="Segment")] + [
        alt.Tooltip(f"m{place}:Q", title=name, format=".4~g") for place, name in enumerate(names)
    ]
    is_front = f"datum.kind === '{FRONT}'"

    def panel(place: int) -> alt.LayerChart:
        scale = alt.Scale(zero=False, padding=16)
        points = table("results").encode(
            alt.X(f"m{place}:Q", title=titles[place], scale=scale, axis=alt.Axis(tickCount=6)),
            alt.Y("m0:Q", title=textwrap.wrap(titles[0], 38), scale=scale),
        )
        line = points.transform_filter(is_front).mark_line(color=BLUE, opacity=0.5)
        return alt.layer(
            # With more metrics, the front is no curve in any two of them.
            *([line] if len(titles) == 2 else []),
            points.transform_filter("datum.is_winner").mark_point(
                size=330, color=GOLD, strokeWidth=4, opacity=1
            ),
            points.mark_circle(
                size=alt.ExprRef(f"{is_front} ? 110 : 32"),
                opacity=alt.ExprRef(f"{is_front} || {IS_PICKED} ? 1 : 0.4"),
                cursor="pointer",
            ).encode(
                alt.Color("kind:N", title=None, scale=kinds, legend=alt.Legend(symbolOpacity=1)),
                tooltip=tooltip,
            ),
            while_empty("results", "No scores yet"),
        ).properties(width=WIDTH // (len(titles) - 1), height=270)

    description = "The results that no other beats on every metric"
    if len(titles) == 2:
        return panel(1).properties(description=description)
    return panels([panel(place) for place in range(1, len(titles))], description)
