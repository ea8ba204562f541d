"""One setting: its type, default, limits and help, written once on its attrs field."""

import math
import types
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, Literal, get_args, get_origin

import attrs
import cattrs

from tuneviz.errors import TunevizError, did_you_mean
from tuneviz.settings.by_asset import ByAsset
from tuneviz.settings.distributions import Distribution, plain


@attrs.frozen(kw_only=True)
class Field:
    """Everything that validation, mutation, the forms and the reference know about a setting."""

    label: str
    help: str
    name: str = ""
    type: Any = Any
    default: Any = None
    low: float = -math.inf
    """The smallest value allowed, of the setting or of each of its items."""
    high: float = math.inf
    positive: bool = False
    """Whether zero is refused too."""
    mutable: bool = False
    """Whether it can change during training, which also means that a change compiles nothing."""
    discount: bool = False
    """Whether mutations should move its distance from 1."""
    search: Distribution | None = None
    """A range worth searching."""
    common: bool = False
    btgym: bool = False
    """Whether BTGym has a parameter of this name."""
    check: Callable[[Any], object] | None = None
    """Raises TunevizError for a value that the type and limits let through."""

    @property
    def types(self) -> tuple[Any, ...]:
        is_union = isinstance(self.type, types.UnionType)
        kinds = get_args(self.type) if is_union else (self.type,)
        return tuple(kind for kind in kinds if kind is not ByAsset)

    @property
    def by_asset(self) -> bool:
        """Whether it also takes a dict of numbers by symbol."""
        return ByAsset in get_args(self.type)

    @property
    def choices(self) -> tuple[Any, ...]:
        return get_args(self.type) if get_origin(self.type) is Literal else ()

    def coerce(self, value: Any) -> Any:
        """Return the value as the declared type, or raise with what is wrong with it."""
        value = plain(value)
        if self.by_asset and isinstance(value, Mapping) and value:
            # One asset may have none of what the whole account needs some of.
            one = attrs.evolve(
                self, type=float, positive=False, low=0 if self.positive else self.low
            )
            return ByAsset({str(symbol): one.coerce(each) for symbol, each in value.items()})
        for kind in self.types:
            try:
                typed = _converter.structure(value, kind)
            except TypeError, ValueError:
                continue
            self._check_limits(typed)
            return typed
        if self.choices:
            hint = did_you_mean(str(value), self.choices)
            raise TunevizError(f"must be one of {', '.join(self.choices)}, not {value!r}{hint}")
        expected = " or ".join(_TYPE_NAMES[kind] for kind in self.types)
        raise TunevizError(f"must be {expected}, not {value!r}.")

    def _check_limits(self, value: Any) -> None:
        for item in value if isinstance(value, tuple) else (value,):
            if not isinstance(item, int | float):
                continue
            if self.positive and item <= 0:
                raise TunevizError(f"must be above 0, not {item:g}.")
            if item < self.low:
                raise TunevizError(f"must be at least {self.low:g}, not {item:g}.")
            if item > self.high:
                raise TunevizError(f"must be at most {self.high:g}, not {item:g}.")
        if self.check and value is not None:
            self.check(value)


def setting(default: Any, label: str, help: str, **about: Any) -> Any:
    """Declare a setting; `about` holds the other attributes of `Field`."""
    return attrs.field(default=default, metadata={Field: Field(label=label, help=help, **about)})


def coerce(name: str, field: Field, value: Any) -> Any:
    """Return the value as the field's type, or raise an error that names the setting."""
    try:
        return field.coerce(value)
    except TunevizError as error:
        raise TunevizError(f"`{name}` {error}") from None


@cache
def fields_of(settings_class: type) -> dict[str, Field]:
    return {
        field.name: attrs.evolve(
            field.metadata[Field], name=field.name, type=field.type, default=field.default
        )
        for field in attrs.fields(settings_class)
        if Field in field.metadata
    }


_TYPE_NAMES: dict[Any, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    types.NoneType: "None",
    tuple[int, ...]: "a list of whole numbers",
    tuple[float, ...]: "a list of numbers",
    tuple[str, ...]: "a list of names",
    Any: "a number, text, true, false, None or a list of those",
}


def _number(value: Any, kind: type) -> Any:
    # Browsers send 1.0 as 1 and people write 1e6 for a count, so the declared type decides.
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        raise TypeError
    if kind is int and value != int(value):
        raise ValueError
    return kind(value)


def _exactly(value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise TypeError
    return value


def _items(value: Any, kind: Any) -> tuple[Any, ...]:
    return tuple(_converter.structure(item, get_args(kind)[0]) for item in _exactly(value, tuple))


def _storable(value: Any, _: Any) -> Any:
    if isinstance(value, tuple):
        return _items(value, tuple[Any, ...])
    if isinstance(value, float):
        return _number(value, float)
    return value if value is None or isinstance(value, int) else _exactly(value, str)


def _literal(value: Any, kind: Any) -> Any:
    return get_args(kind)[get_args(kind).index(value)]


_converter = cattrs.Converter()
for _kind in int, float:
    _converter.register_structure_hook(_kind, _number)
for _exact in bool, str, types.NoneType:
    _converter.register_structure_hook(_exact, _exactly)
_converter.register_structure_hook_func(lambda kind: kind is Any, _storable)
_converter.register_structure_hook_func(lambda kind: get_origin(kind) is tuple, _items)
_converter.register_structure_hook_func(lambda kind: get_origin(kind) is Literal, _literal)
