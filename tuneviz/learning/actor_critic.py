"""PPO, and A2C as its special case: one pass over the batch, where no ratio needs clipping."""

from typing import Any, NamedTuple

import attrs
import tensorflow as tf

from tuneviz.envs.protocol import Params
from tuneviz.learning.distributions import Distribution
from tuneviz.learning.loops import repeat
from tuneviz.learning.network import Network, swap_first_axes
from tuneviz.learning.optimiser import Metrics, Model, descend, differentiate
from tuneviz.learning.returns import advantages
from tuneviz.learning.rollout import Cursor, Trajectory, uniform
from tuneviz.learning.side_tasks import Replayed, SideTasks


class Batch(NamedTuple):
    """Steps as `[..., time, episode]`."""

    inputs: tf.Tensor
    resets: tf.Tensor
    share: tf.Tensor
    """Each step's weight in the loss; none for a reset."""
    action: tf.Tensor
    log_probability: tf.Tensor
    advantage: tf.Tensor
    target: tf.Tensor
    advice: tf.Tensor
    """The expert's actions, or with no expert the agent's own."""


@attrs.frozen
class ActorCritic:
    network: Network
    distribution: Distribution
    num_minibatches: int
    piece_steps: int
    is_guided: bool
    side_tasks: SideTasks | None

    @property
    def metric_names(self) -> tuple[str, ...]:
        side = self.side_tasks.metric_names if self.side_tasks else ()
        return *self._own_metrics, *side

    @property
    def _own_metrics(self) -> tuple[str, ...]:
        return ("entropy", "kl", "policy_loss", "value_loss", *["guided_loss"] * self.is_guided)

    def blank_store(self) -> Any:
        return self.side_tasks.blank_store() if self.side_tasks else ()

    def choose(
        self, hyper: Params, steps: tf.Tensor, logits: tf.Tensor, noise: tf.Tensor
    ) -> tf.Tensor:
        return self.distribution.sample(logits, noise)

    def learn(
        self,
        hyper: Params,
        steps: tf.Tensor,
        update: tf.Tensor,
        model: Model,
        store: Any,
        before: Cursor,
        after: Cursor,
        trajectory: Trajectory,
    ) -> tuple[Model, Any, Metrics]:
        whole = self._batch(hyper, model, after, trajectory)
        n_episodes = whole.action.shape[-1]
        blank = dict.fromkeys(self.metric_names, tf.constant(0.0))
        fading = tf.maximum(1 - steps / hyper["guided_decay_steps"], 0.0)
        hyper = hyper | {"guided_lambda": hyper["guided_lambda"] * fading}
        if side := self.side_tasks:
            kept = whole.inputs, whole.resets, trajectory.reward, trajectory.terminated
            store = side.keep(hyper, store, update, Replayed(*kept, before.memory), after.inputs)

        def descend_once(done: tf.Tensor, carry: tuple[Model, Metrics]) -> tuple[Model, Metrics]:
            model, batch, memory = carry[0], whole, before.memory
            if self.num_minibatches > 1:
                # Whole episodes are dealt out, so that recurrent policies keep their sequences.
                epoch = update * hyper["num_epochs"] + done // self.num_minibatches
                order = tf.argsort(uniform(~hyper["seed"], epoch, [n_episodes]))
                hands = tf.reshape(order, [self.num_minibatches, -1])
                dealt = tf.gather(hands, done % self.num_minibatches)
                batch, memory = tf.nest.map_structure(
                    lambda part: tf.gather(part, dealt, axis=-1), (whole, memory)
                )
                batch = batch._replace(share=batch.share * self.num_minibatches)
            gradient, metrics = self._gradient(hyper, model.weights, batch, memory)
            if not side:
                return descend(model, gradient, hyper, steps), metrics
            replayed = side.draw(hyper, store, update, done)
            sizes = [gradient.shape[0], side.n_head_weights]
            both = tf.concat([model.weights, model.target_weights], 0)
            more, side_metrics = differentiate(lambda flat: side.loss(hyper, flat, replayed), both)
            gradient = tf.pad(gradient, [[0, side.n_head_weights]]) + more
            model = descend(model._replace(weights=both), gradient, hyper, steps)
            weights, head = tf.split(model.weights, sizes)
            return model._replace(weights=weights, target_weights=head), metrics | side_metrics

        count = hyper["num_epochs"] * self.num_minibatches
        model, metrics = repeat(count, descend_once, (model, blank))
        return model, store, metrics

    def _batch(self, hyper: Params, model: Model, after: Cursor, steps: Trajectory) -> Batch:
        weights = self.network.unpack(model.weights)
        _, last_value, _ = self.network.step(weights, after.inputs, after.memory)
        steps_left = hyper["rollout_length"] - tf.range(steps.value.shape[0])[:, None]
        idle = steps.resets | (steps_left <= 0)
        next_value = tf.concat([steps.value[1:], last_value[None]], axis=0)
        advantage = advantages(
            steps.reward,
            steps.value,
            tf.where(steps_left == 1, last_value, next_value),
            steps.terminated,
            idle,
            hyper["model_gamma"],
            hyper["model_gae_lambda"],
        )
        live = tf.cast(~idle, tf.float32)
        share = live / tf.maximum(tf.reduce_sum(live), 1.0)
        centred = advantage - tf.reduce_sum(share * advantage)
        standardised = centred / (tf.sqrt(tf.reduce_sum(share * centred**2)) + 1e-8)
        log_probability = self.distribution.log_probability(steps.logits, steps.action)
        inputs, target = swap_first_axes(steps.inputs), advantage + steps.value
        action = swap_first_axes(steps.action) if self.distribution.shape else steps.action
        advice = steps.advice if self.is_guided else action
        return Batch(inputs, idle, share, action, log_probability, standardised, target, advice)

    def _gradient(
        self, hyper: Params, flat: tf.Tensor, batch: Batch, memory: Any
    ) -> tuple[tf.Tensor, Metrics]:
        def of(piece: Batch) -> tuple[tf.Tensor, Metrics]:
            return differentiate(lambda flat: self._loss(hyper, flat, piece, memory), flat)

        if batch.action.shape[-2] == self.piece_steps:
            return of(batch)
        cut = [-1, self.piece_steps, batch.action.shape[-1]]
        pieces = [tf.reshape(part, [*part.shape[:-2], *cut]) for part in batch]

        def add(place: tf.Tensor, total: Any) -> Any:
            piece = Batch(*(tf.gather(part, place, axis=-3) for part in pieces))
            return tf.nest.map_structure(tf.add, total, of(piece))

        n_pieces = -(-hyper["rollout_length"] // self.piece_steps)
        blank = dict.fromkeys(self._own_metrics, tf.constant(0.0))
        return repeat(n_pieces, add, (tf.zeros_like(flat), blank))

    def _loss(
        self, hyper: Params, flat: tf.Tensor, batch: Batch, memory: Any
    ) -> tuple[tf.Tensor, Metrics]:
        weights = self.network.unpack(flat)
        logits, value = self.network.unroll(weights, batch.inputs, memory, batch.resets)
        share, action, old_log_probability, advantage, target, advice = (
            tf.reshape(part, [*part.shape[:-2], -1]) for part in batch[2:]
        )
        log_ratio = self.distribution.log_probability(logits, action) - old_log_probability
        ratio = tf.exp(log_ratio)
        clipped = tf.clip_by_value(ratio, 1 - hyper["clip_epsilon"], 1 + hyper["clip_epsilon"])
        per_step = {
            "entropy": self.distribution.entropy(logits),
            "kl": ratio - 1 - log_ratio,
            "policy_loss": -tf.minimum(ratio * advantage, clipped * advantage),
            "value_loss": tf.square(value - target),
        }
        if self.is_guided:
            per_step["guided_loss"] = -self.distribution.log_probability(logits, advice)
        metrics = {name: tf.reduce_sum(share * values) for name, values in per_step.items()}
        trainable = flat[self.network.n_frozen :]
        loss = (
            metrics["policy_loss"]
            + hyper["value_weight"] * metrics["value_loss"]
            - hyper["model_beta"] * metrics["entropy"]
            + hyper["l1_penalty"] * tf.reduce_sum(share) * tf.reduce_sum(tf.abs(trainable))
        )
        if self.is_guided:
            loss = hyper["aac_lambda"] * loss + hyper["guided_lambda"] * metrics["guided_loss"]
        return loss, metrics
