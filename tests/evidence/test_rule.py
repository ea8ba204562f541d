"""The rule on accounts whose truth is known, with no training."""

import numpy as np
import pandas as pd
import pytest

from tuneviz.evidence import rule
from tuneviz.evidence.account_history import AccountHistory
from tuneviz.evidence.baselines import RandomTrading, buy_and_hold
from tuneviz.evidence.scoring import score_trading
from tuneviz.evidence.significance import chance_of_gain, sharpe_interval
from tuneviz.settings.env import Broker
from tuneviz.settings.evaluation import Evaluation

N_BARS = 1000
TIMES = pd.bdate_range("2001-01-01", periods=N_BARS + 1)


def account(moves, wanted, commission=0.0):
    """Hold the `wanted` share of the account over each of the market's `moves`."""
    close = 100 * np.cumprod(np.append(1, 1 + moves))
    opening = np.append(close[0], close[:-1])
    high, low = np.maximum(opening, close), np.minimum(opening, close)
    bars = pd.DataFrame({"open": opening, "high": high, "low": low, "close": close})
    position = np.append(0, wanted * 50.0)
    traded = np.abs(np.diff(position, prepend=0)) * opening
    fees = traded * commission
    value = 10_000 + np.cumsum(position * (close - opening) - fees)
    ledger = pd.DataFrame(
        {
            "value": value,
            "position": position,
            "costs": fees.cumsum(),
            "traded": traded.cumsum(),
            "refused": 0,
        }
    )
    index = TIMES[: len(close)]
    return AccountHistory(
        bars.set_axis(index), ledger.set_axis(index), Broker(commission=commission), 252
    )


def rule_on(test, n_winners=1):
    return rule.rule_on([test], n_winners)


def score(*phases, **evaluation):
    return score_trading(phases, Evaluation(**evaluation)).score


def noise(rng, drift=0.0):
    return 0.005 * (rng.normal(size=N_BARS) + drift)


