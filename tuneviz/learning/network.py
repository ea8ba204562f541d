"""Every policy as one network: convolutions, dense layers, LSTMs, and two heads.

Weights are one flat float32 vector, so that the optimiser and checkpoints need know nothing of it.
Each episode is a column, as in `[input, episode]`: XLA's quick CPU kernels then suit the gradients.
"""

import math
from typing import Any

import attrs
import tensorflow as tf

from tuneviz.learning.architecture import Architecture, padded_widths
from tuneviz.learning.loops import scan

Weights = dict[str, Any]
"""Each layer's matrix, `[output, input]`, and its bias as a column; and any torso's weights."""
Memory = tuple[tuple[tf.Tensor, tf.Tensor], ...]
"""Each LSTM's cell and output, `[unit, episode]`."""
_ACTIVATIONS = {
    "tanh": tf.tanh,
    "relu": tf.nn.relu,
    "elu": tf.nn.elu,
    "swish": lambda x: x * tf.sigmoid(x),
}


class Network(Architecture):
    @property
    def top_width(self) -> int:
        """That of the last layer before the heads."""
        return len([*self.layers()][-1].inputs)

    def unpack(self, flat: tf.Tensor) -> Weights:
        shapes = {name: (len(inputs), len(gains)) for name, inputs, gains, _ in self.layers()}
        sizes = [size for n_in, n_out in shapes.values() for size in (n_in * n_out, n_out)]
        pieces = iter(tf.split(flat, [self.torso.n_weights, *sizes] if self.torso else sizes))
        torso = {"torso": self.torso.unpack(next(pieces))} if self.torso else {}
        return torso | {
            name: (tf.transpose(tf.reshape(next(pieces), shape)), next(pieces)[:, None])
            for name, shape in shapes.items()
        }

    def blank_memory(self, n_episodes: int) -> Memory:
        blanks = (tf.zeros([width, n_episodes]) for width in padded_widths(self.lstm_layers))
        return tuple((blank, blank) for blank in blanks)

    def step(
        self, weights: Weights, inputs: tf.Tensor, memory: Memory
    ) -> tuple[tf.Tensor, tf.Tensor, Memory]:
        """Return the logits, `[action, episode]`, the value and the new memory."""
        outputs, new_memory = [self._encode(weights, inputs)], []
        for place, kept in enumerate(memory):
            projected = _affine(weights[f"lstm{place}"], outputs[-1])
            new_memory.append(_lstm_cell(weights[f"recurrent{place}"], projected, kept))
            outputs.append(new_memory[-1][1])
        return *self.heads(weights, outputs), tuple(new_memory)

    def unroll(
        self, weights: Weights, inputs: tf.Tensor, memory: Memory, ended: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Repeat `step` over `[input, time, episode]`, clearing the memory after `ended` steps.

        Returns logits and values with time and episode as one axis.
        """
        return self.heads(weights, self.unroll_layers(weights, inputs, memory, ended))

    def unroll_layers(
        self, weights: Weights, inputs: tf.Tensor, memory: Memory, ended: tf.Tensor
    ) -> list[tf.Tensor]:
        """Return what the feed-forward layers give, and then each LSTM."""
        _, n_steps, n_episodes = inputs.shape
        outputs = [self._encode(weights, tf.reshape(inputs, [-1, n_steps * n_episodes]))]
        for place, first in enumerate(memory):
            # One large product outside the loop is much faster than many small ones inside.
            projected = _affine(weights[f"lstm{place}"], outputs[-1])
            projected = swap_first_axes(tf.reshape(projected, [-1, n_steps, n_episodes]))
            sequence = _lstm_sequence(weights[f"recurrent{place}"], projected, first, ended)
            outputs.append(tf.reshape(swap_first_axes(sequence), [-1, n_steps * n_episodes]))
        return outputs

    def _encode(self, weights: Weights, inputs: tf.Tensor) -> tf.Tensor:
        activate = _ACTIVATIONS[self.activation]
        if self.torso:
            inputs = self.torso(weights["torso"], inputs)
        if self.conv_filters:
            n_episodes, (length, columns, extras) = inputs.shape[1], attrs.astuple(self.layout)
            window, rest = tf.split(inputs, [length * columns, extras])
            window = swap_first_axes(tf.reshape(window, [length, columns, n_episodes]))
            for place, n_filters in enumerate(self.conv_filters):
                filtered = activate(_affine(weights[f"conv{place}"], self._patches(window)))
                window = tf.reshape(filtered, [n_filters, -1, n_episodes])
            inputs = tf.concat([tf.reshape(swap_first_axes(window), [-1, n_episodes]), rest], 0)
        for place in range(len(self.hidden_layers)):
            inputs = activate(_affine(weights[f"dense{place}"], inputs))
        return inputs

    def _patches(self, window: tf.Tensor) -> tf.Tensor:
        """Lay out each place of the filter as a column. The last ends on the newest bar."""
        columns, length, _ = window.shape
        size, stride = self.conv_size, self.conv_stride
        span = (math.ceil(length / stride) - 1) * stride + 1
        needed = span + size - 1
        window = tf.pad(window, [[0, 0], [max(needed - length, 0), 0], [0, 0]])[:, -needed:]
        taps = [window[:, tap : tap + span : stride] for tap in range(size)]
        return tf.reshape(tf.concat(taps, axis=0), [size * columns, -1])

    def heads(self, weights: Weights, outputs: list[tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        if self.stacked:
            value = _affine(weights["value"], outputs[-1])
            return _affine(weights["actions"], outputs[1]), value[0]
        logits, value = tf.split(_affine(weights["heads"], outputs[-1]), [self.n_outputs, 1])
        return logits, value[0]


@attrs.frozen
class Committee:
    """Several sets of weights for one network, which act on the mean of their outputs."""

    network: Any
    size: int

    def unpack(self, flat: tf.Tensor) -> list[Weights]:
        return [self.network.unpack(member) for member in tf.unstack(flat)]

    def blank_memory(self, n_episodes: int) -> tuple[Memory, ...]:
        return (self.network.blank_memory(n_episodes),) * self.size

    def step(
        self, weights: list[Weights], inputs: tf.Tensor, memory: tuple[Memory, ...]
    ) -> tuple[tf.Tensor, tf.Tensor, tuple[Memory, ...]]:
        steps = (
            self.network.step(w, inputs, kept) for w, kept in zip(weights, memory, strict=True)
        )
        outputs, values, memory = zip(*steps, strict=True)
        return tf.add_n(outputs) / self.size, values[0], memory


def swap_first_axes(tensor: tf.Tensor) -> tf.Tensor:
    return tf.transpose(tensor, [1, 0, 2])


def _affine(layer: tuple[tf.Tensor, tf.Tensor], inputs: tf.Tensor) -> tf.Tensor:
    return layer[0] @ inputs + layer[1]


def _lstm_cell(
    recurrent: tuple[tf.Tensor, tf.Tensor], projected: tf.Tensor, kept: tuple[tf.Tensor, tf.Tensor]
) -> tuple[tf.Tensor, tf.Tensor]:
    cell, output = kept
    # The projection already holds a bias.
    write, forget, read, content = tf.split(projected + recurrent[0] @ output, 4)
    cell = tf.sigmoid(forget + 1) * cell + tf.sigmoid(write) * tf.tanh(content)
    return cell, tf.sigmoid(read) * tf.tanh(cell)


def _lstm_sequence(
    recurrent: tuple[tf.Tensor, tf.Tensor],
    projected: tf.Tensor,
    first: tuple[tf.Tensor, tf.Tensor],
    ended: tf.Tensor,
) -> tf.Tensor:
    def step(kept: tuple[tf.Tensor, tf.Tensor], now: tuple[tf.Tensor, tf.Tensor]) -> tuple:
        kept = _lstm_cell(recurrent, now[0], kept)
        return forget_where(now[1], kept), kept[1]

    return scan(step, first, (projected, ended))[1]


def forget_where(ended: tf.Tensor, memory: tuple) -> tuple:
    return tf.nest.map_structure(lambda part: tf.where(ended, 0.0, part), memory)
