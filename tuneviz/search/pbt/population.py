"""Population based training (Jaderberg et al. 2017, arXiv 1711.09846), in rounds or rolling."""

from collections import deque

import attrs

from tuneviz.search.decider import Decider, Setup
from tuneviz.search.events import AddBudget, Result, SegmentId
from tuneviz.search.methods import PBT
from tuneviz.search.pbt.exploit_explore import ExploitExplore
from tuneviz.search.pbt.selection import Cohort, Standing
from tuneviz.search.trials import Plan, Trial


class Population(Decider):
    def __init__(self, setup: Setup, method: PBT, has_match: bool) -> None:
        super().__init__(setup)
        self.exploit_explore = ExploitExplore(setup, method, has_match)
        self.size = method.population
        starters = [self.add_trial(self.sample(n)) for n in range(method.n_trials(self.space))]
        plans = {trial.number: trial.carry_on() for trial in starters}
        self.first_plans = self.exploit_explore.with_ratings(plans, {}, 0)

    def budget_refusal(self, command: AddBudget) -> str | None:
        members = [trial for trial in self.live.values() if not trial.stopped]
        if not members:
            return "Every member has failed or been stopped, so there is none to train or copy."
        if not command.steps and not any(map(self.steps_owed, members)):
            return "New members copy the best ones at the next round; add `steps` as well."
        return None


@attrs.define
class Round:
    index: int
    start: int
    end: int
    size: int
    awaited: set[int] = attrs.Factory(set)
    standings: dict[int, Standing] = attrs.Factory(dict)
    failed: set[int] = attrs.Factory(set)
    held: set[int] = attrs.Factory(set)
    """Members with a standing whose fate depends on results to come."""


class SynchronousPopulation(Population):
    """Members are compared at equal steps, so the order in which results arrive changes nothing.

    A member moves on as soon as it is certain to keep its own weights. Only those that may copy
    wait for the round's last result.
    """

    def __init__(self, setup: Setup, method: PBT, has_match: bool) -> None:
        super().__init__(setup, method, has_match)
        self.rounds = deque([Round(0, 0, min(self.segment_steps, self.steps), self.size)])
        self.surplus = self.n_trials - self.size
        """How many starters end after the first round."""
        self.vacancies = 0
        for number, plan in self.first_plans.items():
            self._enter(self.live[number], plan, self.rounds[0])

    def on_result(self, trial: Trial, result: Result) -> None:
        current = next(each for each in self.rounds if trial.number in each.awaited)
        current.awaited.remove(trial.number)
        if trial.failed:
            current.failed.add(trial.number)
        else:
            current.standings[trial.number] = self.exploit_explore.standing(trial, result)
            current.held.add(trial.number)
        self._advance()

    def on_stop(self, trial: Trial) -> None:
        for each in self.rounds:
            each.standings.pop(trial.number, None)
            for members in each.awaited, each.failed, each.held:
                members.discard(trial.number)
        if self.surplus:
            self.surplus -= 1
        else:
            self.vacancies += 1
        self._advance()

    def on_clone(self, trial: Trial, plan: Plan) -> None:
        assert plan.parent
        last = self.rounds[-1]
        if last.end <= trial.spent and last.end < self.steps:
            self._after(last)
        joined = next((each for each in self.rounds if each.end > trial.spent), self.rounds[-1])
        self.size += 1
        self.exploit_explore.adopt(trial, plan.parent)
        plans = self.exploit_explore.with_ratings({trial.number: plan}, {}, joined.index)
        self._enter(trial, plans[trial.number], joined)

    def on_budget(self, command: AddBudget) -> None:
        self.size += command.trials
        self.vacancies += command.trials
        self._advance()

    def held_states(self) -> set[SegmentId]:
        return {each.state.id for current in self.rounds for each in current.standings.values()}

    def steps_left(self) -> int:
        members = sum(map(self.steps_owed, self.live.values()))
        joining = self.vacancies - self.surplus if self.live else 0
        return members + joining * (self.steps - self.rounds[0].end)

    def _advance(self) -> None:
        while (oldest := self.rounds[0]).end < self.steps and not oldest.awaited:
            if not oldest.standings and len(self.rounds) == 1:
                for number in sorted(oldest.failed):  # No member is left to copy.
                    self.retire(self.live[number])
                oldest.failed.clear()
                return
            self._close(oldest)
            self.rounds.popleft()
        for current in list(self.rounds):
            if current.held and current.end < self.steps:
                self._release_safe(current)

    def _release_safe(self, current: Round) -> None:
        # With several objectives, a later result can change the order of the earlier ones.
        if self.surplus or self.space.n_objectives > 1:
            return
        held = [current.standings[number] for number in current.held]
        at_risk = self.exploit_explore.selection.at_risk(held, self._cohort(current))
        for number in sorted(current.held - {each.trial for each in at_risk}):
            current.held.remove(number)
            self._enter(self.live[number], self.live[number].carry_on(), self._after(current))

    def _close(self, current: Round) -> None:
        following = self._after(current)
        if not current.standings:  # Only a clone, which is already ahead, is left to copy.
            following.failed |= current.failed
            return
        self._drop_surplus(current)
        cohort = self._cohort(current)
        self.exploit_explore.learn(cohort.ranking[::-1], cohort)
        trials = [self.live[number] for number in sorted(current.held | current.failed)]
        for _ in range(self.vacancies):
            trials.append(self.add_trial({}))
            trials[-1].spent = current.end
        self.vacancies = 0
        plans = self.exploit_explore.next_plans(trials, cohort, current.start / self.steps)
        states = {number: plan.parent for number, plan in plans.items() if plan.parent}
        for number, plan in self.exploit_explore.with_ratings(
            plans, states, following.index
        ).items():
            self._enter(self.live[number], plan, following)

    def _drop_surplus(self, current: Round) -> None:
        worst_first = [each.trial for each in reversed(self._cohort(current).ranking)]
        for number in [*sorted(current.failed), *worst_first][: self.surplus]:
            current.standings.pop(number, None)
            current.failed.discard(number)
            current.held.discard(number)
            self.retire(self.live[number])
        self.surplus = 0

    def _cohort(self, current: Round) -> Cohort:
        # Until the round before it closes, more members may enter a round.
        is_oldest = current is self.rounds[0]
        members = [*current.awaited, *current.standings, *current.failed] if is_oldest else []
        return Cohort(
            seed=self.seed,
            place=current.index,
            size=current.size,
            standings=current.standings,
            failed=frozenset(current.failed),
            members=sorted(members),
        )

    def _after(self, current: Round) -> Round:
        if current is self.rounds[-1]:
            end = min(current.end + self.segment_steps, self.steps)
            self.rounds.append(Round(current.index + 1, current.end, end, self.size))
        return self.rounds[current.index + 1 - self.rounds[0].index]

    def _enter(self, trial: Trial, plan: Plan, entered: Round) -> None:
        entered.awaited.add(trial.number)
        trial.spent = entered.start
        self.release(trial, plan, entered.end - entered.start)


