"""A score describes the agent that the user takes away, and every trial gets the same steps."""

from functools import partial

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import tuneviz as tv
from benchmarks.calibration import tune_here
from tuneviz.market.samples import trends

BARS = trends(6000, strength=0.4)
VALIDATION = range(3600, 4740)
LEARNERS = {
    "direct": {"trainer.kind": "direct", "env.actions": "sized"},
    "ppo": {"trainer.kind": "ppo", "env.actions": "orders"},
    "a2c": {"trainer.kind": "a2c", "env.actions": "sized"},
    "dqn": {"trainer.kind": "dqn"},
}


@pytest.mark.parametrize("size", ["min", "h", "B"])
@pytest.mark.parametrize("learner", LEARNERS)
def test_the_score_is_the_mean_of_the_agents_own_backtests(learner, size, tmp_path):
    bars = BARS.set_axis(pd.date_range("2001-01-01", periods=len(BARS), freq=size, name="time"))
    settings = LEARNERS[learner] | {"env.skip_frame": 3, "env.funding_short": 0.1}
    settings["evaluation.min_trades"] = 5
    study = tune_here(tv.Experiment(bars, settings, tv.Random(1), 25_600, 25_600), tmp_path)
    (result,), agent = study.results().itertuples(), study.best()
    runs = [agent.backtest(bars[: VALIDATION.stop], bars.index[row]) for row in VALIDATION[:3]]

    assert result.trades == np.mean([len(run.trades) for run in runs]) >= 5
    assert result.validation_return == pytest.approx(np.mean([run.total_return for run in runs]))
    # A later phase is scored with its one or two idle first bars, which its backtest leaves out.
    close = partial(pytest.approx, rel=1e-2, abs=0.02)
    assert result.validation_sharpe == close(np.mean([run.sharpe for run in runs]), rel=1e-3)
    scores = [min(run.sharpe, run.timing_sharpe) for run in runs]
    assert result.score == close(np.mean(scores))
    assert (result.score_low, result.score_high) == close((min(scores), max(scores)))


class Counting(gym.Env):
    """It never ends, so none of its steps is spent on a reset."""

    observation_space, action_space = gym.spaces.Box(-1, 1, (1,)), gym.spaces.Discrete(2)
    n_steps, fault = 0, 0.0

    def reset(self, *, seed=None, options=None):
        self.age = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        type(self).n_steps += 1
        self.age += 1
        return np.full(1, self.fault, np.float32), 1.0, False, self.age == 300, {}


def test_a_long_rollout_gets_no_more_steps_than_a_short_one(train):
    settings = {"trainer.num_envs": 4, "trainer.rollout_length": 2048, "evaluation.episodes": 1}
    Counting.n_steps = 0
    train(settings, steps=400, make_env=Counting)
    # Beyond the 400: two steps of each environment to bootstrap from, and at most 320 to evaluate.
    assert 400 + 300 <= Counting.n_steps <= 400 + 2 * 4 + 320


@pytest.mark.parametrize("learner", LEARNERS)
def test_the_steps_past_a_segments_end_teach_nothing(train, learner):
    settings = LEARNERS[learner] | {"env.skip_frame": 3}
    one, more = (train(settings, BARS, steps=steps)[1]["weights"] for steps in (200, 201))
    assert not np.array_equal(one, more)


def test_an_observation_that_is_nan_is_blamed_on_the_environment(train):
    broken = type("Broken", (Counting,), {"fault": np.nan})
    result, _ = train({"trainer.num_envs": 4}, steps=80, make_env=broken)
    assert result.error == "The environment gave an observation that is NaN or infinite."
