"""The trading simulator as a Gymnasium environment, for use with other libraries."""

import math
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import attrs
import gymnasium as gym
import numpy as np

from tuneviz.envs.devices import importing_tensorflow, on_cpu
from tuneviz.envs.trading.episodes import plan_episodes, with_skip_frame
from tuneviz.errors import TunevizError
from tuneviz.market.feature_names import named_features
from tuneviz.market.features import with_features
from tuneviz.market.multi_scale import CLIP
from tuneviz.market.observation import fit_scaling
from tuneviz.market.reading import read_bars
from tuneviz.market.usual_costs import usual_costs
from tuneviz.settings.env import Trading
from tuneviz.settings.schema import agent_settings
from tuneviz.settings.space import Space

with importing_tensorflow():
    import tensorflow as tf

    from tuneviz.envs.trading.tensors import MarketTensors, training_spans


class TradingVectorEnv(gym.vector.VectorEnv[Any, Any, Any]):
    """Many trading episodes, advanced together by one compiled call.

    Args:
        data: Anything that `read_bars` takes.
        settings: Constants by dotted name, as in an experiment.
        num_envs: Episodes side by side.
        period: Episodes come from "train", "validation" or "test". Scaling is fitted on "train".
        features: As in an experiment.
        reward: As in an experiment.

    Unless `env.actions` says otherwise, actions 0 to 3 are hold, buy, sell and close. `info` holds
    bar, cash, value and position. On a basket, observations, actions and positions have a row for
    each asset, and the reward is the mean of the assets'.

    Example: `tv.TradingVectorEnv("sample:stock", {"env.commission": 5e-4}, num_envs=16)`
    """

    metadata: ClassVar = {"autoreset_mode": gym.vector.AutoresetMode.NEXT_STEP}  # type: ignore[misc]

    @on_cpu()
    def __init__(
        self,
        data: Any = "sample:trends",
        settings: Mapping[str, Any] | None = None,
        *,
        num_envs: int = 64,
        period: str = "train",
        features: Any = (),
        reward: Callable[..., Any] | None = None,
    ) -> None:
        space = Space(settings or {})
        chosen = agent_settings(space.constants)
        if space.searched or not isinstance(chosen.env, Trading):
            raise TunevizError("A Gymnasium environment takes constant trading settings only.")
        if period not in ("train", "validation", "test"):
            raise TunevizError(f"`period` must be 'train', 'validation' or 'test', not {period!r}.")
        bars = with_features(read_bars(data), named_features(features))
        periods = chosen.evaluation.periods(bars)
        self._settings = env = with_skip_frame(
            attrs.evolve(chosen.env, **usual_costs(bars, attrs.asdict(chosen.env))), periods.train
        )
        self._episodes = plan_episodes(bars, env, getattr(periods, period))
        train = bars.iloc[periods.train.start : periods.train.stop]
        market = MarketTensors.of(bars, env, scaling := fit_scaling(train, env.observation))
        simulator = market.simulator(env, env.time_dim, reward or env.reward)
        params = market.params(env, env.time_dim, np.zeros((1, 2), int), chosen.trainer.discount)

        @tf.function(jit_compile=True, autograph=False)
        def advance(state: Any, spans: Any, action: Any, noise: Any, ended: Any) -> Any:
            drawn = params | {"spans": spans}
            state, *outcome = simulator.advance(drawn, state, action, noise, ended)
            return state, (
                simulator.observe(drawn, state),
                *outcome,
                simulator.standing(drawn, state),
            )

        self._advance = advance
        # Any state will do, since `reset` replaces it. With none, `advance` would compile twice.
        self._state = simulator.reset(params, tf.zeros([num_envs * simulator.n_lanes, 1]))
        self.num_envs = num_envs
        self._n_assets, n_actions = simulator.n_lanes, simulator.n_actions
        self._by_asset = (self._n_assets,) if scaling.symbols else ()
        if n_actions is None:
            self.single_action_space = gym.spaces.Box(-1, 1, (self._n_assets,))
        elif self._by_asset:
            self.single_action_space = gym.spaces.MultiDiscrete([n_actions] * self._n_assets)
        else:
            self.single_action_space = gym.spaces.Discrete(n_actions)
        gain = max(scaling.asset_gains, default=1) * max(scaling.input_gains, default=1)
        bound, shape = math.ceil(CLIP * max(gain, 1)), (*self._by_asset, simulator.layout.size)
        self.single_observation_space = gym.spaces.Box(-bound, bound, shape)
        self.action_space = gym.vector.utils.batch_space(self.single_action_space, num_envs)
        self.observation_space = gym.vector.utils.batch_space(
            self.single_observation_space, num_envs
        )

    @on_cpu()
    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        spans = training_spans(self._episodes, self._settings, self.np_random)
        self._spans = tf.constant(spans, tf.int32)
        self._ended = np.ones(self.num_envs, bool)
        observation, *_, info = self.step(np.zeros(self.action_space.shape or (), int))
        return observation, info

    @on_cpu()
    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        if not hasattr(self, "_spans"):
            raise TunevizError("Call `reset` before `step`.")
        actions, is_sized = np.asarray(actions), self._settings.actions == "sized"
        if not self.action_space.contains(actions.astype(np.float32) if is_sized else actions):
            raise TunevizError(
                f"Give {self.num_envs} actions in {self.single_action_space}, not {actions}."
            )
        noise = self.np_random.random((self.num_envs, 1), np.float32)
        lanes = (np.repeat(each, self._n_assets, axis=0) for each in (noise, self._ended))
        self._state, outputs = self._advance(
            self._state, self._spans, actions.astype(np.float32).ravel(), *lanes
        )
        observation = outputs[0].numpy().reshape(self.observation_space.shape)
        reward, terminated, truncated = (
            each.numpy().reshape(self.num_envs, -1) for each in outputs[1:4]
        )
        self._ended = (terminated | truncated)[:, 0]
        info = {name: values.numpy() for name, values in outputs[4].items()}
        info["position"] = info["position"].reshape(self.num_envs, *self._by_asset)
        return observation, reward.mean(axis=1), terminated[:, 0], truncated[:, 0], info


class TradingEnv(gym.Env[Any, Any]):
    """One trading episode at a time. `data`, `settings`, `period`, `features` and `reward`
    are as for `TradingVectorEnv`.

    Example: `observation, info = tv.TradingEnv("sample:stock").reset(seed=0)`
    """

    def __init__(
        self,
        data: Any = "sample:trends",
        settings: Mapping[str, Any] | None = None,
        *,
        period: str = "train",
        features: Any = (),
        reward: Callable[..., Any] | None = None,
    ) -> None:
        self._vector = TradingVectorEnv(
            data, settings, num_envs=1, period=period, features=features, reward=reward
        )
        self.action_space = self._vector.single_action_space
        self.observation_space = self._vector.single_observation_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._vector.np_random = self.np_random
        observation, info = self._vector.reset()
        return observation[0], _only(info)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self._vector.step([action])
        return observation[0], reward.item(), terminated.item(), truncated.item(), _only(info)


def _only(info: Mapping[str, Any]) -> dict[str, Any]:
    return {name: values[0] if values.ndim > 1 else values.item() for name, values in info.items()}
