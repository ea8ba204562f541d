"""The trading simulator as a Gymnasium environment, for use with other libraries."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import attrs
import gymnasium as gym
import numpy as np
import tensorflow as tf

from tuneviz.envs.trading.episodes import plan_episodes, with_skip_frame
from tuneviz.envs.trading.tensors import MarketTensors, training_spans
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
    bar, cash, value and position.

    Example: `tv.TradingVectorEnv("sample:stock", {"env.commission": 5e-4}, num_envs=16)`
    """

    metadata: ClassVar = {"autoreset_mode": gym.vector.AutoresetMode.NEXT_STEP}  # type: ignore[misc]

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
        market = MarketTensors.of(bars, env, fit_scaling(train, env.observation))
        simulator = market.simulator(env, env.time_dim, reward or env.reward)
        params = market.params(env, env.time_dim, np.zeros((1, 2), int), chosen.trainer.discount)

        @tf.function(jit_compile=True, autograph=False)
        def advance(state: Any, spans: Any, action: Any, noise: Any, ended: Any) -> Any:
            drawn = params | {"spans": spans}
            state = simulator.reset(drawn, noise) if state is None else state
            state, *outcome = simulator.advance(drawn, state, action, noise, ended)
            return state, (
                simulator.observe(drawn, state),
                *outcome,
                simulator.report(drawn, state),
            )

        self._advance = advance
        self._state: Any = None
        self.num_envs = num_envs
        self.single_action_space = (
            gym.spaces.Discrete(n) if (n := simulator.n_actions) else gym.spaces.Box(-1, 1, (1,))
        )
        self.single_observation_space = gym.spaces.Box(-CLIP, CLIP, (simulator.layout.size,))
        self.action_space = gym.vector.utils.batch_space(self.single_action_space, num_envs)
        self.observation_space = gym.vector.utils.batch_space(
            self.single_observation_space, num_envs
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        spans = training_spans(self._episodes, self._settings, self.np_random)
        self._spans = tf.constant(spans, tf.int32)
        self._ended = np.ones(self.num_envs, bool)
        observation, *_, info = self.step(np.zeros(self.action_space.shape or (), int))
        return observation, info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        if not hasattr(self, "_spans"):
            raise TunevizError("Call `reset` before `step`.")
        actions, is_sized = np.asarray(actions), self._settings.actions == "sized"
        if not self.action_space.contains(actions.astype(np.float32) if is_sized else actions):
            raise TunevizError(
                f"Give {self.num_envs} actions in {self.single_action_space}, not {actions}."
            )
        noise = self.np_random.random((self.num_envs, 1), np.float32)
        self._state, outputs = self._advance(
            self._state, self._spans, actions.astype(np.float32).ravel(), noise, self._ended
        )
        observation, reward, terminated, truncated = (each.numpy() for each in outputs[:4])
        self._ended = terminated | truncated
        info = {name: values.numpy() for name, values in outputs[4].items() if name != "account"}
        return observation, reward, terminated, truncated, info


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
    return {name: values.item() for name, values in info.items()}
