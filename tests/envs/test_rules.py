"""Baskets and the rules of real accounts: backtrader's account, and the values that are right."""

import numpy as np
import pandas as pd
import pytest

import tuneviz as tv

SYMBOLS = ("A", "B", "C")
ENGINES = pytest.mark.parametrize("engine", ["compiled", "backtrader"])


def random_asset(rng, times, volatility):
    moves = rng.normal(0, volatility, 2 * len(times))
    opening, close = (10 ** rng.uniform(-1, 3) * np.exp(np.cumsum(moves))).reshape(-1, 2).T
    reach = 1 + np.abs(rng.normal(0, volatility, (2, len(times))))
    high, low = np.maximum(opening, close) * reach[0], np.minimum(opening, close) / reach[1]
    return pd.DataFrame({"open": opening, "high": high, "low": low, "close": close}, times)


def random_market(rng, symbols):
    """A has holidays, B is listed late, and C is delisted."""
    times, volatility = pd.date_range("2021-01-04", periods=70, freq="2h"), rng.uniform(0.002, 0.04)
    if not symbols:
        return tv.read_bars(random_asset(rng, times, volatility), adjust=False), volatility
    kept = {"A": rng.random(70) < 0.8, "B": slice(15, None), "C": slice(50)}
    assets = {s: random_asset(rng, times, volatility)[kept[s]] for s in symbols}
    return tv.read_bars(assets, adjust=False), volatility


def random_account(rng, bars, volatility, symbols, kind, exits):
    def each(*choices):
        by_symbol = {symbol: rng.choice(choices) for symbol in symbols}
        return by_symbol if symbols and rng.random() < 0.7 else rng.choice(choices)

    def units(worth):
        return (worth / bars["close"].mean()).to_dict() if symbols else worth / bars["close"].mean()

    cash, leverage = 10 ** rng.uniform(2, 6), rng.choice([1, 1, 3, 20])
    share = leverage * rng.choice([0.3, 0.6, 1.4])
    account = {
        "start_cash": cash,
        "leverage": leverage,
        "commission": each(0, 1e-4, 5e-3),
        "spread": each(0, 2e-3),
        "order_fee": each(0, cash * 1e-3),
        "funding_long": each(0, 0.5),
        "funding_short": each(0, 2),
        "fill_delay": rng.choice([1, 1, 3]),
        "long_only": bool(rng.random() < 0.25),
        "lot_size": units(cash / 30) if rng.random() < 0.4 else None,
        "order_fraction": leverage * 0.99,
    }
    account |= rng.choice([{}, {"order_size": units(cash * share)}, {"max_weight": share}])
    if kind == "sized":
        account["max_gross"] = rng.choice([None, share, 3 * share])
        account["max_net"] = rng.choice([None, share / 3, None if account["long_only"] else 0])
    if exits:
        account["stop_loss"] = each(volatility, 3 * volatility) if rng.random() < 0.8 else None
        account["take_profit"] = each(volatility, 3 * volatility)
        account["flat_by"] = rng.choice([None, "16:00", "24:00"])
    return account


def random_actions(rng, kind, shape):
    if kind == "sized":
        return rng.uniform(-1, 1, shape) * rng.choice([1, 1, 0.03, 0, np.nan], shape)
    actions = (
        rng.choice(4, shape, p=[0.3, 0.3, 0.3, 0.1]) if kind == "orders" else rng.choice(3, shape)
    )
    return np.where(rng.random(shape) < 0.4, np.nan, actions)


@pytest.mark.parametrize("kind", ["orders", "positions", "sized"])
@pytest.mark.parametrize(("symbols", "exits"), [((), True), (SYMBOLS, False), (SYMBOLS, True)])
def test_the_account_is_backtraders_under_random_rules_costs_and_gaps(kind, symbols, exits):
    refused = traded = 0
    # With one asset, a third of the accounts cannot pay for any order.
    for seed in range(20 if symbols else 30):
        rng = np.random.default_rng(seed)
        bars, volatility = random_market(rng, symbols)
        account = random_account(rng, bars, volatility, symbols, kind, exits) | {"kind": kind}
        actions = random_actions(rng, kind, bars["close"].shape)
        ours, theirs = (
            tv.simulate(bars, actions, e, **account) for e in ("compiled", "backtrader")
        )

        size, errors = max(account["start_cash"], theirs["value"].max()), (ours - theirs).abs()
        errors["position"] *= bars["close"].mean()
        assert ours.notna().all(axis=None)
        assert errors.max(axis=None) <= 1e-9 * size, (seed, account)
        refused += ours["refused"].iloc[-1]
        traded += ours["traded"].iloc[-1] > account["start_cash"]
    assert refused > 3
    assert traded > 15


def days(*bars):
    """Each bar is an open, a high, a low and a close."""
    times = pd.date_range("2021-01-04", periods=len(bars))
    return pd.DataFrame(bars, times, ["open", "high", "low", "close"], float)


CALM = (100, 100, 100, 100)


