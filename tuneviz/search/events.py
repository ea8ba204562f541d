"""What a study's history is made of: segments planned, their results, and steering commands."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any, Literal, NamedTuple, Self

import attrs

from tuneviz.settings.space import Point

RULED_OUT = -1e9

State = Mapping[str, Any]
"""What one segment hands to the next: plain NumPy arrays by name."""
Suspect = Literal["worker", "machine"]
"""What an error points to: a process that a new one can replace, or files, modules and servers."""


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

    @property
    def end_steps(self) -> int:
        return self.start_steps + self.steps

    @property
    def inputs(self) -> list[SegmentId]:
        """The states that a worker needs to run it: its parent's, and then its opponents'."""
        return [self.parent, *self.opponents] if self.parent else list(self.opponents)


@attrs.frozen(kw_only=True)
class Scorecard:
    """How a state did when it was evaluated."""

    score: float | None = None
    """Finite, and higher is better: the first of `values`."""
    replicates: tuple[tuple[float, ...], ...] = ()
    """`[replicate][objective]`, where the evaluation is repeated or has several objectives."""
    subscores: tuple[float, ...] = ()
    """The evaluation piece by piece, on pieces that all trials share: the net log return of each
    of 16 blocks of the validation period, or each episode's reward. May be empty."""
    matches: tuple[float, ...] = ()
    """Against each of the segment's opponents: 1 for a win, 0.5 for a draw, 0 for a loss."""
    metrics: dict[str, float] = attrs.Factory(dict)
    excess: float = 0.0
    """The share by which it breaks a limit. Its values are then `ruled_out`, below all others."""

    @property
    def values(self) -> tuple[float, ...]:
        """Each objective's mean over the replicates; empty if there is no score."""
        means = tuple(map(fmean, zip(*self.replicates, strict=True)))
        return () if self.score is None else (self.score, *means[1:])

    def ruled_out(self) -> Self:
        """Return it with values that turn any method away, and back towards the limit."""
        values = (RULED_OUT * (1 + self.excess),) * len(self.values)
        return attrs.evolve(self, score=values[0], replicates=(values,))


def _encodable(text: str | None) -> str | None:
    """Python spells a file's name that is not UTF-8 with characters that cannot be stored."""
    return text and text.encode(errors="backslashreplace").decode()


@attrs.frozen(kw_only=True)
class Result(Scorecard):
    """How a segment ended: with a score, or else with an error."""

    id: SegmentId
    error: str | None = attrs.field(default=None, converter=_encodable)
    suspect: Suspect | None = attrs.field(default=None, eq=False)
    """For the driver, and not stored."""


@attrs.frozen
class StopTrial:
    trial: int


@attrs.frozen
class CloneTrial:
    """Start a new trial from this one's latest weights, or from those of its `best` score."""

    trial: int
    edits: Point = attrs.Factory(dict)
    best: bool = False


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


@attrs.frozen
class EndTrial:
    """Tune's scheduler has stopped the trial. No history would tell, as it does for our methods."""

    trial: int


Command = StopTrial | CloneTrial | EditTrial | AddBudget
Event = Segment | Result | EndTrial | Command
