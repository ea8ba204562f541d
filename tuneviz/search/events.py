"""What a study's history is made of: segments planned, their results, and steering commands."""

from typing import Any, NamedTuple

import attrs

from tuneviz.settings.space import Point


class SegmentId(NamedTuple):
    trial: int
    segment: int
    """Its place among the trial's segments, from 0."""


@attrs.frozen
class Change:
    """One setting that differs from what the trial had before."""

    setting: str
    old: Any
    """The trial's own value before, or the parent's if the trial is new."""
    new: Any
    operation: str
    """'inherit', 'perturb', 'noise', 'resample', 'bayes' or 'edit'."""
    inherited: Any = None
    """The parent's value, from which the operation started."""


@attrs.frozen(kw_only=True)
class Segment:
    """Take the parent's state, or start fresh; apply the point; train; evaluate."""

    id: SegmentId
    point: Point
    steps: int
    seed: int
    parent: SegmentId | None = None
    """Whose state it starts from. One of another trial makes this an exploit or a clone."""
    start_steps: int = 0
    """The steps of training behind that state."""
    changes: tuple[Change, ...] = ()
    reason: str = ""
    """In plain words, why it copies another trial or changes a setting."""
    opponents: tuple[SegmentId, ...] = ()
    """States for a user's trainer to play with its `match` hook once it has trained."""
    notes: dict[str, float] = attrs.Factory(dict)
    """Figures of the method at this decision, such as `elo`; shown beside the metrics."""


@attrs.frozen(kw_only=True)
class Result:
    """How a segment ended."""

    id: SegmentId
    score: float | None = None
    """Finite, higher is better; None exactly when there is an error."""
    error: str | None = None
    parts: tuple[float, ...] = ()
    """The evaluation piece by piece, on pieces that all trials share: the net log return of each
    of 16 blocks of the validation period, or each episode's reward. May be empty."""
    matches: tuple[float, ...] = ()
    """Against each of the segment's opponents: 1 for a win, 0.5 for a draw, 0 for a loss."""
    metrics: dict[str, float] = attrs.Factory(dict)


@attrs.frozen
class StopTrial:
    trial: int


@attrs.frozen
class CloneTrial:
    """Start a new trial from this one's latest weights."""

    trial: int
    edits: Point = attrs.Factory(dict)


@attrs.frozen
class EditTrial:
    """Change mutable settings from the trial's next segment on."""

    trial: int
    edits: Point


@attrs.frozen
class AddBudget:
    steps: int = 0
    """More steps for each trial."""
    trials: int = 0


Command = StopTrial | CloneTrial | EditTrial | AddBudget
Event = Segment | Result | Command
