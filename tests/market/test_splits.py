import datetime

import pandas as pd
import pytest

import tuneviz as tv
from tuneviz.settings.periods import Periods, walk_forward

BARS = pd.DataFrame(index=pd.date_range("2020-01-01", periods=1000, unit="s"))


def periods(bars=BARS, **evaluation):
    settings = {f"evaluation.{name}": value for name, value in evaluation.items()}
    problem = tv.Experiment(settings=settings).problem
    found = problem.space.evaluation().periods(bars)
    assert problem.on_bars(bars).periods == found
    return found


def test_periods_follow_one_another_with_gaps():
    assert periods() == Periods(range(590), range(600, 790), range(800, 1000))


@pytest.mark.parametrize(
    "start",
    ["2021-02-04", "2021-02-03 12:00", datetime.date(2021, 2, 4), pd.Timestamp("2021-02-04")],
)
def test_a_period_starts_on_the_first_bar_at_its_date_and_validation_follows(start):
    assert periods(test_start=start) == Periods(range(290), range(300, 390), range(400, 1000))


def test_dates_and_shares_mix():
    found = periods(train_start="2020-01-11", validation_start=0.5, test_start="2022-01-01")
    assert found == Periods(range(10, 490), range(500, 721), range(731, 1000))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"bars": BARS[:60]}, "validation period would have 12 of the 60 bars"),
        ({"test_start": "2030-01-01"}, "test period would have 0"),
        ({"test_start": "01/02/2021"}, "a date such as '2019-05-01'"),
        ({"validation_start": "2022-01-01", "test_start": "2021-01-01"}, "validation period"),
    ],
)
def test_impossible_periods_are_named(arguments, message):
    with pytest.raises(tv.TunevizError, match=message):
        periods(**arguments)


@pytest.mark.parametrize(("rolling", "starts"), [(False, [0, 0, 0]), (True, [0, 130, 260])])
def test_folds_share_out_the_later_half_and_each_leaves_the_gap(rolling, starts):
    folds = walk_forward(periods(folds=3), 3, rolling=rolling)
    assert [fold.validation for fold in folds] == [range(n, n + 130) for n in (400, 530, 660)]
    assert [fold.train.start for fold in folds] == starts
    assert [fold.train.stop for fold in folds] == [390, 520, 650]
