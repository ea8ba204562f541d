"""One segment of one of tuneviz's own agents: load, apply the settings, train, evaluate."""

from collections.abc import Sequence
from time import perf_counter
from typing import Any, NamedTuple, Protocol

import attrs
import numpy as np

from tuneviz.envs.protocol import Env, Params
from tuneviz.errors import TunevizError
from tuneviz.learning.actor_critic import ActorCritic
from tuneviz.learning.direct import direct_program
from tuneviz.learning.distributions import Categorical
from tuneviz.learning.dqn import DoubleDqn
from tuneviz.learning.network import Network
from tuneviz.learning.optimiser import Model
from tuneviz.learning.population import Training, run_together
from tuneviz.learning.programs import Learner, Program, training_program
from tuneviz.learning.rollout import Actor
from tuneviz.learning.shapes import RolloutShape
from tuneviz.learning.side_tasks import SideTasks
from tuneviz.search.events import Scorecard, Segment, State
from tuneviz.settings.fields import fields_of
from tuneviz.settings.schema import AgentSettings
from tuneviz.settings.trainer import A2c, Direct, Dqn, Ppo, Trainer

MAX_SHARED_ROLLOUT = 64
_WHOLE_NUMBERS = ("num_epochs", "target_update_period")


class Task(Protocol):
    """Where an agent trains, and how it is scored."""

    def training(self, settings: AgentSettings, rng: np.random.Generator) -> tuple[Env, Params]: ...

    def evaluate(self, settings: AgentSettings, weights: Any) -> Scorecard: ...


class Job(NamedTuple):
    settings: AgentSettings
    shape: RolloutShape
    segment: Segment
    state: State | None


def train_segments(
    task: Task, trial_steps: int, jobs: Sequence[Job]
) -> list[tuple[Scorecard, State]]:
    """Train several as one program where that can be done, and evaluate each."""
    started, compiling = perf_counter(), Program.seconds_compiling
    envs, members = zip(*(prepare(task, trial_steps, job) for job in jobs), strict=True)
    if len(jobs) > 1 and all(map(_can_share_a_program, envs, jobs, strict=True)):
        trained = run_together(members)
    else:
        trained = [member.run() for member in members]
    train_seconds = (perf_counter() - started) / len(jobs)
    outcomes: list[tuple[Scorecard, State]] = []
    for job, env, (model, metrics) in zip(jobs, envs, trained, strict=True):
        env.check()
        state = {name: np.asarray(tensor) for name, tensor in model._asdict().items()}
        learning = {name: float(value) for name, value in metrics.items()}
        if not (np.isfinite(state["weights"]).all() and np.isfinite([*learning.values()]).all()):
            raise TunevizError(
                "Training diverged: the weights or losses are no longer finite. "
                "Lower `trainer.opt_learn_rate` or `env.reward_scale`."
            )
        evaluating = perf_counter()
        card = task.evaluate(job.settings, state["weights"])
        evaluate_seconds = perf_counter() - evaluating
        speed = {
            "steps_per_second": job.segment.steps / (train_seconds + evaluate_seconds),
            "train_seconds": train_seconds,
            "evaluate_seconds": evaluate_seconds,
            "compile_seconds": Program.seconds_compiling - compiling,
        }
        outcomes.append((attrs.evolve(card, metrics=card.metrics | learning | speed), state))
    return outcomes


def _can_share_a_program(env: Env, job: Job) -> bool:
    """An LSTM or a long rollout would take too long to compile. A basket is a batch already."""
    is_small = job.shape.capacity <= MAX_SHARED_ROLLOUT and not hasattr(
        job.settings.policy, "lstm_layers"
    )
    return env.compiled and env.n_lanes == 1 and is_small


