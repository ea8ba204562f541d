"""Unreal's side tasks (Jaderberg et al., 2017) that make sense on prices, on replayed rollouts.

Value replay fits the value again to earlier rewards. Reward prediction has a head of its own guess
whether a step will lose, earn next to nothing, or gain, which trains the layers below it.
"""

from typing import Any, NamedTuple

import attrs
import tensorflow as tf

from tuneviz.envs.protocol import Params, pick_index
from tuneviz.learning.distributions import Categorical
from tuneviz.learning.network import Network
from tuneviz.learning.optimiser import Metrics
from tuneviz.learning.returns import advantages
from tuneviz.learning.rollout import uniform

N_OUTCOMES = 3


class Replayed(NamedTuple):
    """A rollout as `[..., time, episode]`, with one more step that only shows where it ended."""

    inputs: tf.Tensor
    idle: tf.Tensor
    reward: tf.Tensor
    terminated: tf.Tensor
    memory: Any


@attrs.frozen
class SideTasks:
    network: Network
    replays_value: bool
    predicts_reward: bool
    n_rollouts: int
    """How many the replay memory holds."""
    capacity: int
    n_lanes: int

    @property
    def metric_names(self) -> tuple[str, ...]:
        return ("replay_loss",) * self.replays_value + ("prediction_loss",) * self.predicts_reward

    @property
    def n_head_weights(self) -> int:
        return (self.network.top_width + 1) * N_OUTCOMES * self.predicts_reward

    def blank_store(self) -> Replayed:
        steps = tf.zeros([self.capacity + 1, self.n_lanes])
        inputs = tf.zeros([self.network.layout.size, *steps.shape])
        one = Replayed(inputs, steps > 0, steps, steps > 0, self.network.blank_memory(self.n_lanes))
        return tf.nest.map_structure(lambda x: tf.zeros([self.n_rollouts, *x.shape], x.dtype), one)

    def keep(
        self,
        hyper: Params,
        store: Replayed,
        update: tf.Tensor,
        rollout: Replayed,
        last_inputs: tf.Tensor,
    ) -> Replayed:
        """Store a rollout, given without its extra step, over the oldest."""

        def longer(steps: tf.Tensor, filler: Any) -> tf.Tensor:
            return tf.concat([steps, tf.fill([*steps.shape[:-2], 1, self.n_lanes], filler)], -2)

        is_end = tf.range(self.capacity + 1)[:, None] == hyper["rollout_length"]
        rollout = Replayed(
            tf.where(is_end, last_inputs[:, None], longer(rollout.inputs, 0.0)),
            longer(rollout.idle, True),
            longer(rollout.reward, 0.0),
            longer(rollout.terminated, False),
            rollout.memory,
        )
        place = [[update % self.n_rollouts]]
        return tf.nest.map_structure(
            lambda kept, new: tf.tensor_scatter_nd_update(kept, place, new[None]), store, rollout
        )

    def draw(self, hyper: Params, store: Replayed, update: tf.Tensor, done: tf.Tensor) -> Replayed:
        noise = uniform(hyper["seed"] ^ 1, update * hyper["num_epochs"] + done, [])
        place = pick_index(noise, tf.minimum(update + 1, self.n_rollouts))
        return tf.nest.map_structure(lambda kept: tf.gather(kept, place), store)

    def loss(self, hyper: Params, both: tf.Tensor, steps: Replayed) -> tuple[tf.Tensor, Metrics]:
        """`both` holds the network's weights, and then the head's that predicts rewards."""
        flat, head = tf.split(both, [-1, self.n_head_weights])
        weights = self.network.unpack(flat)
        outputs = self.network.unroll_layers(weights, steps.inputs, steps.memory, steps.idle)
        live, metrics = tf.cast(~steps.idle, tf.float32), {}
        if self.replays_value:
            value = tf.reshape(self.network.heads(weights, outputs)[1], live.shape)
            known = tf.stop_gradient(value)
            outcome = steps.reward, known, tf.roll(known, -1, 0), steps.terminated, steps.idle
            target = known + advantages(*outcome, hyper["model_gamma"], tf.constant(1.0))
            metrics["replay_loss"] = _mean(tf.square(value - target), live)
        if self.predicts_reward:
            matrix = tf.reshape(head, [N_OUTCOMES, -1])
            logits = matrix[:, 1:] @ outputs[-1] + matrix[:, :1]
            is_large = tf.cast(tf.abs(steps.reward) > hyper["rp_reward_threshold"], tf.float32)
            outcomes = tf.reshape(tf.cast(1 + is_large * tf.sign(steps.reward), tf.int32), [-1])
            surprise = -tf.reshape(
                Categorical(N_OUTCOMES).log_probability(logits, outcomes), live.shape
            )
            # Unreal draws steps with a reward as often as those without, however rare they are.
            halves = (_mean(surprise, live * each) for each in (is_large, 1 - is_large))
            metrics["prediction_loss"] = sum(halves) / 2
        lambdas = {
            "replay_loss": hyper["vr_lambda"] * hyper["value_weight"],
            "prediction_loss": hyper["rp_lambda"],
        }
        return sum(lambdas[name] * value for name, value in metrics.items()), metrics


def _mean(values: tf.Tensor, counts: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(values * counts) / tf.maximum(tf.reduce_sum(counts), 1.0)
