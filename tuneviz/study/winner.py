"""A study's checkpoints as agents that can leave it."""

from typing import TYPE_CHECKING

import pandas as pd

from tuneviz.agents.agent import Agent
from tuneviz.envs.episodes import with_skip_frame
from tuneviz.errors import TunevizError
from tuneviz.market.calendar import bar_size
from tuneviz.market.features import feature_columns
from tuneviz.market.observation import fit_scaling, warm_up_bars
from tuneviz.search.events import Segment
from tuneviz.settings.env import Trading
from tuneviz.settings.schema import agent_settings
from tuneviz.study.store import Store

if TYPE_CHECKING:
    from tuneviz.study.study import Study


def best_agent(study: "Study", trial: int | None = None, *, trust: bool = False) -> Agent:
    """Return the study's best agent, or one trial's."""
    if study.experiment.problem != "trading":
        raise TunevizError(
            f"Only trading agents can be taken away, and this study's problem is "
            f"'{study.experiment.problem}'. `study.schedule()` gives the winner's settings, and "
            "`study.state(study.winner())` its arrays."
        )
    bars = study.bars()
    assert bars is not None
    return agent_of(study, winning_segment(study, trial), bars, trust=trust, for_new_bars=True)


def winning_segment(study: "Study", trial: int | None = None) -> Segment:
    winner = study.winner(trial)
    with Store(study.folder) as store:
        return store.segment(winner)


def agent_of(
    study: "Study", segment: Segment, bars: pd.DataFrame, *, trust: bool, for_new_bars: bool
) -> Agent:
    """The study's own bars hold their features already, so only new ones need that code."""
    experiment = study.experiment
    values = experiment.space.resolved(segment.point)
    settings = agent_settings(values)
    assert isinstance(settings.env, Trading)
    periods = settings.evaluation.periods(len(bars))
    env = with_skip_frame(settings.env, periods.train)
    needs_reward = experiment.reward is not None and settings.policy.previous_reward
    has_code = not all(isinstance(feature, str) for feature in experiment.features.values())
    code = study.code(trust=trust) if needs_reward or (for_new_bars and has_code) else {}
    return Agent(
        settings=values | {"env.skip_frame": env.skip_frame},
        weights=study.state(segment.id)["weights"].astype("float32"),
        scaling=fit_scaling(bars.iloc[periods.train.start : periods.train.stop], env.observation),
        bar_size=bar_size(pd.DatetimeIndex(bars.index)),
        features=code.get("features", experiment.features),
        feature_columns=tuple(feature_columns(bars)),
        warm_up=warm_up_bars(bars, env.observation, env.time_dim),
        seen=(bars.index[periods.train.start], bars.index[periods.validation.stop - 1]),
        reward=code["reward"] if needs_reward else None,
        origin={
            "trial": segment.id.trial,
            "segment": segment.id.segment,
            "steps": segment.start_steps + segment.steps,
        },
    )