@ENGINES
@pytest.mark.parametrize(
    ("side", "bar", "profit"),
    [
        ("buy", (99, 101, 94, 100), -50),
        ("buy", (90, 99, 89, 99), -100),  # through the stop, so at the open
        ("buy", (101, 112, 99, 100), 100),
        ("buy", (115, 116, 99, 100), 150),
        ("buy", (100, 112, 94, 100), -50),  # both, so the worse
        ("sell", (101, 106, 99, 100), -50),
        ("sell", (108, 109, 99, 100), -80),
        ("sell", (99, 101, 89, 100), 100),
    ],
)
def test_a_stop_or_a_target_fills_at_its_price_or_at_an_open_beyond_it(engine, side, bar, profit):
    rules = {"stop_loss": 0.05, "take_profit": 0.1, "order_size": 10, "commission": 0}
    ledger = tv.simulate(days(CALM, CALM, bar, CALM), [side, *["hold"] * 3], engine, **rules)
    assert ledger["position"].abs().tolist() == [0, 10, 0, 0]
    assert ledger["value"].iloc[-1] - 10_000 == pytest.approx(profit)


@ENGINES
def test_a_stop_holds_on_a_bar_on_which_the_position_is_resized(engine):
    bars = days(CALM, CALM, (100, 100, 90, 100))
    rules = {"kind": "sized", "stop_loss": 0.05, "order_size": 10, "commission": 0}
    ledger = tv.simulate(bars, [1, 0.6, 0], engine, **rules)
    assert ledger[["position", "value"]].iloc[-1].tolist() == pytest.approx([0, 10_000 - 6 * 5])


@ENGINES
def test_positions_are_whole_lots_and_never_short(engine):
    bars, rules = days(*[(13.9,) * 4] * 4), {"lot_size": 1, "long_only": True, "commission": 0}
    ledger = tv.simulate(bars, [1, 0.5, -1, 0], engine, kind="sized", **rules)
    assert ledger["position"].tolist() == [0, 647, 323, 0]


@ENGINES
def test_no_position_is_held_past_the_end_of_the_session(engine):
    times = pd.date_range("2021-01-04", periods=72, freq="h")
    bars = pd.DataFrame({"close": 100.0}, times[(times.hour >= 10) & (times.hour < 16)])
    ledger = tv.simulate(bars, ["long"] * len(bars), engine, kind="positions", flat_by="16:00")
    assert sorted({*ledger.index[ledger["position"] > 0].hour}) == [11, 12, 13, 14]


@ENGINES
@pytest.mark.parametrize(
    ("limits", "weights"),
    [
        ({}, [0.3, 0.3, -0.15]),
        ({"max_weight": {"A": 0.1, "C": 0, "*": 0.5}}, [0.1, 0.5, 0]),
        ({"max_weight": 0.6}, [0.36, 0.36, -0.18]),
        ({"max_gross": 0.5}, [0.2, 0.2, -0.1]),
        ({"max_net": 0}, [0.075, 0.075, -0.15]),
        ({"max_net": 0.25, "max_gross": 0.275}, [0.1, 0.1, -0.075]),
    ],
)
def test_weights_keep_within_the_limits(engine, limits, weights):
    bars = {symbol: days(CALM, CALM) for symbol in SYMBOLS}
    actions = {"C": [-0.5, 0], "A": [1, 0], "B": [1, 0]}
    ledger = tv.simulate(bars, actions, engine, kind="sized", commission=0, **limits)
    assert (ledger["position"].iloc[1] / 100).tolist() == pytest.approx(weights)


@ENGINES
def test_an_asset_trades_only_on_its_own_bars_and_pays_its_own_costs(engine):
    every = days(*[CALM] * 6)
    bars = {"holiday": every.iloc[[0, 2, 3, 4, 5]], "late": every[3:], "gone": every[:3] * 2}
    terms = {"order_size": 1, "commission": {"gone": 0.01, "*": 0}}
    ledger = tv.simulate(bars, np.full((6, 3), "buy"), engine, **terms)
    assert ledger["position"].T.to_numpy().tolist() == [
        [0, 0, 1, 2, 3, 4],
        [0, 0, 0, 0, 1, 2],
        [0, 1, 2, 2, 2, 2],
    ]
    assert ledger["profit"].iloc[-1].tolist() == pytest.approx([0, 0, -4])
    assert ledger["value"].iloc[-1] == pytest.approx(9996)


@ENGINES
def test_sales_pay_for_purchases_on_the_same_bar(engine):
    bars, actions = {"A": days(*[CALM] * 3), "B": days(*[CALM] * 3)}, [[0, 1], [1, 0], [0, 0]]
    ledger = tv.simulate(bars, actions, engine, kind="sized", max_weight=0.9, commission=0)
    assert ledger["position"].iloc[-1].tolist() == pytest.approx([90, 0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"commission": {"A": 0}}, "no value for `B`"),
        ({"spread": {"AA": 0, "*": 0}}, "`AA`, which is not in the basket"),
        ({"commission": {"*": 2}}, "at most 0.5"),
        ({"max_net": 0.1}, "must be 'sized'"),
        ({"flat_by": "4pm"}, "time of day"),
        ({"actions": {"A": [0, 0]}}, "each of A, B"),
    ],
)
def test_bad_terms_are_named(options, message):
    bars = {"A": days(CALM, CALM), "B": days(CALM, CALM)}
    with pytest.raises(tv.TunevizError, match=message):
        tv.simulate(bars, **{"actions": np.zeros((2, 2)), "engine": "backtrader"} | options)
