"""Say what was understood of a source."""

from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd

from tuneviz.market.basket import assets_of, fields_in, symbols_of
from tuneviz.market.calendar import bar_size, bars_per_year, calendar_name, size_name
from tuneviz.settings.reading import BAR_COLUMNS, MEANINGS

# The key in `DataFrame.attrs` of how the bars were read.
RECORD = "reading"
_MAX_LISTED = 12
# A two-for-one split halves the price overnight, which markets seldom do.
_SUSPECT_JUMP = 1.45


def record_of(bars: pd.DataFrame) -> dict[str, Any]:
    blank: dict[str, Any] = {"sources": [], "symbol": None, "columns": {}, "repairs": []}
    return blank | {"timezone": None} | deepcopy(bars.attrs.get(RECORD, {}))


def summarise_names(names: list[str]) -> str:
    return ", ".join(names) if len(names) < 3 else f"{names[0]} and {len(names) - 1} more"


def describe_bars(bars: pd.DataFrame) -> str:
    """Return the count, span, bar size, calendar, columns and repairs of bars, as plain text."""
    record, index = record_of(bars), bars.index
    columns, repairs = record["columns"], _listed(record["repairs"])
    gaps = np.diff(index.values)
    size, longest = bar_size(index), pd.Timedelta(gaps.max())
    metadata: dict[str, list[Any]] = {
        "Source": [summarise_names(record["sources"])],
        "Symbol": [record["symbol"]],
        "Assets": _assets(bars),
        "Bars": [f"{len(bars):,} bars of {size_name(size)}"],
        "Span": [f"{_when(index, 0)} to {_when(index, -1)}"],
        "Time zone": [record["timezone"]],
        "Calendar": [f"{calendar_name(index)}; about {bars_per_year(index):,.0f} bars a year"],
        "Longest gap": [
            longest > size and f"{size_name(longest)}, after {_when(index, gaps.argmax())}"
        ],
        "Columns": [", ".join(f"{name} = {columns[name]}" for name in MEANINGS if name in columns)],
        "Extras": [", ".join(str(name) for name in fields_in(bars) if name not in BAR_COLUMNS)],
        "Repairs": repairs or [bool(record["sources"]) and "none"],
        "Check": _listed(
            [
                f"{symbol}: " * bool(symbol) + jump
                for symbol, own in assets_of(bars).items()
                if len(own) > 1 and (jump := _jump(own))
            ]
        ),
    }
    return "\n".join(
        f"{'' if number else title + ':':<13}{line}"
        for title, lines in metadata.items()
        for number, line in enumerate(filter(None, lines))
    )


def _listed(lines: list[str]) -> list[str]:
    n_more = len(lines) - _MAX_LISTED
    return [*lines[:_MAX_LISTED], f"and {n_more:,} more"] if n_more > 0 else lines


def _assets(bars: pd.DataFrame) -> list[str]:
    """Name a basket's assets, and say which of them lack some bars."""
    if not (symbols := symbols_of(bars)):
        return []
    lacking = [
        f"{symbol} has {len(own):,} bars"
        + (f", {_when(own.index, 0)} to {_when(own.index, -1)}" if len(own) else "")
        for symbol, own in assets_of(bars).items()
        if len(own) < len(bars)
    ]
    return [f"{len(symbols):,} ({', '.join(_listed(list(symbols)))})", *_listed(lacking)]


def _when(index: pd.DatetimeIndex, row: Any) -> str:
    return str(index[row].date() if index.is_normalized else index[row])


def _jump(bars: pd.DataFrame) -> str | None:
    ratios = (bars["open"] / bars["close"].shift()).to_numpy()
    if 1 / _SUSPECT_JUMP < ratios[row := np.nanargmax(np.abs(np.log(ratios)))] < _SUSPECT_JUMP:
        return None
    return f"the price jumps {ratios[row] - 1:+.0%} at {_when(bars.index, row)}, as at a split"
