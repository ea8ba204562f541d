"""Optuna's proposals, thinned by successive halving."""

from collections import defaultdict, deque
from pathlib import Path

import attrs

from tuneviz.search.decider import Decider, Setup
from tuneviz.search.events import AddBudget, Result
from tuneviz.search.fronts import Values, best_first
from tuneviz.search.methods import TPE
from tuneviz.search.optuna.journal import Curve, OptunaJournal
from tuneviz.search.proposer import OptunaProposer
from tuneviz.search.trials import Checkpoint, Plan, Trial
from tuneviz.settings.space import Point

SPARE_PLACES = 8
"""How many trials may wait at a rung beyond those under way; the worst of the rest end."""


@attrs.define
class Rung:
    """A number of steps at which trials pause, and from which only the best go on."""

    steps: int
    n_arrived: int = 0
    n_promoted: int = 0
    waiting: dict[int, Values] = attrs.Factory(dict)
    promoted: dict[int, Values] = attrs.Factory(dict)
    """The latest to go on. Beside them, the next comes from another part of the front."""

    def worst_first(self) -> list[int]:
        return [n for n in reversed(best_first(self.waiting | self.promoted)) if n in self.waiting]

    def promote_best(self) -> int:
        number = self.worst_first()[-1]
        latest = dict(list(self.promoted.items())[-SPARE_PLACES:])
        self.promoted = latest | {number: self.waiting.pop(number)}
        self.n_promoted += 1
        return number


@attrs.define
class Lane:
    """A trial on its way to a rung or to the end."""

    trial: Trial
    stage: int
    """The index of the rung ahead; past the last rung, their count."""
    goal: int
    unread: deque[Checkpoint | None] = attrs.Factory(deque)
    """Results that have arrived but whose turn has not come; None for a failure."""


