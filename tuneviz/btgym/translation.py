"""BTGym's configuration dictionaries as our settings, with a note of every difference.

BTGym is not imported: its classes are known by name, and its objects by their attributes.
"""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from numbers import Real
from typing import Any

import attrs

from tuneviz.btgym.engine import read_engine
from tuneviz.settings.by_asset import OTHERS
from tuneviz.settings.distributions import LogUniform, plain
from tuneviz.settings.env import Broker
from tuneviz.settings.schema import AGENT

Config = Mapping[str, Any]

_BASE_STRATEGY = {"env.observation": "raw", "env.time_dim": 4, "env.skip_frame": 1}
_DEV_STRATEGY = {
    "env.observation": "ma_gradients",
    "env.time_dim": 30,
    "env.skip_frame": 10,
    "env.drawdown_call": 5.0,
    "env.target_call": 19.0,
    "env.state_ext_scale": (3000.0, 2500.0, 2000.0, 1500.0, 1000.0),
}
_WAVELET_STRATEGY = {"env.observation": "returns", "env.time_dim": 126, "env.skip_frame": 10}
_PORTFOLIO = {"env.actions": "sized", "env.long_only": True, "env.order_fraction": 0.98}
_STRATEGIES: dict[str, Config] = {
    "BTgymBaseStrategy": _BASE_STRATEGY,
    "BaseStrategy6": _BASE_STRATEGY | {"env.time_dim": 32, "env.target_call": None},
    "DevStrat_4_11": _DEV_STRATEGY,
    "DevStrat_4_12": _DEV_STRATEGY,
    "GuidedStrategy_0_0": _DEV_STRATEGY,
    "CasualConvStrategyMulti": _WAVELET_STRATEGY,
}
_TRAINERS: dict[str, Config] = {
    "A3C": {"trainer.kind": "a2c"},
    "BaseAAC": {"trainer.kind": "a2c"},
    "Unreal": {"trainer.kind": "a2c"},
    "GuidedAAC": {"trainer.kind": "a2c", "trainer.guided_lambda": 1.0},
    "PPO": {
        "trainer.kind": "ppo",
        "trainer.clip_epsilon": 0.1,
        "trainer.num_epochs": 1,
        "trainer.value_weight": 1.0,
    },
}
_LSTM = {"policy.kind": "lstm", "policy.lstm_layers": (256,)}
_STACKED = {
    "policy.kind": "stacked_lstm",
    "policy.lstm_layers": (256, 256),
    "policy.conv_2d_num_filters": (32, 32, 64, 64),
}
_POLICIES: dict[str, Config] = {
    "BaseAacPolicy": _LSTM,
    "Aac1dPolicy": _LSTM,
    "StackedLstmPolicy": _STACKED,
    "AacStackedRL2Policy": _STACKED,
    "GuidedPolicy_0_0": _STACKED,
}
_DEFAULTS = {
    "env.actions": "orders",
    "env.start_cash": 100.0,
    "env.commission": 0.001,
    "env.order_size": 10.0,
    "env.drawdown_call": 10.0,
    "env.target_call": 10.0,
    "env.episode_duration": "23h55min",
    "env.fill_delay": 2,
    "env.reward": "shaped",
    "policy.activation": "elu",
    "policy.previous_action": True,
    "policy.previous_reward": True,
    "trainer.opt_learn_rate": 1e-4,
    "trainer.model_gae_lambda": 1.0,
    "trainer.max_grad_norm": 40.0,
}
_RENAMED = {
    "broker_commission": "commission",
    "fixed_stake": "order_size",
    "sample_duration": "episode_duration",
}
_NO_NEED = (
    "port",
    "address",
    "render",
    "verbose",
    "log_",
    "_freq",
    "timeout",
    "host",
    "task",
    "cash_name",
)
"""Parts of the names of BTGym's sockets, logs and pictures, which have no counterpart."""
_REASONS = {
    "gamma": "the shaped reward always uses `trainer.model_gamma`",
    "target_period": "the held-out periods are set by `evaluation.validation_start` and "
    "`evaluation.test_start`",
    "frozen_time_split": "give the date as `evaluation.validation_start`",
    "rp_reward_threshold": "rewards are in other units; see `trainer.rp_reward_threshold`",
    "use_pixel_control": "an agent's orders cannot change the prices that it sees",
    "trial_params": "episodes are drawn from the whole training period",
    "num_workers": "pass `workers` to `start`; each trial trains 64 environments in one process",
    "num_envs": "64 environments cost little more than one; set `trainer.num_envs` to change that",
    "time_flat": "gradients always flow through the rollout",
}


