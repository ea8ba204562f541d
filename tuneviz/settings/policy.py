"""Settings of the network. All of them are tied to its weights, so none mutates."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal, NamedTuple

import attrs

from tuneviz.errors import TunevizError
from tuneviz.settings.distributions import Choice
from tuneviz.settings.fields import setting


def _check_depth(widths: tuple[int, ...]) -> None:
    if len(widths) > 8:
        raise TunevizError(f"can have at most 8 layers, not {len(widths)}.")


def _layers(default: tuple[int, ...], label: str, help: str, **about: Any) -> Any:
    return setting(default, label, help, low=1, high=4096, check=_check_depth, **about)


def _hidden_layers(default: tuple[int, ...]) -> Any:
    return _layers(
        default, "Dense layers", "The width of each fully connected layer.",
        common=True, search=Choice([(32,), (64, 64), (128, 128)]),
    )  # fmt: skip


def _lstm_layers(default: tuple[int, ...]) -> Any:
    return _layers(
        default, "LSTM layers", "The units in each LSTM.",
        common=True, btgym=True, search=Choice([(width,) * len(default) for width in (32, 64)]),
    )  # fmt: skip


class Torso(NamedTuple):
    """The user's `network` function, and the `network.NAME` settings to call it with."""

    build: Callable[..., Any]
    settings: tuple[tuple[str, Any], ...]


@attrs.frozen(kw_only=True)
class Mlp:
    """Dense layers, shared by the action and value heads."""

    kind: ClassVar[str] = "mlp"

    hidden_layers: tuple[int, ...] = _hidden_layers((64, 64))
    activation: Literal["tanh", "relu", "elu", "swish"] = setting(
        "tanh", "Activation", "Follows each dense and convolution layer."
    )
    previous_action: bool = setting(False, "See last action", "Add the last action to the input.")
    previous_reward: bool = setting(False, "See last reward", "Add the last reward to the input.")
    torso: Torso | None = None
    """Comes before the dense layers. It is code, and so no setting."""

    def conflicts(self) -> list[str]:
        return []


@attrs.frozen(kw_only=True)
class Conv(Mlp):
    """Convolutions along the window, then dense layers."""

    kind: ClassVar[str] = "conv"

    hidden_layers: tuple[int, ...] = _hidden_layers((64,))
    conv_2d_num_filters: tuple[int, ...] = _layers(
        (16, 16), "Convolution filters", "The channels of each convolution.", btgym=True
    )
    conv_2d_filter_size: int = setting(
        3, "Filter size", "The bars that each filter spans.", low=1, high=64, btgym=True
    )
    conv_2d_stride: int = setting(
        2, "Stride", "The bars from one place of a filter to the next.", low=1, high=64, btgym=True
    )


@attrs.frozen(kw_only=True)
class Lstm(Mlp):
    """Optional dense layers, then LSTMs whose memory is cleared when an episode ends."""

    kind: ClassVar[str] = "lstm"

    hidden_layers: tuple[int, ...] = _hidden_layers(())
    lstm_layers: tuple[int, ...] = _lstm_layers((64,))

    def conflicts(self) -> list[str]:
        return [] if self.lstm_layers else ["`policy.lstm_layers` needs at least one layer."]


@attrs.frozen(kw_only=True)
class StackedLstm(Conv):
    """BTGym's stack: convolutions, an LSTM that picks actions, and more that judge them."""

    kind: ClassVar[str] = "stacked_lstm"

    hidden_layers: tuple[int, ...] = _hidden_layers(())
    lstm_layers: tuple[int, ...] = _lstm_layers((64, 64))

    def conflicts(self) -> list[str]:
        if len(self.lstm_layers) < 2:
            return ["`policy.lstm_layers` needs at least two layers for a stacked LSTM."]
        return []


Policy = Mlp | Conv | Lstm | StackedLstm
