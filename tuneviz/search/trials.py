"""What a decider remembers of a trial."""

from typing import Any

import attrs

from tuneviz.search.events import RULED_OUT, Change, SegmentId
from tuneviz.settings.space import Point, Space

RECENT_SCORES = 10


@attrs.frozen(kw_only=True)
class Checkpoint:
    """The state at the end of a segment that succeeded."""

    id: SegmentId
    point: Point
    steps: int
    scores: tuple[float, ...]
    """The latest scores along its ancestry, ending with its own."""
    subscores: tuple[float, ...] = ()
    later_objectives: tuple[tuple[float, ...], ...] = ()
    """The same as `scores`, for each objective after the first."""

    @property
    def objectives(self) -> tuple[tuple[float, ...], ...]:
        return self.scores, *self.later_objectives

    def smoothed(self, smoothing: float) -> tuple[float, ...]:
        """Return each objective's mean, in which a score weighs `smoothing` times the next."""
        weights = [smoothing**age for age in reversed(range(len(self.scores)))]
        total = sum(weights)
        return tuple(
            sum(w / total * score for w, score in zip(weights, scores, strict=True))
            for scores in self.objectives
        )


@attrs.frozen(kw_only=True)
class Plan:
    """A trial's next segment, before any edit by hand."""

    point: Point
    parent: Checkpoint | None = None
    changes: tuple[Change, ...] = ()
    reason: str = ""
    opponents: tuple[SegmentId, ...] = ()
    notes: dict[str, float] = attrs.Factory(dict)


@attrs.define(eq=False)
class Trial:
    number: int
    point: Point
    spent: int = 0
    """How far through the budget of a trial it is, counting a segment under way."""
    n_segments: int = 0
    head: Checkpoint | None = None
    """Its latest state."""
    best: Checkpoint | None = None
    """The state with its highest score."""
    edits: Point = attrs.Factory(dict)
    """Changes by hand that its next segment will take."""
    failed: bool = False
    """Whether its latest segment failed."""
    stopped: bool = False

    def carry_on(self, **notes: float) -> Plan:
        return Plan(point=self.point, parent=self.head, notes=notes)


def is_ruled_out(score: float) -> bool:
    return score <= RULED_OUT


def value_in_use(space: Space, name: str, point: Point) -> Any:
    """Return the point's value, or else the constant or the default."""
    if name in point:
        return point[name]
    return space.resolved(point).get(space.schema.unqualify(name)[0])
