"""Who copies whom in a population."""

import math
import statistics
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache

import attrs
from numpy.random import Generator

from tuneviz.search.fronts import Values, best_first
from tuneviz.search.methods import PBT
from tuneviz.search.ranking import pareto_ranks
from tuneviz.search.seeds import Purpose, rng_at
from tuneviz.search.trials import Checkpoint, is_ruled_out


@attrs.frozen(kw_only=True)
class Standing:
    """A member at the end of a segment that succeeded."""

    state: Checkpoint
    fitness: float
    """The smoothed score; with several objectives, minus its non-dominated rank in a cohort."""
    values: Values = ()
    """Each objective, smoothed."""
    may_copy: bool = True
    may_parent: bool = True
    matches: dict[int, float] = attrs.Factory(dict)
    """What the trainer's `match` hook gave against other trials."""

    @property
    def trial(self) -> int:
        return self.state.id.trial


def _with_ranks(standings: dict[int, Standing]) -> dict[int, Standing]:
    if all(len(each.values) < 2 for each in standings.values()):
        return standings
    ranks = pareto_ranks([each.values for each in standings.values()])
    return {
        trial: attrs.evolve(each, fitness=-rank)
        for (trial, each), rank in zip(standings.items(), ranks, strict=True)
    }


@attrs.frozen(kw_only=True, slots=False)
class Cohort:
    """The results so far of members that are compared with each other."""

    seed: int
    place: int
    """Sets this comparison's random draws apart from those of the others."""
    size: int
    """The population's size."""
    standings: dict[int, Standing] = attrs.field(converter=_with_ranks)
    failed: frozenset[int] = frozenset()
    members: Sequence[int] = ()
    """Every member, with a result or not, in order; empty until all are known."""

    @cached_property
    def ranking(self) -> list[Standing]:
        """The best first."""
        values = {trial: each.values or (each.fitness,) for trial, each in self.standings.items()}
        return [self.standings[trial] for trial in best_first(values)]

    @cached_property
    def rivals(self) -> dict[int, int]:
        """For each member another one, drawn uniformly."""
        n = len(self.members)
        if n < 2:
            return {}
        offsets = rng_at(self.seed, Purpose.SELECT, self.place).integers(1, n, n).tolist()
        return {m: self.members[(i + offsets[i]) % n] for i, m in enumerate(self.members)}

    def worst(self, count: int) -> list[Standing]:
        """Return those among the last `count`, where members that failed come last of all."""
        return self.ranking[::-1][: max(0, count - len(self.failed))]


@attrs.frozen
class Copy:
    parent: Standing
    """The member itself, if it is only to change its settings."""
    why: str


class Selection(ABC):
    def __init__(self, method: PBT) -> None:
        self.method = method

    @abstractmethod
    def at_risk(self, members: Iterable[Standing], cohort: Cohort) -> Iterable[Standing]:
        """Return the members that the results still to come could make copy another."""

    @abstractmethod
    def choose(self, member: Standing, cohort: Cohort, rng: Generator) -> Copy | None:
        """Return whom the member copies, if anyone, given all results."""

    def leaders(self, cohort: Cohort) -> list[Standing]:
        return cohort.ranking[: max(1, self.n_replaced(cohort))]

    def n_replaced(self, cohort: Cohort) -> int:
        # Rounding first keeps 0.2 x 15 from passing 3.
        return min(math.ceil(round(self.method.fraction * cohort.size, 9)), cohort.size // 2)

    def can_teach(self, parent: Standing, member: Standing) -> bool:
        lead = parent.fitness - member.fitness
        is_ahead = lead >= self.method.min_gap and not math.isclose(parent.fitness, member.fitness)
        return is_ahead and parent.may_parent and member.may_copy


class Truncation(Selection):
    """The worst copy one of the best."""

    def at_risk(self, members: Iterable[Standing], cohort: Cohort) -> Iterable[Standing]:
        # Later results can only push a member out of the worst, never into them.
        return [each for each in cohort.worst(self.n_replaced(cohort)) if each.may_copy]

    def choose(self, member: Standing, cohort: Cohort, rng: Generator) -> Copy | None:
        if not any(each is member for each in cohort.worst(self.n_replaced(cohort))):
            return None
        parents = [each for each in self.leaders(cohort) if self.can_teach(each, member)]
        if not parents:
            # There is nothing to copy, but a population that scores alike must still explore.
            is_tied = member.may_copy and math.isclose(cohort.ranking[0].fitness, member.fitness)
            return Copy(member, "it was level with the best") if is_tied else None
        parent = parents[rng.integers(len(parents))]
        if is_ruled_out(member.state.scores[-1]):
            return Copy(parent, "it was ruled out by a limit")
        if len(member.values) > 1:
            fronts = f"on front {1 - member.fitness:.0f} against {1 - parent.fitness:.0f}"
            return Copy(parent, f"it was among the worst, {fronts}")
        score = "smoothed score" if self.method.smoothing else "score"
        why = (
            f"it was among the worst, with a {score} of {member.fitness:.4g} "
            f"against {parent.fitness:.4g}"
        )
        return Copy(parent, why)


class TTest(Selection):
    """A member copies a random rival whose results are significantly higher."""

    def at_risk(self, members: Iterable[Standing], cohort: Cohort) -> Iterable[Standing]:
        def is_open(member: Standing) -> bool:
            rival = cohort.rivals.get(member.trial)
            return rival not in cohort.standings and rival not in cohort.failed

        return [m for m in members if m.may_copy and (is_open(m) or self._test(m, cohort))]

    def choose(self, member: Standing, cohort: Cohort, rng: Generator) -> Copy | None:
        return self._test(member, cohort)

    def _test(self, member: Standing, cohort: Cohort) -> Copy | None:
        rival = cohort.standings.get(cohort.rivals.get(member.trial, -1))
        if not rival or not self.can_teach(rival, member):
            return None
        ours, theirs = member.state, rival.state
        if min(len(ours.subscores), len(theirs.subscores)) > 1:
            t, p = welch(ours.subscores, theirs.subscores)
        else:
            t, p = welch(ours.scores, theirs.scores)
        if t > 0 and p < self.method.significance:
            return Copy(rival, f"its results were lower in Welch's t-test (p = {p:.2g})")
        return None


@lru_cache(maxsize=1024)
def welch(first: tuple[float, ...], second: tuple[float, ...]) -> tuple[float, float]:
    """Return Welch's t, positive if the second mean is higher, and its two-sided p."""
    from scipy.stats import ttest_ind_from_stats

    if min(len(first), len(second)) < 2:
        return 0.0, 1.0
    # Scores near the largest float would overflow, and t does not depend on their scale.
    scale = max(map(abs, first + second)) or 1.0
    scaled = ([each / scale for each in sample] for sample in (first, second))
    low, high = ((statistics.fmean(x), statistics.stdev(x), len(x)) for x in scaled)
    if not (low[1] or high[1]):
        gap = high[0] - low[0]
        return (math.copysign(math.inf, gap), 0.0) if gap else (0.0, 1.0)
    t, p = ttest_ind_from_stats(*high, *low, equal_var=False)
    return float(t), float(p)
