"""The one order of results. It names the winner, the leaders and the checkpoints to keep."""

import math
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tuneviz.search.events import SegmentId

if TYPE_CHECKING:
    import pandas as pd

Merit = tuple[tuple[float, ...], int, int, int]


def value_column(place: int) -> str:
    """Name the column of `Study.results` that holds an objective, counted from 0."""
    return f"score_{place + 1}" if place else "score"


def dominates(one: Sequence[float], other: Sequence[float]) -> bool:
    """Whether one is at least as good by every value, and better by some."""
    return all(map(operator.ge, one, other, strict=False)) and any(
        map(operator.gt, one, other, strict=False)
    )


def pareto_ranks(values: Sequence[Sequence[float]]) -> list[int]:
    """Return 0 for those that none dominates, 1 for those that only these dominate, and so on."""
    ranks: dict[int, int] = {}
    # In this order, whatever dominates a point comes before it.
    for place in sorted(range(len(values)), key=lambda place: tuple(values[place]), reverse=True):
        above = (rank for other, rank in ranks.items() if dominates(values[other], values[place]))
        ranks[place] = 1 + max(above, default=-1)
    return [ranks[place] for place in range(len(values))]


class Ranking:
    """Each trial's best segment, for at most `n_kept` trials, and the Pareto front.

    The first value decides, and each later one breaks ties. Then more training wins, and then
    the earlier trial, so the order in which results arrive never matters.
    """

    def __init__(self, n_kept: float = math.inf) -> None:
        self._n_kept = n_kept
        self._merits: dict[int, Merit] = {}
        self._front: list[Merit] = []

    @staticmethod
    def of(results: "pd.DataFrame", n_kept: float = math.inf) -> "Ranking":
        """Rank the rows of `Study.results`."""
        ranking = Ranking(n_kept)
        names: list[str] = []
        while (name := value_column(len(names))) in results:
            names.append(name)
        scored = results[["trial", "segment", "steps", *names]].dropna(subset="score")
        for trial, segment, steps, *values in scored.itertuples(index=False, name=None):
            ranking.add((trial, segment), steps, tuple(values))
        return ranking

    def add(self, id: tuple[int, int], steps: int, values: tuple[float, ...]) -> None:
        trial, segment = id
        merit = values, steps, -trial, -segment
        self._merits[trial] = max(merit, self._merits.get(trial, merit))
        if len(self._merits) > self._n_kept:
            del self._merits[min(self._merits, key=self._merits.__getitem__)]
        if not any(_outdoes(other, merit) for other in self._front):
            self._front = [other for other in self._front if not _outdoes(merit, other)] + [merit]

    def front(self) -> dict[SegmentId, tuple[float, ...]]:
        """Return the values of each segment that no other dominates, the winner first."""
        merits = sorted(self._front, reverse=True)
        return {SegmentId(-trial, -segment): values for values, _, trial, segment in merits}

    def leaders(self) -> list[SegmentId]:
        """Return each trial's best segment, the winner first."""
        return [id for id, _ in self.scored_leaders()]

    def scored_leaders(self) -> list[tuple[SegmentId, float]]:
        merits = sorted(self._merits.values(), reverse=True)
        return [(SegmentId(-trial, -segment), values[0]) for values, _, trial, segment in merits]


def _outdoes(one: Merit, other: Merit) -> bool:
    return one > other and all(map(operator.ge, one[0], other[0], strict=False))