class AsynchronousPopulation(Population):
    """A member is compared with the others' latest results as soon as its own arrives."""

    def __init__(self, setup: Setup, method: PBT, has_match: bool) -> None:
        super().__init__(setup, method, has_match)
        self.standings: dict[int, Standing] = {}
        self.idle: set[int] = set()
        """Members that wait for more budget, or for someone to copy."""
        self.n_comparisons = 0
        for number, plan in self.first_plans.items():
            self.release(self.live[number], plan, self.next_steps(self.live[number]))

    def on_result(self, trial: Trial, result: Result) -> None:
        if trial.failed:
            self.standings.pop(trial.number, None)
        else:
            self.standings[trial.number] = self.exploit_explore.standing(trial, result)
            self.exploit_explore.learn([self.standings[trial.number]], self._cohort())
        self.idle.add(trial.number)
        self._advance()

    def on_stop(self, trial: Trial) -> None:
        self.standings.pop(trial.number, None)
        self.idle.discard(trial.number)
        self._add_member(trial.spent)
        self._advance()

    def on_clone(self, trial: Trial, plan: Plan) -> None:
        assert plan.parent
        self.size += 1
        self.exploit_explore.adopt(trial, plan.parent)
        plans = self.exploit_explore.with_ratings({trial.number: plan}, {}, self.n_comparisons)
        super().on_clone(trial, plans[trial.number])

    def on_budget(self, command: AddBudget) -> None:
        self.size += command.trials
        spent = min(trial.spent for trial in self.live.values())
        for _ in range(command.trials):
            self._add_member(spent)
        self._advance()

    def steps_left(self) -> int:
        return sum(map(self.steps_owed, self.live.values()))

    def _add_member(self, spent: int) -> None:
        trial = self.add_trial({})
        trial.spent = spent
        self.idle.add(trial.number)

    def _advance(self) -> None:
        if not self.standings:
            if all(trial.stopped or number in self.idle for number, trial in self.live.items()):
                while self.idle:  # No member is left to copy.
                    self.retire(self.live[self.idle.pop()])
            return
        trials = [self.live[n] for n in sorted(self.idle) if self.next_steps(self.live[n])]
        if not trials:
            return
        cohort = self._cohort()
        progress = max(0, min(trial.spent for trial in trials) - self.segment_steps) / self.steps
        plans = self.exploit_explore.next_plans(trials, cohort, progress)
        states = {number: each.state for number, each in self.standings.items()}
        for number, plan in self.exploit_explore.with_ratings(plans, states, cohort.place).items():
            self.idle.remove(number)
            self.release(self.live[number], plan, self.next_steps(self.live[number]))

    def _cohort(self) -> Cohort:
        self.n_comparisons += 1
        return Cohort(
            seed=self.seed,
            place=self.n_comparisons,
            size=len(self.standings),
            standings=self.standings,
            members=sorted(self.standings),
        )
