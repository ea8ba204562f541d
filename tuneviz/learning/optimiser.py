"""Adam with gradient clipping and a linear decay, on one flat vector."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from tuneviz.envs.protocol import Params

MOMENTUM, SQUARE_MOMENTUM, EPSILON = 0.9, 0.999, 1e-5

Metrics = dict[str, tf.Tensor]


class Model(NamedTuple):
    """All that one segment hands to the next."""

    weights: tf.Tensor
    gradient_mean: tf.Tensor
    gradient_square: tf.Tensor
    n_updates: tf.Tensor
    target_weights: tf.Tensor
    """Those that only training needs: a target network's, or a side task's head's."""


def linear(start: tf.Tensor, end: tf.Tensor, share: tf.Tensor) -> tf.Tensor:
    return start + (end - start) * tf.minimum(share, 1.0)


def learn_rate(hyper: Params, steps: tf.Tensor) -> tf.Tensor:
    share = steps / hyper["opt_decay_steps"]
    return linear(hyper["opt_learn_rate"], hyper["opt_end_learn_rate"], share)


def differentiate(
    loss: Callable[[tf.Tensor], tuple[tf.Tensor, Metrics]], weights: tf.Tensor
) -> tuple[tf.Tensor, Metrics]:
    with tf.GradientTape() as tape:
        tape.watch(weights)
        value, metrics = loss(weights)
    return tape.gradient(value, weights), metrics


def descend(model: Model, gradient: tf.Tensor, hyper: Params, steps: tf.Tensor) -> Model:
    gradient *= tf.minimum(1.0, hyper["max_grad_norm"] / (tf.norm(gradient) + 1e-12))
    count = model.n_updates + 1
    mean = MOMENTUM * model.gradient_mean + (1 - MOMENTUM) * gradient
    square = SQUARE_MOMENTUM * model.gradient_square + (1 - SQUARE_MOMENTUM) * gradient * gradient
    age = tf.cast(count, tf.float32)
    rate = learn_rate(hyper, steps) / (1 - MOMENTUM**age)
    spread = tf.sqrt(square) * tf.math.rsqrt(1 - SQUARE_MOMENTUM**age) + EPSILON
    weights = model.weights - rate * mean / spread
    return Model(weights, mean, square, count, model.target_weights)