class Halving(Decider):
    """Lanes are read in turn, one result each, so no decision depends on the order of arrival.

    There are twice as many lanes as workers, and a trial runs ahead of its turn as far as its
    next rung, so a slow segment seldom leaves a worker idle.
    """

    def __init__(self, setup: Setup, method: TPE, folder: str | Path | None) -> None:
        super().__init__(setup)
        self.method, self.parallel = method, setup.parallel
        self.n_lanes = 2 * setup.parallel - 1
        self.n_unstarted = method.trials
        self.n_scored = 0
        self.rungs = [Rung(steps) for steps in method.rungs(self.steps, self.segment_steps)]
        self.lanes: dict[int, Lane] = {}
        self.proposer = OptunaProposer(
            self.space, method.sampler, self.seed, method.n_startup, method.sampler_options
        )
        self.journal = OptunaJournal(folder, self.space) if folder else None
        self.curves: dict[int, Curve] = defaultdict(dict)
        self._advance()

    def finish(self, result: Result) -> None:
        segment, _ = self.running[result.id.trial]
        if result.score is not None:
            self.curves[result.id.trial][segment.end_steps] = result.values
        super().finish(result)

    def on_result(self, trial: Trial, result: Result) -> None:
        lane = self.lanes.get(trial.number)
        if lane:
            lane.unread.append(None if trial.failed else trial.head)
        if trial.failed or trial.spent >= self.steps:
            self.retire(trial)
        elif not lane or lane.stage == len(self.rungs) or trial.spent < lane.goal:
            self.release(trial, trial.carry_on(), self.next_steps(trial))
        self._advance()

    def on_stop(self, trial: Trial) -> None:
        for rung in self.rungs:
            rung.waiting.pop(trial.number, None)
        if self.lanes.pop(trial.number, None):
            self.proposer.tell(trial.number, trial.point, None)
        self._advance()

    def on_budget(self, command: AddBudget) -> None:
        self.n_unstarted += command.trials
        finishers = [
            trial
            for trial in self.ended.values()
            if trial.spent >= self.steps - command.steps and self.next_steps(trial)
            if not (trial.failed or trial.stopped)
        ]
        if self.journal and finishers:
            self.curves.update(self.journal.withdraw(finishers))
        for trial in finishers:
            self.live[trial.number] = self.ended.pop(trial.number)
            self.release(trial, trial.carry_on(), self.next_steps(trial))
        self._advance()

    def retire(self, trial: Trial) -> None:
        curve = self.curves.pop(trial.number, {})
        if self.journal:
            self.journal.add(trial, curve, is_complete=max(curve, default=0) >= self.steps)
        super().retire(trial)

    def steps_left(self) -> int:
        left, heading = 0, [0] * (len(self.rungs) + 1)
        paused = {number for rung in self.rungs for number in rung.waiting}
        for number, trial in self.live.items():
            lane = self.lanes.get(number)
            if lane and lane.stage < len(self.rungs):
                left += lane.goal - trial.spent
                heading[lane.stage] += 1
            elif number not in paused:
                left += self.steps_owed(trial)
        entering, start = self.n_unstarted, 0
        for stage, rung in enumerate(self.rungs):
            left += entering * (rung.steps - start)
            coming = entering + heading[stage]
            quota = self._final_quota(rung.n_arrived + coming) - rung.n_promoted
            entering, start = max(0, min(quota, coming + len(rung.waiting))), rung.steps
        return left + entering * (self.steps - start)

    def _advance(self) -> None:
        while True:
            while len(self.lanes) < self.n_lanes and (self._promote() or self._start()):
                pass
            lane = next(iter(self.lanes.values()), None)
            if not lane or not lane.unread:
                return
            self._read(self.lanes.pop(lane.trial.number))

    def _read(self, lane: Lane) -> None:
        trial, state = lane.trial, lane.unread.popleft()
        if state is None:
            self.proposer.tell(trial.number, trial.point, None)
            return
        values = state.smoothed(self.method.smoothing)
        sees_trials = self.method.sampler_sees == "trials"
        if sees_trials:
            self.proposer.report(trial.number, state.point, state.steps, values[0])
        if state.steps < lane.goal:
            self.lanes[trial.number] = lane
            return
        is_complete = lane.stage == len(self.rungs)
        if sees_trials:
            self.proposer.tell(trial.number, state.point, values, is_complete=is_complete)
        elif lane.stage == 0:
            self.proposer.tell(trial.number, state.point, values)
        else:
            self.proposer.observe(state.point, values)
        self.n_scored += lane.stage == 0
        if not is_complete:
            rung = self.rungs[lane.stage]
            rung.n_arrived += 1
            rung.waiting[trial.number] = values
            self._prune(rung, keep=self.n_lanes + SPARE_PLACES)

    def _start(self) -> bool:
        if not self.n_unstarted or self._should_await_scores():
            return False
        point = self.untried(self.n_trials, self._propose)
        if point is None:
            self.n_unstarted = 0
            return self._promote()
        self.n_unstarted -= 1
        trial = self.add_trial(point)
        self._enter(trial, trial.carry_on(known_results=self.n_scored), stage=0)
        return True

    def _propose(self) -> Point:
        number = self.n_trials
        if self.proposer.is_starting_up and self.method.sampler_sees == "trials":
            # It would draw at random. With the other methods' draws, one seed compares them.
            return self.proposer.enqueue(number, self.sample(number))
        point = self.proposer.propose(trial=number)
        return point if number else self.space.like_earlier(point)

    def _should_await_scores(self) -> bool:
        """However many workers there are, half of the trials wait for the results of others."""
        n_unscored = sum(lane.stage == 0 for lane in self.lanes.values())
        half = max(1, (self.n_trials + self.n_unstarted) // 2)
        is_starting_up = self.n_scored < self.method.n_startup <= self.n_scored + n_unscored
        return n_unscored >= half or (is_starting_up and self.n_trials >= half)

    def _promote(self) -> bool:
        more_to_come = self.n_unstarted > 0
        for stage, rung in enumerate(self.rungs):
            more_to_come |= any(lane.stage == stage for lane in self.lanes.values())
            # The last promotions are held back: they are then chosen from all arrivals, and
            # start together, which keeps the workers busy to the end.
            early_quota = rung.n_arrived // self.method.reduction - self.parallel
            quota = early_quota if more_to_come else self._final_quota(rung.n_arrived)
            if rung.waiting and rung.n_promoted < quota:
                trial = self.live[rung.promote_best()]
                self._enter(trial, trial.carry_on(), stage + 1)
                return True
            if not more_to_come:
                self._prune(rung, keep=0)
                rung.n_arrived = rung.n_promoted = 0
        return False

    def _final_quota(self, n_arrived: int) -> int:
        # Thinning out to fewer trials than workers would save no time.
        n_trials = self.n_trials + self.n_unstarted
        least = min(self.parallel, self.method.survivors(n_trials))
        return max(self.method.survivors(n_arrived), least)

    def _prune(self, rung: Rung, keep: int) -> None:
        for number in rung.worst_first()[: max(0, len(rung.waiting) - keep)]:
            del rung.waiting[number]
            self.retire(self.live[number])

    def _enter(self, trial: Trial, plan: Plan, stage: int) -> None:
        goal = self.rungs[stage].steps if stage < len(self.rungs) else self.steps
        self.lanes[trial.number] = Lane(trial, stage, goal)
        self.release(trial, plan, self.next_steps(trial))
