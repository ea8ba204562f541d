"""One step of PBT, whatever its timing: judge members, and plan the next segment of each."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping

import attrs
import numpy as np

from tuneviz.search.decider import Setup
from tuneviz.search.elo import Elo, opponents
from tuneviz.search.events import Result
from tuneviz.search.methods import PBT
from tuneviz.search.mutation import offspring
from tuneviz.search.seeds import Purpose, rng_at, seed_at
from tuneviz.search.selection import Copy, Selection, Standing, Table, Truncation, TTest
from tuneviz.search.trials import Checkpoint, Plan, Trial
from tuneviz.settings.space import Point

REMEMBERED_GAINS = 64
"""Which settings gain most drifts as training goes on, so only recent gains count."""


class Breeder:
    def __init__(self, setup: Setup, method: PBT, has_match: bool) -> None:
        self.space, self.seed, self.method = setup.space, setup.seed, method
        self.elo = Elo(method, has_match) if method.selection == "elo" else None
        self.selection: Selection = self.elo or (
            TTest(method) if method.selection == "ttest" else Truncation(method)
        )
        default_ready_steps = 2 * setup.segment_steps if self.elo else 0
        self.ready_steps = method.ready_steps or default_ready_steps
        self.gains: deque[tuple[Point, float]] = deque(maxlen=REMEMBERED_GAINS)
        self._copied_at: dict[int, int] = {}
        self._eligible_at: dict[int, int] = {}
        self._challenged: dict[int, list[int]] = {}

    def standing(self, trial: Trial, result: Result) -> Standing:
        assert trial.head
        number, spent = trial.number, trial.spent
        is_rested = spent - self._eligible_at.get(number, 0) >= self.ready_steps
        may_copy = is_rested and spent >= self.method.burn_in_steps
        if may_copy:
            self._eligible_at[number] = spent
        return Standing(
            state=trial.head,
            fitness=trial.head.smoothed(self.method.smoothing),
            may_copy=may_copy,
            may_parent=spent - self._copied_at.get(number, 0) >= self.ready_steps,
            matches=dict(zip(self._challenged.pop(number, ()), result.matches, strict=False)),
        )

    def learn(self, arrivals: list[Standing], table: Table) -> None:
        """Take new results into the ratings and the record of gains."""
        if self.elo:
            self.elo.rate(arrivals, table)
        if self.method.is_bayesian and arrivals:
            gains = relative_gains([each.state for each in table.ranking])
            self.gains.extend((each.state.point, gains[each.trial]) for each in arrivals)

    def next_plans(self, trials: Iterable[Trial], table: Table, progress: float) -> dict[int, Plan]:
        """Return what each trial does next. One with no standing takes over from a leader."""
        copies = {trial: self._choose(trial, table) for trial in trials}
        if self.elo:
            # A rating describes weights, so it travels with them.
            ratings = self.elo.ratings
            ratings.update({t.number: ratings[c.parent.trial] for t, c in copies.items() if c})
        propose = self._proposer(table) if any(copies.values()) else None
        return {
            trial.number: self._copy(trial, copy, progress, propose) if copy else trial.carry_on()
            for trial, copy in copies.items()
        }

    def adopt(self, trial: Trial, parent: Checkpoint) -> None:
        """Treat a clone as a member that has just copied its parent."""
        self._copied_at[trial.number] = self._eligible_at[trial.number] = trial.spent
        if self.elo:
            self.elo.ratings[trial.number] = self.elo.ratings[parent.id.trial]

    def with_ratings(
        self, plans: Mapping[int, Plan], states: Mapping[int, Checkpoint], place: int
    ) -> Mapping[int, Plan]:
        """Under Elo, note each rating and name opponents among the members' `states`."""
        if not self.elo:
            return plans
        ring = opponents(list(states), self.seed, place) if self.elo.has_match else {}
        self._challenged |= {number: ring.get(number, []) for number in plans}
        return {
            number: attrs.evolve(
                plan,
                opponents=tuple(states[other].id for other in self._challenged[number]),
                notes={"elo": self.elo.ratings[number]},
            )
            for number, plan in plans.items()
        }

    def _choose(self, trial: Trial, table: Table) -> Copy | None:
        rng = rng_at(self.seed, Purpose.SELECT, trial.number, trial.n_segments)
        if trial.number in table.standings:
            return self.selection.choose(table.standings[trial.number], table, rng)
        leaders = self.selection.leaders(table)
        why = "its last segment failed" if trial.failed else "it fills an empty place"
        return Copy(leaders[rng.integers(len(leaders))], why)

    def _copy(
        self, trial: Trial, copy: Copy, progress: float, propose: Callable[[Point], Point] | None
    ) -> Plan:
        parent = copy.parent.state
        own = trial.point if trial.n_segments else parent.point
        # The settings that a member failed with are not worth keeping.
        method = attrs.evolve(self.method, inheritance=1.0) if trial.failed else self.method
        rng = rng_at(self.seed, Purpose.MUTATE, trial.number, trial.n_segments)
        point, changes = offspring(self.space, method, own, parent.point, progress, rng, propose)
        self._copied_at[trial.number] = self._eligible_at[trial.number] = trial.spent
        if not trial.n_segments:
            trial.point = own
        reason = f"Trial {trial.number} copied trial {parent.id.trial}: {copy.why}."
        return Plan(point=point, parent=parent, changes=changes, reason=reason)

    def _proposer(self, table: Table) -> Callable[[Point], Point] | None:
        if not self.method.is_bayesian:
            return None
        from tuneviz.search.advisor import Advisor  # Optuna is slow to import.

        seed = seed_at(self.seed, Purpose.PROPOSE, table.place)
        advisor = Advisor(self.space, self.method.sampler, seed, n_startup=2)
        for point, gain in self.gains:
            advisor.observe(point, gain)
        return advisor.propose


def relative_gains(states: list[Checkpoint]) -> dict[int, float]:
    """Return each trial's last gain, less what is usual from its starting score, in deviations."""
    scores = np.array([(0.0, *each.scores)[-2:] for each in states])
    # A diverging member can score so much that squares overflow; this scaling rounds nothing.
    before, after = np.ldexp(scores, -np.frexp(np.abs(scores).max())[1]).T
    gains = after - before
    before, gains = before - before.mean(), gains - gains.mean()
    if len(states) > 2 and before @ before:
        gains -= before * (before @ gains) / (before @ before)
    gains /= gains.std() or 1.0
    return {each.id.trial: float(gain) for each, gain in zip(states, gains, strict=True)}
