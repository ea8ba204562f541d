"""The bookkeeping that all methods share: which trials are ready, running or over."""

import heapq
from abc import ABC, abstractmethod
from collections.abc import Callable, Container
from itertools import chain, repeat

import attrs

from tuneviz.search.events import AddBudget, Change, Result, Segment, SegmentId
from tuneviz.search.seeds import Purpose, rng_at, seed_at
from tuneviz.search.trials import RECENT_SCORES, Checkpoint, Plan, Trial, is_ruled_out, value_in_use
from tuneviz.settings.space import Point, Space

KEPT_TRIALS = 32
"""How many ended trials keep their last state, so that disk use levels off."""
MAX_REPEATED_PROPOSALS, MAX_REPEATS = 5, 1000
"""After the first, random draws take over. After the second, every point counts as tried."""


@attrs.frozen(kw_only=True)
class Setup:
    space: Space
    steps: int
    segment_steps: int
    seed: int
    parallel: int
    recorded: Container[SegmentId] = ()


class Decider(ABC):
    """Only events change a decider, so the same events always rebuild the same one."""

    kept_trials: float = KEPT_TRIALS
    seed_purpose = Purpose.TRAIN

    def __init__(self, setup: Setup) -> None:
        self.space = setup.space
        self.steps = setup.steps
        self.segment_steps = setup.segment_steps
        self.seed = setup.seed
        self._recorded = setup.recorded
        self._tried: set[str] = set()
        self.n_trials = 0
        self.issued_steps = 0
        self.live: dict[int, Trial] = {}
        self.ended: dict[int, Trial] = {}
        self.ready: dict[int, tuple[Plan, int]] = {}
        """The plan and the steps of each trial that can run now."""
        self.running: dict[int, tuple[Segment, Checkpoint | None]] = {}
        """The segment and the starting state of each trial that awaits a result."""

    @abstractmethod
    def on_result(self, trial: Trial, result: Result) -> None:
        """Act on the result of a trial that has not been stopped."""

    @abstractmethod
    def on_budget(self, command: AddBudget) -> None:
        """Act on more budget; `steps` has already grown."""

    @abstractmethod
    def on_stop(self, trial: Trial) -> None:
        """Stop waiting for the trial."""

    @abstractmethod
    def steps_left(self) -> int:
        """Estimate the steps of the segments that are not yet recorded."""

    def on_clone(self, trial: Trial, plan: Plan) -> None:
        """Start the clone. One of a finished trial trains for one more segment."""
        self.release(trial, plan, self.next_steps(trial) or self.segment_steps)

    def budget_refusal(self, command: AddBudget) -> str | None:
        return None

    def held_states(self) -> set[SegmentId]:
        """Return the states that the method needs, beyond the latest of each trial."""
        return set()

    def candidates(self, workers: int) -> list[tuple[Trial, Plan, int]]:
        return [(self.live[number], plan, steps) for number, (plan, steps) in self.ready.items()]

    def decide(self, workers: int) -> list[Segment]:
        # One spare segment for each worker hides the time that a decision takes.
        room = 2 * workers - len(self.running)
        if room <= 0:
            return []
        laggards = heapq.nsmallest(
            room, self.candidates(workers), key=lambda each: (each[0].spent, each[0].number)
        )
        return [self._segment(*each) for each in laggards]

    def begin(self, segment: Segment) -> None:
        trial = self.live[segment.id.trial]
        plan, _ = self.ready.pop(trial.number)
        self.running[trial.number] = segment, plan.parent
        self.issued_steps += segment.steps
        trial.point, trial.edits = self.space.coerce(segment.point), {}
        trial.n_segments += 1
        trial.spent += segment.steps

    def finish(self, result: Result) -> None:
        trial = self.live[result.id.trial]
        segment, parent = self.running.pop(trial.number)
        trial.failed = result.score is None
        if result.score is not None:
            # The score of a result that breaks a limit would swamp any mean that it is part of.
            is_level = parent and not (result.excess or is_ruled_out(parent.scores[-1]))
            earlier = parent.objectives if parent and is_level else ()
            scores, *later = (
                (*before, value)[-RECENT_SCORES:]
                for before, value in zip(chain(earlier, repeat(())), result.values, strict=False)
            )
            trial.head = Checkpoint(
                id=segment.id,
                point=trial.point,
                steps=segment.end_steps,
                scores=scores,
                later_objectives=tuple(later),
                subscores=tuple(result.subscores),
            )
            if not trial.best or result.score >= trial.best.scores[-1]:
                trial.best = trial.head
        if trial.stopped:
            self.retire(trial)
        else:
            self.on_result(trial, result)

    def stop(self, number: int) -> None:
        trial = self.live[number]
        trial.stopped = True
        self.ready.pop(number, None)
        if number not in self.running:
            self.retire(trial)
        self.on_stop(trial)

    def clone(self, number: int, edits: Point, best: bool) -> None:
        source = self.live.get(number) or self.ended[number]
        state = source.best if best else source.head
        assert state
        trial = self.add_trial(state.point)
        trial.spent, trial.edits = state.steps, edits
        reason = f"Trial {trial.number} is a clone of trial {number}, made by hand."
        self.on_clone(trial, Plan(point=trial.point, parent=state, reason=reason))

    def needed_states(self) -> set[SegmentId]:
        trials = *self.live.values(), *self.ended.values()
        states = [state for trial in trials for state in (trial.head, trial.best)]
        needed = self.held_states()
        for plan, _ in self.ready.values():
            states.append(plan.parent)
            needed.update(plan.opponents)
        for segment, parent in self.running.values():
            states.append(parent)
            needed.update(segment.opponents)
        return needed | {state.id for state in states if state}

    def add_trial(self, point: Point) -> Trial:
        trial = self.live[self.n_trials] = Trial(self.n_trials, point)
        self.n_trials += 1
        return trial

    def sample(self, number: int) -> Point:
        """Draw a trial's first point; methods that share a seed start from the same ones."""
        point = self.space.sample(rng_at(self.seed, Purpose.SAMPLE, number))
        return point if number else self.space.like_earlier(point)

    def untried(self, number: int, propose: Callable[[], Point]) -> Point | None:
        """Return a trial's first point. Where a repeat would score the same, it is a new one, or
        None if none can be found."""
        point = propose()
        if not self.space.schema.deterministic:
            return point
        rng = rng_at(self.seed, Purpose.SAMPLE, number, 1)
        for attempt in range(MAX_REPEATS):
            if (key := repr(sorted(point.items()))) not in self._tried:
                self._tried.add(key)
                return point
            point = propose() if attempt < MAX_REPEATED_PROPOSALS else self.space.sample(rng)
        return point if SegmentId(number, 0) in self._recorded else None

    def next_steps(self, trial: Trial) -> int:
        return max(0, min(self.segment_steps, self.steps - trial.spent))

    def steps_owed(self, trial: Trial) -> int:
        """Return the steps that would take the trial to the end."""
        planned = self.ready[trial.number][1] if trial.number in self.ready else 0
        return 0 if trial.stopped else max(planned, self.steps - trial.spent)

    def release(self, trial: Trial, plan: Plan, steps: int) -> None:
        self.ready[trial.number] = plan, steps

    def retire(self, trial: Trial) -> None:
        del self.live[trial.number]
        if trial.head:
            self.ended[trial.number] = trial
        if len(self.ended) > self.kept_trials:
            del self.ended[min(self.ended.values(), key=_merit).number]

    def _segment(self, trial: Trial, plan: Plan, steps: int) -> Segment:
        plan = self._edited(trial, plan) if trial.edits else plan
        return Segment(
            id=SegmentId(trial.number, trial.n_segments),
            point=plan.point,
            steps=steps,
            seed=seed_at(self.seed, self.seed_purpose, trial.number, trial.n_segments),
            parent=plan.parent.id if plan.parent else None,
            start_steps=plan.parent.steps if plan.parent else 0,
            changes=plan.changes,
            reason=plan.reason,
            opponents=plan.opponents,
            notes=plan.notes,
        )

    def _edited(self, trial: Trial, plan: Plan) -> Plan:
        # The trial may have copied another since the edits were checked.
        edits = {name: v for name, v in trial.edits.items() if self.space.applies(name, plan.point)}
        if not edits or self.space.problem(plan.point | edits):
            note = f"The edits of trial {trial.number} do not suit the settings that it copied."
            return attrs.evolve(plan, reason=f"{plan.reason} {note}".strip())
        changes = [change for change in plan.changes if change.setting not in edits]
        for name, new in edits.items():
            old, inherited = (value_in_use(self.space, name, p) for p in (trial.point, plan.point))
            if not old == inherited == new:
                changes.append(Change(name, old, new, "edit", inherited))
        is_edited = any(change.operation == "edit" for change in changes)
        note = f"Trial {trial.number} was edited by hand." if is_edited else ""
        return attrs.evolve(
            plan,
            point=plan.point | edits,
            changes=tuple(changes),
            reason=f"{plan.reason} {note}".strip(),
        )


def _merit(trial: Trial) -> tuple[int, float, int]:
    assert trial.head
    return trial.head.steps, trial.head.scores[-1], -trial.number
