"""A search as a function from a study's history to its next segments."""

from collections.abc import Container
from pathlib import Path

from tuneviz.errors import TunevizError
from tuneviz.search import steering
from tuneviz.search.decider import KEPT_TRIALS, Decider, Setup
from tuneviz.search.events import (
    AddBudget,
    CloneTrial,
    Command,
    EditTrial,
    EndTrial,
    Event,
    Result,
    Segment,
    SegmentId,
    StopTrial,
)
from tuneviz.search.methods import PBT, TPE, Grid, Method, Replay, Tune
from tuneviz.search.pbt.population import AsynchronousPopulation, SynchronousPopulation
from tuneviz.search.sweep import GridSweep, ReplaySweep, Sweep
from tuneviz.search.tune import TuneDecider
from tuneviz.settings.space import Point, Space


class Search:
    """Record every event in order, and ask at any time what can start.

    Args:
        parallel: The workers at the study's first start. It shapes TPE's decisions, so a resumed
            study passes the same number again.
        folder: Where TPE keeps a copy of the study for Optuna's own tools.
        has_match: Whether the user's trainer has a `match` hook for Elo selection to use.
        recorded: The segments that a resumed study already holds, which need no new proposals.
    """

    def __init__(
        self,
        method: Method,
        space: Space,
        *,
        steps: int,
        segment_steps: int,
        seed: int,
        parallel: int,
        folder: str | Path | None = None,
        has_match: bool = False,
        recorded: Container[SegmentId] = (),
    ) -> None:
        self._method, self._space, self._parallel = method, space, parallel
        setup = Setup(
            space=space,
            steps=steps,
            segment_steps=segment_steps,
            seed=seed,
            parallel=parallel,
            recorded=recorded,
        )
        self._decider = _decider(method, setup, folder, has_match)

    def record(self, event: Event) -> None:
        """Take in the next event. A command that has a refusal changes nothing."""
        decider = self._decider
        match event:
            case Segment():
                decider.begin(event)
            case Result():
                decider.finish(event)
            case EndTrial(trial):
                assert isinstance(decider, TuneDecider)
                decider.end(trial)
            case _ if self.refusal(event):
                pass
            case StopTrial(trial):
                decider.stop(trial)
            case CloneTrial(trial, edits, best):
                decider.clone(trial, self._space.coerce(edits), best)
            case EditTrial(trial, edits):
                decider.live[trial].edits |= self._space.coerce(edits)
            case AddBudget(steps):
                decider.steps += steps
                decider.on_budget(event)

    def decide(self, workers: int | None = None) -> list[Segment]:
        """Return the segments to record and queue now, in the order to run them.

        `workers`, the count at this moment, only limits how many are under way at once. The
        study is finished when this is empty and every recorded segment has a result.
        """
        return self._decider.decide(workers or self._parallel)

    def refusal(self, command: Command) -> str | None:
        """Return why the command cannot be obeyed, or None if it can."""
        decider = self._decider
        if problem := steering.refusal(command, self._method, self._space):
            return problem
        if isinstance(command, AddBudget):
            return decider.budget_refusal(command)
        number = command.trial
        if number >= decider.n_trials:
            return f"There is no trial {number}; the last so far is {decider.n_trials - 1}."
        trial = decider.live.get(number)
        if isinstance(command, CloneTrial):
            source = trial or decider.ended.get(number)
            if not source or not (state := source.best if command.best else source.head):
                return (
                    f"Trial {number} has no weights to clone: it has not finished a segment, or "
                    f"it has ended and is not among the {KEPT_TRIALS} whose weights are kept."
                )
            return self._misfit(number, state.point, command.edits)
        if not trial or trial.stopped:
            return f"Trial {number} is not training: it has ended, or has not yet started."
        if isinstance(command, StopTrial):
            return None
        if not decider.steps_owed(trial):
            return f"Trial {number} has no segment left to start; add steps first, or clone it."
        return self._misfit(number, trial.point, trial.edits | command.edits)

    def needed_states(self) -> set[SegmentId]:
        """Return the states that a segment may yet start from or play against."""
        return self._decider.needed_states()

    @property
    def tune(self) -> TuneDecider | None:
        """Where Tune's requests go, if it is Tune that decides."""
        return self._decider if isinstance(self._decider, TuneDecider) else None

    @property
    def live_trials(self) -> list[int]:
        """Those that have begun and may train further."""
        return list(self._decider.live)

    @property
    def planned_steps(self) -> int:
        """The current estimate of the whole study's steps."""
        return self._decider.issued_steps + self._decider.steps_left()

    def _misfit(self, number: int, point: Point, edits: Point) -> str | None:
        for name in edits:
            if not self._space.applies(name, point):
                return f"`{name}` has no effect on trial {number}."
        try:
            return self._space.problem(point | self._space.coerce(edits))
        except TunevizError as error:
            return str(error)


def _decider(method: Method, setup: Setup, folder: str | Path | None, has_match: bool) -> Decider:
    match method:
        case PBT():
            kind = AsynchronousPopulation if method.asynchronous else SynchronousPopulation
            return kind(setup, method, has_match)
        case TPE():
            from tuneviz.search.optuna import halving, pruning  # Optuna is slow to import.

            return (pruning.Pruning if method.pruner else halving.Halving)(setup, method, folder)
        case Tune():
            return TuneDecider(setup, method)
        case Grid():
            return GridSweep(setup, method)
        case Replay():
            return ReplaySweep(setup, method)
    return Sweep(setup, method.n_trials(setup.space))
