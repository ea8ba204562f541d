"""Any Gymnasium environment, stepped from inside the learners' graph."""

from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import tensorflow as tf

from tuneviz.envs.gymnasium.spaces import count_actions, flat_env, in_space
from tuneviz.envs.protocol import Env, Layout, Params, Step, pick_index
from tuneviz.errors import TunevizError


class GymnasiumEnv(Env):
    """Its state is the observation; the real one lives in Python, so XLA cannot compile it."""

    compiled = False

    def __init__(self, source: str | Callable[[], Any], n_envs: int) -> None:
        self._envs = gym.vector.SyncVectorEnv(
            [partial(flat_env, source)] * n_envs, autoreset_mode=gym.vector.AutoresetMode.NEXT_STEP
        )
        self._actions: Any = self._envs.single_action_space
        self._not_finite: str | None = None

    @property
    def n_actions(self) -> int | tuple[int | None, ...]:
        return count_actions(self._actions)

    @property
    def layout(self) -> Layout:
        return Layout(0, 0, gym.spaces.flatdim(self._envs.single_observation_space))

    def reset(self, params: Params, noise: tf.Tensor) -> tf.Tensor:
        def reset(seeds: Any) -> Any:
            return self._noted("an observation", self._envs.reset(seed=seeds.tolist())[0])

        observation = tf.numpy_function(reset, [pick_index(noise[:, 0], 2**24)], tf.float32)
        return tf.ensure_shape(observation, [self._envs.num_envs, self.layout.size])

    def observe(self, params: Params, state: tf.Tensor) -> tf.Tensor:
        return state

    def advance(
        self, params: Params, state: Any, action: tf.Tensor, noise: tf.Tensor, ended: tf.Tensor
    ) -> Step:
        def step(action: Any) -> Any:
            observation, reward, *endings, _ = self._envs.step(in_space(self._actions, action))
            return (
                self._noted("an observation", observation),
                self._noted("a reward", reward),
                *endings,
            )

        observation, *rest = tf.numpy_function(step, [action], [tf.float32] * 2 + [tf.bool] * 2)
        reward, terminated, truncated = (tf.ensure_shape(each, ended.shape) for each in rest)
        observation = tf.ensure_shape(observation, state.shape)
        return Step(observation, reward * params["reward_scale"], terminated, truncated)

    def check(self) -> None:
        what, self._not_finite = self._not_finite, None
        if what:
            raise TunevizError(f"The environment gave {what} that is NaN or infinite.")

    def _noted(self, what: str, values: Any) -> Any:
        """An error raised inside the graph would reach the user wrapped in TensorFlow's own."""
        if not np.isfinite(values := values.astype(np.float32)).all():
            self._not_finite = self._not_finite or what
        return values
