"""Putting the bars of several assets on one clock, such that none shows before its time."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tuneviz.errors import TunevizError
from tuneviz.market.basket import joined
from tuneviz.market.calendar import DAY, SIZE_TOLERANCE, bar_size, size_name
from tuneviz.market.reading.description import RECORD, record_of
from tuneviz.market.reading.files import MAX_ROWS
from tuneviz.market.reading.zones import OFFSET, to_true_time

MAX_ASSETS = 1000
Assets = Mapping[str, pd.DataFrame]


def check_count(n_assets: int) -> None:
    if not 0 < n_assets <= MAX_ASSETS:
        raise TunevizError(f"A basket holds 1 to {MAX_ASSETS:,} assets, not {n_assets:,}.")


def aligned(assets: Assets) -> pd.DataFrame:
    """Return the basket, with a record of how each asset was read."""
    records = {symbol: record_of(bars) for symbol, bars in assets.items()}
    zones = {record["timezone"] for record in records.values()}
    repairs = [f"{s}: {repair}" for s, record in records.items() for repair in record["repairs"]]
    size = _common_size(assets)
    if size >= DAY:
        # A day's bar belongs to its date, at whatever hour its vendor stamps it.
        assets = {
            s: b.set_axis(b.index.normalize()) if b.index.normalize().is_unique else b
            for s, b in assets.items()
        }
    elif _keep_different_clocks(assets):
        assets = {
            s: to_true_time(bars, None).drop(columns=OFFSET, errors="ignore")
            for s, bars in assets.items()
        }
        zones = {"UTC"}
        repairs.append("moved all times to UTC, since the assets keep different clocks")
    _refuse_overlaps(assets, size)
    n_times = len(pd.unique(np.concatenate([bars.index.to_numpy() for bars in assets.values()])))
    if n_times * len(assets) > MAX_ROWS:
        raise TunevizError(
            f"{len(assets):,} assets at {n_times:,} times are past the limit of {MAX_ROWS:,} bars. "
            "Use fewer assets, a shorter period or coarser bars."
        )
    basket = joined(assets)
    sources = [source for record in records.values() for source in record["sources"]]
    basket.attrs[RECORD] = next(iter(records.values())) | {
        "sources": list(dict.fromkeys(sources)),
        "symbol": None,
        "repairs": repairs,
        "timezone": zones.pop() if len(zones) == 1 else None,
    }
    return basket


def _common_size(assets: Assets) -> pd.Timedelta:
    sizes = {symbol: bar_size(bars.index) for symbol, bars in assets.items()}
    finest, coarsest = min(sizes, key=sizes.__getitem__), max(sizes, key=sizes.__getitem__)
    if sizes[coarsest] / sizes[finest] - 1 > SIZE_TOLERANCE:
        raise TunevizError(
            f"{finest} has bars of {size_name(sizes[finest])} and {coarsest} of "
            f"{size_name(sizes[coarsest])}, so one would show the other's future. "
            "Pass `resample=` with the longer size."
        )
    return sizes[finest]


def _keep_different_clocks(assets: Assets) -> bool:
    """Times of no known zone are taken as they stand, unless the others' clocks differ too."""
    known = {
        symbol: bars[OFFSET] if OFFSET in bars else pd.Series(0.0, bars.index)
        for symbol, bars in assets.items()
        if OFFSET in bars or record_of(bars)["timezone"]
    }
    if len(known) < 2 or not (pd.DataFrame(known).std(axis=1) > 0).any():
        return False
    for symbol in assets.keys() - known.keys():
        raise TunevizError(
            f"The assets keep different clocks, and the times of {symbol} have no zone. "
            "Read it by itself with `timezone=`, and pass the bars in a dict."
        )
    return True


def _refuse_overlaps(assets: Assets, size: pd.Timedelta) -> None:
    """An hour's bar from 9:30 ends after another asset's next one has opened, at 10:00."""

    def start(times: pd.DatetimeIndex) -> object:
        # Months have no fixed length, and vendors stamp them at either end.
        places = (times - pd.Timestamp(0)) % size if size <= 7 * DAY else times.day > 15
        return pd.Series(places).mode()[0]

    starts = {start(bars.index): symbol for symbol, bars in assets.items()}
    if len(starts) > 1:
        one, other, *_ = starts.values()
        raise TunevizError(
            f"The bars of {one} begin partway through those of {other}, so one would show the "
            "other's future. Bring finer bars, and merge them with `resample=`."
        )
