"""Several assets' bars as one table.

A basket's columns have two levels, field and symbol, so `bars["close"]` has a column for each
asset. Its index holds every time at which any asset has a bar, and the others have NaN there.
One asset's bars have plain columns, and these functions take them as a basket of one.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

LEVELS = ("field", "symbol")


def is_basket(source: object) -> bool:
    """Tell a table that is laid out as a basket from any other source of bars."""
    return (
        isinstance(source, pd.DataFrame)
        and tuple(source.columns.names) == LEVELS
        and "close" in source
    )


def symbols_of(bars: pd.DataFrame) -> tuple[str, ...]:
    """Return a basket's symbols, or none for the bars of one asset."""
    return tuple(bars["close"].columns) if bars.columns.nlevels > 1 else ()


def count_assets(bars: pd.DataFrame) -> int:
    return len(symbols_of(bars)) or 1


def fields_in(bars: pd.DataFrame) -> list[str]:
    return list(bars.columns.unique(0))


def assets_of(bars: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return each asset's own bars. A lone asset's symbol is ""."""
    if not (symbols := symbols_of(bars)):
        return {"": bars}
    fields = fields_in(bars)
    values = np.stack([by_asset(bars, field) for field in fields], axis=2)
    rows = has_bar(bars)
    return {
        symbol: pd.DataFrame(values[rows[:, place], place], bars.index[rows[:, place]], fields)
        for place, symbol in enumerate(symbols)
    }


def joined(assets: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Undo `assets_of`. No bar is moved or made up, so nothing shows before its time."""
    if list(assets) == [""]:
        return assets[""]
    times = np.unique(np.concatenate([each.index.to_numpy() for each in assets.values()]))
    fields = list(dict.fromkeys(field for each in assets.values() for field in each))
    values = np.full((len(times), len(fields), len(assets)), np.nan)
    for place, each in enumerate(assets.values()):
        values[times.searchsorted(each.index.to_numpy()), :, place] = each.reindex(columns=fields)
    columns = pd.MultiIndex.from_product([fields, list(assets)], names=LEVELS)
    index = pd.DatetimeIndex(times, name="time")
    return pd.DataFrame(values.reshape(len(times), -1), index, columns, copy=False)


def by_asset(table: pd.DataFrame, field: str) -> NDArray[np.float64]:
    """Return a field of some bars, or of a ledger, as `[bar, asset]`."""
    values = table[field].to_numpy(float)
    return values[:, None] if values.ndim == 1 else values


def shown_by_symbol(values: NDArray[Any], symbols: Sequence[str]) -> Any:
    """Return a value for each asset as users get it: a dict, or a lone asset's by itself."""
    return dict(zip(symbols, values.tolist(), strict=True)) if symbols else values.item()


def has_bar(bars: pd.DataFrame) -> NDArray[np.bool_]:
    return ~np.isnan(by_asset(bars, "open"))


def last_closes(bars: pd.DataFrame) -> NDArray[np.float64]:
    """Return `[bar, asset]`: the latest close so far, or NaN before the first."""
    return carried_forward(by_asset(bars, "close"))


def carried_forward(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Fill each hole of `[bar, asset]` with the value before it."""
    return pd.DataFrame(values).ffill().to_numpy() if np.isnan(values).any() else values


def asset_returns(bars: pd.DataFrame) -> NDArray[np.float64]:
    """Return `[bar after the first, asset]`, with 0 where an asset has no bar."""
    close = last_closes(bars)
    return np.nan_to_num(close[1:] / close[:-1] - 1, copy=False)