@attrs.define
class Translation:
    settings: dict[str, Any] = attrs.Factory(lambda: dict(_DEFAULTS))
    arguments: dict[str, Any] = attrs.Factory(dict)
    """Other arguments of the experiment."""
    notes: list[str] = attrs.Factory(list)
    ignored: list[str] = attrs.Factory(list)
    traded: list[str] = attrs.Factory(list)
    """Those data lines that are assets, if they were named."""

    def adopt(self, what: str, class_ref: Any, known: Mapping[str, Config]) -> None:
        """Take the defaults of the class, or of its nearest known ancestor."""
        default = next(iter(known))
        names = _class_names(class_ref or default)
        nearest = next((name for name in names if name in known), default)
        if names[0] != nearest:
            self.notes.append(f"The {what} {names[0]} has no counterpart; read as {nearest}.")
        self.settings |= known[nearest]

    def take(self, group: str, name: str, value: Any) -> None:
        dotted = f"{group}.{_RENAMED.get(name, name)}"
        field = AGENT.fields_in_use(self.settings).get(dotted)
        if name in ("filename", "dataframe"):
            self.arguments |= {} if value is None else {"data": value}
        elif name == "data_config":
            self.arguments["data"] = {symbol: _source(line) for symbol, line in value.items()}
        elif name == "asset_names":
            self.traded = [value] if isinstance(value, str) else list(value)
        elif name == "expert_config":
            self.settings["trainer.expert_horizon"] = value.get("time_threshold", 5)
            self.notes.append(
                "The expert sides with the move over the next `time_threshold` decisions "
                "(`trainer.expert_horizon`), if it pays the costs. Its pips and kernel were left "
                "out."
            )
        elif name == "state_ext_scale" and value is not None:
            self._take_gains(plain(value))
        elif name == "replay_memory_size":
            self.settings[dotted] = value * AGENT.fields["trainer.num_envs"].default
        elif name in _REASONS:
            self.notes.append(f"`{name}` was left out: {_REASONS[name]}.")
        elif field is None and any(part in name for part in _NO_NEED):
            self.ignored.append(name)
        elif field is None or name == "kind":
            self.notes.append(f"`{name}` of the {group} could not be mapped.")
        elif value is not None:
            self.settings[dotted] = self._convert(dotted, plain(value), field.types)

    def size_assets(self, *, is_portfolio: bool) -> None:
        """Data lines that are no assets are watched, and have no size."""
        lines = self.arguments.get("data")
        watched = (
            [s for s in lines if s not in self.traded]
            if self.traded and isinstance(lines, dict)
            else []
        )
        name = "env.order_size"
        if is_portfolio:
            self.settings.pop(name, None)
            self.settings |= _PORTFOLIO | {
                (name := "env.max_weight"): _PORTFOLIO["env.order_fraction"]
            }
            self.notes.append(
                "Each asset's weight is drawn by itself, and all are scaled down to fit within "
                "`env.order_fraction`. The rest is cash."
            )
        size = self.settings.get(name)
        if not isinstance(lines, dict) or len(lines) == 1:
            if isinstance(size, Mapping) and len(size) == 1:
                (self.settings[name],) = size.values()
        elif watched and size is None:
            share = self.settings.get("env.order_fraction", Broker().order_fraction)
            self.settings["env.max_weight"] = {OTHERS: share} | dict.fromkeys(watched, 0)
        elif watched:
            sizes = dict(size) if isinstance(size, Mapping) else {OTHERS: size}
            self.settings[name] = sizes | dict.fromkeys(watched, 0)

    def _take_gains(self, gains: Any) -> None:
        observation = self.settings["env.observation"]
        if observation == "returns" or isinstance(gains, Mapping):
            self.settings.pop("env.state_ext_scale", None)
            self.notes.append("`state_ext_scale` was left out: gains are fitted to each asset.")
            return
        if observation == "ma_gradients" and isinstance(gains, tuple) and len(gains) == 6:
            gains = gains[1:]
            self.notes.append("The mean of 8 bars was left out, and so was the first gain.")
        self.settings["env.state_ext_scale"] = gains

    def _convert(self, dotted: str, value: Any, types: tuple[Any, ...]) -> Any:
        if isinstance(value, set | frozenset):
            return tuple(sorted(value))
        if isinstance(value, Mapping) and str in types:
            value = timedelta(**value)
        if isinstance(value, timedelta):
            return f"{value // timedelta(minutes=1)}min" if value else 0
        is_pair = isinstance(value, tuple) and len(value) == 2
        if is_pair and dotted.startswith("policy.conv") and types == (int,):
            return value[0]
        is_number = float in types and tuple[float, ...] not in types
        if is_pair and is_number and all(isinstance(end, Real) for end in value):
            low, high = sorted(value)
            if low < high:
                self.notes.append(
                    f"`{dotted}` is searched from {low:g} to {high:g}, log-uniformly."
                )
            return LogUniform(low, high) if low < high else low
        return value


