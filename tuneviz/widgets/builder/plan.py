"""An experiment as the builder sums it up: in a line, and as code."""

import html
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from tuneviz.api import Experiment
from tuneviz.settings.env import Broker
from tuneviz.study.process.machine import default_workers
from tuneviz.study.spec.source import experiment_source, literal
from tuneviz.views.wording import count_text, counted, duration_text, subject_text
from tuneviz.widgets.builder.estimate import estimate
from tuneviz.widgets.components.parts import as_html
from tuneviz.widgets.state.draft import Draft


def plan_html(
    experiment: Experiment,
    resources: Mapping[str, Any],
    bars: pd.DataFrame | None,
    in_labels: Callable[[str], str] = str,
) -> str:
    workers = resources.get("workers") or default_workers()
    cost = estimate(experiment, workers, 0 if bars is None else len(bars))
    details = [counted(cost.n_trials, "trial")]
    evaluation = experiment.space.evaluation()
    if evaluation.folds * evaluation.seeds > 1:
        details[0] += (
            f" of {counted(evaluation.folds, 'fold')} and {counted(evaluation.seeds, 'seed')}"
        )
    if experiment.problem.learns:
        details.append(f"{count_text(cost.steps)} steps")
    if cost.seconds and cost.disk_bytes:
        time = duration_text(float(f"{cost.seconds:.2g}"))
        details.append(f"roughly {time} on {counted(workers, 'CPU worker')}")
        details.append(f"{max(cost.disk_bytes / 1e6, 1):,.0f} MB of disk")
    cautions = ""
    if bars is not None:
        problem = experiment.at_usual_costs(bars).problem.on_bars(bars)
        details.append(f"scored at {problem.space.evaluation().overlay(Broker()).costs}")
        cautions = "".join(
            f'<small class="tv-alarm">{as_html(in_labels(c))}</small>' for c in problem.cautions()
        )
    searched = counted(len(experiment.space.searched), "setting")
    title = f"{type(experiment.method).__name__} over {searched} on {subject_text(experiment)}"
    return f"<b>{html.escape(title)}</b><small>{' · '.join(details)}</small>{cautions}"


def draft_html(draft: Draft, *, is_next: bool) -> str:
    """`is_next` sets it apart from a study that is already on the page."""
    lead = "<span>Next study:</span> " if is_next else ""
    if draft.experiment:
        bars = draft.bars() if draft.needs_bars else None
        return lead + plan_html(draft.experiment, draft.resources(), bars, draft.in_labels)
    text = as_html(" ".join(dict.fromkeys(draft.problem(*key) for key in draft.problems)))
    return f'{lead}<b>Not ready to start</b><small class="tv-alarm" role="alert">{text}</small>'


def code_html(experiment: Experiment, resources: Mapping[str, Any], folder: Path) -> str:
    arguments = [literal(folder), *(f"{name}={literal(v)}" for name, v in resources.items())]
    code = (
        f"import tuneviz as tv\n\nexperiment = {experiment_source(experiment)}\n"
        f"study = experiment.start({', '.join(arguments)})"
    )
    return f'<pre tabindex="0" aria-label="Python code">{html.escape(code)}</pre>'
