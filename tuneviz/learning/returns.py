"""Estimates of what follows a step."""

import tensorflow as tf

from tuneviz.learning.loops import scan


def advantages(
    reward: tf.Tensor,
    value: tf.Tensor,
    next_value: tf.Tensor,
    terminated: tf.Tensor,
    resets: tf.Tensor,
    gamma: tf.Tensor,
    gae_lambda: tf.Tensor,
) -> tf.Tensor:
    """Generalised advantage estimates (Schulman et al., 2016) over `[time, episode]`.

    A(t) = r(t) + gamma V(t+1) - V(t) + gamma lambda A(t+1). A reset step has no advantage, which
    parts the episodes; its value is the last observation's, so a time limit bootstraps.
    """
    errors = reward + tf.where(terminated, 0.0, gamma * next_value) - value

    def step(later: tf.Tensor, now: tuple[tf.Tensor, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        advantage = tf.where(now[1], 0.0, now[0] + gamma * gae_lambda * later)
        return advantage, advantage

    return scan(step, tf.zeros_like(value[0]), (errors[::-1], resets[::-1]))[1][::-1]
