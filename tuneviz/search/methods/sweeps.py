"""The methods whose trials are fixed beforehand."""

import itertools
from typing import Any, ClassVar

import attrs

from tuneviz.errors import TunevizError
from tuneviz.search.methods.base import (
    MAX_TRIALS,
    Method,
    documented,
    trials_option,
)
from tuneviz.settings.distributions import Choice, Distribution, Int, plain, to_data
from tuneviz.settings.fields import setting
from tuneviz.settings.space import Point, Space


@documented("tv.Random(trials=8)")
@attrs.frozen(repr=False)
class Random(Method):
    """Random search: draw settings independently and train each to the end."""

    kind: ClassVar[str] = "random"

    trials: int = trials_option(8)

    @property
    def needs_ranges(self) -> bool:
        return self.trials > 1

    def n_trials(self, space: Space) -> int:
        return self.trials


@documented("tv.Grid(repeats=10)")
@attrs.frozen(repr=False)
class Grid(Method):
    """Every combination of settings, each on several seeds."""

    kind: ClassVar[str] = "grid"

    repeats: int = setting(
        1, "Repeats", "Seeds for each combination.", low=1, high=MAX_TRIALS, common=True
    )
    levels: int = setting(
        3, "Levels",
        "Values taken from each range, evenly spaced on its scale, ends included. "
        "A Choice gives all of its values.",
        low=2, high=1000, common=True,
    )  # fmt: skip

    def check(self, space: Space) -> None:
        if not self.cells(space):
            raise TunevizError("No combination on the grid is valid; raise `levels`.")

    def n_trials(self, space: Space) -> int:
        return len(self.cells(space)) * self.repeats

    def cells(self, space: Space) -> list[Point]:
        """Return the valid combinations; a setting varies only where it has an effect."""
        cells: list[Point] = [{}]
        for name, distribution in space.searched.items():
            values = self._values(distribution)
            varies = [space.applies(name, cell) for cell in cells]
            if sum(len(values) if each else 1 for each in varies) * self.repeats > MAX_TRIALS:
                raise TunevizError(
                    f"This grid has more than {MAX_TRIALS:,} trials; search fewer settings, "
                    "lower `levels` or `repeats`, or use tv.TPE()."
                )
            cells = [
                cell | choice
                for cell, each in zip(cells, varies, strict=True)
                for choice in ([{name: value} for value in values] if each else [{}])
            ]
        return [cell for cell in cells if space.problem(cell) is None]

    def _values(self, distribution: Distribution) -> list[Any]:
        if isinstance(distribution, Choice):
            return list(distribution.values)
        low, high = distribution.bounds_or_choices()
        first, last = distribution.to_unit(low), distribution.to_unit(high)  # type: ignore[arg-type]
        units = [first + (last - first) * n / (self.levels - 1) for n in range(1, self.levels - 1)]
        inner = [distribution.from_unit(unit) for unit in units]
        if not isinstance(distribution, Int):
            inner = [float(f"{value:.12g}") for value in inner]  # 0.001, not 0.0010000000000000002
        return sorted({low, high, *(value for value in inner if value in distribution)})


@documented("tv.Replay([[({'trainer.opt_learn_rate': 1e-3}, 128_000)]], seeds=3)")
@attrs.frozen(repr=False)
class Replay(Method):
    """Train given schedules of settings from scratch, on fresh seeds."""

    kind: ClassVar[str] = "replay"

    schedules: Any = setting((), "Schedules", "Lists of (point, steps).")
    seeds: int = setting(5, "Seeds", "Runs of each schedule.", low=1, high=1000)

    def check(self, space: Space) -> None:
        for point, _ in itertools.chain.from_iterable(self.schedules):
            if problem := space.problem(space.coerce(point)):
                raise TunevizError(problem)

    def n_trials(self, space: Space) -> int:
        return len(self.schedules) * self.seeds

    def planned_steps(self, space: Space, steps: int, segment_steps: int) -> int:
        return self.seeds * sum(length for each in self.schedules for _, length in each)

    def _coerced(self, name: str, value: Any) -> Any:
        if name != "schedules":
            return super()._coerced(name, value)
        problem = TunevizError(
            "`schedules` must be lists of (settings, steps), none of them empty."
        )
        try:
            schedules: list[list[list[Any]]] = [
                [[{n: to_data(plain(v)) for n, v in p.items()}, int(steps)] for p, steps in each]
                for each in value
            ]
        except AttributeError, TypeError, ValueError:
            raise problem from None
        if not schedules or not all(each and min(n for _, n in each) > 0 for each in schedules):
            raise problem
        return schedules
