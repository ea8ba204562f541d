"""A rough idea of what an experiment will cost, before it starts."""

import math

import attrs

from tuneviz.settings.policy import Conv
from tuneviz.settings.schema import AgentSettings, agent_settings
from tuneviz.study.experiment import Experiment

START_SECONDS = 8
SECONDS_PER_STEP = 7e-7
"""The simulator's share, on one core."""
SECONDS_PER_WEIGHT_PASS = 2e-11
GYMNASIUM_SECONDS_PER_STEP = 3e-5
SECONDS_PER_SEGMENT = 0.03
BYTES_PER_WEIGHT = 12
"""A float32 and Adam's two moments."""
BYTES_PER_SEGMENT = 1200
BYTES_PER_BAR = 40
N_DRAWS = 5


@attrs.frozen
class Estimate:
    n_trials: int
    steps: int
    seconds: float | None
    """Unknown for the user's own trainer or strategy."""
    disk_bytes: float | None


def estimate(experiment: Experiment, workers: int, n_bars: int) -> Estimate:
    from numpy.random import default_rng

    method, space = experiment.method, experiment.space
    n_trials = method.n_trials(space)
    steps = method.planned_steps(space, experiment.trial_steps, experiment.segment_steps)
    if experiment.problem in ("trainer", "strategy"):
        return Estimate(n_trials, steps, None, None)
    rng = default_rng(0)
    agents = [agent_settings(space.values(space.sample(rng))) for _ in range(N_DRAWS)]
    weights = sum(map(_weights, agents)) / N_DRAWS
    per_step = (
        sum(_weights(agent) * _passes(agent) for agent in agents)
        / N_DRAWS
        * SECONDS_PER_WEIGHT_PASS
    )
    per_step += (
        GYMNASIUM_SECONDS_PER_STEP if experiment.problem == "gymnasium" else SECONDS_PER_STEP
    )
    n_segments = math.ceil(steps / experiment.segment_steps)
    work = steps * per_step + n_segments * SECONDS_PER_SEGMENT
    disk = 2 * n_trials * weights * BYTES_PER_WEIGHT + n_segments * BYTES_PER_SEGMENT
    return Estimate(
        n_trials,
        steps,
        START_SECONDS + work / min(workers, n_trials),
        disk + n_bars * BYTES_PER_BAR,
    )


def _weights(agent: AgentSettings) -> float:
    """Count a convolution's weights once for each place that it is applied."""
    policy = agent.policy
    length, width = getattr(agent.env, "time_dim", 1), getattr(agent.env, "window_columns", 8)
    total = 0.0
    if isinstance(policy, Conv):
        for filters in policy.conv_2d_num_filters:
            length = math.ceil(length / policy.conv_2d_stride)
            total, width = total + length * width * filters * policy.conv_2d_filter_size, filters
    width *= length
    for units in policy.hidden_layers:
        total, width = total + width * units, units
    for units in getattr(policy, "lstm_layers", ()):
        total, width = total + 4 * (width + units) * units, units
    return total


def _passes(agent: AgentSettings) -> float:
    """One to act, and three for each time that a step is learned from."""
    trainer = agent.trainer
    reuse = getattr(trainer, "replay_batch_size", trainer.batch_steps) / trainer.batch_steps
    return 1 + 3 * getattr(trainer, "num_epochs", 1) * reuse
