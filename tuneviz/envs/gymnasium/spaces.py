"""Making a Gymnasium environment that the learners can use. It needs no TensorFlow."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from numpy.typing import NDArray

from tuneviz.errors import TunevizError


def flat_env(source: str | Callable[[], Any]) -> gym.Env[Any, Any]:
    """Make the environment from its id or factory, with flat observations."""
    try:
        return gym.wrappers.FlattenObservation(
            gym.make(source) if isinstance(source, str) else source()
        )
    except Exception as error:
        name = "`env.id`" if isinstance(source, str) else "`make_env`"
        raise TunevizError(f"{name} gave no Gymnasium environment: {error}") from error


def count_actions(space: gym.Space[Any]) -> int | tuple[int | None, ...]:
    """Describe an action space as `Env.n_actions` does."""
    if isinstance(space, Discrete):
        return int(space.n)
    if isinstance(space, MultiDiscrete):
        return tuple(space.nvec.ravel().tolist())
    if isinstance(space, Box) and space.dtype.kind == "f":
        return (None,) * space.low.size
    raise TunevizError(
        "The learners take Discrete or MultiDiscrete actions, or a Box of floats, but this "
        f"environment has {space}."
    )


def in_space(space: Any, actions: NDArray[Any]) -> NDArray[Any]:
    """Turn a learner's `[..., episode]` actions into the space's, a row for each episode."""
    actions = actions.T.reshape(-1, *space.shape)
    if isinstance(space, Box):
        # A learner's -1 to 1 spans the bounds, where there are two.
        is_bounded = space.bounded_below & space.bounded_above
        low, high = np.where(is_bounded, space.low, -1), np.where(is_bounded, space.high, 1)
        actions = np.clip(low / 2 * (1 - actions) + high / 2 * (1 + actions), space.low, space.high)
    else:
        actions = actions + space.start
    return actions.astype(space.dtype)
