"""Double DQN (van Hasselt et al., 2016), with the network's two heads as a duelling pair."""

from typing import ClassVar

import attrs
import tensorflow as tf

from tuneviz.envs.protocol import Params, pick_index
from tuneviz.learning.distributions import Categorical, of_action
from tuneviz.learning.loops import repeat
from tuneviz.learning.network import Network
from tuneviz.learning.optimiser import Metrics, Model, descend, differentiate, linear
from tuneviz.learning.rollout import Cursor, Trajectory, uniform

N_SCALARS = 4
"""A stored step is its inputs, the next inputs, and then action, reward, terminated, reset."""


@attrs.frozen
class DoubleDqn:
    network: Network
    distribution: Categorical
    rollout_steps: int
    n_rollouts: int
    """How many rollouts the replay memory holds."""
    batch_size: int

    metric_names: ClassVar = ("value_loss", "q_value", "exploration")
    is_guided: ClassVar = False

    def blank_store(self) -> tf.Tensor:
        width = 2 * self.network.layout.size + N_SCALARS
        return tf.fill([self.n_rollouts, self.rollout_steps, width], 0.0)

    def choose(
        self, hyper: Params, steps: tf.Tensor, logits: tf.Tensor, noise: tf.Tensor
    ) -> tf.Tensor:
        chance = _exploration(hyper, steps)
        # Noise that fell below the chance is still uniform within it.
        at_random = pick_index(tf.math.divide_no_nan(noise, chance), self.network.n_outputs)
        return tf.where(noise < chance, at_random, self.distribution.greedy(logits))

    def learn(
        self,
        hyper: Params,
        steps: tf.Tensor,
        update: tf.Tensor,
        model: Model,
        store: tf.Tensor,
        before: Cursor,
        after: Cursor,
        trajectory: Trajectory,
    ) -> tuple[Model, tf.Tensor, Metrics]:
        next_inputs = tf.concat([trajectory.inputs[1:], after.inputs[None]], axis=0)
        scalars = trajectory.action, trajectory.reward, trajectory.terminated, trajectory.resets
        stacked = tf.stack([tf.cast(scalar, tf.float32) for scalar in scalars], axis=1)
        columns = tf.concat([trajectory.inputs, next_inputs, stacked], axis=1)
        rows = tf.reshape(tf.transpose(columns, [0, 2, 1]), [1, self.rollout_steps, -1])
        store = tf.tensor_scatter_nd_update(store, [[update % self.n_rollouts]], rows)
        n_stored = tf.minimum(update + 1, self.n_rollouts) * self.rollout_steps

        def descend_once(done: tf.Tensor, carry: tuple[Model, Metrics]) -> tuple[Model, Metrics]:
            model = carry[0]
            noise = uniform(~hyper["seed"], update * hyper["num_epochs"] + done, [self.batch_size])
            picked = pick_index(noise, n_stored)
            places = tf.stack([picked // self.rollout_steps, picked % self.rollout_steps], axis=1)
            model, metrics = self._descend(hyper, steps, model, tf.gather_nd(store, places))
            is_due = model.n_updates % hyper["target_update_period"] == 0
            rate = tf.where(is_due, hyper["target_update_rate"], 0.0)
            target = (1 - rate) * model.target_weights + rate * model.weights
            return model._replace(target_weights=target), metrics

        blank = dict.fromkeys(("value_loss", "q_value"), tf.constant(0.0))
        model, metrics = repeat(hyper["num_epochs"], descend_once, (model, blank))
        return model, store, metrics | {"exploration": _exploration(hyper, steps)}

    def _descend(
        self, hyper: Params, steps: tf.Tensor, model: Model, batch: tf.Tensor
    ) -> tuple[Model, Metrics]:
        size = self.network.layout.size
        inputs, next_inputs, scalars = tf.split(tf.transpose(batch), [size, size, N_SCALARS])
        action, reward, terminated, resets = tf.unstack(scalars)
        next_action = self.distribution.greedy(self._q_values(model.weights, next_inputs))
        later = of_action(next_action, self._q_values(model.target_weights, next_inputs))
        target = reward + (1 - terminated) * hyper["model_gamma"] * later

        def loss(flat: tf.Tensor) -> tuple[tf.Tensor, Metrics]:
            q_value = of_action(tf.cast(action, tf.int32), self._q_values(flat, inputs))
            error = tf.abs(q_value - target) * (1 - resets)
            huber = tf.reduce_mean(tf.where(error < 1, error * error / 2, error - 0.5))
            return huber, {"value_loss": huber, "q_value": tf.reduce_mean(q_value)}

        gradient, metrics = differentiate(loss, model.weights)
        return descend(model, gradient, hyper, steps), metrics

    def _q_values(self, flat: tf.Tensor, inputs: tf.Tensor) -> tf.Tensor:
        gains, value, _ = self.network.step(self.network.unpack(flat), inputs, ())
        return value + gains - tf.reduce_mean(gains, axis=0)


def _exploration(hyper: Params, steps: tf.Tensor) -> tf.Tensor:
    share = steps / hyper["exploration_steps"]
    return linear(hyper["exploration_start"], hyper["exploration_end"], share)
