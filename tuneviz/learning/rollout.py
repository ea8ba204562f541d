"""An agent acting in its environments: the one loop behind training and evaluation alike."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import attrs
import tensorflow as tf

from tuneviz.envs.protocol import Env, Params
from tuneviz.learning.distributions import Distribution, distribution_of
from tuneviz.learning.loops import scan
from tuneviz.learning.network import Memory, Network, Weights, forget_where
from tuneviz.settings.policy import Policy

Chooser = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]
"""From logits and uniform noise to actions."""


class Cursor(NamedTuple):
    """Where each episode stands between two steps."""

    state: Any
    inputs: tf.Tensor
    memory: Memory
    ended: tf.Tensor


class Trajectory(NamedTuple):
    """Steps as `[time, ..., episode]`."""

    inputs: tf.Tensor
    logits: tf.Tensor
    value: tf.Tensor
    action: tf.Tensor
    reward: tf.Tensor
    terminated: tf.Tensor
    resets: tf.Tensor
    """Steps spent on a reset. They show an episode's last observation, and teach nothing."""
    report: dict[str, tf.Tensor]
    advice: Any
    """The expert's actions, if they were asked for."""


@attrs.frozen
class Actor:
    env: Env
    network: Any
    """A `Network`, or something that acts as one does."""
    distribution: Distribution
    sees_action: bool
    sees_reward: bool

    @staticmethod
    def of(policy: Policy, env: Env) -> "Actor":
        distribution = distribution_of(env)
        network = Network.of(policy, env.layout, distribution.n_outputs)
        return Actor(env, network, distribution, policy.previous_action, policy.previous_reward)

    def inputs(
        self, observation: tf.Tensor, action: tf.Tensor, reward: tf.Tensor, is_first: tf.Tensor
    ) -> tf.Tensor:
        """Join the observation to the previous action and reward, where the policy sees them."""
        parts = [observation]
        if self.sees_action:
            parts.append(tf.where(is_first[:, None], 0.0, self.distribution.encode(action)))
        if self.sees_reward:
            parts.append(reward[:, None])
        return tf.transpose(tf.concat(parts, axis=1))

    def chooser(self, *, greedy: bool) -> Chooser:
        if greedy:
            return lambda outputs, _: self.distribution.greedy(outputs)
        return self.distribution.sample

    @property
    def n_noise(self) -> int:
        """A step's draws: the environment's, and then those for the choice of action."""
        return self.env.n_noise + math.prod(self.distribution.shape)

    def noise(self, seed: tf.Tensor, stream: Any, shape: list[int]) -> tf.Tensor:
        return uniform(seed, stream, [*shape, self.n_noise])

    def begin(self, params: Params, noise: tf.Tensor) -> Cursor:
        n_episodes = noise.shape[0]
        state = self.env.reset(params, noise)
        action, is_first = (
            tf.zeros([*self.distribution.shape, n_episodes], self.distribution.dtype),
            tf.fill([n_episodes], True),
        )
        inputs = self.inputs(
            self.env.observe(params, state), action, tf.zeros([n_episodes]), is_first
        )
        memory = self.network.blank_memory(n_episodes)
        return Cursor(state, inputs, memory, tf.zeros([n_episodes], tf.bool))

    def roll(
        self,
        params: Params,
        weights: Weights,
        cursor: Cursor,
        noise: tf.Tensor,
        choose: Chooser,
        *,
        count: tf.Tensor | None = None,
        report: bool = False,
        advised: bool = False,
    ) -> tuple[Cursor, Trajectory]:
        """Take a step for each row of `noise`, or for the first `count` of them."""

        def reported(state: Any) -> dict[str, tf.Tensor]:
            return self.env.report(params, state) if report else {}

        def step(cursor: Cursor, noise: tf.Tensor) -> tuple[Cursor, Trajectory]:
            resets = cursor.ended
            logits, value, memory = self.network.step(weights, cursor.inputs, cursor.memory)
            draws = tf.transpose(noise[:, self.env.n_noise :])
            action = choose(logits, tf.reshape(draws, [*self.distribution.shape, -1]))
            state, reward, terminated, truncated = self.env.advance(
                params, cursor.state, action, noise, resets
            )
            observation = self.env.observe(params, state)
            inputs = self.inputs(observation, action, reward, resets)
            advice = self.env.advice(params, cursor.state) if advised else ()
            row = cursor.inputs, logits, value, action, reward, terminated, resets
            moved = Cursor(state, inputs, forget_where(resets, memory), terminated | truncated)
            return moved, Trajectory(*row, reported(state), advice)

        report_dtypes = {name: tensor.dtype for name, tensor in reported(cursor.state).items()}
        number, flag = tf.float32, tf.bool
        dtypes = Trajectory(
            number,
            number,
            number,
            self.distribution.dtype,
            number,
            flag,
            flag,
            report_dtypes,
            self.distribution.dtype if advised else (),
        )
        return scan(step, cursor, noise, dtypes, count)


def uniform(seed: tf.Tensor, stream: Any, shape: list[int]) -> tf.Tensor:
    """Hash each place into [0, 1). TensorFlow's own draws would loop over a population's seeds."""
    key = _hashed(_hashed(seed) + tf.cast(stream, tf.uint32))
    bits = _hashed(_hashed(tf.reshape(tf.range(math.prod(shape)), shape)) + key)
    return tf.cast(tf.bitwise.right_shift(bits, 8), tf.float32) / 2**24


def _hashed(number: tf.Tensor) -> tf.Tensor:
    """MurmurHash3's finaliser, in which every bit of the input flips half of the output's."""
    bits = tf.cast(number, tf.uint32)
    for shift, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1):
        bits = tf.bitwise.bitwise_xor(bits, tf.bitwise.right_shift(bits, shift)) * factor
    return bits
