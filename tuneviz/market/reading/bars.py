"""From any source to clean bars."""

from glob import glob
from typing import Any

import pandas as pd

COLUMNS = ["open", "high", "low", "close", "volume"]


def read_bars(source: Any) -> pd.DataFrame:
    """Read price bars from a path, a glob, several paths, a DataFrame or "sample:NAME"."""
    if isinstance(source, str) and source.startswith("sample:"):
        from tuneviz.market.samples import load_sample

        return load_sample(source.removeprefix("sample:"))
    if isinstance(source, list | tuple):
        return pd.concat([read_bars(each) for each in source]).sort_index()
    if isinstance(source, pd.DataFrame):
        table = source
    elif "*" in str(source):
        return read_bars(sorted(glob(str(source))))  # noqa: PTH207
    elif pd.read_csv(source, nrows=1).shape[1] == 1:
        table = pd.read_csv(source, sep=";", names=["time", *COLUMNS], index_col=0, dtype=str)
        table = table[table.index.str.match(r"\d{8}")]
    else:
        table = pd.read_csv(source, index_col=0)
    bars = table.rename(columns=str.lower).astype(float)
    bars.index = pd.DatetimeIndex(bars.index, name="time")
    return bars.sort_index()
