"""What the learners need of a problem."""

from typing import Any, NamedTuple

import tensorflow as tf

from tuneviz.envs.layout import Layout

Params = dict[str, Any]
"""Run-time tensors by name. Changing their values compiles nothing."""


class Step(NamedTuple):
    state: Any
    reward: tf.Tensor
    terminated: tf.Tensor
    truncated: tf.Tensor
    """Out of time, which is no ending: learners bootstrap from the state reached."""


class Env:
    """Many episodes side by side, as pure functions of tensors whose first axis is the episode.

    An instance holds only what fixes the compiled program, and compares equal by it.
    `noise` is uniform on [0, 1), `[episode, n_noise]`.
    """

    compiled = True
    n_noise = 1
    n_lanes = 1
    """The rows of observations, actions and rewards that one episode takes up, side by side.

    A learner takes each for an episode of its own, so one network serves all of a basket's assets.
    """

    @property
    def n_actions(self) -> int | tuple[int | None, ...] | None:
        """How many there are to choose from, or None if an action is a number from -1 to 1.

        With a tuple of those, a step takes several actions at once, as `[action, episode]`.
        """
        raise NotImplementedError

    @property
    def layout(self) -> Layout:
        raise NotImplementedError

    def reset(self, params: Params, noise: tf.Tensor) -> Any:
        raise NotImplementedError

    def observe(self, params: Params, state: Any) -> tf.Tensor:
        raise NotImplementedError

    def step(self, params: Params, state: Any, action: tf.Tensor, noise: tf.Tensor) -> Step:
        raise NotImplementedError

    def advice(self, params: Params, state: Any) -> tf.Tensor:
        """Return the action of an expert who knows the rest of the episode."""
        raise NotImplementedError

    def check(self) -> None:
        """Raise if the environment itself has misbehaved."""

    def report(self, params: Params, state: Any) -> dict[str, tf.Tensor]:
        """Return what an evaluation should record of a state."""
        return {}

    def advance(
        self, params: Params, state: Any, action: tf.Tensor, noise: tf.Tensor, ended: tf.Tensor
    ) -> Step:
        """Step, but spend the step on a reset where the last one ended an episode.

        This is Gymnasium's next-step autoreset. It shows the learner each episode's last
        observation, at no extra pass through the network.
        """
        step = self.step(params, state, action, noise)
        return Step(
            choose(ended[:: self.n_lanes], self.reset(params, noise), step.state),
            tf.where(ended, 0.0, step.reward),
            step.terminated & ~ended,
            step.truncated & ~ended,
        )


def choose(condition: tf.Tensor, if_true: Any, if_false: Any) -> Any:
    """Pick between two nests of tensors, episode by episode."""

    def pick(one: tf.Tensor, other: tf.Tensor) -> tf.Tensor:
        spread = condition[(..., *[None] * (other.shape.rank - condition.shape.rank))]
        return tf.where(spread, one, other)

    return tf.nest.map_structure(pick, if_true, if_false)


def pick_index(noise: tf.Tensor, count: Any) -> tf.Tensor:
    """Turn uniform noise into a whole number below `count`."""
    return tf.minimum(tf.cast(noise * tf.cast(count, tf.float32), tf.int32), count - 1)
