"""The user's record of which winners have been tried on which bars, shared by all their studies.

Bars are known by their own returns, so a file that has grown, been renamed, adjusted or resampled
still counts as the same where it overlaps.
"""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import platformdirs

from tuneviz.errors import TunevizError
from tuneviz.files import atomic_write
from tuneviz.market.basket import asset_returns, symbols_of

UNITS = ("s", "m", "h", "D")
MAX_POINTS = 3000
MIN_SHARED_RETURNS = 8
SAME_RETURNS = 0.99
"""The correlation above which two series are one instrument's."""

Sketch = dict[str, list[list[float]]]
"""By unit of time: the units that have bars, and the last close in each."""


def record_look(bars: pd.DataFrame, winner: str) -> None:
    """Note that the trader of this identity has been tried on the bars."""
    if len(bars) > MIN_SHARED_RETURNS:
        file = (
            looks_folder() / f"{winner}-{bars.index[0]:%Y%m%d%H%M%S}-{len(bars).bit_length()}.json"
        )
        # With a read-only home, only a study's own record counts.
        with suppress(TunevizError), atomic_write(file) as draft:
            draft.write_text(json.dumps(_sketch(bars)))


def winners_tried(bars: pd.DataFrame) -> set[str]:
    """Return the identities of those that have been tried on any of these bars."""
    ours, found = _sketch(bars), set()
    for file in looks_folder().glob("*.json"):
        with suppress(OSError, ValueError):
            if _overlap(ours, json.loads(file.read_text())):
                found.add(file.name.partition("-")[0])
    return found


def looks_folder() -> Path:
    return platformdirs.user_state_path("tuneviz", appauthor=False) / "looks"


def _sketch(bars: pd.DataFrame) -> Sketch:
    sketch, close = {}, bars["close"].to_numpy()
    if symbols_of(bars):
        # A basket is known by the mean of its assets' returns.
        close = np.cumprod(np.append(1, 1 + asset_returns(bars).mean(axis=1)))
    for unit in UNITS:
        times = bars.index.to_numpy().astype(f"datetime64[{unit}]").astype(np.int64)
        ends = np.flatnonzero(np.diff(times, append=times[-1] + 1))
        if len(ends) <= MAX_POINTS or unit == "D":
            sketch[unit] = [times[ends].tolist(), close[ends].tolist()]
    return sketch


def _overlap(one: Sketch, other: Sketch) -> bool:
    for unit in one.keys() & other.keys():
        _, *places = np.intersect1d(one[unit][0], other[unit][0], return_indices=True)
        # The last shared unit may be cut short in one of them.
        returns = [
            np.diff(np.log(np.take(each[unit][1], rows[:-1])))
            for each, rows in zip((one, other), places, strict=True)
        ]
        is_enough = len(returns[0]) >= MIN_SHARED_RETURNS and all(each.std() for each in returns)
        if is_enough and np.corrcoef(returns)[0, 1] > SAME_RETURNS:
            return True
    return False
