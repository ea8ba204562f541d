"""Checks that need the bars or the user's code, made before any worker starts."""

import numpy as np

from tuneviz.agents.job import Job
from tuneviz.agents.own_trainer import check_hooks
from tuneviz.envs.episodes import plan_episodes, with_skip_frame
from tuneviz.errors import TunevizError
from tuneviz.settings.env import Gymnasium, Trading
from tuneviz.settings.schema import agent_settings
from tuneviz.settings.space import Point, Space


def check_fit(job: Job) -> None:
    """Raise if the job cannot run."""
    if job.trainer is not None:
        if isinstance(job.trainer, type):
            check_hooks(job.trainer)
    elif job.strategy is not None:
        if job.space.evaluation().fill_delay not in (None, 1):
            raise TunevizError(
                "A strategy's orders fill at the next open; remove `evaluation.fill_delay`."
            )
    else:
        envs = {agent_settings(job.space.values(point)).env: None for point in _edges(job.space)}
        for env in envs:
            if isinstance(env, Trading) and job.bars is not None:
                train = job.periods(job.space.evaluation()).train
                plan_episodes(job.bars, with_skip_frame(env, train), train)
            elif isinstance(env, Gymnasium):
                from tuneviz.envs.gymnasium_spaces import flat_env

                flat_env(job.make_env or env.id).close()


def _edges(space: Space) -> list[Point]:
    """Return a valid point, and that point with each `env` setting at each end of its range."""
    point = space.sample(np.random.default_rng(0))
    moved = [
        point | {name: value}
        for name, distribution in space.searched.items()
        if name.startswith("env.")
        for value in distribution.landmarks()
    ]
    return [point, *(each for each in moved if space.problem(each) is None)]
