"""Each trial's score, or any other metric, as training goes on."""

import altair as alt
import numpy as np
import pandas as pd

from tuneviz.errors import TunevizError, did_you_mean
from tuneviz.views.figure import (
    Figure,
    by_pick,
    labels,
    steps_axis,
    table,
    trial_tooltip,
    value_axis,
    while_empty,
    zoom,
)
from tuneviz.views.history import MAX_POINTS, PRUNED, RULED_OUT, STOPPED, History, sampled
from tuneviz.views.theme import GOLD, GREY, ORANGE, RED, SKY, VIOLET, WIDTH
from tuneviz.views.wording import counted, score_text

METRIC_TITLES = {
    "elo": "Elo rating",
    "entropy": "Policy entropy (nats)",
    "over_limit": "Share by which it is over a limit",
    "kl": "KL divergence of an update (nats)",
    "learn_rate": "Learning rate in use",
    "n_returns": "Validation returns (count)",
    "reward": "Training reward per step",
    "trades": "Validation trades (count)",
    "validation_sharpe": "Validation Sharpe ratio (annualised)",
}
MAX_BAND_POINTS = 500
_QUANTILES = {"low": 0, "lower": 0.25, "upper": 0.75, "high": 1}


def metric_title(history: History, metric: str) -> str:
    if metric == "score":
        return history.score_label
    words = metric.replace("_", " ")
    return METRIC_TITLES.get(metric, words[:1].upper() + words[1:])


def curves(
    history: History,
    metric: str = "score",
    picked: int | None = None,
    limit: int = MAX_POINTS,
    *,
    every_line: bool = False,
) -> Figure:
    """A crowded study is drawn as a band, unless `every_line` is asked for."""
    known = ["score", *history.metrics]
    if metric not in known:
        raise TunevizError(f"This study has no metric `{metric}`{did_you_mean(metric, known)}")
    values = history.results[metric].astype(float).replace([np.inf, -np.inf], np.nan)
    along, is_band = _along(history), has_band(history) and not every_line

    def valued(nodes: pd.DataFrame) -> pd.DataFrame:
        return nodes.assign(value=values.loc[nodes.index]).dropna(subset="value")

    points = valued(history.shown(picked, limit, coloured=not is_band))
    lines = points[points.trial == picked] if is_band else points
    copies = lines[lines.copied]
    copies = copies.assign(start_value=values.to_numpy()[copies.parent])
    ancestry = valued(history.ancestry)
    ends = points.drop_duplicates("trial", keep="last")
    ends = ends.assign(status=ends.trial.map(history.statuses))
    tables = {
        "band": _band(valued(history.nodes if is_band else history.nodes[:0])),
        "points": points[["trial", "segment", "steps", "value", "colour"]].assign(faint=is_band),
        "lines": lines[["trial", "steps", "value", "run", "colour"]],
        "copies": copies.dropna(subset="start_value")[
            ["trial", "parent_trial", "start_steps", "start_value", "steps", "value", "colour"]
        ],
        "ancestry": ancestry[[along, "value"]],
        "best": best_so_far(history.nodes if metric == "score" else history.nodes[:0], along),
        "ends": ends[ends.status.isin([STOPPED, PRUNED])][["trial", "steps", "value", "status"]],
        "ruled_out": _ruled_out(history, values, metric, limit),
        "labels": _end_labels(ancestry, points[points.trial == picked]),
        "references": _references(history if metric == "score" else None),
    }
    if along != "steps":
        del tables["band"]
    return Figure(_draw, (metric_title(history, metric), along), tables, _caption(history, is_band))


def has_band(history: History) -> bool:
    return history.is_crowded and _along(history) == "steps"


def best_so_far(results: pd.DataFrame, along: str) -> pd.DataFrame:
    """Return where the best score rises, and where it ends, as columns `along` and `value`."""
    best = results.groupby(along).score.max().dropna().cummax()
    corners = best[(best.diff() != 0) | (best.index == best.index.max())]
    return sampled(corners.rename("value").reset_index(), 1000)


def _along(history: History) -> str:
    # With one score each there are no curves, and the order of the trials says more.
    return "trial" if history.scored_once and not history.nodes.start_steps.any() else "steps"


def _band(nodes: pd.DataFrame) -> pd.DataFrame:
    rounds = nodes.groupby("steps").value
    edges = pd.DataFrame({name: rounds.quantile(share) for name, share in _QUANTILES.items()})
    return sampled(edges.reset_index(), MAX_BAND_POINTS)


