"""Bars as a backtrader data feed."""

import backtrader as bt
import pandas as pd

from tuneviz.market.calendar import bar_size


def bar_feed(bars: pd.DataFrame) -> bt.feeds.PandasDirectData:
    # This feed walks tuples, several times faster than PandasData's cell look-ups.
    minutes = bar_size(bars.index) / pd.Timedelta(minutes=1) if len(bars) > 1 else 1
    frame, per_bar = (
        (bt.TimeFrame.Days, minutes / 1440)
        if minutes >= 1440
        else (bt.TimeFrame.Minutes, minutes)
        if minutes >= 1
        else (bt.TimeFrame.Seconds, minutes * 60)
    )
    return bt.feeds.PandasDirectData(
        dataname=bars[["open", "high", "low", "close", "volume"]],
        openinterest=-1,
        timeframe=frame,
        compression=max(round(per_bar), 1),
    )
