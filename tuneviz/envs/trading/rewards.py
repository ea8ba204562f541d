"""What a trading agent is paid for a step."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from tuneviz.envs.protocol import Params
from tuneviz.errors import TunevizError

TYPICAL_REWARD = 0.1
"""Small enough that the value loss does not drown the policy's in a shared network."""
SHARPE_MEMORY_STEPS = 100


class Statement(NamedTuple):
    """The account at a decision, as a reward function sees it: float64, one per episode.

    In a basket it is one asset's part: an equal share of the starting cash, and its profit.
    """

    value: tf.Tensor
    cash: tf.Tensor
    position: tf.Tensor
    price: tf.Tensor
    open_profit: tf.Tensor
    peak_value: tf.Tensor


class Moments(NamedTuple):
    """Running means of a step's profit and of its square, in typical moves."""

    mean: tf.Tensor
    square: tf.Tensor


Reward = str | Callable[[Statement, Statement], tf.Tensor]


def first_moments(kind: Reward, like: tf.Tensor) -> Moments | tuple[()]:
    needed = kind == "differential_sharpe"
    return Moments(tf.zeros_like(like), tf.ones_like(like)) if needed else ()


def earn(
    kind: Reward,
    params: Params,
    before: Statement,
    after: Statement,
    terminated: tf.Tensor,
    typical_move: tf.Tensor,
    moments: Moments | tuple[()],
) -> tuple[tf.Tensor, Moments | tuple[()]]:
    """Return the reward and the new moments. `typical_move` is in money."""
    money = after.value - before.value
    if callable(kind):
        money = _call_own(kind, before, after)
    elif kind == "shaped":
        # Realised profit + gamma * new potential - old potential, the potential being the open
        # profit. An ending realises all of it.
        money -= tf.where(
            terminated, tf.zeros_like(money), (1 - params["gamma"]) * after.open_profit
        )
    reward = money / typical_move
    if isinstance(moments, Moments):
        reward, moments = differential_sharpe(reward, moments)
    return tf.cast(reward * (TYPICAL_REWARD * params["reward_scale"]), tf.float32), moments


def differential_sharpe(profit: tf.Tensor, moments: Moments) -> tuple[tf.Tensor, Moments]:
    """Return how one more profit moves a running Sharpe ratio (Moody and Saffell, 2001)."""
    mean, square = moments
    new_mean, new_square = profit - mean, profit**2 - square
    # The floor keeps a long idle spell from magnifying the first trade after it.
    variance = tf.maximum(square - mean**2, 0.1)
    change = (square * new_mean - mean * new_square / 2) / variance**1.5
    return change, Moments(
        mean + new_mean / SHARPE_MEMORY_STEPS, square + new_square / SHARPE_MEMORY_STEPS
    )


def _call_own(reward: Callable[..., tf.Tensor], before: Statement, after: Statement) -> tf.Tensor:
    try:
        return tf.broadcast_to(tf.cast(reward(before, after), tf.float64), after.value.shape)
    except Exception as error:
        raise TunevizError(
            f"The reward function failed: {error!r}. It is compiled, so it gets tensors with the "
            f"fields {', '.join(Statement._fields)}. Use arithmetic, `abs` and TensorFlow's "
            "functions: `tf.where` for `if`, `tf.maximum` for `max`, and no NumPy."
        ) from error
