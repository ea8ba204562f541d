"""The compiled account is backtrader's, and with BTGym's timing it is BTGym's."""

import json

import numpy as np
import pandas as pd
import pytest

import tuneviz as tv
from tuneviz.envs.trading.actions import ORDERS, POSITIONS
from tuneviz.envs.trading.replay import STRETCH


def random_bars(rng, n_bars):
    """Bars with gaps between them, so that the two margin tests can disagree."""
    volatility = 10 ** rng.uniform(-4, -1.2)
    path = 10 ** rng.uniform(-3, 5) * np.exp(np.cumsum(rng.normal(0, volatility, 2 * n_bars)))
    opening, close = path.reshape(-1, 2).T
    reach = 1 + np.abs(rng.normal(0, volatility, (2, n_bars)))
    return pd.DataFrame(
        {
            "open": opening,
            "high": np.maximum(opening, close) * reach[0],
            "low": np.minimum(opening, close) / reach[1],
            "close": close,
        },
        pd.date_range("2021-01-04", periods=n_bars, freq="h"),
    )


def random_account(rng, price):
    cash, leverage = 10 ** rng.uniform(1, 6), rng.choice([1, 1, 2.5, 10, 50])
    share = leverage * rng.choice([rng.uniform(0.05, 0.6), rng.uniform(0.95, 1.02)])
    size = {"order_size": cash * share / price} if rng.random() < 0.6 else {"order_fraction": share}
    return size | {
        "start_cash": cash,
        "leverage": leverage,
        "commission": rng.choice([0, 1e-4, 5e-3]),
        "slippage": rng.choice([0, 0, 1e-4, 1e-2]),
        "spread": rng.choice([0, 0, 2e-3]),
        "order_fee": cash * rng.choice([0, 0, 1e-3]),
        "funding_long": rng.choice([0, 0.5, -0.1]),
        "funding_short": rng.choice([0, 2]),
        "fill_delay": rng.choice([1, 1, 2, 5]),
    }


RANDOM_ACTIONS = {
    "orders": lambda rng, n: rng.choice(ORDERS, n, p=rng.dirichlet([3, 3, 3, 2])),
    "positions": lambda rng, n: rng.choice(POSITIONS, n),
    "sized": lambda rng, n: rng.uniform(-1, 1, n) * rng.choice([1, 1, 0.03, 0, np.nan], n),
}


@pytest.mark.parametrize(("kind", "n_seeds"), [("orders", 150), ("positions", 60), ("sized", 60)])
def test_the_account_is_backtraders_over_random_bars_costs_and_refusals(kind, n_seeds):
    refused = ruined = 0
    for seed in range(n_seeds):
        rng = np.random.default_rng(seed)
        bars = random_bars(rng, 120)
        account = random_account(rng, bars["close"].iloc[0]) | {"kind": kind}
        actions = RANDOM_ACTIONS[kind](rng, len(bars))
        ours = tv.simulate(bars, actions, **account)
        theirs = tv.simulate(bars, actions, engine="backtrader", **account)

        size = max(account["start_cash"], theirs["value"].abs().max())
        errors = (ours - theirs).abs()
        errors["position"] *= bars["close"].to_numpy()
        errors["traded"] /= 100 * account["leverage"]
        assert errors.max().max() <= 1e-9 * size, (seed, account)
        refused += ours["refused"].iloc[-1]
        ruined += ours["value"].iloc[-1] == 0
    assert refused > 30
    assert ruined > 0


def flat_bars(n_bars, price=100.0, freq="D"):
    return pd.DataFrame({"close": price}, pd.date_range("2021-01-04", periods=n_bars, freq=freq))


@pytest.mark.parametrize("engine", ["compiled", "backtrader"])
@pytest.mark.parametrize(
    ("side", "cost", "paid"),
    [
        ("buy", {"slippage": 1e-3}, 2.0),  # on closes alone, where a bar has no range
        ("sell", {"spread": 1e-3}, 1.0),
        ("buy", {"order_fee": 1.5}, 3.0),
        ("buy", {"funding_long": 0.365, "funding_short": 9}, 3.0),
        ("sell", {"funding_long": 9, "funding_short": 0.73}, 6.0),
    ],
)
def test_each_cost_is_charged_in_full(engine, side, cost, paid):
    actions = [side, "hold", "hold", "close", "hold"]
    ledger = tv.simulate(flat_bars(5), actions, engine, order_size=10, commission=0, **cost)
    assert 10_000 - ledger["value"].iloc[-1] == pytest.approx(paid)
    assert ledger["costs"].iloc[-1] == pytest.approx(paid)