def _ruled_out(history: History, values: pd.Series, metric: str, limit: int) -> pd.DataFrame:
    nodes = sampled(history.nodes[history.nodes.ruled_out], limit // 5)
    if metric == "score" and len(nodes):
        first = history.space.evaluation().metrics[0]
        values = first.sign * history.unlimited(first)
    return nodes[["trial", "steps"]].assign(value=values[nodes.index], status=RULED_OUT).dropna()


def _end_labels(ancestry: pd.DataFrame, picked: pd.DataFrame) -> pd.DataFrame:
    rows = [
        (end.trial, end.steps, end.value, form.format(end.trial, score_text(end.value)), shift)
        for nodes, form, shift in [
            (ancestry, "Winner, trial {}: {}", -14),
            (picked, "Trial {}: {}", 16),
        ]
        for end in nodes[-1:].itertuples()
    ]
    return pd.DataFrame(rows, columns=["trial", "steps", "value", "text", "shift"]).drop_duplicates(
        ["trial", "steps"]
    )


def _references(history: History | None) -> pd.DataFrame:
    rows = []
    if history and history.winner:
        tries = counted(int(history.nodes.score.count()), "score")
        rows = [
            (history.holding_score, "Buy and hold", ORANGE, 0.72),
            (history.luck_score, f"Best of {tries} by luck", VIOLET, 1.0),
        ]
    return pd.DataFrame(
        [
            (value, f"{name}: {score_text(round(value, 3) + 0)}", *more)
            for value, name, *more in rows
            if value is not None
        ],
        columns=["value", "text", "colour", "place"],
    )


def _caption(history: History, is_band: bool) -> str:
    if is_band:
        parts = ["The band holds every trial, and its core the middle half."]
    elif _along(history) == "steps":
        parts = ["Each line is a trial."]
        if history.nodes.copied.any():
            parts.append("A dashed line leads to a copy.")
    else:
        parts = ["Each dot is a trial."]
    parts.append("Gold leads to the winner, and the grey steps are the best so far.")
    if history.statuses.isin([STOPPED, PRUNED]).any():
        parts.append("A cross ends a trial that was stopped or pruned.")
    if n_ruled_out := int(history.nodes.ruled_out.sum()):
        parts.append(f"Red rings are the {counted(n_ruled_out, 'result')} that a limit ruled out.")
    if len(history.results) > MAX_POINTS:
        parts.append(
            f"Of {len(history.results):,} results, the best trials and a sample of the other "
            "trials and copies are drawn."
        )
    return " ".join(parts)


def _draw(title: str, along: str) -> alt.LayerChart:
    trials = alt.X("trial:Q", title="Trial", axis=alt.Axis(tickMinStep=1, format="d", grid=False))
    x = (trials if along == "trial" else steps_axis()).scale(zero=False, nice=False, padding=14)

    def y(field: str = "value") -> alt.Y:
        return value_axis(field, title, padding=24)

    colour = alt.Color("colour:N", scale=None)
    copies = table("copies").encode(x, y(), colour)
    size = "clamp(3600 / length(data('points')), 8, 36)"
    value = alt.Tooltip("value:Q", title="Value", format=".4~g")
    band = table("band").mark_area(color=SKY, opacity=0.25)
    return alt.layer(
        *(
            [band.encode(x, y("low"), y2="high:Q"), band.encode(x, y("lower"), y2="upper:Q")]
            if along == "steps"
            else []
        ),
        table("references").mark_rule(strokeDash=[7, 4], strokeWidth=1.5).encode(y(), colour),
        table("best").mark_line(interpolate="step-after", strokeWidth=1, color=GREY).encode(x, y()),
        table("ancestry")
        .mark_line(color=GOLD, strokeWidth=5, opacity=0.8, strokeCap="round", strokeJoin="round")
        .encode(x, y()),
        table("lines")
        .mark_line(strokeWidth=by_pick(2.5, 1, 1.5), opacity=by_pick(1, 0.2, 0.85))
        .encode(x, y(), colour, detail="run:N", tooltip=[trial_tooltip()])
        .add_params(zoom()),
        copies.mark_rule(strokeDash=[4, 3], strokeWidth=1.5, opacity=by_pick(1, 0.15, 0.8)).encode(
            x2="start_steps:Q", y2="start_value:Q"
        ),
        table("points")
        .mark_circle(
            size=alt.ExprRef(size),
            opacity=by_pick(1, 0.25, "(datum.faint ? 0.45 : 1)"),
            cursor="pointer",
        )
        .encode(
            x,
            y(),
            colour,
            tooltip=[
                trial_tooltip(),
                alt.Tooltip("segment:Q", title="Segment"),
                alt.Tooltip("steps:Q", title="Steps", format=","),
                value,
            ],
        ),
        copies.mark_point(
            shape="diamond",
            filled=True,
            size=alt.ExprRef(f"3 * {size}"),
            opacity=by_pick(1, 0.25, 1),
            cursor="pointer",
        ).encode(
            tooltip=[trial_tooltip(), alt.Tooltip("parent_trial:Q", title="Copied trial"), value]
        ),
        table("ruled_out")
        .mark_point(color=RED, size=30, strokeWidth=1.2, opacity=by_pick(1, 0.3, 0.8))
        .encode(x, y(), tooltip=[trial_tooltip(), alt.Tooltip("status:N", title="Status"), value]),
        table("ends")
        .mark_point(shape="cross", angle=45, filled=True, color=RED, size=55, cursor="pointer")
        .encode(x, y(), tooltip=[trial_tooltip(), alt.Tooltip("status:N", title="Status"), value]),
        *labels("references", [y()], align="right", x=alt.ExprRef("width * datum.place"), dy=-8),
        *labels("labels", [x, y()], along=along, dy=alt.ExprRef("datum.shift"), fontWeight=600),
        while_empty("points", "No scores yet"),
    ).properties(width=WIDTH, height=290, description=f"{title} of each trial")
