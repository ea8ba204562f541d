"""The bookkeeping of a search whose decisions Ray Tune takes. `cluster/tune` relays them."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import attrs

from tuneviz.search.decider import Decider, Setup
from tuneviz.search.events import AddBudget, Result, Segment, SegmentId
from tuneviz.search.methods import Tune
from tuneviz.search.pbt.mutation import changes_between
from tuneviz.search.seeds import Purpose, rng_at
from tuneviz.search.trials import Checkpoint, Plan, Trial, is_ruled_out
from tuneviz.settings.distributions import Choice, Distribution, Int, plain
from tuneviz.settings.space import Point, Space


@attrs.frozen
class Outcome:
    """A trial's latest segment, and how it ended."""

    segment: Segment
    result: Result


class TuneDecider(Decider):
    """It starts only the segments that Tune asks for, and remembers what Tune would forget."""

    def __init__(self, setup: Setup, method: Tune) -> None:
        super().__init__(setup)
        self.method, self.n_trials = method, method.trials
        if method.copies_weights:
            self.kept_trials = math.inf
        self.unopened = set(range(method.trials))
        self.outcomes: dict[int, Outcome] = {}
        self.lowest_score = math.nan
        self.in_tunes_hands: set[SegmentId] = set()
        """The states that Tune's checkpoints stand for."""

    def first_point(self, number: int) -> Point:
        """The same as under our methods, so that one seed gives a paired comparison."""
        return self.live[number].point if number in self.live else self.sample(number)

    def request(self, number: int, config: Mapping[str, Any], saved: Checkpoint | None) -> None:
        """Plan a trial's next segment, from the `saved` state if that is another trial's."""
        if number in self.unopened:
            self._open(number, point_of(self.space, config))
        if number not in self.live or self.is_busy(number):
            return
        trial = self.live[number]
        parent = saved if saved and saved.id.trial != number else trial.head
        self.release(trial, self._plan(trial, config, parent), self.next_steps(trial))

    def is_busy(self, number: int) -> bool:
        return number in self.ready or number in self.running

    def end(self, number: int) -> None:
        self.unopened.discard(number)
        if number in self.live:
            self.stop(number)

    def can_end(self, number: int) -> bool:
        return number in self.unopened or (number in self.live and not self.live[number].stopped)

    def begin(self, segment: Segment) -> None:
        if (number := segment.id.trial) in self.unopened:
            self._open(number, segment.point)
        if number not in self.ready:  # The history is being replayed.
            own = segment.parent and segment.parent.trial == number
            plan = Plan(point=segment.point, parent=self.live[number].head if own else None)
            self.release(self.live[number], plan, segment.steps)
        super().begin(segment)

    def finish(self, result: Result) -> None:
        self.outcomes[result.id.trial] = Outcome(self.running[result.id.trial][0], result)
        if result.score is not None and not result.score >= self.lowest_score:
            self.lowest_score = result.score
        super().finish(result)

    def on_result(self, trial: Trial, result: Result) -> None:
        if not self.next_steps(trial):
            self.retire(trial)

    def on_stop(self, trial: Trial) -> None:
        """Tune learns of it when it next asks."""

    def on_budget(self, command: AddBudget) -> None:
        self.unopened.update(range(self.n_trials, self.n_trials + command.trials))
        self.n_trials += command.trials
        for trial in list(self.ended.values()):
            if not trial.stopped and self.next_steps(trial):
                self.live[trial.number] = self.ended.pop(trial.number)

    def held_states(self) -> set[SegmentId]:
        # Word of a new checkpoint comes from another thread, perhaps after the next result.
        latest = (self.outcomes[n].segment.parent for n in self.live if n in self.outcomes)
        return self.in_tunes_hands | {id for id in latest if id}

    def steps_left(self) -> int:
        each = self.method.planned_steps(self.space, self.steps, self.segment_steps)
        unopened = each * len(self.unopened) // self.method.trials
        return unopened + sum(map(self.steps_owed, self.live.values()))

    def _open(self, number: int, point: Point) -> None:
        self.unopened.remove(number)
        if self.space.problem(point):
            point = self.sample(number)
        self.live[number] = Trial(number, point)

    def _plan(self, trial: Trial, config: Mapping[str, Any], parent: Checkpoint | None) -> Plan:
        start = parent.point if parent else trial.point
        is_copy = parent is not None and parent is not trial.head
        # A value that was edited out of its range stays there until Tune changes it.
        moved = {
            name: _moved(each, start[name], config[name])
            for name, each in self.space.searched.items()
            if name in start and self.space.is_mutable(name) and plain(config[name]) != start[name]
        }
        if not trial.n_segments or not (is_copy or moved):
            return Plan(point=start, parent=parent)
        reason = f"Tune's scheduler changed the settings of trial {trial.number}."
        if parent and is_copy:
            why = "Tune's scheduler found it among the worst"
            if trial.failed:
                why = "its last segment failed"
            elif trial.head and is_ruled_out(trial.head.scores[-1]):
                why = "it was ruled out by a limit"
            elif trial.head:
                why += f", with {trial.head.scores[-1]:.4g} against {parent.scores[-1]:.4g}"
            reason = f"Trial {trial.number} copied trial {parent.id.trial}: {why}."
        if problem := self.space.problem(start | moved):
            moved, reason = {}, f"{reason} Its mutation was left out. {problem}"
        operations = dict.fromkeys(moved, "tune")
        changes = changes_between(self.space, trial.point, start, start | moved, operations)
        is_news = is_copy or changes
        return Plan(
            point=start | moved, parent=parent, changes=changes, reason=reason if is_news else ""
        )


def point_of(space: Space, config: Mapping[str, Any]) -> Point:
    """Return those of Tune's values that have an effect, each brought into its range."""
    return space.draw(lambda name, distribution: _nearest(distribution, config[name]))


def config_of(space: Space, point: Point, *, mutates: bool) -> dict[str, Any]:
    """Return a value for every searched setting, since Tune knows no conditions."""
    rng = rng_at(0, Purpose.SAMPLE)
    config = {name: point.get(name, each.sample(rng)) for name, each in space.searched.items()}
    # Tune would round 2 x 1.2 back to 2. As a float, it shows which way the mutation went.
    return {
        name: float(value) if mutates and isinstance(space.searched[name], Int) and value else value
        for name, value in config.items()
    }


def _nearest(distribution: Distribution, value: Any) -> Any:
    value = plain(value)
    if not isinstance(distribution, Choice):
        return distribution.nearest(value)
    if value in distribution:
        return distribution.values[distribution.values.index(value)]
    if distribution.ordered and isinstance(value, Real):
        return min(distribution.values, key=lambda each: abs(each - value))
    return distribution.values[0]


def _moved(distribution: Distribution, old: Any, new: Any) -> Any:
    """Bring a mutated value into its range, where it moves at least one place on a grid."""
    if (nearest := _nearest(distribution, new)) != old or not isinstance(new, Real):
        return nearest
    if isinstance(distribution, Int):
        return distribution.nearest(old + math.copysign(distribution.step, new - old))
    if isinstance(distribution, Choice) and distribution.ordered:
        onward = [each for each in distribution.values if (each - old) * (new - old) > 0]
        return min(onward, key=lambda each: abs(each - old), default=old)
    return nearest
