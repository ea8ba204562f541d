"""Tables from DataFrames, and DataFrames from JSON."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tuneviz.market.reading.description import RECORD
from tuneviz.market.reading.names import meaning_of, n_known, words_of
from tuneviz.market.reading.spread import quote_columns
from tuneviz.market.reading.table import RawTable
from tuneviz.market.reading.zones import offsets_of
from tuneviz.settings.reading import BAR_COLUMNS, ReadingOptions


def table_from_frame(source: str, frame: pd.DataFrame, options: ReadingOptions) -> RawTable:
    """Make a table whose first columns are the levels of the frame's index."""
    lines = np.arange(1, len(frame) + 1)
    if is_clean(frame) and (RECORD in frame.attrs or not (options.columns or options.symbol)):
        return RawTable(source, options, [], [], lines, "row", clean=frame)
    levels = frame.columns.to_frame().astype(str).fillna("").to_numpy().T.tolist()
    # The level with the most known names is the one that names the prices.
    names, groups, *_ = *sorted(levels, key=lambda level: -n_known(level)), []
    values = [column for _, column in frame.items()]
    if not isinstance(index := frame.index, pd.RangeIndex):
        values = [*map(index.get_level_values, range(index.nlevels)), *values]
        names = [*(str(name or "") for name in index.names), *names]
        groups = groups and [""] * index.nlevels + groups
    # Numbered columns have no names.
    names = ["" if name.isdigit() else name for name in names]
    table = RawTable(source, options, names, list(map(_cells, values)), lines, "row", groups)
    for column, times in enumerate(values):
        if isinstance(times.dtype, pd.DatetimeTZDtype):
            table.offsets[column] = offsets_of(pd.DatetimeIndex(times))
    return table


def _cells(values: Any) -> pa.ChunkedArray:
    if isinstance(values.dtype, pd.DatetimeTZDtype):
        values = pd.DatetimeIndex(values).tz_localize(None)
    elif values.dtype.kind in "bf":
        values = values.to_numpy(float, na_value=np.nan)
    elif values.dtype.kind not in "iuM" or isinstance(values.dtype, pd.SparseDtype):
        values = values.astype(str)
    return pa.table({"cells": pa.array(values, from_pandas=True)})["cells"]


def is_clean(bars: pd.DataFrame) -> bool:
    """Tell whether a frame already is what `read_bars` returns."""
    return bool(
        isinstance(index := bars.index, pd.DatetimeIndex)
        and (index.name, index.tz, index.hasnans) == ("time", None, False)
        and tuple(bars.columns[: len(BAR_COLUMNS)]) == BAR_COLUMNS
        and (bars.dtypes == np.float64).all()
        and list(bars) == [*dict.fromkeys("_".join(words_of(str(name))) for name in bars)]
        and "adjusted_close" not in map(meaning_of, bars)
        and ("spread" in bars or not quote_columns(list(bars)))
        and not np.isinf(bars).any(axis=None)
        and (bars.low.gt(0) & bars.volume.ge(0)).all()
        and all(bars[price].between(bars.low, bars.high).all() for price in ("open", "close"))
    )


def frames_in_json(node: Any, path: str = "") -> Iterator[tuple[str, pd.DataFrame]]:
    """Find the tables of a document, with their keys: lists of rows, or equally long series."""
    if isinstance(node, list) and node and all(isinstance(row, list | dict) for row in node):
        yield path, pd.json_normalize(node) if isinstance(node[0], dict) else pd.DataFrame(node)
    elif isinstance(node, dict) and {"columns", "data"} <= node.keys():
        yield path, pd.DataFrame(node["data"], node.get("index"), node["columns"])
    elif isinstance(node, dict):
        parts = {key: part for key, part in node.items() if isinstance(part, list | dict)}
        cells = (c for p in parts.values() for c in (p.values() if isinstance(p, dict) else p))
        if len(parts) > 1 and not any(isinstance(cell, list | dict) for cell in cells):
            # The keys are either the columns' names or the rows' times.
            orient = "columns" if n_known(list(parts)[:20]) else "index"
            yield path, pd.DataFrame.from_dict(parts, orient=orient)
        else:
            for key, part in parts.items():
                yield from frames_in_json(part, f"{path}.{key}".lstrip("."))
