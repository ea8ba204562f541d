"""No setting is decoration, and none that can mutate compiles anything."""

import numpy as np
import pytest

from tuneviz.market.samples import trends
from tuneviz.settings.schema import AGENT

BARS = trends(6000).iloc[np.r_[0:1500, 1700:6000]]
SMALL = {"trainer.num_envs": 8, "trainer.rollout_length": 8, "policy.hidden_layers": [8]}
TOY = {"env.kind": "toy_mdp"}
DQN = {"trainer.kind": "dqn"}
DIRECT = {"trainer.kind": "direct", "env.actions": "sized"}
CONV = {"policy.kind": "conv"}
NIGHTS = {"env.skip_frame": 20}
OVERNIGHT = {
    "env.actions": "sized",
    "env.skip_frame": 7,
    "evaluation.greedy": False,
    "evaluation.validation_start": 0.2,
}
EXITS = {"env.stop_loss": 0.5}
AIDED = {
    "trainer.guided_lambda": 1,
    "trainer.use_value_replay": True,
    "trainer.use_reward_prediction": True,
}
SIZED = {"env.order_size": 60}

# For each setting: another value, and the settings under which it matters.
CHANGES = {
    "env.kind": ("toy_mdp", {}),
    "env.start_cash": (20_000, SIZED),
    "env.commission": (1e-3, {}),
    "env.spread": (1e-3, {}),
    "env.slippage": (1e-4, {}),
    "env.order_fee": (1, {}),
    "env.funding_long": (5, NIGHTS),
    "env.funding_short": (5, NIGHTS),
    "env.no_trade_band": (0.5, {"env.actions": "sized"}),
    "env.max_weight": (0.3, {}),
    "env.max_gross": (0.2, {"env.actions": "sized"}),
    "env.max_net": (0.2, {"env.actions": "sized"}),
    "env.long_only": (True, {}),
    "env.lot_size": (50, {}),
    "env.stop_loss": (1e-4, EXITS),
    "env.take_profit": (1e-4, EXITS),
    "env.flat_by": ("12:00", EXITS),
    "env.leverage": (5, {}),
    "env.order_size": (30, SIZED),
    "env.order_fraction": (0.3, {}),
    "env.skip_frame": (3, {}),
    "env.fill_delay": (3, {}),
    "env.drawdown_call": (0.1, {}),
    "env.target_call": (0.05, {}),
    "env.episode_duration": ("15min", {}),
    "env.start_weekdays": ([1], {}),
    "env.start_00": (True, {}),
    "env.time_gap": ("10min", {}),
    "env.b_alpha": (3, {}),
    "env.b_beta": (3, {}),
    "env.observation": ("raw", {}),
    "env.time_dim": (20, {}),
    "env.state_ext_scale": (500, {}),
    "env.state_int_scale": (2, {}),
    "env.reward": ("differential_sharpe", {}),
    "env.reward_scale": (3, {}),
    "env.states": (10, TOY),
    "env.actions": (4, TOY),
    "env.terminal_state_density": (0.5, TOY),
    "env.sequence_length": (2, TOY),
    "env.reward_density": (0.75, TOY),
    "env.delay": (1, TOY),
    "env.transition_noise": (0.2, TOY),
    "env.reward_noise": (0.2, TOY),
    "env.horizon": (3, TOY),
    "env.seed": (1, TOY),
    "env.id": ("MountainCar-v0", {"env.kind": "gymnasium", "evaluation.episodes": 1}),
    "policy.kind": ("conv", {}),
    "policy.hidden_layers": ([12], {}),
    "policy.activation": ("relu", {}),
    "policy.previous_action": (True, {}),
    "policy.previous_reward": (True, {}),
    "policy.conv_2d_num_filters": ([4], CONV),
    "policy.conv_2d_filter_size": (2, CONV),
    "policy.conv_2d_stride": (3, CONV),
    "policy.lstm_layers": ([50], {"policy.kind": "lstm"}),
    "trainer.kind": ("a2c", {}),
    "trainer.opt_learn_rate": (2e-3, {}),
    "trainer.opt_end_learn_rate": (1e-5, {}),
    "trainer.opt_decay_steps": (100, {"trainer.opt_end_learn_rate": 1e-5}),
    "trainer.model_gamma": (0.9, {}),
    "trainer.max_grad_norm": (0.01, {}),
    "trainer.rollout_length": (4, {}),
    "trainer.num_envs": (4, {}),
    "trainer.model_gae_lambda": (0.5, {}),
    "trainer.model_beta": (0.1, {}),
    "trainer.l1_penalty": (0.01, {}),
    "trainer.guided_lambda": (2, AIDED),
    "trainer.guided_decay_steps": (200, AIDED),
    "trainer.aac_lambda": (0.5, AIDED),
    "trainer.expert_horizon": (2, AIDED),
    "trainer.use_value_replay": (False, AIDED),
    "trainer.vr_lambda": (3, AIDED),
    "trainer.use_reward_prediction": (False, AIDED),
    "trainer.rp_lambda": (3, AIDED),
    "trainer.rp_reward_threshold": (0.2, AIDED),
    "trainer.value_weight": (0.1, {}),
    "trainer.clip_epsilon": (0.001, {}),
    "trainer.num_epochs": (3, {}),
    "trainer.num_minibatches": (2, {}),
    "trainer.exploration_start": (0.5, DQN),
    "trainer.exploration_end": (0.9, DQN | {"trainer.exploration_steps": 100}),
    "trainer.exploration_steps": (100, DQN),
    "trainer.replay_memory_size": (128, DQN),
    "trainer.replay_batch_size": (32, DQN),
    "trainer.target_update_rate": (1, DQN),
    "trainer.target_update_period": (1, DQN),
    "trainer.sparsity": (3, DIRECT),
    "trainer.weight_decay": (1, DIRECT),
    "trainer.risk_aversion": (1, DIRECT),
    "evaluation.train_start": (0.2, {}),
    "evaluation.validation_start": (0.5, {}),
    "evaluation.gap": (300, {}),
}
SCORING_CHANGES = {
    "evaluation.metric": ("return", {}),
    "evaluation.test_start": (0.9, {}),
    "evaluation.commission": (1e-3, {"env.commission": 1e-4}),
    "evaluation.spread": (1e-3, {"env.spread": 1e-4}),
    "evaluation.slippage": (1e-4, {}),
    "evaluation.order_fee": (1, {}),
    "evaluation.funding_long": (5, OVERNIGHT),
    "evaluation.funding_short": (5, OVERNIGHT),
    "evaluation.fill_delay": (4, {}),
    "evaluation.greedy": (False, {}),
    "evaluation.episodes": (5, TOY),
    "evaluation.transition_noise": (0.5, TOY),
    "evaluation.reward_noise": (1, TOY),
    "evaluation.seed": (1, TOY | {"evaluation.reward_noise": 1}),
}
# What two kinds share by name must work under each of them.
SHARED = [
    ("env.reward_scale", 3, TOY),
    ("env.reward_scale", 3, {"env.kind": "gymnasium", "evaluation.episodes": 1}),
    ("env.reward", "shaped", {}),
    ("env.actions", "positions", {}),
    *[(name, CHANGES[name][0], DIRECT) for name in (
        "env.commission", "env.spread", "env.order_fee", "env.fill_delay", "env.b_alpha",
        "env.skip_frame", "trainer.opt_learn_rate", "trainer.max_grad_norm", "env.long_only",
    )],
    *[(f"trainer.{name}", CHANGES[f"trainer.{name}"][0], DQN) for name in (
        "opt_learn_rate", "opt_end_learn_rate", "model_gamma", "max_grad_norm", "num_epochs",
    )],
]  # fmt: skip


