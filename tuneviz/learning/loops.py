"""Loops that compile once."""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import tensorflow as tf

_VECTORISABLE = ContextVar("vectorisable", default=False)


@contextmanager
def vectorisable() -> Generator[None]:
    """Trace loops without tensor arrays, which XLA cannot compile once they have a member axis."""
    token = _VECTORISABLE.set(True)
    try:
        yield
    finally:
        _VECTORISABLE.reset(token)


def repeat[Carry](
    count: tf.Tensor, body: Callable[[tf.Tensor, Carry], Carry], first: Carry
) -> Carry:
    """Apply `body` `count` times.

    The count is a true run-time value. With `tf.range` or `maximum_iterations`, XLA would take it
    for a constant and silently compile again for each new one.
    """
    return tf.while_loop(
        lambda done, _: done < count,
        lambda done, carry: (done + 1, body(done, carry)),
        (tf.constant(0), first),
        parallel_iterations=1,
    )[1]


def scan[Carry](
    body: Callable[[Carry, Any], tuple[Carry, Any]],
    first: Carry,
    inputs: Any,
    outputs: Any = None,
    count: tf.Tensor | None = None,
) -> tuple[Carry, Any]:
    """Fold `body` over the first axis of `inputs`; return the last carry and its stacked outputs.

    `outputs` is a nest of their dtypes, one float32 by default. With a run-time `count`, the fold
    stops after that many rows, and the other outputs are zero.
    """
    if _VECTORISABLE.get():
        return (
            _unrolled(body, first, inputs) if count is None else _filled(body, first, inputs, count)
        )
    dtypes = tf.float32 if outputs is None else outputs
    length = tf.nest.flatten(inputs)[0].shape[0]
    rows = tf.nest.map_structure(
        lambda tensor: tf.TensorArray(tensor.dtype, length).unstack(tensor), inputs
    )

    def step(time: tf.Tensor, carry: Carry, written: Any) -> tuple[tf.Tensor, Carry, Any]:
        carry, output = body(carry, tf.nest.map_structure(lambda array: array.read(time), rows))
        written = tf.nest.map_structure(lambda array, row: array.write(time, row), written, output)
        return time + 1, carry, written

    blank = tf.nest.map_structure(lambda dtype: tf.TensorArray(dtype, length), dtypes)
    _, last, written = tf.while_loop(
        lambda time, *_: time < (length if count is None else count),
        step,
        (tf.constant(0), first, blank),
        maximum_iterations=length,
        parallel_iterations=1,
    )
    return last, tf.nest.map_structure(lambda array: array.stack(), written)


def _unrolled[Carry](body: Callable[..., Any], carry: Carry, inputs: Any) -> tuple[Carry, Any]:
    """No loop at all, since the gradient of one is made of tensor arrays."""
    outputs = []
    for row in zip(*map(tf.unstack, tf.nest.flatten(inputs)), strict=True):
        carry, output = body(carry, tf.nest.pack_sequence_as(inputs, row))
        outputs.append(output)
    return carry, tf.nest.map_structure(lambda *rows: tf.stack(rows), *outputs)


def _filled[Carry](
    body: Callable[..., Any], first: Carry, inputs: tf.Tensor, count: tf.Tensor
) -> tuple[Carry, Any]:
    """A loop that writes into plain tensors. A rollout, unrolled, takes minutes to compile."""

    def step(time: tf.Tensor, so_far: tuple[Carry, Any]) -> tuple[Carry, Any]:
        carry, output = body(so_far[0], tf.gather(inputs, time))
        return carry, tf.nest.map_structure(
            lambda rows, row: tf.tensor_scatter_nd_update(rows, [[time]], row[None]),
            so_far[1],
            output,
        )

    sample = tf.function(body, autograph=False).get_concrete_function(first, inputs[0])
    blank = tf.nest.map_structure(
        lambda row: tf.zeros([inputs.shape[0], *row.shape], row.dtype), sample.structured_outputs[1]
    )
    return repeat(count, step, (first, blank))
