"""What every method has."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import attrs

from tuneviz.errors import TunevizError, did_you_mean
from tuneviz.search.foreign import OwnObject, plain_options, spell
from tuneviz.settings.fields import Field, coerce, fields_of, setting
from tuneviz.settings.space import Space

MAX_TRIALS = 100_000


@attrs.frozen(repr=False)
class Method:
    """A way to choose what to train next."""

    kind: ClassVar[str]
    takes_objects: ClassVar[tuple[str, ...]] = ()
    """The options that take one of Tune's or Optuna's objects, in place of its name."""

    def __new__(cls, *values: Any, **options: Any) -> Self:
        known = cls._options()
        for name in options:
            if name not in known:
                hint = did_you_mean(name, known)
                raise TunevizError(f"`{name}` is not an option of {cls.__name__}{hint}")
        return super().__new__(cls)

    def __attrs_post_init__(self) -> None:
        for name in self.takes_objects:
            if not isinstance(given := getattr(self, name), str | OwnObject | None):
                for option, value in self._from_object(name, given).items():
                    if option != name and self.was_set(option):
                        raise TunevizError(f"`{option}` is given twice: also by the `{name}`.")
                    object.__setattr__(self, option, value)
        for name in self._options():
            object.__setattr__(self, name, self._coerced(name, getattr(self, name)))

    @classmethod
    def _options(cls: type) -> dict[str, Field]:
        return fields_of(cls)

    def _coerced(self, name: str, value: Any) -> Any:
        if name in self.takes_objects and isinstance(value, OwnObject):
            return value
        if name.endswith("_options"):
            return plain_options(name, value)
        return coerce(name, self._options()[name], value)

    def _from_object(self, name: str, given: Any) -> dict[str, Any]:
        """Return the options that stand for an object: plain data, if that can rebuild it."""
        if not (spelled := spell(name, given)):
            return {name: OwnObject.of(name, given)}
        kind, options = spelled
        return {name: kind} | ({f"{name}_options": options} if options else {})

    def was_set(self, *names: str) -> list[str]:
        """Return those of the options that differ from their defaults."""
        return [name for name in names if getattr(self, name) != self._options()[name].default]

    def applies(self, name: str) -> bool:
        """Whether the option has an effect, given the others."""
        return True

    @property
    def own_code(self) -> dict[str, Any]:
        """The objects that only a pickle can hold, by their role in a study, such as
        "method.sampler". Each is None in a study that was opened without running its code."""
        given = {f"method.{name}": getattr(self, name) for name in self.takes_objects}
        return {role: each.value for role, each in given.items() if isinstance(each, OwnObject)}

    def with_code(self, code: Mapping[str, Any]) -> Self:
        """Return the method with its `own_code` taken from a study's loaded code."""
        names = [role.removeprefix("method.") for role in self.own_code if role in code]
        loaded = {n: attrs.evolve(getattr(self, n), value=code[f"method.{n}"]) for n in names}
        return attrs.evolve(self, **loaded)

    @property
    def copies_weights(self) -> bool:
        """Whether trials take each other's weights, and change settings as they train."""
        return False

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
        shown = [f"{name}={getattr(self, name)!r}" for name in self.was_set(*self._options())]
        return f"{type(self).__name__}({', '.join(shown)})"


def documented[MethodT: type["Method"]](example: str) -> Callable[[MethodT], MethodT]:
    """Give a method's docstring its options, from their fields, and an example."""

    def add(cls: MethodT) -> MethodT:
        options = "".join(f"    {name}: {field.help}\n" for name, field in cls._options().items())
        cls.__doc__ = f"{cls.__doc__}\n\nArgs:\n{options}\nExample: `{example}`"
        return cls

    return add


def trials_option(default: int, most: int = MAX_TRIALS) -> Any:
    return setting(default, "Trials", "How many settings to try.", low=1, high=most, common=True)


def smoothing_option(default: float) -> Any:
    return setting(
        default, "Smoothing",
        "Trials are ranked by a mean of their scores, in which each score weighs this times the "
        "next. 0 takes the last score alone.",
        low=0, high=1,
    )  # fmt: skip


def options_option(label: str) -> Any:
    return setting(
        None, f"{label} options",
        f"A dict of keyword arguments for the {label.lower()}, as plain data.",
    )  # fmt: skip


def sampler_option() -> Any:
    return setting(
        "tpe", "Sampler",
        "The Optuna sampler that proposes settings: a name, such as 'tpe' or 'qmc', or the object.",
    )  # fmt: skip


def check_sampler(space: Space, sampler: str | OwnObject, options: Any) -> None:
    if sampler != "tpe" or options:
        from tuneviz.search import proposer  # Optuna is slow to import.

        proposer.check_sampler(space, sampler, options)
