"""Several studies side by side."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import altair as alt
import pandas as pd

from tuneviz.errors import TunevizError
from tuneviz.settings.env import Broker
from tuneviz.views.curves import best_so_far
from tuneviz.views.figure import Figure, counting_axis, panels, table, value_axis
from tuneviz.views.history import StudyLike
from tuneviz.views.wording import subject_text

_COSTS = {"total_steps": "Training steps of the whole study", "seconds": "Running time (seconds)"}


def compare(*studies: StudyLike) -> alt.TopLevelMixin:
    """Chart the best score so far of each of the `studies`, against its steps and its time.

    Example: `tv.compare(pbt_study, random_study)`
    """
    if not studies or not all(hasattr(study, "results") for study in studies):
        raise TunevizError("Pass the studies one by one, as in `tv.compare(pbt, random)`.")
    labels = {study.experiment.problem.score_label for study in studies}
    if len(labels) > 1:
        raise TunevizError(f"These studies are scored differently: {' and '.join(sorted(labels))}.")
    return comparison(studies).chart()


def comparison(studies: Sequence[StudyLike]) -> Figure:
    """Studies share an axis only if they face the same test: bars, costs and score."""
    names = [Path(study.folder).name for study in studies]
    if len(set(names)) < len(names):
        names = [str(study.folder) for study in studies]
    tests: dict[Any, list[int]] = defaultdict(list)
    for place, study in enumerate(studies):
        tests[_test_of(study)].append(place)
    groups = {place: group for group, places in enumerate(tests.values()) for place in places}
    results = [study.results() for study in studies]
    tables = {
        cost: pd.concat(
            best_so_far(results[place], cost).assign(
                study=f"{names[place]} ({type(study.experiment.method).__name__})",
                group=groups[place],
            )
            for place, study in enumerate(studies)
        )
        for cost in _COSTS
    }
    return Figure(_draw, (tuple(test[:2] for test in tests),), tables)


def _test_of(study: StudyLike) -> tuple[str, str, Any]:
    """Return a title, the score's label, and what else must match for scores to compare."""
    experiment, bars = study.experiment, study.bars()
    label, subject = experiment.problem.score_label, subject_text(experiment)
    if bars is None:
        return f"On {subject}", label, experiment.settings.get("env.kind")
    evaluation = experiment.space.evaluation()
    rows = evaluation.periods(bars).validation
    scored = bars.iloc[rows.start : rows.stop].filter(like="close")
    title = (
        f"{scored.index[0]:%Y-%m-%d} to {scored.index[-1]:%Y-%m-%d}, "
        f"at {evaluation.overlay(Broker()).costs}"
    )
    return title, label, (int(pd.util.hash_pandas_object(scored).sum()), evaluation.folds)


def _draw(tests: tuple[tuple[str, str], ...]) -> alt.ConcatChart:
    legend = alt.Legend(title=None, labelLimit=260, columns=3, symbolType="stroke", symbolSize=400)

    def panel(group: int, cost: str, title: str) -> alt.LayerChart:
        heading, score_label = tests[group]
        best = (
            table(cost)
            .transform_filter(f"datum.group === {group}")
            .encode(
                alt.X(f"{cost}:Q", title=title, scale=alt.Scale(zero=True), axis=counting_axis(6)),
                value_axis("value", score_label),
                alt.Color("study:N", legend=legend),
            )
        )
        return alt.layer(
            best.mark_line(interpolate="step-after", strokeWidth=2.5),
            best.mark_circle(size=30, opacity=1).encode(
                tooltip=[
                    alt.Tooltip("study:N", title="Study"),
                    alt.Tooltip("value:Q", title="Best score", format=".4~g"),
                ]
            ),
        ).properties(width=340, height=240, title=heading if cost == "total_steps" else " ")

    return panels(
        [panel(group, *each) for group in range(len(tests)) for each in _COSTS.items()],
        "The best score so far of each study, against steps and against time",
        columns=2,
    )
