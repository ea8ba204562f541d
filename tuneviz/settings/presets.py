"""Searches that work well without any thought, and the choices that go without saying."""

from collections.abc import Mapping
from typing import Any

from tuneviz.settings.distributions import Choice, LogUniform, Uniform
from tuneviz.settings.schema import AGENT, UNREAD_BY_DIRECT

_SEARCHED = {
    "direct": ("opt_learn_rate", "sparsity", "weight_decay"),
    "ppo": ("opt_learn_rate", "model_gamma", "model_beta"),
    "a2c": ("opt_learn_rate", "model_gamma", "model_beta"),
    "dqn": ("opt_learn_rate", "model_gamma", "target_update_rate", "target_update_period"),
}
"""Each learner's default search, in the order in which learners are preferred."""
_OF_A_WINDOW = ("env.time_dim", "env.state_ext_scale")
_OF_SIZES = {"env.no_trade_band", "env.max_gross", "env.max_net"}
_SIDE_TASKS = {"trainer.use_value_replay", "trainer.use_reward_prediction"}
IMPLIED = ("env.actions", "env.observation", "policy.hidden_layers", "trainer.l1_penalty")
"""The settings whose defaults in an experiment depend on the others."""


def default_search(kind: str) -> dict[str, Any]:
    fields = AGENT.fields_in_use({"trainer.kind": kind})
    return {f"trainer.{leaf}": fields[f"trainer.{leaf}"].search for leaf in _SEARCHED[kind]}


def options(settings: Mapping[str, Any], name: str) -> tuple[Any, ...]:
    """Return the values that a setting is given or searched among; none if it is not given."""
    if name not in settings:
        return ()
    return settings[name].values if isinstance(settings[name], Choice) else (settings[name],)


def with_implied_kinds(settings: Mapping[str, Any], *, may_be_direct: bool) -> dict[str, Any]:
    """Naming a setting picks the first kind of network and of learner that has it."""
    found = dict(settings)
    if (policy := _first_with(found, "policy", AGENT.kinds("policy"))) != "mlp":
        found.setdefault("policy.kind", policy)
    suits_direct = (
        may_be_direct
        and not found.keys() & {*UNREAD_BY_DIRECT, "env.order_size"}
        and all(each == "sized" for each in options(found, "env.actions"))
        and all(each in ("mlp", "conv") for each in options(found, "policy.kind"))
    )
    learners = [kind for kind in _SEARCHED if suits_direct or kind != "direct"]
    if "trainer.replay_memory_size" in found and not found.keys() & _SIDE_TASKS:
        learners.insert(0, "dqn")
    return {"trainer.kind": _first_with(found, "trainer", learners)} | found


def with_implied_trading(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Add the inputs, actions and network that work best, where the settings leave a choice."""
    implied: dict[str, Any] = {"env.observation": "multi_scale", "env.actions": "positions"}
    slides = any(each in ("conv", "stacked_lstm") for each in options(settings, "policy.kind"))
    if slides or any(name in settings for name in _OF_A_WINDOW):
        implied["env.observation"] = "returns"
    if "env.order_size" in settings:
        implied["env.actions"] = "orders"
    if "direct" in options(settings, "trainer.kind") or settings.keys() & _OF_SIZES:
        implied["env.actions"] = "sized"
    if settings["trainer.kind"] == "direct":
        implied["policy.hidden_layers"] = ()
    elif settings["trainer.kind"] == "ppo" and _leaves_all_open(settings, implied):
        implied |= {"env.actions": "sized", "policy.hidden_layers": (), "trainer.l1_penalty": 0.01}
    return dict(settings) | {name: v for name, v in implied.items() if name not in settings}


def _leaves_all_open(settings: Mapping[str, Any], implied: Mapping[str, Any]) -> bool:
    """Whether PPO can have what suits it best: a sparse linear policy that sizes its position."""
    chosen = {**implied, **settings}
    return (
        chosen["env.observation"] == "multi_scale"
        and settings.get("env.actions", "sized") == "sized"
        and not settings.keys() & {"env.order_size", *_SIDE_TASKS}
        and not any(name.startswith("policy.") for name in settings)
    )


def _first_with(settings: Mapping[str, Any], group: str, kinds: Any) -> str:
    named = [name for name in settings if name.startswith(f"{group}.")]
    suits = (k for k in kinds if all(AGENT.applies(n, {f"{group}.kind": k}) for n in named))
    return next(suits, kinds[0])


def _preset(kind: str, *more: str) -> dict[str, Any]:
    searched = default_search(kind) | {name: AGENT.fields[name].search for name in more}
    return with_implied_trading({"trainer.kind": kind} | searched)


_SUITS_TRADING = {
    "trainer.opt_learn_rate": LogUniform(5e-4, 5e-3),
    "trainer.model_gamma": Uniform(0.6, 0.9),
    "trainer.model_beta": LogUniform(1e-3, 0.03),
    "trainer.l1_penalty": LogUniform(3e-3, 3e-2),
}
"""An order's effect on profit is soon over, so a short horizon only takes out noise."""

PRESETS: dict[str, dict[str, Any]] = {
    "Direct reinforcement": _preset("direct"),
    "Quick PPO search": _preset("ppo") | _SUITS_TRADING,
    "Wide PPO search": _preset(
        "ppo",
        "trainer.model_gae_lambda",
        "trainer.clip_epsilon",
        "env.reward_scale",
        "env.skip_frame",
    ),
    "BTGym's way: A2C with an LSTM": _preset("a2c")
    | {"policy.kind": "lstm", "env.observation": "ma_gradients", "env.actions": "orders"},
    "DQN": _preset("dqn"),
}
