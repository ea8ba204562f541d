"""The search methods and their options, as plain values. `Search` carries them out."""

import itertools
import json
import math
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Literal, Self, TypeVar

import attrs

from tuneviz.errors import TunevizError, did_you_mean
from tuneviz.settings.distributions import Choice, Distribution, Int, plain, to_data
from tuneviz.settings.fields import Field, coerce, fields_of, setting
from tuneviz.settings.space import Point, Space

MAX_TRIALS = 100_000
MAX_POPULATION = 1024
STEP_OPTIONS = ("factor", "first_step", "last_step")
MethodT = TypeVar("MethodT", bound=type["Method"])


@attrs.frozen(repr=False)
class Method:
    """A way to choose what to train next."""

    kind: ClassVar[str]

    def __new__(cls, *values: Any, **options: Any) -> Self:
        known = cls._options()
        for name in options:
            if name not in known:
                hint = did_you_mean(name, known)
                raise TunevizError(f"`{name}` is not an option of {cls.__name__}{hint}")
        return super().__new__(cls)

    def __attrs_post_init__(self) -> None:
        for name in self._options():
            object.__setattr__(self, name, self._coerced(name, getattr(self, name)))

    @classmethod
    def _options(cls: type) -> dict[str, Field]:
        return fields_of(cls)

    def _coerced(self, name: str, value: Any) -> Any:
        return coerce(name, self._options()[name], value)

    @property
    def needs_ranges(self) -> bool:
        """Whether it is pointless with nothing to search, unlike repeats of fixed settings."""
        return False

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
            for name, field in self._options().items()
            if getattr(self, name) != field.default
        ]
        return f"{type(self).__name__}({', '.join(shown)})"


def _documented(example: str) -> Callable[[MethodT], MethodT]:
    """Give a method's docstring its options, from their fields, and an example."""

    def add(cls: MethodT) -> MethodT:
        options = "".join(f"    {name}: {field.help}\n" for name, field in cls._options().items())
        cls.__doc__ = f"{cls.__doc__}\n\nArgs:\n{options}\nExample: `{example}`"
        return cls

    return add


def _trials(default: int) -> Any:
    return setting(
        default, "Trials", "How many settings to try.", low=1, high=MAX_TRIALS, common=True
    )


@_documented("tv.Random(trials=8)")
@attrs.frozen(repr=False)
class Random(Method):
    """Random search: draw settings independently and train each to the end."""

    kind: ClassVar[str] = "random"

    trials: int = _trials(8)

    @property
    def needs_ranges(self) -> bool:
        return self.trials > 1

    def n_trials(self, space: Space) -> int:
        return self.trials


@_documented("tv.Grid(repeats=10)")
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


def _sampler() -> Any:
    return setting(
        "tpe", "Sampler", "Which of Optuna's samplers proposes settings, such as 'tpe' or 'qmc'."
    )


def _smoothing(default: float) -> Any:
    return setting(
        default, "Smoothing",
        "Trials are ranked by a mean of their scores, in which each score weighs this times the "
        "next. 0 takes the last score alone.",
        low=0, high=1,
    )  # fmt: skip


def _check_sampler(space: Space, sampler: str, options: Mapping[str, Any] | None = None) -> None:
    if sampler != "tpe" or options:
        from tuneviz.search.proposer import check_sampler  # Optuna is slow to import.

        check_sampler(space, sampler, options)


