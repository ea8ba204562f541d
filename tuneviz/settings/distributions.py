"""What a searched setting is drawn from."""

import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

import attrs

from tuneviz.errors import TunevizError, did_you_mean

if TYPE_CHECKING:
    from numpy.random import Generator

MAX_QUANTISED_VALUES = 1000


def plain(value: Any) -> Any:
    """Return the value as Python's own types, with tuples for lists, so that it compares and
    hashes the same after a trip through JSON."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return tuple(plain(item) for item in value)
    return value


def _finite(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise TunevizError(f"The ends of a range must be finite numbers, not {value!r}.")
    return float(value)


def _whole(value: Any) -> int:
    if not _finite(value).is_integer():
        raise TunevizError(f"The ends of an Int range must be whole numbers, not {value!r}.")
    return int(value)


@attrs.frozen
class Uniform:
    """Any number from `low` to `high`. Example: `tv.Uniform(0.9, 0.999)`"""

    low: float = attrs.field(converter=_finite)
    high: float = attrs.field(converter=_finite)

    def problem(self) -> str | None:
        return None if self.low < self.high else "needs its low end below its high end"

    def from_unit(self, unit: float) -> float:
        """Return the value that lies `unit` (0 to 1) of the way along the distribution."""
        return min(max(self.low + unit * (self.high - self.low), self.low), self.high)

    def to_unit(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)

    def sample(self, rng: "Generator") -> float:
        return self.from_unit(float(rng.random()))

    def nearest(self, value: float) -> float:
        return float(min(max(value, self.low), self.high))

    def bounds_or_choices(self) -> tuple[float, ...]:
        """Return the values which, if valid, make every value valid."""
        return self.low, self.high

    def __contains__(self, value: object) -> bool:
        return isinstance(value, float) and self.low <= value <= self.high


@attrs.frozen
class LogUniform(Uniform):
    """Any number from `low` to `high`, with each factor of ten equally likely.

    Example: `tv.LogUniform(1e-5, 1e-2)`
    """

    def problem(self) -> str | None:
        return "needs a low end above zero" if self.low <= 0 else super().problem()

    def from_unit(self, unit: float) -> float:
        return min(max(self.low * (self.high / self.low) ** unit, self.low), self.high)

    def to_unit(self, value: float) -> float:
        return math.log(value / self.low) / math.log(self.high / self.low)


@attrs.frozen(repr=False)
class Int:
    """A whole number from `low` to `high`, both included, in multiples of `step` from `low`.

    With `log`, each factor of ten is equally likely. Example: `tv.Int(4, 64, step=4)`
    """

    low: int = attrs.field(converter=_whole)
    high: int = attrs.field(converter=_whole)
    step: int = attrs.field(default=1, converter=_whole, kw_only=True)
    log: bool = attrs.field(default=False, kw_only=True)

    def problem(self) -> str | None:
        if self.low >= self.high:
            return "needs its low end below its high end"
        if self.step < 1 or (self.high - self.low) % self.step:
            return "needs a positive step that leads from its low end to its high end"
        if self.log and (self.low < 1 or self.step != 1):
            return "needs a low end of 1 or more and a step of 1 to be logarithmic"
        return None

    def _span(self) -> Uniform:
        # Half a step of margin gives the two ends the same chance as their neighbours.
        margin = self.step / 2
        return (LogUniform if self.log else Uniform)(self.low - margin, self.high + margin)

    def nearest(self, value: float) -> int:
        on_grid = self.low + round((value - self.low) / self.step) * self.step
        return min(max(on_grid, self.low), self.high)

    def from_unit(self, unit: float) -> int:
        return self.nearest(self._span().from_unit(unit))

    def to_unit(self, value: int) -> float:
        return self._span().to_unit(value)

    def sample(self, rng: "Generator") -> int:
        return self.from_unit(float(rng.random()))

    def bounds_or_choices(self) -> tuple[int, ...]:
        return self.low, self.high

    def __contains__(self, value: object) -> bool:
        return isinstance(value, Integral) and self.nearest(int(value)) == value

    @property
    def options(self) -> dict[str, Any]:
        """The keywords that differ from their defaults."""
        return ({"step": self.step} if self.step != 1 else {}) | ({"log": True} if self.log else {})

    def __repr__(self) -> str:
        options = "".join(f", {name}={option}" for name, option in self.options.items())
        return f"Int(low={self.low}, high={self.high}{options})"


def _options(values: Iterable[Any]) -> tuple[Any, ...]:
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise TunevizError(f"Choice takes a list of values, not {values!r}.")
    return tuple(plain(value) for value in values)


@attrs.frozen(repr=False)
class Choice:
    """One of `values`. Mutations step to a neighbour among numbers, and jump among the rest.

    Example: `tv.Choice([(32,), (64, 64)])`
    """

    values: tuple[Any, ...] = attrs.field(converter=_options)

    @property
    def ordered(self) -> bool:
        return all(isinstance(v, Real) and not isinstance(v, bool) for v in self.values)

    def problem(self) -> str | None:
        if not self.values:
            return "needs at least one value"
        if any(value in self.values[:place] for place, value in enumerate(self.values)):
            return "lists a value twice"
        return None

    def from_unit(self, unit: float) -> Any:
        return self.values[min(max(int(unit * len(self.values)), 0), len(self.values) - 1)]

    def to_unit(self, value: Any) -> float:
        return (self.values.index(value) + 0.5) / len(self.values)

    def sample(self, rng: "Generator") -> Any:
        return self.from_unit(float(rng.random()))

    def bounds_or_choices(self) -> tuple[Any, ...]:
        return self.values

    def with_values(self, values: Iterable[Any]) -> Self:
        return attrs.evolve(self, values=tuple(values))

    def __contains__(self, value: object) -> bool:
        return value in self.values

    def __repr__(self) -> str:
        return f"Choice({list(self.values)!r})"


Distribution = Uniform | Int | Choice

_BY_NAME: dict[str, type[Distribution]] = {
    "uniform": Uniform,
    "log_uniform": LogUniform,
    "int": Int,
    "choice": Choice,
}


def to_data(value: Any) -> Any:
    """Spell a constant or a distribution for YAML and JSON, as in `{"uniform": [0, 1]}`."""
    if not isinstance(value, Distribution):
        return [to_data(item) for item in value] if isinstance(value, tuple) else value
    name = next(name for name, kind in _BY_NAME.items() if type(value) is kind)
    spelled: dict[str, Any] = {name: to_data(value.bounds_or_choices())}
    return spelled | value.options if isinstance(value, Int) else spelled


def spells_distribution(data: Any) -> bool:
    return isinstance(data, Mapping) and any(name in data for name in _BY_NAME)


def from_data(data: Any) -> Any:
    """Undo `to_data`."""
    if not isinstance(data, Mapping):
        return plain(data)
    options = dict(data)
    name = next((name for name in options if name in _BY_NAME), None)
    if name is None:
        first = str(next(iter(options), ""))
        raise TunevizError(f"`{first}` is not a distribution{did_you_mean(first, _BY_NAME)}")
    values = options.pop(name)
    try:
        arguments = [values] if name == "choice" else values
        return _BY_NAME[name](*arguments, **options)
    except TypeError:
        raise TunevizError(f"{dict(data)} is not how a `{name}` range is written.") from None


def from_foreign(value: Any) -> Any:
    """Return one of Tune's or Optuna's distributions as ours, and any other value as it is."""
    library, kind = type(value).__module__, type(value).__name__
    if isinstance(value, Mapping) and list(value) == ["grid_search"]:
        return Choice(value["grid_search"])
    if library == "optuna.distributions":
        if hasattr(value, "choices"):
            return Choice(value.choices)
        return _range(value.low, value.high, value.step, value.log, is_whole="Int" in kind)
    if library != "ray.tune.search.sample":
        return value
    if kind == "Categorical":
        return Choice(value.categories)
    sampler = value.get_sampler()
    step, sampler = getattr(sampler, "q", None), getattr(sampler, "sampler", sampler)
    if kind not in ("Float", "Integer") or str(sampler) not in ("Uniform", "LogUniform"):
        raise TunevizError(
            "`tune.randn` and `tune.sample_from` have no bounds to search within; give a range "
            "or a choice, and `constraints` for what depends on other settings."
        )
    low, high = value.lower, value.upper
    if kind == "Integer" and step in (None, 1):
        high, step = high - 1, 1  # Only then does Tune leave the upper end out.
    elif step:
        low, high = math.ceil(round(low / step, 9)) * step, math.floor(round(high / step, 9)) * step
    return _range(low, high, step, str(sampler) == "LogUniform", is_whole=kind == "Integer")


def _range(low: Any, high: Any, step: Any, log: bool, *, is_whole: bool) -> Distribution:
    if low == high:
        return Choice([low])
    if log and step and not (is_whole and step == 1):
        raise TunevizError(
            "A range cannot be both logarithmic and quantised; leave the step out, or list the "
            "values in a choice."
        )
    if is_whole:
        return Int(low, high, step=step, log=log)
    if not step:
        return (LogUniform if log else Uniform)(low, high)
    if (count := round((high - low) / step) + 1) > MAX_QUANTISED_VALUES:
        raise TunevizError(
            f"A quantised range can have at most {MAX_QUANTISED_VALUES:,} values, not {count:,}; "
            "leave the step out."
        )
    return Choice(round(low + n * step, 11 - math.floor(math.log10(step))) for n in range(count))
