"""What every problem provides. Problems import heavy libraries only in the methods that work."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import attrs

from tuneviz.errors import TunevizError
from tuneviz.problems.faults import failed_result
from tuneviz.problems.warm_start import WarmStart
from tuneviz.search.events import Result, Scorecard, Segment, SegmentId, State
from tuneviz.settings.periods import Periods
from tuneviz.settings.schema import Schema
from tuneviz.settings.space import Point, Space

if TYPE_CHECKING:
    import pandas as pd

    from tuneviz.agent.agent import Agent
    from tuneviz.agent.backtest import Backtest
    from tuneviz.evidence.verdict import TestRuns

Code = Mapping[str, Any]
"""The user's own code, by the name of its argument to `Experiment`."""
Run = tuple[Segment, State | None]
Outcome = tuple[Scorecard, State]


class Cost(NamedTuple):
    seconds_per_step: float
    state_bytes: float


class Candidate(NamedTuple):
    """What is to be tested or taken away: one trained state, or a committee of them."""

    segments: Sequence[Segment]
    """The best first."""
    states: Sequence[State]
    bars: "pd.DataFrame"
    """All of the study's bars, the test period included."""
    load_code: Callable[[], Code]
    """Raises unless the user trusts that code, so it is called only if it is needed."""


@attrs.frozen(slots=False, eq=False)
class Problem(ABC):
    """The class says what a problem needs. An instance is all that a worker gets of a study."""

    subject: ClassVar[str]
    """What is being tuned, as it reads in a sentence."""
    roles: ClassVar[tuple[str, ...]] = ()
    """The arguments of `Experiment` through which it takes the user's code."""
    needs_bars: ClassVar = False
    learns: ClassVar = True
    """If not, a trial is a single segment, and has no weights for PBT to copy."""
    uses_tensorflow: ClassVar = False
    trains_together: ClassVar = False
    """Whether many segments can be one program, as a GPU needs."""
    has_verdict: ClassVar = False
    makes_agents: ClassVar = False

    space: Space
    steps: int
    """The length of a trial."""
    code: Code
    start: WarmStart | None = None
    """Earlier weights for trials to begin from, if it `makes_agents`."""
    bars: Any = None
    """The bars before the test period, with a column for each feature. Workers get no others."""
    n_bars: int = 0
    """The count of all bars, by which the periods are cut."""

    @classmethod
    @abstractmethod
    def claims(cls, settings: Mapping[str, Any], code: Code) -> bool:
        """Whether an experiment with these settings and this code is of this kind."""

    @classmethod
    @abstractmethod
    def schema(cls, code: Code) -> Schema:
        """Return the settings that it has."""

    @abstractmethod
    def train_and_score(
        self, segment: Segment, state: State | None, opponents: Sequence[State]
    ) -> tuple[Scorecard, State]:
        """Train from `state`, or afresh if it is None, and evaluate."""

    def train_together(self, runs: Sequence[Run]) -> list[Outcome]:
        """Return what `train_and_score` would for each; at once, if it `trains_together`."""
        return [self.train_and_score(*run, ()) for run in runs]

    def score(self, segment: Segment, state: State) -> Scorecard:
        """Evaluate the state that a segment ended with. One that `learns` must override it."""
        return self.train_and_score(segment, None, ())[0]

    @classmethod
    def completed(
        cls, settings: Mapping[str, Any], code: Code, *, searches: bool
    ) -> dict[str, Any]:
        """Add whatever goes without saying, and the default search if the experiment `searches`."""
        return dict(settings)

    @property
    def score_label(self) -> str:
        return "Score"

    def check(self) -> None:  # noqa: B027
        """Raise if it cannot run. This has the bars and the code, and precedes any worker."""

    def check_bars(self) -> None:
        """Raise if the folds do not fit the bars. It runs none of the user's code."""
        self.space.evaluation().fold_settings(self.bars, self.n_bars)

    def cautions(self) -> list[str]:
        """Return what the user should know before it starts, given the bars."""
        return []

    def committee(self, leaders: Sequence[tuple[Segment, float]]) -> list[Segment]:
        """Pick those that make up the winner, from each trial's best segment and its score."""
        return [leaders[0][0]]

    def program_key(self, segment: Segment) -> Hashable:
        """Return a value that is equal for segments which share their compiled programs."""
        return None

    def cost(self) -> Cost | None:
        """Estimate the cost of training on one core, if it can be known."""
        return None

    def test(self, winner: Candidate, *, cross_check: bool) -> "TestRuns":
        """Trade the test period, if it `has_verdict`."""
        raise NotImplementedError

    def validate(self, candidate: Candidate) -> "Backtest":
        """Trade the validation period, if it `has_verdict`."""
        raise NotImplementedError

    def agent(self, candidate: Candidate) -> "Agent":
        """Return a state as an agent that can leave the study, if it `makes_agents`."""
        raise NotImplementedError

    def on_fold(self, point: Point, fold: Point) -> Point:
        """Return the point with the `fold`'s periods, and otherwise as it is on the study's."""
        return point | fold

    @property
    def periods(self) -> Periods:
        return self.space.evaluation().periods(self.bars, self.n_bars)

    def fold_points(self, point: Point) -> list[Point]:
        """Return the point of each fold, in the order of time."""
        folds = self.space.evaluation().fold_settings(self.bars, self.n_bars)
        return [self.on_fold(point, fold) if fold else point for fold in folds]

    def latest_fold(self, segment: Segment, state: State) -> tuple[Segment, list[State]]:
        """Return the part of a trial that trades on: its last fold, with a state for each seed."""
        from tuneviz.problems.replicates import unstacked

        points, n_seeds = self.fold_points(segment.point), self.space.evaluation().seeds
        states = unstacked(state, count) if (count := len(points) * n_seeds) > 1 else [state]
        return attrs.evolve(segment, point=points[-1]), states[-n_seeds:]

    def on_bars(self, bars: "pd.DataFrame | None") -> Self:
        """Return the problem with its bars, less those of the test period."""
        if bars is None:
            return self
        test = self.space.evaluation().periods(bars).test
        return attrs.evolve(self, bars=bars.iloc[: test.start].copy(), n_bars=len(bars))

    def run(
        self, segment: Segment, state: State | None, opponents: Sequence[State] = ()
    ) -> tuple[Result, State | None]:
        """Train and evaluate. A fault of the trial comes back as the result's error."""
        try:
            runs = self._replicates(segment, state)
            return self._result(segment.id, [self.train_and_score(*r, opponents) for r in runs])
        except (Exception, SystemExit) as error:
            return failed_result(segment.id, error), None

    def run_together(
        self, segments: Sequence[Segment], states: Sequence[State | None]
    ) -> list[tuple[Result, State | None]]:
        """Return what `run` would for each, having trained them all at once."""
        try:
            runs = list(map(self._replicates, segments, states, strict=True))
            outcomes = iter(self.train_together([run for own in runs for run in own]))
            return [
                self._result(segment.id, [next(outcomes) for _ in own])
                for segment, own in zip(segments, runs, strict=True)
            ]
        except Exception, SystemExit:
            # Run alone, they show whose fault it was.
            return list(map(self.run, segments, states, strict=True))

    def _replicates(self, segment: Segment, state: State | None) -> list[Run]:
        """Return a run for each fold and seed."""
        from tuneviz.problems.replicates import replicate_seed, unstacked

        n_seeds = self.space.evaluation().seeds
        points = [point for point in self.fold_points(segment.point) for _ in range(n_seeds)]
        if len(points) == 1:
            return [(segment, state)]
        states = unstacked(state, len(points)) if state else [None] * len(points)
        return [
            (attrs.evolve(segment, point=point, seed=replicate_seed(segment.seed, n)), states[n])
            for n, point in enumerate(points)
        ]

    def _result(self, id: SegmentId, outcomes: Sequence[Outcome]) -> tuple[Result, State]:
        from tuneviz.problems.replicates import combined, stacked

        card, state = outcomes[0]
        if len(outcomes) > 1:
            cards, states = zip(*outcomes, strict=True)
            card, state = combined(cards, self.space.evaluation().folds), stacked(states)
        if not (card.values and all(map(math.isfinite, card.values))):
            raise TunevizError(f"The score was {', '.join(map(str, card.values or [None]))}.")
        card = card.ruled_out() if card.excess else card
        metrics = {name: value for name, value in card.metrics.items() if math.isfinite(value)}
        scores: dict[str, Any] = attrs.asdict(card, recurse=False) | {"metrics": metrics}
        return Result(id=id, **scores), state
