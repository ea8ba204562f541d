"""Agents learn what can be learned, and nothing else."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import tuneviz as tv
from tuneviz.market.samples import sine, trends

PAIRS = [
    (trainer, policy)
    for trainer in ("ppo", "a2c", "dqn")
    for policy in ("mlp", "conv", "lstm", "stacked_lstm")
]
PENDULUM = {"env.reward_scale": 0.1, "trainer.model_gamma": 0.9}
TOY = {"env.kind": "toy_mdp", "trainer.kind": "a2c"}


@pytest.mark.parametrize(("trainer", "policy"), PAIRS)
def test_every_pair_learns_the_sine_wave_on_defaults_or_is_refused(train, trainer, policy):
    settings = {"trainer.kind": trainer, "policy.kind": policy}
    if trainer == "dqn" and "lstm" in policy:
        with pytest.raises(tv.TunevizError, match="replays single steps"):
            train(settings)
        return
    result, _ = train(settings, steps=128_000)
    # Holding through every rise and fall would return about 1,300%.
    assert result.metrics["validation_return"] > 300


def test_a_planted_edge_is_found_and_a_random_walk_yields_none(train):
    planted, noise = (
        train({}, f"sample:{name}", steps=256_000)[0].metrics for name in ("trends", "random_walk")
    )
    standard_error = planted["n_returns"] ** -0.5
    assert planted["sharpe_per_step"] > 5 * standard_error
    assert noise["sharpe_per_step"] < 2.5 * standard_error


@pytest.mark.parametrize(
    ("frequency", "n_bars", "price"), [("B", 2500, 30.0), ("h", 20_000, 60_000.0), ("D", 900, 1e-5)]
)
def test_any_bar_size_and_price_level_trains_and_trades_untouched(train, frequency, n_bars, price):
    bars = sine(n_bars) * price / 100
    bars.index = pd.date_range("2010-01-04", periods=n_bars, freq=frequency)
    result, _ = train({}, bars, steps=128_000)
    assert result.metrics["trades"] > 0
    assert result.metrics["validation_return"] > 1


def test_a2c_with_an_lstm_nears_the_toy_optimum(train):
    result, _ = train(TOY | {"policy.kind": "lstm"}, steps=256_000)
    assert 90 <= result.score <= 100


def test_an_lstm_beats_the_mlp_when_reward_needs_memory(train):
    # Here the best walk leaves one state by two ways in turn. It earns 50, and no walk that
    # leaves each state by one way earns over a third of the 100 steps.
    needs_memory = TOY | {
        "env.states": 4,
        "env.actions": 4,
        "env.terminal_state_density": 0,
        "env.sequence_length": 3,
        "env.reward_density": 0.1,
        "env.seed": 16,
        "trainer.model_beta": 0.2,
    }
    mlp, lstm = (
        train(needs_memory | {"policy.kind": kind}, steps=512_000)[0].score
        for kind in ("mlp", "lstm")
    )
    assert lstm > 34 > mlp


def test_ppo_solves_cartpole(train):
    result, _ = train({"env.kind": "gymnasium"}, steps=512_000)
    assert result.score >= gym.spec("CartPole-v1").reward_threshold


def test_an_environment_from_a_factory_may_number_its_actions_from_anywhere(train):
    class Echo(gym.Env):
        observation_space = gym.spaces.Discrete(2)
        action_space = gym.spaces.Discrete(2, start=5)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.shown = int(self.np_random.integers(2))
            return self.shown, {}

        def step(self, action):
            return self.shown, float(action == 5 + self.shown), True, False, {}

    result, _ = train({"trainer.kind": "dqn"}, steps=5120, make_env=Echo)
    assert result.score == 1


def test_a_feature_of_the_users_own_can_carry_the_whole_edge(train):
    bars = trends(20_000, strength=0)
    # Noisy enough to pass for an honest signal.
    noise = np.random.default_rng(0).normal(size=len(bars))
    bars["tip"] = np.sign(bars["close"].shift(-3) - bars["close"]) + 1.5 * noise
    settings = {"env.observation": "none", "env.skip_frame": 3}
    result, _ = train(settings, bars, steps=128_000, features=["tip"])
    assert result.metrics["sharpe_per_step"] > 0.08


def test_ppo_learns_to_hold_the_pendulum_up(train):
    result, _ = train({"env.kind": "gymnasium", "env.id": "Pendulum-v1"} | PENDULUM, steps=384_000)
    # Doing nothing scores about -1,200, and the best policies about -150.
    assert result.score > -300


@pytest.mark.parametrize(
    ("settings", "space", "wanted"),
    [
        ({}, gym.spaces.MultiDiscrete([[2, 5]], start=[[3, -1]]), [[[3, 3]], [[4, 0]]]),
        (
            {"trainer.kind": "a2c", "policy.kind": "lstm", "policy.previous_action": True},
            gym.spaces.Box(np.float32([10, -np.inf]), np.float32([14, np.inf])),
            [[11, 1], [14, -1]],
        ),
    ],
)
def test_several_actions_at_once_are_learned_and_stay_in_their_space(
    train, settings, space, wanted
):
    class Echo(gym.Env):
        observation_space, action_space = gym.spaces.Discrete(2), space

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.shown = int(self.np_random.integers(2))
            return self.shown, {}

        def step(self, action):
            assert action in space
            return self.shown, -np.abs(action - wanted[self.shown]).sum(), True, False, {}

    result, _ = train(settings, steps=51_200, make_env=Echo)
    assert result.score > -0.3


@pytest.mark.parametrize(
    ("settings", "env_id", "message"),
    [({"trainer.kind": "dqn"}, "Pendulum-v1", "needs Discrete actions"), ({}, None, "has Text")],
)
def test_actions_that_a_learner_cannot_take_are_refused_at_the_start(
    tmp_path, settings, env_id, message
):
    def make_env():
        env = gym.make(env_id or "CartPole-v1")
        env.action_space = env.action_space if env_id else gym.spaces.Text(3)
        return env

    with pytest.raises(tv.TunevizError, match=message):
        tv.Experiment(settings=settings, make_env=make_env).start(tmp_path)