@pytest.mark.parametrize("engine", ["compiled", "backtrader"])
def test_a_ruined_account_is_closed_for_good(engine):
    bars = flat_bars(6, price=[100.0, 100, 150, 600, 10, 10])
    actions = ["sell", *["hold"] * 3, "buy", "hold"]
    with pytest.raises(tv.TunevizError, match="as at a split"):
        tv.simulate(bars, actions, engine)
    ledger = tv.simulate(tv.read_bars(bars, adjust=False), actions, engine, commission=0)
    assert ledger["value"].tolist() == [10_000, 10_000, 5500, 0, 0, 0]
    assert ledger["position"].tolist() == [0, -90, -90, 0, 0, 0]


def test_a_winning_short_can_be_reversed_in_one_decision():
    bars = flat_bars(4, price=[100.0, 100, 80, 80])
    ledger = tv.simulate(bars, ["short", "short", "long", "long"], kind="positions", commission=0)
    assert ledger["position"].tolist() == pytest.approx([0, -90, -90, 0.9 * 11_800 / 80])


def test_an_order_fills_at_the_next_open_and_pays_commission_on_its_whole_value():
    prices = [10.0, 11.0, 12.0, 13.0]
    bars = pd.DataFrame(
        {"open": prices, "high": np.add(prices, 1), "low": prices, "close": np.add(prices, 0.5)},
        pd.date_range("2021-01-04", periods=4),
    )
    ledger = tv.simulate(
        bars, ["buy", "hold", "close", "buy"], start_cash=100, order_size=5, commission=0.01
    )
    assert ledger["position"].tolist() == [0, 5, 5, 0]
    assert ledger["cash"].tolist() == pytest.approx([100, 44.45, 44.45, 108.8])
    assert ledger["value"].tolist() == pytest.approx([100, 101.95, 106.95, 108.8])


def test_more_orders_than_one_compiled_stretch_carry_the_account_over():
    rng = np.random.default_rng(3)
    bars = random_bars(rng, 2 * STRETCH)
    actions = rng.integers(0, 4, len(bars))
    ours, theirs = (
        tv.simulate(bars, actions, engine, commission=1e-4) for engine in ("compiled", "backtrader")
    )
    np.testing.assert_allclose(ours["value"], theirs["value"], rtol=1e-9)


@pytest.mark.parametrize("number", range(1, 19))
def test_a_fill_delay_of_two_matches_btgyms_trace_up_to_its_ending(shared_data, number):
    (file,) = (shared_data / "btgym-traces").glob(f"{number:02}_*.json")
    trace = json.loads(file.read_text())
    bars = pd.DataFrame(trace["bars"], columns=["time", "open", "high", "low", "close"])
    actions = ["hold"] * len(bars)
    for step, action in zip(trace["steps"], trace["actions"], strict=False):
        actions[step["bar"]] = action
    names = "start_cash", "commission", "leverage", "order_size"
    ledger = tv.simulate(bars, actions, fill_delay=2, **{n: trace["params"][n] for n in names})

    steps = pd.DataFrame(trace["steps"])
    before_ending = steps[steps["ending"].isna()]
    assert len(before_ending) >= len(steps) - 3
    columns = ["cash", "value", "position"]
    np.testing.assert_allclose(
        ledger.iloc[before_ending["bar"]][columns], before_ending[columns], rtol=0, atol=1e-8
    )


@pytest.mark.parametrize(
    ("actions", "options", "message"),
    [
        (["buy"], {}, "1 actions for 3 bars"),
        (["buy", "short", "hold"], {}, "'short' is not an action"),
        ([0, 1.5, 1], {"kind": "sized"}, "1.5 is not an action; use -1 to 1"),
        ([0, 0, 0], {"comission": 0}, "did you mean `commission`"),
        ([0, 0, 0], {"leverage": 0.5}, "`leverage` must be at least 1"),
        ([0, 0, 0], {"engine": "fast"}, "'compiled' or 'backtrader'"),
    ],
)
def test_bad_arguments_are_named(actions, options, message):
    with pytest.raises(tv.TunevizError, match=message):
        tv.simulate(random_bars(np.random.default_rng(0), 3), actions, **options)
