"""Several assets, from every kind of source, on one clock."""

import numpy as np
import pandas as pd
import pytest

import tuneviz as tv
from tuneviz.market.basket import assets_of, symbols_of
from tuneviz.market.features import with_features
from tuneviz.market.observation import fit_scaling, latest_inputs
from tuneviz.market.reading import describe_bars
from tuneviz.market.samples import basket, trends
from tuneviz.market.usual_costs import usual_costs

DAYS = pd.bdate_range("2021-01-04", periods=40, name="time", unit="us")
FULL = {s: trends(40, seed=n).set_axis(DAYS).round(4) for n, s in enumerate(["AAPL", "T", "V"])}
ASSETS = {"AAPL": FULL["AAPL"].drop(DAYS[7]), "T": FULL["T"][10:], "V": FULL["V"][:-5]}
BARS = tv.read_bars(ASSETS)
LONG = pd.concat(ASSETS, names=["tic", "date"]).reset_index()


def test_each_asset_keeps_its_own_bars_and_no_others():
    assert BARS.index.equals(DAYS)
    assert BARS["close"].isna().sum().to_dict() == {"AAPL": 1, "T": 10, "V": 5}
    for symbol, own in assets_of(BARS).items():
        pd.testing.assert_frame_equal(own, ASSETS[symbol], check_freq=False)
    assert "T has 30 bars, 2021-01-18 to 2021-02-26" in describe_bars(BARS)


def yfinance(bars):
    return bars.rename(columns=str.title, level=0).rename_axis(columns=["Price", "Ticker"])


LAYOUTS = {
    "long": LONG,
    "long by date": LONG.sort_values("date", kind="stable"),
    "two levels": yfinance(BARS),
    "symbols first": yfinance(BARS).swaplevel(axis=1),
    "prefixed": BARS.set_axis([f"{s}_{field}" for field, s in BARS], axis=1),
    "suffixed": BARS.set_axis([f"{field.title()} {s}" for field, s in BARS], axis=1),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("is_file", [False, True])
def test_long_and_wide_tables_give_the_same_basket(layout, is_file, tmp_path):
    source = LAYOUTS[layout]
    if is_file:
        source.to_csv(source := tmp_path / "bars.csv", index="long" not in layout)
    pd.testing.assert_frame_equal(tv.read_bars(source, symbols=list(ASSETS)), BARS)
    assert sorted(symbols_of(tv.read_bars(source, symbols="all"))) == list(ASSETS)


def test_a_table_of_closes_and_a_folder_of_files_are_baskets_too(tmp_path):
    pd.testing.assert_frame_equal(
        tv.read_bars(BARS["close"], symbols="all")["close"], BARS["close"]
    )
    for symbol, own in ASSETS.items():
        own[["close", "volume"]].to_csv(tmp_path / f"{symbol}.csv")
    pd.testing.assert_frame_equal(tv.read_bars(tmp_path, symbols="all")["close"], BARS["close"])
    assert symbols_of(tv.read_bars(tmp_path, symbols="v, aapl")) == ("V", "AAPL")


def test_the_dates_may_stand_anywhere_and_lines_may_end_in_a_separator(tmp_path):
    BARS["close"].reset_index().iloc[:, ::-1].to_csv(file := tmp_path / "bars.csv", index=False)
    assert tv.read_bars(file, symbols=list(ASSETS))["close"].equals(BARS["close"])
    BARS["close"].reset_index().to_csv(file)
    assert tv.read_bars(file, symbols="all")["close"].equals(BARS["close"])
    file.write_text(yfinance(BARS).to_csv().replace("\n", ",\n"))
    pd.testing.assert_frame_equal(tv.read_bars(file, symbols="all"), BARS)


@pytest.mark.parametrize("is_file", [False, True])
def test_a_symbol_with_no_bars_is_left_out_unless_it_is_named(is_file, tmp_path):
    source = yfinance(BARS).copy()
    source.loc[:, (slice(None), "T")] = np.nan
    if is_file:
        source.to_csv(source := tmp_path / "bars.csv")
    bars = tv.read_bars(source, symbols="all")
    assert symbols_of(bars) == ("AAPL", "V")
    assert "left out, with no bars: T" in describe_bars(bars)
    with pytest.raises(tv.TunevizError, match=r"T: .* too few bars: 0"):
        tv.read_bars(source, symbols=["T", "V"])


def test_symbols_that_differ_only_in_case_stay_apart():
    long = LONG.replace({"T": "TpC", "V": "TPC"})
    assert tv.read_bars(long, symbols=["TPC", "AAPL"])["close", "TPC"].equals(BARS["close", "V"])


def test_a_basket_survives_parquet_slicing_and_being_read_again(tmp_path):
    BARS.to_parquet(tmp_path / "bars.parquet")
    pd.testing.assert_frame_equal(tv.read_bars(pd.read_parquet(tmp_path / "bars.parquet")), BARS)
    pd.testing.assert_frame_equal(tv.read_bars(tmp_path / "bars.parquet", symbols="all"), BARS)
    assert symbols_of(tv.read_bars(BARS[:5])) == tuple(ASSETS)
    assert tv.read_bars(BARS, symbol="T").equals(tv.read_bars(ASSETS["T"]))
    assert len(tv.read_bars(BARS, resample="1w")) == 8


def hourly(start, zone=None, freq="h"):
    return trends(40).set_axis(pd.date_range(start, periods=40, freq=freq, tz=zone))


def test_markets_in_different_zones_meet_in_true_time():
    new_york = hourly("2021-01-04 09:00", "America/New_York")
    bars = tv.read_bars({"NY": new_york, "Berlin": hourly("2021-01-04 15:00", "Europe/Berlin")})
    assert bars.index[0] == pd.Timestamp("2021-01-04 14:00")
    assert bars["close", "NY"].equals(bars["close", "Berlin"])


def test_daily_bars_meet_on_their_dates():
    late = FULL["T"].set_axis(DAYS + pd.Timedelta("16h"))
    assert tv.read_bars({"V": FULL["V"], "T": late}).index.equals(DAYS)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ({"A": hourly("2021"), "B": FULL["V"]}, {}, "A has bars of 1 hour and B of 1 day"),
        ({"A": hourly("2021"), "B": hourly("2021-01-01 00:30")}, {}, "begin partway"),
        ({"A": "nowhere.csv", "B": FULL["V"]}, {}, "A: There is no file"),
        ({}, {}, "1 to 1,000 assets"),
        (dict.fromkeys(range(1001), "nowhere.csv"), {}, "not 1,001"),
        (LONG, {}, 'symbols="all"'),
        (LONG, {"symbols": ["AAPL", "MSFT"]}, "no symbol `MSFT`"),
        (LONG, {"symbols": "all", "symbol": "T"}, "not both"),
        (LONG, {"symbols": "all", "splits": "2021-01-05=2"}, "one asset's"),
        (LONG.assign(tic=LONG["tic"].drop(4)), {"symbols": "all"}, "row 5 has a bar but no symbol"),
        (LONG, {"symbols": 3}, "a list of symbols"),
    ],
)
def test_what_cannot_be_a_basket_says_why(source, options, message):
    with pytest.raises(tv.TunevizError, match=message):
        tv.read_bars(source, **options)