def prepare(task: Task, trial_steps: int, job: Job) -> tuple[Env, Training]:
    settings, shape, segment, state = job
    trainer, rng = settings.trainer, np.random.default_rng(segment.seed)
    env, params = task.training(settings, rng)
    actor = Actor.of(settings.policy, env)
    n_episodes = trainer.n_episodes(env.n_lanes)
    n_updates = -(-segment.steps // trainer.batch_steps)
    hyper = _hyperparameters(trainer, trial_steps) | {
        "seed": np.int32(rng.integers(2**31)),
        "first_noise": rng.random((n_episodes * env.n_lanes, env.n_noise), np.float32),
        "start_steps": np.float32(segment.start_steps),
        "rollout_length": np.int32(trainer.rollout_length),
        "n_updates": np.int32(n_updates),
        "n_steps": np.int32(-(-segment.steps * n_episodes // trainer.num_envs)),
        "batch_steps": np.float32(trainer.batch_steps),
    }
    n_head_weights = 0
    if isinstance(trainer, Direct):
        train = direct_program(env, actor.network, trainer.rollout_length, n_episodes)
    else:
        learner = _learner(trainer, actor, shape)
        if isinstance(learner, ActorCritic) and learner.side_tasks:
            n_head_weights = learner.side_tasks.n_head_weights
        train = training_program(actor, learner, shape.capacity, n_episodes)
    model = _model(actor.network, trainer, rng, state or {}, n_head_weights)
    return env, Training(train, params, hyper, model)


def _learner(trainer: Trainer, actor: Actor, shape: RolloutShape) -> Learner:
    assert isinstance(trainer, A2c | Dqn)
    n_lanes = trainer.n_episodes(actor.env.n_lanes) * actor.env.n_lanes
    rollout_steps = shape.capacity * n_lanes
    n_rollouts = max(trainer.replay_memory_size // rollout_steps, 1)
    if isinstance(trainer, Dqn):
        return DoubleDqn(
            actor.network,
            Categorical(actor.network.n_outputs),
            rollout_steps,
            n_rollouts,
            trainer.replay_batch_size,
        )
    tasks = trainer.use_value_replay, trainer.use_reward_prediction
    return ActorCritic(
        actor.network,
        actor.distribution,
        trainer.num_minibatches if isinstance(trainer, Ppo) else 1,
        shape.piece,
        trainer.guided_lambda > 0,
        SideTasks(actor.network, *tasks, n_rollouts, shape.capacity, n_lanes)
        if any(tasks)
        else None,
    )


def _hyperparameters(trainer: Trainer, trial_steps: int) -> Params:
    """Return every mutable setting as a run-time value, with the relative defaults filled in."""
    kind: type = type(trainer)
    values = {name: getattr(trainer, name) for name, f in fields_of(kind).items() if f.mutable}
    if trainer.opt_end_learn_rate is None:
        values["opt_end_learn_rate"] = trainer.opt_learn_rate
    if trainer.opt_decay_steps is None:
        values["opt_decay_steps"] = trial_steps
    if isinstance(trainer, A2c) and trainer.guided_decay_steps is None:
        values["guided_decay_steps"] = np.inf
    if kind is A2c:
        values |= {"num_epochs": 1, "clip_epsilon": 1.0}
    return {
        name: np.int32(value) if name in _WHOLE_NUMBERS else np.float32(value)
        for name, value in values.items()
    }


def _model(
    network: Network, trainer: Trainer, rng: np.random.Generator, state: State, n_head_weights: int
) -> Model:
    """The state is empty at first, or holds only weights if they come from an earlier agent."""
    if len(state) > 1:
        return Model(**state)
    weights = state.get("weights", drawn := network.initial_weights(rng))
    if weights.shape != drawn.shape:
        raise TunevizError("The weights in `start_from` do not fit this experiment's network.")
    target = weights if isinstance(trainer, Dqn) else np.zeros(n_head_weights, np.float32)
    moments = np.zeros((2, len(weights) + n_head_weights), np.float32)
    return Model(weights, moments[0], moments[1], np.int32(0), target)
