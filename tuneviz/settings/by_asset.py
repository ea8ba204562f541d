"""Settings that can differ among the assets of a basket."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tuneviz.errors import TunevizError, did_you_mean

OTHERS = "*"


class ByAsset(dict[str, float]):
    """A number for each symbol. The key "*" stands for all that are not named."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


def numbers_in(value: Any) -> list[float]:
    return list(value.values()) if isinstance(value, Mapping) else [value]


def map_numbers(function: Callable[[float], float], value: Any) -> Any:
    """Apply the function to a setting's number, or to that of each asset."""
    if isinstance(value, Mapping):
        return {symbol: function(number) for symbol, number in value.items()}
    return function(value)


def for_each(name: str, value: Any, symbols: Sequence[str]) -> list[float]:
    """Return a setting's number for each symbol. A lone asset has no symbol, and one number."""
    if not isinstance(value, Mapping):
        return [value] * max(len(symbols), 1)
    if not symbols:
        raise TunevizError(f"`env.{name}` is given by symbol, but the bars are of one asset.")
    for symbol in sorted(value.keys() - {*symbols, OTHERS}):
        hint = did_you_mean(symbol, symbols)
        raise TunevizError(f"`env.{name}` names `{symbol}`, which is not in the basket{hint}")
    if OTHERS not in value and (missing := [s for s in symbols if s not in value]):
        raise TunevizError(
            f'`env.{name}` has no value for `{missing[0]}`. Name it, or give "*" for all others.'
        )
    return [value[symbol if symbol in value else OTHERS] for symbol in symbols]