@_documented("tv.TPE(trials=30)")
@attrs.frozen(repr=False)
class TPE(Method):
    """Optuna proposes settings from the results so far, and weak trials stop early."""

    kind: ClassVar[str] = "tpe"
    needs_ranges: ClassVar[bool] = True

    trials: int = _trials(30)
    prune: bool = setting(
        True, "Stop weak trials", "Whether trials that trail their peers stop early.", common=True
    )
    grace: float = setting(
        0.1, "Grace", "The share of its steps that every trial gets, in whole segments.",
        low=0, high=1,
    )  # fmt: skip
    reduction: int = setting(
        3, "Reduction",
        "At each comparison one trial in this many goes on, to this many times the steps.",
        low=2, high=100,
    )  # fmt: skip
    smoothing: float = _smoothing(0.3)
    startup_trials: int | None = setting(
        None, "Start-up trials",
        "Results to gather at random first. None takes a quarter of the trials, at most 10.",
        low=1,
    )  # fmt: skip
    sampler: str = _sampler()
    sampler_options: Any = setting(
        None, "Sampler options", "A dict of keyword arguments for the sampler, as plain data."
    )

    @property
    def n_startup(self) -> int:
        return self.startup_trials or min(10, math.ceil(self.trials / 4))

    def check(self, space: Space) -> None:
        if self.startup_trials and self.startup_trials >= self.trials:
            raise TunevizError(
                f"With {self.startup_trials} `startup_trials`, all {self.trials} trials would be "
                "random; lower it, or use tv.Random()."
            )
        _check_sampler(space, self.sampler, self.sampler_options)

    def n_trials(self, space: Space) -> int:
        return self.trials

    def rungs(self, steps: int, segment_steps: int) -> list[int]:
        """Return the steps at which trials are compared."""
        total = math.ceil(steps / segment_steps)
        rungs: list[int] = []
        segments = max(1, round(self.grace * total))
        # After the first comparison, one in the second half would save too little.
        while self.prune and segments < total and (not rungs or 2 * segments <= total):
            rungs.append(segments * segment_steps)
            segments *= self.reduction
        return rungs

    def survivors(self, n_trials: int) -> int:
        return math.ceil(n_trials / self.reduction)

    def planned_steps(self, space: Space, steps: int, segment_steps: int) -> int:
        total, n_trials, start = 0, self.trials, 0
        for end in *self.rungs(steps, segment_steps), steps:
            total += n_trials * (end - start)
            n_trials, start = self.survivors(n_trials), end
        return total

    def _coerced(self, name: str, value: Any) -> Any:
        if name != "sampler_options" or value is None:
            return super()._coerced(name, value)
        try:
            return json.loads(json.dumps(dict(value), allow_nan=False))
        except (TypeError, ValueError):
            raise TunevizError(
                f"`sampler_options` must be a dict of numbers, text and lists, not {value!r}."
            ) from None


def _share(default: float | None, label: str, help: str) -> Any:
    return setting(default, label, help, low=0, high=1)


