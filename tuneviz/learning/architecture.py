"""A network's layers and their sizes, which need no TensorFlow."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from tuneviz.envs.layout import Layout
from tuneviz.learning.shapes import padded_width
from tuneviz.settings.policy import Conv, Lstm, Policy, StackedLstm

Mask = NDArray[np.bool_]


class Layer(NamedTuple):
    name: str
    inputs: Mask
    """Which of its inputs are real rather than padding."""
    gains: NDArray[np.floating]
    """The scale of each output's first weights; 0 for padding."""
    n_places: int = 1
    """How often it is applied to one observation."""

    @property
    def n_weights(self) -> int:
        return len(self.inputs) * len(self.gains)


def padded_widths(widths: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(map(padded_width, widths))


@attrs.frozen
class Architecture:
    """Equal networks share compiled programs, so widths compare by their padded size."""

    layout: Layout
    n_outputs: int
    activation: str
    hidden_layers: tuple[int, ...] = attrs.field(eq=padded_widths)
    lstm_layers: tuple[int, ...] = attrs.field(eq=padded_widths)
    stacked: bool
    conv_filters: tuple[int, ...] = ()
    conv_size: int = 1
    conv_stride: int = 1
    torso: Any = None
    """A `KerasTorso`, whose weights come before those of the layers."""

    @classmethod
    def of(cls, policy: Policy, layout: Layout, n_outputs: int) -> Self:
        recalled = (n_outputs if policy.previous_action else 0) + int(policy.previous_reward)
        conv = (
            (policy.conv_2d_num_filters, policy.conv_2d_filter_size, policy.conv_2d_stride)
            if isinstance(policy, Conv)
            else ()
        )
        layout, torso = attrs.evolve(layout, extras=layout.extras + recalled), None
        if policy.torso:
            from tuneviz.learning.keras_torso import keras_torso

            torso = keras_torso(policy.torso, layout.size)
        return cls(
            layout,
            n_outputs,
            policy.activation,
            policy.hidden_layers,
            policy.lstm_layers if isinstance(policy, Lstm | StackedLstm) else (),
            isinstance(policy, StackedLstm),
            *conv,
            torso=torso,
        )  # type: ignore[misc]

    @property
    def n_frozen(self) -> int:
        """How many of the first weights never train."""
        return self.torso.n_frozen if self.torso else 0

    def initial_weights(self, rng: np.random.Generator) -> NDArray[np.float32]:
        pieces = [self.torso.initial_weights(rng)] if self.torso else []
        for _, inputs, gains, _ in self.layers():
            matrix = rng.normal(size=(len(inputs), len(gains))) / math.sqrt(inputs.sum())
            pieces += [(matrix * inputs[:, None] * gains).ravel(), np.zeros(len(gains))]
        return np.concatenate(pieces).astype(np.float32)

    def layers(self) -> Iterator[Layer]:
        def real(count: int) -> Mask:
            return np.ones(count, bool)

        def units(width: int) -> Mask:
            return np.arange(padded_width(width)) < width

        length, columns, extras = attrs.astuple(self.layout)
        for place, n_filters in enumerate(self.conv_filters):
            inputs, length = real(self.conv_size * columns), math.ceil(length / self.conv_stride)
            yield Layer(f"conv{place}", inputs, np.ones(n_filters), length)
            columns = n_filters
        inputs = real(self.torso.n_outputs if self.torso else length * columns + extras)
        for place, width in enumerate(self.hidden_layers):
            yield Layer(f"dense{place}", inputs, units(width) * 1.0)
            inputs = units(width)
        for place, width in enumerate(self.lstm_layers):
            gates = np.tile(units(width) * 1.0, 4)
            yield Layer(f"lstm{place}", inputs, gates)
            yield Layer(f"recurrent{place}", units(width), gates)
            inputs = units(width)
        # Small action weights make the first policy nearly uniform.
        action_gains = np.full(self.n_outputs, 0.01)
        if self.stacked:
            yield Layer("actions", units(self.lstm_layers[0]), action_gains)
            yield Layer("value", inputs, np.array([0.1]))
        else:
            yield Layer("heads", inputs, np.append(action_gains, 0.1))