def test_each_asset_has_its_own_usual_costs_and_features():
    coin = trends(40).set_axis(pd.date_range(DAYS[0], periods=40))
    bars = tv.read_bars({"coin": coin[["close"]] * 1, "share": FULL["V"].assign(spread=0.2)})
    bars.attrs = {}
    costs = usual_costs(bars, {})
    assert costs["commission"] == {"coin": 1e-3, "share": 0}
    assert costs["spread"] == pytest.approx({"coin": 0, "share": 2e-3}, rel=0.02)
    change = with_features(BARS, {"change": lambda own: own["close"].diff()})["feature:change"]
    assert change["AAPL"].iloc[8] == FULL["AAPL"]["close"].iloc[[6, 8]].diff().iloc[-1]


def test_positions_that_follow_the_relative_trends_are_hedged_whatever_the_betas():
    rng, betas = np.random.default_rng(0), np.array([0.5, 1, 2, -1, 1, 1])
    returns = 1e-3 * (rng.normal(size=(6000, 1)) * betas + 0.5 * rng.normal(size=(6000, 6)))
    returns[:, 5] = returns[:, 4] + 1e-4 * rng.normal(size=6000)
    closes = pd.DataFrame(np.exp(returns.cumsum(axis=0)), trends(6000).index, list("UVWXYZ"))
    bars = tv.read_bars(closes, symbols="all")
    scaling = fit_scaling(bars, "multi_scale")
    assert scaling.relations.partners == [0, 1, 2, 3, 5, 4]
    held = latest_inputs(bars, scaling)[1][..., 2].astype(float)
    assert np.abs(held @ betas).mean() < 0.1 * (np.abs(held) @ np.abs(betas)).mean()


def test_a_late_listing_with_no_training_bars_gets_usable_inputs():
    a, b, c, _ = assets_of(basket(n_bars=900)).values()
    bars = tv.read_bars({"A": a, "B": b, "C": c[700:]})
    inputs = np.concatenate(latest_inputs(bars, fit_scaling(bars[:600], "multi_scale")), axis=-1)
    assert np.isfinite(inputs).all()
    assert inputs[750:, 2].std() == pytest.approx(inputs[750:, 0].std(), rel=0.5)
