"""Searches that work well without any thought."""

from typing import Any

from tuneviz.settings.schema import AGENT


def _suggested(*names: str) -> dict[str, Any]:
    return {name: AGENT.fields[name].search for name in names}


DEFAULT_SEARCH = _suggested("trainer.opt_learn_rate", "trainer.model_gamma", "trainer.model_beta")

PRESETS: dict[str, dict[str, Any]] = {
    "Quick PPO search": DEFAULT_SEARCH,
    "Wide PPO search": DEFAULT_SEARCH
    | _suggested(
        "trainer.model_gae_lambda",
        "trainer.clip_epsilon",
        "env.reward_scale",
        "env.skip_frame",
        "env.time_dim",
    ),
    "BTGym's way: A2C with an LSTM": DEFAULT_SEARCH
    | {"trainer.kind": "a2c", "policy.kind": "lstm", "env.observation": "ma_gradients"},
    "DQN": {"trainer.kind": "dqn"}
    | _suggested(
        "trainer.opt_learn_rate",
        "trainer.model_gamma",
        "trainer.target_update_rate",
        "trainer.target_update_period",
    ),
}
