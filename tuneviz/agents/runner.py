"""Turns segments into results. Each worker keeps one runner, and so its compiled programs."""

import math
import traceback
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import attrs

from tuneviz.agents.job import Job, Outcome, State
from tuneviz.agents.own_trainer import run_own_trainer
from tuneviz.agents.shapes import padded_width, padded_window, rollout_shape
from tuneviz.errors import TunevizError
from tuneviz.search.events import Result, Segment

if TYPE_CHECKING:
    from tuneviz.agents.training import AgentTrainer

MAX_ERROR_CHARACTERS = 4000


@attrs.frozen(slots=False, eq=False)
class Runner:
    job: Job

    def run(
        self, segment: Segment, state: State | None, opponents: Sequence[State] = ()
    ) -> tuple[Result, State | None]:
        """Train and evaluate. A fault of the trial comes back as the result's error."""
        try:
            outcome = self._outcome(segment, state, opponents)
            if not math.isfinite(outcome.score):
                raise TunevizError(f"The score was {outcome.score}.")
        except (Exception, SystemExit) as error:
            return Result(id=segment.id, error=_describe(error)), None
        result = Result(
            id=segment.id,
            score=outcome.score,
            parts=outcome.parts,
            matches=outcome.matches,
            metrics={name: v for name, v in outcome.metrics.items() if math.isfinite(v)},
        )
        return result, outcome.state

    @cached_property
    def agent_trainer(self) -> "AgentTrainer":
        from tuneviz.agents.training import AgentTrainer

        return AgentTrainer(self.job)

    def _outcome(
        self, segment: Segment, state: State | None, opponents: Sequence[State]
    ) -> Outcome:
        if self.job.trainer is not None:
            return run_own_trainer(self.job, segment, state, opponents)
        if self.job.strategy is not None:
            from tuneviz.agents.strategy import run_strategy

            return run_strategy(self.job, segment)
        return self.agent_trainer.run(segment, state)


def _describe(error: BaseException) -> str:
    """Put the cause on the first line, and the traceback, if it helps, below."""
    if isinstance(error, TunevizError):
        return str(error)
    cause = f"{type(error).__name__}: {error}"[: MAX_ERROR_CHARACTERS // 2]
    trace = "".join(traceback.format_tb(error.__traceback__))[-MAX_ERROR_CHARACTERS // 2 :]
    return f"{cause}\n\n{trace}"


def program_key(job: Job, segment: Segment) -> Hashable:
    """Return a value that is equal for segments which share their compiled programs."""
    if job.trainer is not None or job.strategy is not None:
        return None
    resolved = job.space.resolved(segment.point)
    shapes: list[Hashable] = []
    for name, value in resolved.items():
        if name == "trainer.rollout_length":
            shapes.append(rollout_shape(job.space, resolved))
        elif name == "env.time_dim":
            shapes.append(padded_window(value))
        elif name in ("policy.hidden_layers", "policy.lstm_layers"):
            shapes.extend([len(value), *map(padded_width, value)])
        elif not (job.space.is_mutable(name) or name.startswith("evaluation.")):
            shapes.append(value)
    return tuple(shapes)