def stormy(rng, drift=0.0):
    """Heavy tails, and calm and wild spells."""
    spread = np.exp(np.repeat(rng.normal(0, 0.6, N_BARS // 50), 50))
    return 0.002 * spread * rng.standard_t(4, N_BARS) + 0.005 * drift


def past(moves, n_bars):
    return pd.Series(moves).rolling(n_bars, min_periods=1).sum().shift(fill_value=0).to_numpy()


TRADERS = {
    "follows the trend": lambda moves: np.sign(past(moves, 20)),
    "fades the last bars": lambda moves: -np.sign(past(moves, 3)),
    "fades the whole period": lambda moves: -np.sign(past(moves, N_BARS)),
    "is mostly long": lambda moves: 1.0 * (past(moves, 5) < 0.015),
    "trades only in storms": lambda moves: 1.0 * (past(moves**2, 10) > past(moves**2, 100) / 6),
}


@pytest.mark.parametrize("trader", TRADERS)
def test_traders_with_no_edge_raise_few_false_alarms(trader):
    rng = np.random.default_rng(0)
    markets = [
        make(rng, drift) for make in (noise, stormy) for drift in (0, 0.12) for _ in range(50)
    ]
    findings = [rule_on(account(moves, TRADERS[trader](moves))).finding for moves in markets]
    assert findings.count("edge") <= 4
    assert findings.count("no evidence") > 80


def test_the_chance_of_a_gain_is_not_understated():
    rng = np.random.default_rng(0)
    chances = np.array([chance_of_gain(stormy(rng)) for _ in range(600)])
    assert 0.02 < np.mean(chances < 0.05) < 0.06


def foresighted(drift=0.0, commission=0.0):
    rng = np.random.default_rng(0)
    trend = np.repeat(rng.choice([-1.0, 1.0], N_BARS // 10), 10)
    return account(noise(rng, drift) + 0.001 * trend, trend, commission)


@pytest.mark.parametrize("drift", [-0.1, 0, 0.1])
def test_real_timing_is_an_edge_in_any_market(drift):
    ruling = rule_on(foresighted(drift))
    assert (ruling.finding, ruling.opening) == ("edge", "Evidence of an edge")


def test_timing_that_costs_more_than_it_earns_is_no_edge():
    ruling = rule_on(foresighted(commission=0.02))
    assert ruling.finding == "no evidence"
    assert "lost" in ruling.reason


def test_riding_a_rising_market_is_no_edge():
    moves = noise(np.random.default_rng(0), drift=0.3)
    always = rule_on(account(moves, np.ones(N_BARS)))
    mostly = rule_on(account(moves, 1.0 * (np.arange(N_BARS) % 20 > 1)))
    assert max(always.p_profit, mostly.p_profit) < 1e-6
    assert always.finding == mostly.finding == "no evidence"
    assert "simply stays long" in always.reason
    assert "drift" in mostly.reason


def test_never_trading_has_its_own_sentence():
    ruling = rule_on(account(noise(np.random.default_rng(0)), np.zeros(N_BARS)))
    assert (ruling.finding, ruling.p_profit, ruling.p_timing) == ("no evidence", 1, 1)
    assert "never trades" in ruling.reason


def test_few_bars_or_few_trades_are_too_little_even_if_perfect():
    moves = noise(np.random.default_rng(0))
    short = rule_on(account(moves[:60], np.sign(moves[:60])))
    rare = rule_on(account(moves, 1.0 * (moves >= np.sort(moves)[-9])))
    assert short.finding == rare.finding == "too little data"
    assert "61 bars" in short.reason
    assert "only 9 trades" in rare.reason


def test_winners_tried_on_the_same_bars_share_the_false_alarm_rate():
    test = foresighted()
    p = max(rule_on(test).p_profit, rule_on(test).p_timing)
    assert rule_on(test, n_winners=int(0.01 / p)).finding == "edge"
    assert rule_on(test, n_winners=int(0.01 / p) + 1).finding == "no evidence"


def test_the_sharpe_interval_covers_the_truth_and_widens_for_streaks():
    rng = np.random.default_rng(0)
    intervals = [sharpe_interval(noise(rng, drift=0.1)) for _ in range(60)]
    assert sum(low < 0.1 < high for low, high in intervals) >= 53
    width = np.mean([high - low for low, high in intervals])
    assert width == pytest.approx(2 * 1.96 / N_BARS**0.5, rel=0.1)
    low, high = sharpe_interval(np.repeat(noise(rng)[:200], 5))
    assert high - low > 1.7 * width


def test_buying_and_holding_earns_the_market_less_one_commission():
    test = foresighted(drift=0.1, commission=0.001)
    close = test.bars["close"]
    expected = 100 * (close.iloc[-1] / close.iloc[0] / 1.001 - 1)
    assert buy_and_hold(test).total_return == pytest.approx(expected)


def test_random_trading_keeps_the_exposure_and_the_costs_but_not_the_timing():
    moves = np.full(N_BARS, 1e-4)
    steady = account(moves, 1.0 * (np.arange(N_BARS) % 10 < 5), commission=1e-4)
    assert RandomTrading.like(steady).total_returns == pytest.approx(steady.total_return, rel=1e-3)
    skilled = foresighted()
    random = RandomTrading.like(skilled)
    assert random.total_returns.max() < skilled.total_return
    assert random.median.total_return == pytest.approx(np.median(random.total_returns))


def test_the_score_gives_nothing_for_the_drift_that_the_verdict_rejects():
    moves = noise(np.random.default_rng(0), drift=0.3)
    always, mostly = (
        account(moves, np.ones(N_BARS)),
        account(moves, 1.0 * (np.arange(N_BARS) % 20 > 1)),
    )
    assert min(always.sharpe, mostly.sharpe, score(mostly, metric="sharpe")) > 3
    assert score(always) <= 0
    assert score(mostly) < 1 < score(foresighted(drift=0.3))


def test_one_lucky_trade_scores_nothing():
    moves = noise(np.random.default_rng(0))
    lucky = account(moves, 1.0 * (moves == moves.max()))
    assert score(lucky) == 0 < score(lucky, min_trades=1)


def test_ruin_never_scores_well_whatever_came_before():
    moves = np.append(np.tile([0.05, 0.0], 60), -0.9)
    ruined = account(moves, np.append(np.tile([3.0, 0.0], 60), 50))
    assert ruined.returns.mean() > 0
    assert ruined.total_return == -100
    assert max(ruined.sharpe, score(ruined), score(ruined, metric="return")) < -10
    assert "lost everything" in repr(ruined)
    assert "lost everything" in rule_on(ruined).reason


def test_at_the_break_even_cost_the_same_trades_make_nothing():
    cost = foresighted(commission=1e-4).break_even_cost
    assert foresighted().total_return > 30
    assert abs(foresighted(commission=cost).total_return) < 4


def test_one_lucky_phase_is_no_edge():
    rng = np.random.default_rng(1)
    lucky = foresighted()
    others = [
        account(lucky.market_returns, np.repeat(rng.choice([-1.0, 1.0], 100), 10)) for _ in range(9)
    ]
    assert rule.rule_on([lucky, *others]).finding == "no evidence"


def basket_account(moves, weights):
    """Hold `weights` of an account of 10,000 over `moves`, both `[bar, asset]`, at no cost."""
    close = pd.DataFrame(np.cumprod(np.vstack([0 * moves[:1], moves]) + 1, axis=0), TIMES)
    bars = pd.concat({"open": close, "close": close}, axis=1)
    value = 10_000 * np.cumprod(np.append(1, 1 + (weights * moves).sum(axis=1)))
    position = np.vstack([weights, weights[-1:]]) * value[:, None] / close
    totals = pd.DataFrame({("value", ""): value}, TIMES)
    ledger = pd.concat([totals, pd.concat({"position": position}, axis=1)], axis=1)
    return AccountHistory(bars, ledger, Broker(), 252)


@pytest.mark.parametrize("trader", ["holds the risers", "buys the laggards"])
def test_no_assets_drift_counts_as_timing_in_a_large_basket(trader):
    ratios = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        drifts = rng.uniform(0, 0.1, 100)
        moves = 0.005 * (rng.normal(size=(N_BARS, 100)) + drifts)
        trend = pd.DataFrame(moves).ewm(alpha=0.01).mean().shift(fill_value=0).to_numpy()
        picked = drifts + 0 * moves > 0.05 if "risers" in trader else trend < 0.005 * drifts
        test = basket_account(moves, picked / 100)
        assert chance_of_gain(test.returns) < 1e-4
        ratios.append(test.timing_gains.mean() / test.timing_gains.std() * N_BARS**0.5)
    assert abs(np.mean(ratios)) < 0.6
    assert max(ratios) < 3
