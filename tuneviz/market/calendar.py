"""The bar size and trading calendar that a series of times implies."""

import numpy as np
import pandas as pd

from tuneviz.errors import TunevizError

DAY = pd.Timedelta(days=1)
DAYS_PER_YEAR = 365.25
# Trading days in a year: currencies close for weekends only, exchanges for holidays too.
WEEKDAYS_PER_YEAR = DAYS_PER_YEAR * 5 / 7
EXCHANGE_DAYS_PER_YEAR = 252.0
SIZE_TOLERANCE = 0.12
"""Months differ in length by this share."""
_LONGEST_CLOSURE = 14 * DAY


def bar_size(index: pd.DatetimeIndex) -> pd.Timedelta:
    """Return the commonest gap between ascending times, the shorter one in a tie."""
    if len(index) < 2:
        raise TunevizError(f"A bar size takes at least 2 bars, not {len(index)}.")
    gaps, counts = np.unique(np.diff(index.values), return_counts=True)
    return pd.Timedelta(gaps[counts.argmax()])


def size_name(size: pd.Timedelta) -> str:
    """Spell a duration in its largest unit, as in "15 minutes" or "2.1 days"."""
    unit = next((u for u in ("day", "hour", "minute") if size >= pd.Timedelta(1, u)), "second")
    count = size / pd.Timedelta(1, unit)
    return f"{round(count, 1) or count:g} {unit}{'' if round(count, 1) == 1 else 's'}"


def bars_per_year(index: pd.DatetimeIndex) -> float:
    """Return how many bars a year of this series holds, which annualises per-bar statistics."""
    size = bar_size(index)
    gaps = np.diff(index.values) / DAY.to_timedelta64()
    # A hole in the data is not time that the market was closed.
    gaps = gaps[gaps <= max(_LONGEST_CLOSURE, 5 * size) / DAY]
    if gaps.sum() >= DAYS_PER_YEAR or size > DAY:
        return float(DAYS_PER_YEAR / gaps.mean())
    # Under a year, the count depends on where the weekends fall, so scale a typical day instead.
    if not _closes_at_weekends(index):
        return _bars_per_day(index, size) * DAYS_PER_YEAR
    round_the_clock = size < DAY and _trades_all_day(index, size)
    open_days = WEEKDAYS_PER_YEAR if round_the_clock else EXCHANGE_DAYS_PER_YEAR
    return _bars_per_day(index, size) * open_days


def calendar_name(index: pd.DatetimeIndex) -> str:
    """Say in a few words when the market is open."""
    size = bar_size(index)
    if size > DAY:
        return "bars longer than a day"
    if index[-1] - index[0] < DAY:
        return "too short to tell"
    days = "weekdays" if _closes_at_weekends(index) else "every day"
    if size == DAY:
        return days
    return f"{days}, {'round the clock' if _trades_all_day(index, size) else 'in sessions'}"


def market_kind(index: pd.DatetimeIndex) -> str:
    """Return "crypto", "forex" or "stocks", by when the market is open."""
    size = bar_size(index)
    if size > DAY:
        return "stocks"
    if not _closes_at_weekends(index):
        return "crypto"
    if size < DAY:
        return "forex" if _trades_all_day(index, size) else "stocks"
    has_holidays = bars_per_year(index) < (WEEKDAYS_PER_YEAR + EXCHANGE_DAYS_PER_YEAR) / 2
    return "stocks" if has_holidays else "forex"


def _closes_at_weekends(index: pd.DatetimeIndex) -> bool:
    """Tell whether some day of the week is all but empty.

    Which day depends on the market and the time zone. A sample too short to show a weekend
    is taken to have them, unless it has bars on both Saturday and Sunday.
    """
    counts = np.bincount(index.day_of_week, minlength=7)
    if index[-1] - index[0] < 7 * DAY:
        return not counts[5:].all()
    return bool(counts.min() < 0.3 * np.median(counts))


def _trades_all_day(index: pd.DatetimeIndex, size: pd.Timedelta) -> bool:
    """Tell whether the times of day leave no pause longer than two hours, as far as they go."""
    if index[-1] - index[0] < DAY:
        return True
    clock = np.unique(index.values - index.values.astype("datetime64[D]"))
    longest = np.diff(clock, append=clock[0] + DAY.to_timedelta64()).max()
    return bool(pd.Timedelta(longest) - size <= pd.Timedelta(hours=2))


def _bars_per_day(index: pd.DatetimeIndex, size: pd.Timedelta) -> float:
    """Count the bars of a full trading day."""
    if size == DAY:
        return 1.0
    if index[-1] - index[0] < 2 * DAY and _trades_all_day(index, size):
        return float((len(index) - 1) * (DAY / (index[-1] - index[0])))
    counts = np.unique(index.values.astype("datetime64[D]"), return_counts=True)[1]
    # The days at the ends of the sample, and of each week, may be cut short.
    return float(np.quantile(counts, 0.75, method="higher"))
