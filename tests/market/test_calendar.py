import pandas as pd
import pytest

from tuneviz.errors import TunevizError
from tuneviz.market.calendar import bar_size, bars_per_year, calendar_name


def times(freq, days, start="2021-03-03"):
    return pd.date_range(start, pd.Timestamp(start) + pd.Timedelta(days=days), freq=freq)


def stocks(index):
    """Weekdays less nine holidays a year, and 09:30 to 16:00 within them."""
    index = index[(index.day_of_week < 5) & (index.day_of_year % 29 != 20)]
    return index if index.is_normalized else index[index.indexer_between_time("09:30", "15:59")]


def currencies(index):
    """From Sunday 17:00 to Friday 17:00."""
    return index[(index + pd.Timedelta(hours=7)).day_of_week < 5]


@pytest.mark.parametrize("days", [6, 30, 200, 1100])
@pytest.mark.parametrize(
    ("market", "freq", "per_year", "name"),
    [
        (stocks, "1D", 252, "weekdays"),
        (stocks, "30min", 252 * 13, "weekdays, in sessions"),
        (currencies, "1h", 261 * 24, "weekdays, round the clock"),
        (pd.DatetimeIndex, "1D", 365.25, "every day"),
        (pd.DatetimeIndex, "1h", 8766, "every day, round the clock"),
    ],
)
def test_the_calendar_is_known_from_days_or_years(market, freq, per_year, name, days):
    index = market(times(freq, days))
    assert bar_size(index) == pd.Timedelta(freq)
    assert bars_per_year(index) == pytest.approx(per_year, rel=0.01)
    assert calendar_name(index) == name


@pytest.mark.parametrize(("freq", "per_year"), [("W", 52.18), ("MS", 12)])
def test_bars_longer_than_a_day(freq, per_year):
    assert bars_per_year(times(freq, 200)) == pytest.approx(per_year, rel=0.02)


def test_missing_years_do_not_thin_the_calendar():
    index = stocks(times("D", 700).append(times("D", 700, start="2025-01-01")))
    assert bars_per_year(index) == pytest.approx(252, rel=0.01)


def test_one_bar_has_no_size():
    with pytest.raises(TunevizError, match="at least 2 bars"):
        bar_size(times("D", 0))