def translate(env: Config, policy: Config, trainer: Config, cluster: Config) -> Translation:
    found = Translation()
    env_kwargs = _kwargs(env)
    strategy, engine_settings, engine_notes = read_engine(env_kwargs.pop("engine", None))
    found.notes += engine_notes
    found.adopt("strategy", strategy or env_kwargs.pop("strategy", None), _STRATEGIES)
    found.adopt("policy", policy.get("class_ref"), _POLICIES)
    found.adopt("trainer", trainer.get("class_ref"), _TRAINERS)
    dataset = _dataset(env_kwargs.pop("dataset", None))
    # BTGym lets an engine or a dataset override the environment's own arguments.
    for name, value in [*env_kwargs.items(), *dataset, *engine_settings]:
        if name == "state_shape":
            found.notes.append("`state_shape` was left out: set `env.observation`, `env.time_dim`.")
            shape = getattr(value.get("raw", value.get("external")), "shape", None)
            name, value = "time_dim", shape and shape[0]
        found.take("env", name, value)
    for name, value in dict(engine_settings).items():
        if value is None and name in ("commission", "order_size"):
            del found.settings[f"env.{name}"]
    for group, config in ("policy", policy), ("trainer", trainer):
        for name, value in _kwargs(config).items():
            found.take(group, name, value)
    found.size_assets(is_portfolio="PortfolioEnv" in _class_names(env.get("class_ref")))
    if "A3C" in _class_names(trainer.get("class_ref") or "A3C"):
        # BTGym's A3C overrides them too.
        for name in "use_value_replay", "use_reward_prediction":
            found.settings.pop(f"trainer.{name}", None)
    if found.settings["env.observation"] == "returns":
        found.notes.append("In place of wavelets, each asset has a window of returns.")
    if isinstance(found.arguments.get("data"), dict):
        found.notes.append(
            "One network trades each asset in turn, and sees its trends against the others'."
        )
    for name, value in cluster.items():
        found.take("cluster", name, value)
    if found.settings["policy.kind"] == "lstm":
        found.notes.append("The LSTM reads the window directly; 'stacked_lstm' has convolutions.")
    if found.settings["trainer.kind"] == "a2c":
        found.notes.append("A3C runs as A2C, its synchronous form.")
    found.notes.append(
        "Orders fill two bars later, as in BTGym (`env.fill_delay`). The reward is shaped as "
        "BTGym meant it, but is not clipped, and `env.reward_scale` is in other units."
    )
    if found.ignored:
        found.notes.append(f"Not needed: {', '.join(sorted(set(found.ignored)))}.")
    return found


def _class_names(class_ref: Any) -> list[str]:
    ancestry = [base.__name__ for base in getattr(class_ref, "__mro__", ())]
    return ancestry or [str(class_ref).rpartition(".")[2]]


def _source(line: Mapping[str, Any]) -> Any:
    return line.get("dataframe") if line.get("filename") is None else line["filename"]


def _kwargs(config: Config) -> dict[str, Any]:
    outside = {key: value for key, value in config.items() if key not in ("class_ref", "kwargs")}
    return outside | dict(config.get("kwargs") or {})


def _dataset(dataset: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(dataset, Mapping):
        given = _kwargs(dataset)
    else:
        names = (
            "filename",
            "start_weekdays",
            "start_00",
            "time_gap",
            "episode_params",
            "data_config",
        )
        given = {name: getattr(dataset, name) for name in names if hasattr(dataset, name)}
        if dataset is not None:
            yield "other attributes of the dataset object", None
    given.pop("data_class_ref", None)
    # A dataset object of several lines keeps what they share with each line.
    for line in given.get("data_config", {}).values():
        given = line.get("config", {}) | given
    episode = given.pop("episode_params", None) or {}
    yield from [*given.items(), *episode.items()]
