"""The winning recipe, trained with no bars held out."""

import hashlib
from typing import Any

import attrs
import pandas as pd

from tuneviz.search import lineage
from tuneviz.search.methods import Replay
from tuneviz.settings.evaluation import STARTS
from tuneviz.study.analysis.winner import best_agent, members_of, require_agents
from tuneviz.study.controller import StudyController
from tuneviz.study.spec.definition import ExperimentSpec

_OF_THE_SEARCH = (
    *("evaluation.metric", "evaluation.folds", "evaluation.rolling", "evaluation.max_drawdown"),
    *("evaluation.max_turnover", "evaluation.gap", *STARTS[1:]),
)


def refit_experiment(study: StudyController) -> ExperimentSpec:
    """Return a replay of the schedule of each member of the winner."""
    require_agents(study, "refitted")
    problem, segments = study.experiment.problem.on_bars(study.bars()), study.segments()
    schedules = [
        [(problem.on_fold(point, {}), n) for point, n in lineage.schedule(segments, member.id)]
        for member in members_of(study)
    ]
    settings = {n: v for n, v in study.experiment.settings.items() if n not in _OF_THE_SEARCH}
    return attrs.evolve(
        study.experiment,
        settings=settings | {"evaluation.holdout": False},
        method=Replay(schedules=schedules, seeds=1),
    )


def plan_refit(
    study: StudyController, data: Any, trust: bool
) -> tuple[str, ExperimentSpec, pd.DataFrame | None]:
    """Return the name and the experiment of the refit, and its bars if they are new."""
    experiment, bars = refit_experiment(study), None
    recipe = hashlib.sha256(repr(experiment.method).encode())
    if data is not None:
        agent = best_agent(study, None, trust)
        settings = dict(experiment.settings)
        if not isinstance(settings.get(STARTS[0]), str):
            settings.pop(STARTS[0], None)  # A share of other bars would be another date.
        # A study of a file for each asset may be refitted on one table of them all.
        options = {**experiment.data_options} | (
            {"symbols": agent.symbols} if agent.symbols else {}
        )
        experiment = attrs.evolve(experiment, data=data, data_options=options, settings=settings)
        bars = agent.with_inputs(attrs.evolve(experiment, features=()).load_bars())
        recipe.update(pd.util.hash_pandas_object(bars).to_numpy().tobytes())
    return f"refit-{recipe.hexdigest()[:8]}", experiment, bars
