"""What one segment does, and what its score can and cannot depend on."""

import numpy as np
import pytest
import tensorflow as tf

import tuneviz as tv
from tuneviz.envs.toy_mdp import ToyMdpEnv, toy_params
from tuneviz.learning.network import swap_first_axes
from tuneviz.learning.optimiser import Model, descend
from tuneviz.learning.returns import advantages
from tuneviz.learning.rollout import Actor
from tuneviz.market.samples import trends
from tuneviz.search.events import Segment, SegmentId
from tuneviz.settings.env import ToyMdp
from tuneviz.settings.policy import Lstm
from tuneviz.settings.schema import agent_settings

BARS = trends(20_000)
BTGYM_STYLE = {"trainer.kind": "ppo", "env.observation": "returns", "env.actions": "orders"}


def segment(**point):
    return Segment(id=SegmentId(0, 0), point=point, steps=2560, seed=0)


def test_one_seed_gives_one_result_and_another_seed_another(train):
    (first, weights), (again, same), (_, other) = (train({}, BARS, seed=s) for s in (0, 0, 1))
    assert (first.score, first.subscores) == (again.score, again.subscores)
    np.testing.assert_array_equal(weights["weights"], same["weights"])
    assert not np.array_equal(weights["weights"], other["weights"])


def test_after_an_exploit_the_weights_are_the_parents_and_the_settings_the_mutated_ones(train):
    _, parent = train({"trainer.opt_learn_rate": 3e-3}, BARS)
    result, child = train({"trainer.opt_learn_rate": 1e-9}, BARS, seed=1, state=parent)
    np.testing.assert_allclose(child["weights"], parent["weights"], atol=1e-7)
    assert child["n_updates"] == 2 * parent["n_updates"]
    assert result.metrics["learn_rate"] == pytest.approx(1e-9)


def test_the_learning_rate_decays_over_the_trial_not_the_segment(train):
    result, _ = train({"trainer.opt_end_learn_rate": 0}, BARS, steps=1280, segments=4)
    assert result.metrics["learn_rate"] == pytest.approx(1e-3 / 4)


def test_changing_the_test_bars_changes_no_score(train):
    altered = BARS.copy()
    altered.iloc[16_000:] = trends(4000, seed=9).to_numpy() * 7
    features = [lambda bars: bars["close"].diff(5)]
    (one, _), (other, _) = (train({}, bars, features=features) for bars in (BARS, altered))
    assert one.score == other.score != 0


def test_changing_the_validation_bars_changes_no_weights(train):
    altered = BARS.copy()
    altered.iloc[11_800:] = trends(8200, seed=9).to_numpy() * 7
    settings = {"env.observation": "ma_gradients"}
    (_, one), (_, other) = (train(settings, bars, features=["volume"]) for bars in (BARS, altered))
    np.testing.assert_array_equal(one["weights"], other["weights"])


def test_cheaper_training_and_larger_rewards_earn_no_better_score(train):
    _, state = train({}, BARS, steps=12_800)
    searched = {"env.commission": tv.Uniform(0, 1e-3), "env.reward_scale": tv.Uniform(1, 9)}
    experiment = tv.Experiment(BARS, BTGYM_STYLE | searched)
    task, values = experiment.problem.on_bars(BARS).task, experiment.space.values
    honest, cheap = (
        task.evaluate(
            agent_settings(values({"env.commission": fee, "env.reward_scale": scale})),
            state["weights"],
        )
        for fee, scale in ((1e-3, 1.0), (0.0, 9.0))
    )
    assert honest.metrics["trades"] > 0
    assert honest.score == cheap.score


def test_a_policy_that_never_trades_scores_zero(train):
    result, _ = train({"env.order_size": 1e9}, BARS)
    assert (result.score, result.metrics["trades"]) == (0, 0)
    assert result.metrics["refused_orders"] > 0


def test_the_parts_of_a_score_add_up_to_its_return(train):
    result, _ = train({"env.skip_frame": 1}, BARS, steps=12_800)
    assert len(result.subscores) == 16
    assert 100 * np.expm1(sum(result.subscores)) == pytest.approx(
        result.metrics["validation_return"]
    )


def test_a_trial_that_diverges_fails_with_the_reason(train):
    result, state = train({"env.reward_scale": 1e38}, BARS)
    assert (result.score, state) == (None, None)
    assert "diverged" in result.error