def test_the_tables_cover_every_setting():
    # These two matter only to an agent that earns, so test_edge.py has them.
    others = {"evaluation.committee", "evaluation.min_trades"}
    # And study/test_objectives.py has these.
    others |= {f"evaluation.{name}" for name in ("folds", "rolling", "seeds", "holdout")}
    others |= {"evaluation.max_drawdown", "evaluation.max_turnover"}
    assert CHANGES.keys() | SCORING_CHANGES.keys() | others == AGENT.fields.keys()


@pytest.mark.parametrize(
    ("name", "value", "context"), [(name, *change) for name, change in CHANGES.items()] + SHARED
)
def test_a_setting_changes_training_and_a_mutable_one_compiles_nothing(
    train, count_compiled, name, value, context
):
    _, before = train(SMALL | context, BARS, steps=640)
    compiled = count_compiled()
    result, after = train(SMALL | context | {name: value}, BARS, steps=640)

    assert result.error is None
    assert not np.array_equal(before["weights"], after["weights"])
    # Each call builds its own Gymnasium environments, so only those programs are traced again.
    if AGENT.fields[name].mutable and context.get("env.kind") != "gymnasium":
        assert count_compiled() == compiled
        assert result.metrics["compile_seconds"] == 0


@pytest.mark.parametrize("name", SCORING_CHANGES)
def test_a_setting_of_the_evaluation_changes_the_score_alone(train, name):
    value, context = SCORING_CHANGES[name]
    old, before = train(SMALL | context, BARS, steps=640)
    new, after = train(SMALL | context | {name: value}, BARS, steps=640)
    assert new.score != old.score
    np.testing.assert_array_equal(before["weights"], after["weights"])


def test_the_count_of_compiled_programs_notices_a_new_shape_but_not_a_longer_segment(
    train, count_compiled
):
    train(SMALL, BARS, steps=640)
    compiled = count_compiled()
    train(SMALL | {"policy.hidden_layers": [31], "env.time_dim": 7}, trends(9000), steps=1900)
    assert count_compiled() == compiled
    train(SMALL | {"trainer.rollout_length": 7}, BARS, steps=640)
    assert count_compiled() > compiled
