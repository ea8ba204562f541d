"""The search methods and their options, as plain values. `Search` carries them out."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import attrs

from tuneviz.errors import TunevizError, did_you_mean
from tuneviz.settings.distributions import Choice, Distribution, Int, to_data
from tuneviz.settings.fields import fields_of, setting
from tuneviz.settings.schema import coerce
from tuneviz.settings.space import Point, Space

MAX_TRIALS = 100_000
MAX_POPULATION = 1024


@attrs.frozen(repr=False)
class Method:
    """A way to choose what to train next."""

    kind: ClassVar[str]

    def __attrs_post_init__(self) -> None:
        for name, field in fields_of(type(self)).items():
            object.__setattr__(self, name, coerce(name, field, getattr(self, name)))

    def check(self, space: Space) -> None:
        """Raise if the method cannot search this space."""

    def n_trials(self, space: Space) -> int:
        raise NotImplementedError

    def planned_steps(self, space: Space, steps: int, segment_steps: int) -> int:
        """Return the steps of the whole study; an estimate if trials can stop early."""
        return self.n_trials(space) * steps

    def __repr__(self) -> str:
        shown = [
            f"{name}={getattr(self, name)!r}"
            for name, field in fields_of(type(self)).items()
            if getattr(self, name) != field.default
        ]
        return f"{type(self).__name__}({', '.join(shown)})"


def _trials(default: int) -> Any:
    return setting(
        default, "Trials", "How many settings to try.", low=1, high=MAX_TRIALS, common=True
    )


@attrs.frozen(repr=False)
class Random(Method):
    """Random search: draw settings independently and train each to the end."""

    kind: ClassVar[str] = "random"

    trials: int = _trials(8)

    def n_trials(self, space: Space) -> int:
        return self.trials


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
        low, high = distribution.landmarks()
        first, last = distribution.to_unit(low), distribution.to_unit(high)  # type: ignore[arg-type]
        units = [first + (last - first) * n / (self.levels - 1) for n in range(1, self.levels - 1)]
        inner = [distribution.from_unit(unit) for unit in units]
        if not isinstance(distribution, Int):
            inner = [float(f"{value:.12g}") for value in inner]  # 0.001, not 0.0010000000000000002
        return sorted({low, high, *(value for value in inner if value in distribution)})


@attrs.frozen(repr=False)
class TPE(Method):
    """Optuna proposes settings from the results so far, and weak trials stop early."""

    kind: ClassVar[str] = "tpe"

    trials: int = _trials(24)
    prune: bool = setting(
        True, "Stop weak trials", "Whether trials that trail their peers stop early.", common=True
    )

    def n_trials(self, space: Space) -> int:
        return self.trials


@attrs.frozen(repr=False)
class PBT(Method):
    """Population based training: weak members copy strong ones and vary their settings."""

    kind: ClassVar[str] = "pbt"

    population: int = setting(
        8, "Population", "Members that train side by side.",
        low=1, high=MAX_POPULATION, common=True,
    )  # fmt: skip
    selection: Literal["truncation", "ttest", "elo"] = setting(
        "truncation", "Selection",
        "Who copies whom: the worst copy the best, or a member copies a rival that beats it in "
        "Welch's t-test, or one with a clearly higher Elo rating.",
        common=True,
    )  # fmt: skip
    exploration: Literal["perturb", "noise", "resample", "bayes"] = setting(
        "perturb", "Exploration",
        "How copied settings change: by a factor, by added noise, by a new draw, or as Optuna "
        "proposes from past gains.",
        common=True,
    )  # fmt: skip

    def n_trials(self, space: Space) -> int:
        return self.population


METHODS: dict[str, type[Method]] = {each.kind: each for each in (PBT, TPE, Random, Grid)}


def n_segments(steps: int, segment_steps: int) -> int:
    return math.ceil(steps / segment_steps)


def method_to_data(method: Method) -> dict[str, Any]:
    """Spell the method for YAML and JSON, with every option, so that it outlives any default."""
    options = {name: to_data(getattr(method, name)) for name in fields_of(type(method))}
    return {"kind": method.kind} | options


def method_from_data(data: Any) -> Method:
    """Undo `method_to_data`. A bare kind, such as "pbt", gives that method's defaults."""
    options = dict(data) if isinstance(data, Mapping) else {"kind": data}
    kind = str(options.pop("kind", PBT.kind))
    if kind not in METHODS:
        raise TunevizError(
            f"The method must be one of {', '.join(METHODS)}, not {kind!r}"
            + did_you_mean(kind.lower(), METHODS)
        )
    known = fields_of(METHODS[kind])
    for name in options:
        if name not in known:
            raise TunevizError(
                f"`{name}` is not an option of {kind}{did_you_mean(str(name), known)}"
            )
    return METHODS[kind](**options)
