"""The compiled programs: a whole segment's training, and a stretch of evaluation."""

from collections.abc import Callable
from functools import lru_cache, partial
from time import perf_counter
from typing import Any

import numpy as np
import tensorflow as tf

from tuneviz.envs.protocol import Params
from tuneviz.learning.actor_critic import ActorCritic
from tuneviz.learning.dqn import DoubleDqn
from tuneviz.learning.loops import repeat
from tuneviz.learning.optimiser import Metrics, Model, learn_rate
from tuneviz.learning.rollout import Actor, Cursor

Learner = ActorCritic | DoubleDqn

KEPT_PROGRAMS = 32


class Program:
    """A function of tensors, traced and compiled once for each set of shapes."""

    seconds_compiling = 0.0
    """The time that first calls have taken in this process, running included."""

    def __init__(self, function: Callable[..., Any], *, compiled: bool) -> None:
        self.function = function
        self._compiled = tf.function(function, jit_compile=compiled, autograph=False)

    def __call__(self, *arguments: Any) -> Any:
        traces, started = self._compiled.experimental_get_tracing_count(), perf_counter()
        outputs = self._compiled(*arguments)
        if self._compiled.experimental_get_tracing_count() > traces:
            Program.seconds_compiling += perf_counter() - started
        return outputs


def as_tensors(params: Params) -> Params:
    return {name: tf.convert_to_tensor(value) for name, value in params.items()}


@lru_cache(KEPT_PROGRAMS)
def training_program(actor: Actor, learner: Learner, capacity: int, num_envs: int) -> Program:
    """`hyper["n_steps"]` counts the steps of whole episodes, each of which has its lanes."""
    n_lanes = num_envs * actor.env.n_lanes

    def train(params: Params, hyper: Params, model: Model) -> tuple[Model, Metrics]:
        def update(done: tf.Tensor, carry: Any) -> Any:
            model, store, before, totals = carry
            steps = hyper["start_steps"] + tf.cast(done, tf.float32) * hyper["batch_steps"]
            # A segment's last rollout is cut short, so that every trial gets the same steps.
            n_left = hyper["n_steps"] - done * hyper["rollout_length"] * num_envs
            after, trajectory = actor.roll(
                params,
                actor.network.unpack(model.weights),
                before,
                actor.noise(hyper["seed"], done, [capacity, n_lanes]),
                partial(learner.choose, hyper, steps),
                count=tf.minimum(hyper["rollout_length"], n_left // num_envs + 2),
                advised=learner.is_guided,
            )
            places = tf.reshape(tf.range(capacity * n_lanes), [capacity, -1]) // actor.env.n_lanes
            is_spare = places >= n_left
            trajectory = trajectory._replace(
                resets=trajectory.resets | is_spare,
                reward=tf.where(is_spare, 0.0, trajectory.reward),
            )
            model, store, metrics = learner.learn(
                hyper, steps, done, model, store, before, after, trajectory
            )
            n_taken = tf.minimum(hyper["rollout_length"] * num_envs, n_left) * actor.env.n_lanes
            metrics["reward"] = tf.reduce_sum(trajectory.reward) / tf.cast(n_taken, tf.float32)
            metrics["learn_rate"] = learn_rate(hyper, steps)
            return model, store, after, {name: totals[name] + metrics[name] for name in totals}

        cursor = actor.begin(params, hyper["first_noise"])
        totals = dict.fromkeys((*learner.metric_names, "reward", "learn_rate"), tf.constant(0.0))
        first = model, learner.blank_store(), cursor, totals
        model, _, _, totals = repeat(hyper["n_updates"], update, first)
        count = tf.cast(hyper["n_updates"], tf.float32)
        return model, {name: total / count for name, total in totals.items()}

    return Program(train, compiled=actor.env.compiled)


@lru_cache(KEPT_PROGRAMS)
def _playing_programs(actor: Actor, greedy: bool) -> tuple[Program, Program]:
    def play(
        params: Params, flat: tf.Tensor, cursor: Cursor, noise: tf.Tensor, count: tf.Tensor
    ) -> Any:
        choose = actor.chooser(greedy=greedy)
        weights = actor.network.unpack(flat)
        cursor, steps = actor.roll(params, weights, cursor, noise, choose, count=count, report=True)
        return cursor, steps.report | {
            "action": steps.action,
            "reward": steps.reward,
            "resets": steps.resets,
        }

    # Starting runs once an evaluation, so compiling it would cost more than it saves.
    return Program(actor.begin, compiled=False), Program(play, compiled=actor.env.compiled)


def play_episodes(
    actor: Actor,
    params: Params,
    flat: Any,
    first_noise: Any,
    rng: np.random.Generator,
    *,
    greedy: bool,
    max_steps: int,
    stretch: int = 64,
    same_draws: bool = False,
) -> dict[str, Any]:
    """Play one episode for each row of `first_noise`, checking for the end every `stretch` steps.

    With `same_draws`, each gets the random numbers that it would get if it were played alone.
    Returns `[time, episode]` arrays: `action`, `reward`, the environment's report of the state
    reached, and `played`, which is false once the episode is over.
    """
    begin, play = _playing_programs(actor, greedy)
    params, flat = as_tensors(params), tf.convert_to_tensor(flat)
    cursor = begin(params, first_noise.astype(np.float32))
    shape = stretch, len(first_noise), actor.n_noise
    drawn = (stretch, actor.env.n_lanes, shape[2]) if same_draws else shape
    stretches: list[dict[str, Any]] = []
    over = np.zeros(len(first_noise), bool)
    while not over.all() and (steps_left := max_steps - len(stretches) * stretch) > 0:
        count = np.array(min(stretch, steps_left), np.int32)
        noise = np.tile(rng.random(drawn, np.float32), (1, shape[1] // drawn[1], 1))
        cursor, steps = play(params, flat, cursor, noise, count)
        actor.env.check()
        stretches.append({name: tensor.numpy() for name, tensor in steps.items()})
        over |= stretches[-1]["resets"].any(axis=0) | cursor.ended.numpy()
    record = {name: np.concatenate([s[name] for s in stretches])[:max_steps] for name in steps}
    record["played"] = ~np.logical_or.accumulate(record.pop("resets"))
    return record