@_documented("tv.PBT(population=8)")
@attrs.frozen(repr=False)
class PBT(Method):
    """Population based training: weak members copy strong ones and vary their settings."""

    kind: ClassVar[str] = "pbt"
    needs_ranges: ClassVar[bool] = True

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
    exploration: Literal["auto", "bayes", "perturb", "noise", "resample"] = setting(
        "auto", "Exploration",
        "How copied settings change: as Optuna proposes from past gains, by a factor, by added "
        "noise, or by a new draw. 'auto' takes 'bayes', but 'perturb' under Elo or if you set "
        "one of its options.",
        common=True,
    )  # fmt: skip
    fraction: float = setting(
        0.5, "Share replaced",
        "Under truncation, this share of the members, rounded up, copy one of as many leaders.",
        low=0, high=0.5,
    )  # fmt: skip
    starters: int | None = setting(
        None, "Starters",
        "Members in the first round, of which the best go on. None takes the population.",
        low=1, high=8 * MAX_POPULATION,
    )  # fmt: skip
    smoothing: float = _smoothing(0.3)
    burn_in_steps: int = setting(
        0, "Burn-in (steps)", "No member copies another before it has trained this long.", low=0
    )
    ready_steps: int | None = setting(
        None, "Ready after (steps)",
        "Steps between a member's chances to copy, and after a copy before it can be a parent. "
        "None takes one segment, or two under Elo.",
        low=1,
    )  # fmt: skip
    min_gap: float = setting(
        0.0, "Minimum gap", "A member copies only one whose score leads by at least this.", low=0
    )
    significance: float = _share(0.05, "Significance", "The t-test's two-sided level.")
    elo_threshold: float = setting(
        0.47, "Elo threshold", "A member copies a rival if its chance of winning is below this.",
        low=0, high=0.5,
    )  # fmt: skip
    elo_k: float = setting(
        64.0, "Elo step",
        "The most that a round can move a rating; it is shared among the member's matches.",
        positive=True, high=800,
    )  # fmt: skip
    inheritance: float | None = _share(
        None, "Inheritance",
        "Each mutable setting's chance of coming from the parent. None takes 1, or 0.5 under Elo.",
    )  # fmt: skip
    mutation_chance: float = _share(
        1.0, "Mutation chance", "Each mutable setting's chance of being explored after a copy."
    )
    resample_chance: float = _share(
        0.1,
        "Resample chance",
        "The chance that a new draw replaces a perturbation or noise. If you set it, "
        "it replaces a sampler's proposals too.",
    )
    first_step: float = _share(
        0.2, "First step", "How far the first mutations move a setting, as a share of its range."
    )
    last_step: float = _share(0.05, "Last step", "The same for the last; steps shrink evenly.")
    factor: float | None = setting(
        None, "Factor",
        "Perturb by multiplying or dividing by this, such as 1.2. None follows the steps above.",
        low=1, high=1000,
    )  # fmt: skip
    sampler: str = _sampler()
    asynchronous: bool = setting(
        False, "Asynchronous",
        "Judge each member as soon as its result arrives. The outcome then depends on timing.",
    )  # fmt: skip

    @property
    def is_bayesian(self) -> bool:
        if self.exploration != "auto":
            return self.exploration == "bayes"
        # Gains in score say little where matches decide.
        is_usual = not self.was_set(*STEP_OPTIONS, "resample_chance") and self.selection != "elo"
        return is_usual or bool(self.was_set("sampler"))

    def was_set(self, *names: str) -> list[str]:
        """Return those of the options that differ from their defaults."""
        return [name for name in names if getattr(self, name) != self._options()[name].default]

    @property
    def inheritance_chance(self) -> float:
        default = 0.5 if self.selection == "elo" else 1.0
        return default if self.inheritance is None else self.inheritance

    def check(self, space: Space) -> None:
        for name in self.was_set(*STEP_OPTIONS) if self.is_bayesian else self.was_set("sampler"):
            raise TunevizError(
                f"`{name}` would have no effect: a `sampler` proposes settings under 'bayes' "
                "exploration, and steps and factors belong to 'perturb' and 'noise'."
            )
        if self.n_trials(space) < self.population:
            raise TunevizError(f"`starters` must be at least the population, {self.population}.")
        if self.asynchronous and self.n_trials(space) > self.population:
            raise TunevizError(
                "`starters` needs a first round, which `asynchronous` does not have."
            )
        _check_sampler(space, self.sampler)

    def n_trials(self, space: Space) -> int:
        return self.starters or self.population

    def planned_steps(self, space: Space, steps: int, segment_steps: int) -> int:
        surplus = self.n_trials(space) - self.population
        return self.population * steps + surplus * min(steps, segment_steps)


@_documented("tv.Replay([[({'trainer.opt_learn_rate': 1e-3}, 128_000)]], seeds=3)")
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
        except (AttributeError, TypeError, ValueError):
            raise problem from None
        if not schedules or not all(each and min(n for _, n in each) > 0 for each in schedules):
            raise problem
        return schedules


METHODS: dict[str, type[Method]] = {each.kind: each for each in (PBT, TPE, Random, Grid)}
"""The methods that search, by kind."""


def method_to_data(method: Method) -> dict[str, Any]:
    """Spell the method for YAML and JSON, with every option, so that it outlives any default."""
    return {"kind": method.kind} | attrs.asdict(method)


def method_from_data(data: Any) -> Method:
    """Undo `method_to_data`. A bare kind, such as "pbt", gives that method's defaults."""
    options = dict(data) if isinstance(data, Mapping) else {"kind": data}
    kind = str(options.pop("kind", PBT.kind))
    method_class = Replay if kind == Replay.kind else METHODS.get(kind)
    if method_class is None:
        raise TunevizError(
            f"The method must be one of {', '.join(METHODS)}, not {kind!r}"
            + did_you_mean(kind.lower(), METHODS)
        )
    return method_class(**{str(name): value for name, value in options.items()})
