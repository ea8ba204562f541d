"""Say what was understood of a source."""

import pandas as pd

from tuneviz.market.calendar import bar_size, calendar_name


def describe_bars(bars: pd.DataFrame) -> str:
    """Return the count, span, bar size and calendar as plain text."""
    index = bars.index
    return f"{len(bars):,} bars of {bar_size(index)}, {index[0]} to {index[-1]}; {calendar_name(index)}"
