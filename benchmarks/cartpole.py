"""CartPole-v1 as a compiled environment, which trains several times quicker than Gymnasium's."""

import math
from functools import cache

import attrs
import gymnasium
import numpy as np
import tensorflow as tf

from tuneviz.envs.protocol import Env, Layout, Step
from tuneviz.learning.episodic_task import EpisodicTask

GRAVITY, FORCE, SECONDS = 9.8, 10.0, 0.02
MASS, POLE_MASS, HALF_LENGTH = 1.1, 0.1, 0.5
MAX_POSITION, MAX_ANGLE, MAX_STEPS = 2.4, math.radians(12), 500


@attrs.frozen
class CartPole(Env):
    """Its state is the observation, and the count of steps."""

    n_noise = 4
    n_actions = 2
    layout = Layout(0, 0, 4)

    def reset(self, params, noise):
        return 0.1 * noise[:, :4] - 0.05, tf.zeros(noise.shape[0], tf.int32)

    def observe(self, params, state):
        return state[0]

    def step(self, params, state, action, noise):
        _, speed, angle, spin = tf.unstack(state[0], axis=1)
        sin, cos, lever = tf.sin(angle), tf.cos(angle), POLE_MASS * HALF_LENGTH / MASS
        push = tf.where(action == 1, FORCE, -FORCE) / MASS + lever * spin**2 * sin
        turn = (GRAVITY * sin - cos * push) / (HALF_LENGTH * 4 / 3 - lever * cos**2)
        moved = state[0] + SECONDS * tf.stack([speed, push - lever * turn * cos, spin, turn], 1)
        has_fallen = (tf.abs(moved[:, 0]) > MAX_POSITION) | (tf.abs(moved[:, 2]) > MAX_ANGLE)
        reward, steps = tf.ones_like(speed) * params["reward_scale"], state[1] + 1
        return Step((moved, steps), reward, has_fallen, steps >= MAX_STEPS)


class CartPoleTask(EpisodicTask):
    def __init__(self):
        super().__init__(None)
        check_against_gymnasium()

    def _make_gymnasium(self, env_id, n_envs):
        return CartPole()


@cache
def check_against_gymnasium(n_steps=100):
    theirs, rng = gymnasium.make("CartPole-v1"), np.random.default_rng(0)
    seen, _ = theirs.reset(seed=0)
    for action in rng.integers(2, size=n_steps):
        state = tf.constant(seen[None]), tf.zeros(1, tf.int32)
        ours = CartPole().step({"reward_scale": 1.0}, state, tf.constant([action]), None)
        seen, reward, has_fallen, *_ = theirs.step(action)
        assert np.allclose(ours.state[0][0], seen, atol=1e-5)
        assert (float(ours.reward[0]), bool(ours.terminated[0])) == (reward, has_fallen)
        if has_fallen:
            seen, _ = theirs.reset()
