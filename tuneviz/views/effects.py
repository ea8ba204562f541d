"""How settings bear on the score: one at a time, and by importance."""

import warnings

import altair as alt
import pandas as pd

from tuneviz.settings.distributions import Choice
from tuneviz.views.axes import Axis
from tuneviz.views.figure import (
    Figure,
    by_pick,
    panels,
    table,
    trial_tooltip,
    value_axis,
    while_empty,
)
from tuneviz.views.history import History, sampled
from tuneviz.views.theme import PANEL_WIDTH, WIDTH

MIN_FOR_IMPORTANCE = 8
MAX_FOR_IMPORTANCE = 1000


def scatter(history: History, picked: int | None = None) -> Figure:
    runs = history.with_colours(history.runs(picked, 2000), picked)
    rows = runs[["trial", "score", "colour"]].assign(**history.setting_columns(runs))
    return Figure(_draw_scatter, (history.axes, history.score_label), {"runs": rows})


def importance(history: History) -> Figure:
    shares = importances(history)
    titles = {axis.name: axis.title for axis in history.axes}
    rows = pd.DataFrame({"setting": [titles[n] for n in shares], "share": list(shares.values())})
    return Figure(_draw_importance, (len(history.axes),), {"shares": rows})


def importances(history: History) -> dict[str, float]:
    """Return each setting's share by Optuna's PED-ANOVA; nothing while results are too few."""
    if history.evolves:
        # Late settings would get the credit for long training, so rank within each round.
        scored = history.nodes.dropna(subset="score")
        merit = scored.score.groupby(scored.steps).rank(pct=True)
    else:
        merit = history.settled.score
    merit = sampled(merit.to_frame(), MAX_FOR_IMPORTANCE).score
    if len(merit) < MIN_FOR_IMPORTANCE or merit.nunique() < 2 or not history.axes:
        return {}
    import optuna

    rows = history.results.loc[merit.index]
    columns = {}
    kinds: dict[str, optuna.distributions.BaseDistribution] = {}
    for axis in history.axes:
        if isinstance(axis.span, Choice):
            columns[axis.name] = axis.values(rows)
            kinds[axis.name] = optuna.distributions.CategoricalDistribution(axis.labels)
        else:
            columns[axis.name] = axis.units(rows).clip(0, 1)
            kinds[axis.name] = optuna.distributions.FloatDistribution(0, 1)

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize")
    optuna.logging.set_verbosity(verbosity)
    for value, row in zip(merit, pd.DataFrame(columns).to_dict("records"), strict=True):
        params = {name: each for name, each in row.items() if pd.notna(each)}
        in_use = {name: kinds[name] for name in params}
        study.add_trial(optuna.trial.create_trial(params=params, distributions=in_use, value=value))
    with warnings.catch_warnings(action="ignore"):
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
        return optuna.importance.get_param_importances(study, evaluator=evaluator)


def _draw_scatter(axes: tuple[Axis, ...], score_label: str) -> alt.ConcatChart:
    def panel(axis: Axis, field: str) -> alt.Chart:
        return (
            table("runs")
            .transform_filter(f"isValid(datum.{field})")
            .mark_circle(
                size=by_pick(140, 45, 55), opacity=by_pick(1, 0.25, 0.85), cursor="pointer"
            )
            .encode(
                axis.encode(alt.X, field),
                value_axis("score", score_label),
                alt.Color("colour:N", scale=None),
                tooltip=[
                    trial_tooltip(),
                    axis.tooltip(field),
                    alt.Tooltip("score:Q", title="Score", format=".4~g"),
                ],
            )
            .properties(width=PANEL_WIDTH, height=240)
        )

    return panels(
        [panel(axis, f"v{place}") for place, axis in enumerate(axes)],
        "The best score of each trial against each setting. A slope suggests that it matters.",
    )


def _draw_importance(n_settings: int) -> alt.LayerChart:
    bars = table("shares").encode(
        alt.X(
            "share:Q",
            title="Share of importance (PED-ANOVA)",
            scale=alt.Scale(domain=[0, 1]),
            axis=alt.Axis(format="%", tickCount=5),
        ),
        alt.Y("setting:N", title=None, sort="-x", axis=alt.Axis(ticks=False, labelPadding=8)),
    )
    return alt.layer(
        bars.mark_bar(cornerRadiusEnd=3, height=14),
        bars.mark_text(align="left", dx=5).encode(alt.Text("share:Q", format=".0%")),
        while_empty("shares", f"Needs {MIN_FOR_IMPORTANCE} results that differ in score"),
    ).properties(
        width=WIDTH,
        height=60 + 26 * n_settings,
        description="How well each setting tells the best results from the rest.",
    )
