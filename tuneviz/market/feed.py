"""Bars as a backtrader data feed, and indicators over one."""

import datetime
from collections.abc import Callable
from functools import cache
from typing import Any

import backtrader as bt
import numpy as np
import pandas as pd

from tuneviz.market.calendar import bar_size
from tuneviz.settings.reading import BAR_COLUMNS

_END_OF_DAY = datetime.time(23, 59, 59, 999_900)


def indicator_values(
    indicator: Any, feed: bt.feed.DataBase, on_bar: Callable[[list[float]], None] | None = None
) -> dict[str, Any]:
    """Return each line of the indicator. With `on_bar`, bars are taken and reported one by one."""

    class Holder(bt.Strategy):
        def __init__(self) -> None:
            lines = indicator(self.data).lines
            self.outputs = {name: getattr(lines, name) for name in lines.getlinealiases()}

        def next(self) -> None:
            if on_bar:
                on_bar([line[0] for line in self.outputs.values()])

        prenext = next

    cerebro = bt.Cerebro(stdstats=False, preload=not on_bar, runonce=not on_bar)
    cerebro.adddata(feed)
    cerebro.addstrategy(Holder)
    return {name: np.asarray(line.array) for name, line in cerebro.run()[0].outputs.items()}


def bar_feed(bars: pd.DataFrame) -> bt.feeds.PandasDirectData:
    """Return a feed with a line for each column whose name backtrader does not use itself."""
    # This feed walks tuples, several times faster than PandasData's cell look-ups.
    minutes = bar_size(bars.index) / pd.Timedelta(minutes=1) if len(bars) > 1 else 1
    frame, per_bar = (
        (bt.TimeFrame.Days, minutes / 1440)
        if minutes >= 1440
        else (bt.TimeFrame.Minutes, minutes)
        if minutes >= 1
        else (bt.TimeFrame.Seconds, minutes * 60)
    )
    bars = bars.rename(columns={"open_interest": "openinterest"}, errors="ignore")
    extras = tuple(name for name in bars if name not in BAR_COLUMNS and _is_free_name(name))
    return _feed_class(extras)(
        dataname=bars[[*BAR_COLUMNS, *extras]],
        timeframe=frame,
        compression=max(round(per_bar), 1),
    )


def time_of(number: float) -> pd.Timestamp:
    """backtrader's clock is a float, good to 10 µs, and its CSV feeds end each daily bar's day."""
    time = pd.Timestamp(bt.num2date(number))
    return time.normalize() if time.time() >= _END_OF_DAY else time.round("ms")


def _is_free_name(name: str) -> bool:
    feed = bt.feeds.PandasDirectData
    is_taken = hasattr(feed, name) or hasattr(feed.lines, name) or hasattr(feed.params, name)
    return name == "openinterest" or (name.isidentifier() and not is_taken)


@cache
def _feed_class(extras: tuple[str, ...]) -> type:
    places = {name: place for place, name in enumerate(extras, len(BAR_COLUMNS) + 1)}

    class Feed(bt.feeds.PandasDirectData):
        lines = tuple(name for name in extras if name != "openinterest")
        params = tuple(({"openinterest": -1} | places).items())

    return Feed
