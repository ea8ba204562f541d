"""From a network's outputs, `[..., output, episode]`, to actions and their probabilities.

An action is `[..., *shape, episode]`, and so is the uniform noise that draws it.
"""

import math

import attrs
import tensorflow as tf

from tuneviz.envs.protocol import Env

IMPOSSIBLE = -1e9


@attrs.frozen
class Categorical:
    """One of several actions. The outputs are their logits."""

    n_outputs: int
    dtype = tf.int32
    shape = ()

    def greedy(self, outputs: tf.Tensor) -> tf.Tensor:
        return tf.argmax(outputs, axis=-2, output_type=tf.int32)

    def sample(self, outputs: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        """Draw by the inverse distribution function, from uniform noise."""
        below = tf.cumsum(tf.exp(_log_softmax(outputs)), axis=-2)[..., :-1, :]
        return tf.reduce_sum(tf.cast(below <= noise[..., None, :], tf.int32), axis=-2)

    def log_probability(self, outputs: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
        return of_action(action, _log_softmax(outputs))

    def entropy(self, outputs: tf.Tensor) -> tf.Tensor:
        log_chances = _log_softmax(outputs)
        return -tf.reduce_sum(tf.exp(log_chances) * log_chances, axis=-2)

    def encode(self, action: tf.Tensor) -> tf.Tensor:
        """Return `[episode, n_outputs]`, for a policy that sees its last action."""
        return tf.one_hot(action, self.n_outputs)


@attrs.frozen
class Gaussian:
    """A number. The outputs are its mean, and its log standard deviation above that of 0.5."""

    n_outputs = 2
    dtype = tf.float32
    shape = ()

    def greedy(self, outputs: tf.Tensor) -> tf.Tensor:
        return outputs[..., 0, :]

    def sample(self, outputs: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        normal = tf.math.ndtri(tf.clip_by_value(noise, 1e-7, 1 - 1e-7))
        return self.greedy(outputs) + tf.exp(_log_spread(outputs)) * normal

    def log_probability(self, outputs: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
        standard = (action - outputs[..., 0, :]) * tf.exp(-_log_spread(outputs))
        return -(standard**2 + math.log(2 * math.pi)) / 2 - _log_spread(outputs)

    def entropy(self, outputs: tf.Tensor) -> tf.Tensor:
        return _log_spread(outputs) + math.log(2 * math.pi * math.e) / 2

    def encode(self, action: tf.Tensor) -> tf.Tensor:
        return tf.stack([action, tf.abs(action)], axis=-1)


@attrs.frozen
class Joint:
    """Several independent actions. The outputs are those of each in turn, padded to one length."""

    part: Categorical | Gaussian
    sizes: tuple[int, ...]
    """How many of its outputs each action uses."""

    @property
    def n_outputs(self) -> int:
        return len(self.sizes) * self.part.n_outputs

    @property
    def dtype(self) -> tf.DType:
        return self.part.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.sizes),)

    def greedy(self, outputs: tf.Tensor) -> tf.Tensor:
        return self.part.greedy(self._split(outputs))

    def sample(self, outputs: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        action = self.part.sample(self._split(outputs), noise)
        if isinstance(self.part, Gaussian):
            return action
        # Chances can add up to just under 1, which would let the padding be drawn.
        return tf.minimum(action, tf.constant(self.sizes)[:, None] - 1)

    def log_probability(self, outputs: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(self.part.log_probability(self._split(outputs), action), axis=-2)

    def entropy(self, outputs: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(self.part.entropy(self._split(outputs)), axis=-2)

    def encode(self, action: tf.Tensor) -> tf.Tensor:
        return tf.reshape(self.part.encode(tf.transpose(action)), [-1, self.n_outputs])

    def _split(self, outputs: tf.Tensor) -> tf.Tensor:
        *leading, _, n_episodes = outputs.shape
        parts = tf.reshape(outputs, [*leading, *self.shape, self.part.n_outputs, n_episodes])
        is_used = tf.sequence_mask(self.sizes, self.part.n_outputs)[..., None]
        return tf.where(is_used, parts, IMPOSSIBLE)


Distribution = Categorical | Gaussian | Joint


def distribution_of(env: Env) -> Distribution:
    """Return the distribution that suits the environment's actions."""
    if not isinstance(counts := env.n_actions, tuple):
        return Categorical(counts) if counts else Gaussian()
    sizes = tuple(count or Gaussian.n_outputs for count in counts)
    return Joint(Categorical(max(sizes)) if counts[0] else Gaussian(), sizes)


def of_action(action: tf.Tensor, by_action: tf.Tensor) -> tf.Tensor:
    """Pick each episode's entry of `[..., action, episode]`."""
    taken = action[..., None, :] == tf.range(by_action.shape[-2])[:, None]
    return tf.reduce_sum(tf.where(taken, by_action, 0.0), axis=-2)


def _log_softmax(logits: tf.Tensor) -> tf.Tensor:
    """TensorFlow's own would move the actions to the last axis."""
    shifted = logits - tf.stop_gradient(tf.reduce_max(logits, axis=-2, keepdims=True))
    return shifted - tf.math.log(tf.reduce_sum(tf.exp(shifted), axis=-2, keepdims=True))


def _log_spread(outputs: tf.Tensor) -> tf.Tensor:
    return tf.minimum(outputs[..., 1, :], 1.0) + math.log(0.5)
