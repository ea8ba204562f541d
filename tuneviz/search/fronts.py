"""Ordering trials that have several objectives, as NSGA-II does (Deb et al. 2002)."""

import math
from collections.abc import Mapping

from tuneviz.search.ranking import pareto_ranks

Values = tuple[float, ...]
"""One for each objective; higher is better."""


def best_first(values: Mapping[int, Values]) -> list[int]:
    """Order trials by non-dominated rank, and within a rank by the room around each.

    With one objective this is the order of the scores. Earlier trials win ties.
    """
    trials = sorted(sorted(values), key=values.__getitem__, reverse=True)
    if not trials or len(values[trials[0]]) == 1:
        return trials
    ranks = dict(zip(trials, pareto_ranks([values[each] for each in trials]), strict=True))
    room: dict[int, float] = {}
    for rank in set(ranks.values()):
        room |= _crowding_distances({n: values[n] for n in trials if ranks[n] == rank})
    return sorted(trials, key=lambda each: (ranks[each], -room[each]))


def _crowding_distances(front: Mapping[int, Values]) -> dict[int, float]:
    distances = dict.fromkeys(front, 0.0)
    for column in zip(*front.values(), strict=True):
        line = sorted(zip(column, front, strict=True))
        if span := line[-1][0] - line[0][0]:
            distances[line[0][1]] = distances[line[-1][1]] = math.inf
            for (before, _), (_, trial), (after, _) in zip(line, line[1:], line[2:], strict=False):
                distances[trial] += (after - before) / span
    return distances
