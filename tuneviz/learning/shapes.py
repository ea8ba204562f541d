"""Sizes are rounded up, so that a search over shapes shares a few compiled programs.

The spare inputs are masked. The spare units start with no weights in or out, so they get no
gradient and stay silent. Saved weights are laid out by these rules: changing one needs a migration.
"""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from tuneviz.settings.env import EXITS
from tuneviz.settings.space import Point, Space

PIECE_STEPS = 5


class RolloutShape(NamedTuple):
    capacity: int
    """The steps that there is room for. How many are taken is a run-time value."""
    piece: int
    """The steps whose gradient is taken at once; pieces that hold no step cost nothing."""


def rollout_shape(space: Space, resolved: Mapping[str, Any]) -> RolloutShape:
    """Make room for the longest rollout searched, where gradients can be summed by pieces."""
    name = "trainer.rollout_length"
    in_pieces = resolved["trainer.kind"] in ("ppo", "a2c") and "policy.lstm_layers" not in resolved
    if not (in_pieces and name in space.searched):
        return RolloutShape(resolved[name], resolved[name])
    longest = max(resolved[name], *space.searched[name].bounds_or_choices())
    return RolloutShape(-(-longest // PIECE_STEPS) * PIECE_STEPS, PIECE_STEPS)


def program_key(space: Space, point: Point) -> Hashable:
    """Return a value that is equal for points which share their compiled programs."""
    resolved = space.resolved(point)
    shapes: list[Hashable] = []
    for name, value in resolved.items():
        if name == "trainer.rollout_length":
            shapes.append(rollout_shape(space, resolved))
        elif name.removeprefix("env.") in EXITS:
            shapes.append(value is None)
        elif name == "trainer.guided_lambda":
            shapes.append(value > 0)
        elif name == "env.time_dim":
            shapes.append(padded_window(value))
        elif name in ("policy.hidden_layers", "policy.lstm_layers"):
            shapes.extend([len(value), *map(padded_width, value)])
        elif not (space.is_mutable(name) or name.startswith("evaluation.")):
            shapes.append(value)
    return tuple(shapes)


def padded_width(width: int) -> int:
    step = 32 if width <= 128 else 64
    return -(-width // step) * step


def padded_window(time_dim: int) -> int:
    """Return 30, 62, 126, ...: with the account's two inputs, a power of two."""
    return max(1 << (time_dim + 1).bit_length(), 32) - 2
