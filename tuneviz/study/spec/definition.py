"""An experiment: the data, the space, the method and the budget."""

import os
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from functools import cached_property, partial
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import attrs

from tuneviz.errors import TunevizError
from tuneviz.market.feature_names import named_features
from tuneviz.problems import PROBLEMS, Problem, problem_class
from tuneviz.problems.warm_start import WarmStart
from tuneviz.search.methods import PBT, Method
from tuneviz.settings.by_asset import map_numbers
from tuneviz.settings.distributions import Choice, Distribution, from_foreign, plain
from tuneviz.settings.evaluation import STARTS
from tuneviz.settings.fields import Field
from tuneviz.settings.metrics import without_functions
from tuneviz.settings.presets import default_search
from tuneviz.settings.space import Constraint, Space

if TYPE_CHECKING:
    import pandas as pd


MAX_SEGMENTS_PER_TRIAL = 100_000
CODE_ROLES = (
    "features",
    "constraints",
    "reward",
    "network",
    "metrics",
    "make_env",
    "strategy",
    "trainer",
)
"""The arguments that can hold the user's own code."""


def _count(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__int__") or not value >= least or value % 1:
        raise TunevizError(f"`{name}` must be a whole number from {least}, not {value!r}.")
    return int(value)


def _searched(name: str, value: Any, field: Field | None) -> Any:
    """Take a `range` as values to try, as backtrader's `optstrategy` does, unless it is a list.

    Tune's and Optuna's distributions become ours.
    """
    try:
        value = from_foreign(value)
    except TunevizError as error:
        raise TunevizError(f"`{name}`: {error}") from None
    takes_list = field is not None and tuple[int, ...] in field.types
    return Choice(value) if isinstance(value, range) and not takes_list else value


def _plain_values(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A list and a tuple are the same value, and an export spells both as a list."""
    return {name: plain(value) for name, value in settings.items()}


def _is_same_data(one: Any, other: Any) -> bool:
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        return list(one) == list(other) and all(_is_same_data(one[n], other[n]) for n in one)
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(_is_same_data, one, other, strict=True))
    if isinstance(one, str | os.PathLike) and isinstance(other, str | os.PathLike):
        return os.fspath(one) == os.fspath(other)
    return one is other or (hasattr(one, "equals") and one.equals(other))


@attrs.frozen(slots=False)
class ExperimentSpec:
    """The checked arguments of an `Experiment`, which documents them."""

    data: Any = attrs.field(default="sample:trends", eq=attrs.cmp_using(_is_same_data))
    settings: Mapping[str, Any] = attrs.field(default=None, eq=_plain_values)
    method: Method = attrs.Factory(PBT)
    steps: int = 1_280_000
    segment_steps: int = 128_000
    seed: int = 0
    data_options: Mapping[str, Any] = attrs.field(factory=dict, kw_only=True)
    features: Mapping[str, Any] = attrs.field(default=(), converter=named_features, kw_only=True)
    constraints: Sequence[Constraint] = attrs.field(default=(), converter=tuple, kw_only=True)
    reward: Callable[..., Any] | None = attrs.field(default=None, kw_only=True)
    network: Callable[..., Any] | None = attrs.field(default=None, kw_only=True)
    metrics: Mapping[str, Callable[..., float]] = attrs.field(factory=dict, kw_only=True)
    start_from: WarmStart | None = attrs.field(default=None, kw_only=True)
    make_env: Callable[[], Any] | None = attrs.field(default=None, kw_only=True)
    strategy: Any = attrs.field(default=None, kw_only=True)
    trainer: Any = attrs.field(default=None, kw_only=True)
    notes: Sequence[str] = attrs.field(default=(), kw_only=True, eq=False, repr=False)

    def __attrs_post_init__(self) -> None:
        for name, least in ("steps", 1), ("segment_steps", 1), ("seed", 0):
            object.__setattr__(self, name, _count(name, getattr(self, name), least))
        given = {} if self.settings is None else self.settings
        if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
            raise TunevizError(f"`settings` must be a dict by dotted name, not {given!r}.")
        if not isinstance(self.method, Method):
            raise TunevizError(f"`method` must be like tv.PBT() or tv.TPE(), not {self.method!r}.")
        if self.steps > MAX_SEGMENTS_PER_TRIAL * self.segment_steps:
            raise TunevizError(
                f"A trial can have at most {MAX_SEGMENTS_PER_TRIAL:,} segments; "
                "raise `segment_steps`."
            )
        given = self._as_plain_data(given)
        kind = problem_class(given, self.code)
        self._check_code(kind)
        given = {
            name: _searched(name, value, kind.schema(self.code).field(name))
            for name, value in given.items()
        }
        has_ranges = any(isinstance(value, Distribution) for value in given.values())
        searches = self.settings is None or (self.method.needs_ranges and not has_ranges)
        if self.start_from:
            given = self._inherited(self.start_from, given, kind, searches=searches) | given
        object.__setattr__(self, "settings", kind.completed(given, self.code, searches=searches))
        self.method.check(self.space)

    @property
    def code(self) -> dict[str, Any]:
        """Those of `CODE_ROLES` that were given."""
        return {role: value for role in CODE_ROLES if (value := getattr(self, role))}

    @cached_property
    def problem(self) -> Problem:
        """What is tuned, as yet without any bars."""
        kind = problem_class(self.settings, self.code)
        earlier = self.start_from.settings if self.start_from else None
        space = Space(self.settings, kind.schema(self.code), self.constraints, earlier)
        return kind(space, self.steps, self.code, self.start_from)

    @property
    def space(self) -> Space:
        return self.problem.space

    @property
    def trial_steps(self) -> int:
        """`steps`, except that a problem which learns nothing needs only one segment."""
        return self.steps if self.problem.learns else min(self.steps, self.segment_steps)

    def load_bars(self) -> "pd.DataFrame | None":
        """Read the data and add a column for each feature; None if the problem has no bars.

        Example: `experiment.load_bars().tail()`
        """
        if not self.problem.needs_bars:
            return None
        from tuneviz.market.features import with_features
        from tuneviz.market.reading import read_bars

        try:
            bars = read_bars(self.data, **self.data_options)
        except TypeError as error:
            raise TunevizError(f"`data_options` do not suit `read_bars`: {error}") from error
        return with_features(bars, self.features)

    def at_usual_costs(self, bars: "pd.DataFrame | None") -> Self:
        """Return the experiment with the usual costs of these `bars` wherever it leaves them open.

        `start` does this. Example: `experiment.at_usual_costs(experiment.load_bars()).settings`
        """
        if bars is None:
            return self
        from tuneviz.market.usual_costs import usual_costs

        # Where a cost is fixed in several groups, the last of them counts.
        given = {
            name: value
            for group in ("evaluation", "env.trading", "env")
            for name in ("commission", "spread")
            if isinstance(value := self.settings.get(f"{group}.{name}"), Real | Mapping)
        }
        filled = {}
        for name, cost in usual_costs(bars, given).items():
            if (value := self.settings.get(f"env.{name}")) is None:
                filled[f"env.{name}"] = cost
            elif (
                isinstance(value, Distribution) and self.settings.get(f"evaluation.{name}") is None
            ):
                highest = partial(max, *value.bounds_or_choices())
                filled[f"evaluation.{name}"] = map_numbers(highest, cost)
        return attrs.evolve(self, settings={**self.settings, **filled})

    def _as_plain_data(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Spell dates as text, and move the functions among the metrics to `metrics`."""
        found = {n: str(v) if n in STARTS and isinstance(v, date) else v for n, v in given.items()}
        if (name := "evaluation.metric") in found:
            found[name], functions = without_functions(found[name])
            object.__setattr__(self, "metrics", {**self.metrics, **functions})
        return found

    @staticmethod
    def _inherited(
        start: WarmStart, given: Mapping[str, Any], kind: type[Problem], *, searches: bool
    ) -> dict[str, Any]:
        if not kind.makes_agents:
            raise TunevizError(f"`start_from` is only for trading agents, not for {kind.subject}.")
        searched = default_search(start.settings["trainer.kind"]) if searches else {}
        return {n: v for n, v in start.inherited(given).items() if n not in searched}

    def _check_code(self, kind: type[Problem]) -> None:
        for role, code in self.code.items():
            if role not in ("features", "constraints", "metrics") and not callable(code):
                raise TunevizError(f"`{role}` must be a class or a function, not {code!r}.")
            if role not in (*kind.roles, "constraints"):
                owner = next(each for each in reversed(PROBLEMS) if role in each.roles)
                raise TunevizError(
                    f"`{role}` is only for {owner.subject}, and this experiment is on "
                    f"{kind.subject}."
                )
        if not kind.learns and self.method.copies_weights:
            raise TunevizError(
                f"{kind.subject.capitalize()} has no weights for PBT to copy; "
                "pass method=tv.TPE(), tv.Random() or tv.Grid()."
            )
