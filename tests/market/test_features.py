from functools import partial

import backtrader as bt
import numpy as np
import pytest

from tuneviz import TunevizError
from tuneviz.market.features import with_features
from tuneviz.market.observation import fit_scaling, latest_inputs, warm_up_bars
from tuneviz.market.samples import trends

BARS = trends(800)


def test_columns_indicators_and_functions_all_become_features():
    bars = with_features(
        BARS,
        {
            "volume": "volume",
            "sma": partial(bt.indicators.SMA, period=50),
            "macd": bt.indicators.MACD,
            "range": lambda bars: (bars["high"] - bars["low"]).to_numpy(),
        },
    )
    assert list(bars.columns[5:]) == [
        f"feature:{name}" for name in ("volume", "sma", "macd.macd", "macd.signal", "range")
    ]
    np.testing.assert_allclose(bars["feature:sma"], BARS["close"].rolling(50).mean())
    assert warm_up_bars(bars, "returns", 30) == 49


def test_dropped_warm_up_rows_are_matched_by_time():
    bars = with_features(BARS, {"move": lambda bars: bars["close"].diff(7).dropna()})
    np.testing.assert_array_equal(bars["feature:move"], BARS["close"].diff(7))


@pytest.mark.parametrize(
    "peek",
    [
        lambda bars: bars["close"].shift(-1),
        lambda bars: bars["close"].shift(-1) > 1.0013 * bars["close"],
        lambda bars: bars["close"].shift(-1) > bars["close"],
        lambda bars: bars["close"].rolling(21, center=True, min_periods=1).mean(),
        lambda bars: bars["close"] / bars["close"].mean(),
        lambda bars: bars["close"].rolling(20).mean().bfill(),
        lambda bars: bars["high"].groupby(bars.index.floor("h")).transform("max"),
        lambda bars: bars["close"].resample("1h").last(),
    ],
)
def test_a_feature_that_looks_ahead_is_refused_by_name(peek):
    with pytest.raises(TunevizError, match="`oracle` looks ahead"):
        with_features(BARS, {"oracle": peek})


def test_a_function_may_refuse_a_short_history():
    def needs_a_hundred(bars):
        assert len(bars) >= 100
        return bars["close"]

    assert "feature:level" in with_features(BARS, {"level": needs_a_hundred})


def test_a_feature_cannot_edit_the_bars():
    def careless(bars):
        bars["close"] *= 2
        return bars["close"]

    assert with_features(BARS, {"double": careless})["close"].equals(trends(800)["close"])


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        ("volum", "did you mean `volume`"),
        (lambda bars: bars["nope"], "`mine` failed: KeyError"),
        (lambda bars: [1, 2], "gave 2 rows for 800 bars"),
        (lambda bars: bars["close"].rolling(900).mean(), "no value on any"),
    ],
)
def test_a_broken_feature_is_named(feature, message):
    with pytest.raises(TunevizError, match=message):
        with_features(BARS, {"mine": feature})


def test_scaling_comes_from_the_training_bars_and_holes_keep_the_last_value():
    bars = BARS.assign(level=np.arange(800.0))
    bars.loc[bars.index[500], "level"] = np.nan
    bars = with_features(bars, {"level": "level"})
    scaled = latest_inputs(bars, fit_scaling(bars.iloc[:400], "returns"))[-1][:, 0, 0]
    assert scaled[:400].mean() == pytest.approx(0, abs=1e-12)
    assert scaled[:400].std(ddof=1) == pytest.approx(1)
    assert scaled[500] == scaled[499] > 2