def test_a_time_limit_bootstraps_and_an_ending_does_not():
    # Each column is an episode of two steps, a reset, and the first step of the next.
    reward = tf.constant([[1.0, 1], [2, 2], [0, 0], [7, 7]])
    value = tf.constant([[0.5, 0.5], [1, 1], [10, 10], [3, 3], [4, 4]])
    terminated = tf.constant([[False, False], [True, False], [False, False], [False, False]])
    resets = tf.constant([[False] * 2, [False] * 2, [True] * 2, [False] * 2])
    found = advantages(reward, value[:-1], value[1:], terminated, resets, 0.5, 0.5)
    np.testing.assert_allclose(found, [[1.25, 2.5], [1, 6], [0, 0], [6, 6]])


def test_the_optimiser_is_adam():
    weights = np.array([1.0, -2.0, 0.5], np.float32)
    rates = dict.fromkeys(["opt_learn_rate", "opt_end_learn_rate"], 0.1)
    hyper = rates | {"opt_decay_steps": 1.0, "max_grad_norm": 1e9}
    model = Model(tf.constant(weights), weights * 0, weights * 0, tf.constant(0), weights[:0])
    mean = square = 0
    for count in range(1, 6):
        model = descend(model, 4 * model.weights**3, hyper, 0.0)
        mean, square = 0.9 * mean + 0.4 * weights**3, 0.999 * square + 0.016 * weights**6
        unbiased = mean / (1 - 0.9**count), square / (1 - 0.999**count)
        weights = weights - 0.1 * unbiased[0] / (np.sqrt(unbiased[1]) + 1e-5)
    np.testing.assert_allclose(model.weights, weights, rtol=1e-4)


def test_memory_is_cleared_between_episodes_in_acting_and_learning_alike():
    env, params = ToyMdpEnv.of(ToyMdp()), toy_params(ToyMdp())
    actor = Actor.of(Lstm(lstm_layers=(8, 8), previous_action=True, previous_reward=True), env)
    network = actor.network
    weights = network.unpack(tf.constant(network.initial_weights(np.random.default_rng(0))))
    cursor = actor.begin(params, actor.noise(0, 0, [16]))
    _, steps = actor.roll(
        params, weights, cursor, actor.noise(0, 1, [30, 16]), actor.distribution.sample
    )

    _, unrolled = network.unroll(
        weights, swap_first_axes(steps.inputs), cursor.memory, steps.resets
    )
    np.testing.assert_allclose(unrolled, np.ravel(steps.value), atol=1e-6)
    firsts = np.moveaxis(steps.inputs, 1, 2)[1:][steps.resets[:-1]]
    assert len(firsts) > 20
    assert not np.any(firsts[:, env.states :])
    _, from_blank, _ = network.step(weights, firsts.T, network.blank_memory(len(firsts)))
    np.testing.assert_allclose(steps.value[1:][steps.resets[:-1]], from_blank, atol=1e-6)


def test_padding_never_trains(train):
    _, state = train({"policy.hidden_layers": [50, 40]}, BARS)
    assert np.count_nonzero(state["weights"]) == 33 * 50 + 51 * 40 + 41 * 5


def test_a_searched_rollout_length_learns_as_a_fixed_one_and_compiles_once(train, count_compiled):
    searched = tv.Experiment(
        BARS,
        BTGYM_STYLE | {"trainer.rollout_length": tv.Int(3, 40), "env.commission": 1e-4},
        tv.Random(),
    )
    runner = searched.problem.on_bars(BARS)
    _, in_pieces = runner.run(segment(**{"trainer.rollout_length": 13}), None)
    compiled = count_compiled()
    assert runner.run(segment(**{"trainer.rollout_length": 40}), None)[0].error is None
    assert count_compiled() == compiled

    _, whole = train({"trainer.rollout_length": 13}, BARS)
    np.testing.assert_allclose(in_pieces["weights"], whole["weights"], atol=1e-4)


def test_segments_that_share_programs_share_a_key():
    problem = tv.Experiment(BARS, BTGYM_STYLE).problem
    keys = [
        problem.program_key(segment(**point))
        for point in ({}, {"env.time_dim": 20, "env.skip_frame": 3}, {"env.time_dim": 31})
    ]
    assert keys[0] == keys[1] != keys[2]
