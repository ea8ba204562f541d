"""An agent on a basket finds what lies between assets, and trades alike however it is run."""

import json

import attrs
import backtrader as bt
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from typer.testing import CliRunner

import tuneviz as tv
from benchmarks.calibration import drive, tune_here
from tuneviz.agent.agent import Agent
from tuneviz.cli import app
from tuneviz.envs.trading.backtrader_broker import run_in_backtrader
from tuneviz.envs.trading.tensors import MarketTensors
from tuneviz.learning.rollout import Actor
from tuneviz.market.basket import assets_of
from tuneviz.market.features import with_features
from tuneviz.market.samples import basket
from tuneviz.settings.space import Space
from tuneviz.study.process import launch


def with_gaps(bars):
    """A has holidays, B is listed late, and C is delisted."""
    a, b, c, *_ = assets_of(bars).values()
    holidays = np.arange(len(a)) % 9 == 4
    return tv.read_bars({"A": a[~holidays], "B": b[len(b) // 4 :], "C": c[: -len(c) // 4]})


BARS = with_gaps(basket(n_bars=160))
CASES = {
    "direct": {
        "trainer.kind": "direct",
        "env.actions": "sized",
        "env.observation": "multi_scale",
        "env.skip_frame": 2,
        "env.max_net": 0.2,
        "env.spread": {"A": 1e-4, "*": 0},
        "env.funding_short": 0.5,
        "policy.hidden_layers": (),
    },
    "rules": {
        "env.observation": "raw",
        "env.time_dim": 8,
        "env.skip_frame": 3,
        "env.order_fraction": 0.4,
        "env.lot_size": 1,
        "env.stop_loss": 1e-3,
        "env.take_profit": 2e-3,
        "env.flat_by": "02:20",
        "policy.kind": "lstm",
        "policy.previous_reward": True,
    },
}


def stretch(bars):
    return bars["close"] / bars["close"].rolling(5).mean()


@pytest.fixture(scope="module", params=CASES)
def agent(request):
    """Random weights trade well enough."""
    values = Space({"env.commission": 1e-4} | CASES[request.param]).resolved({})
    features = {"stretch": stretch} if request.param == "direct" else {}
    bars = with_features(BARS, features)
    agent = Agent.trained_on(bars, values, weights=None, features=features)
    simulator = MarketTensors.of(bars, agent.env, agent.scaling).simulator(agent.env, 30, "profit")
    network = Actor.of(agent.typed_settings.policy, simulator).network
    gain = 40 if features else 3
    return attrs.evolve(agent, weights=gain * network.initial_weights(np.random.default_rng(5)))


def assert_same_account(ledger, backtest):
    assert backtest.trades.groupby("symbol").size().reindex(list("ABC")).min() >= 2
    ledger = ledger.loc[backtest.ledger.index]
    tolerance = 0.1 if backtest.broker.actions == "sized" else 1e-6
    pd.testing.assert_frame_equal(ledger, backtest.ledger, rtol=0, atol=tolerance, check_freq=False)


def test_bar_by_bar_it_makes_the_trades_of_the_backtest(agent):
    trader, backtest, rows = agent.trader(BARS[:30]), agent.backtest(BARS, BARS.index[30]), []
    for _, bar in BARS[30:].iterrows():
        actions = trader.act(bar)
        rows.append(trader.decision)
        if agent.env.has_exits:
            held = backtest.ledger["position"].loc[bar.name]
            assert trader.position == held.to_dict()
            for symbol, units in held[held != 0].items():
                if bar.name >= pd.Timestamp("2020-01-06 02:18"):
                    assert actions[symbol] == "close"
                elif not trader.order[symbol]:
                    assert units * (trader.target_price[symbol] - trader.stop_price[symbol]) > 0
    ledger = tv.simulate(BARS[30:], rows, kind=agent.env.actions, **agent.account)
    assert_same_account(ledger, backtest)


def test_as_a_strategy_it_makes_the_trades_of_the_backtest(agent):
    ledger, _ = run_in_backtrader(BARS, agent.env, agent.strategy(), {})
    assert_same_account(ledger, agent.backtest(BARS))


def test_later_bars_of_any_asset_change_no_earlier_trade(agent):
    whole, early = agent.backtest(BARS).ledger, agent.backtest(BARS[:100]).ledger
    pd.testing.assert_frame_equal(early, whole.loc[early.index], rtol=0, atol=1e-6)


def test_it_is_saved_and_finds_its_assets_in_a_long_table(agent, tmp_path):
    long = BARS.stack().dropna().sort_index(level="symbol", ascending=False).reset_index()
    long.to_csv(tmp_path / "long.csv", index=False)
    loaded = tv.load_agent(agent.save(tmp_path / "agent"))
    assert loaded.scaling == agent.scaling
    assert_same_account(loaded.backtest(tmp_path / "long.csv").ledger, agent.backtest(BARS))


@pytest.mark.parametrize("agent", ["direct"], indirect=True)
def test_a_signal_is_the_traders_order_for_each_asset(agent):
    agent = attrs.evolve(agent, seen=tuple(BARS.index[[0, 63]]))
    trader, orders = agent.trader(BARS[:63]), []
    for row in range(63, 70):
        trader.act(BARS.iloc[row])
        signal = agent.signal(BARS[: row + 1])
        held = {symbol: units - signal.order[symbol] for symbol, units in signal.units.items()}
        if row % 2:  # it decides
            assert held == pytest.approx(trader.position, abs=1e-3)
        assert signal.order == pytest.approx(trader.order, rel=0.01, abs=0.01)
        orders += signal.order.values()
    assert any(orders)


def test_the_command_line_signals_from_a_long_table_or_a_file_for_each(agent, tmp_path):
    def say(*arguments):
        command = ["signal", *map(str, (tmp_path / "agent", *arguments))]
        return CliRunner().invoke(app, command, catch_exceptions=False).output

    agent.save(tmp_path / "agent")
    BARS.stack().dropna().to_csv(tmp_path / "long.csv")
    for symbol, own in assets_of(BARS).items():
        own.to_csv(tmp_path / f"{symbol}=X.csv")
    pairs = [f"{symbol}={tmp_path / symbol}=X.csv" for symbol in "CBA"]
    for files in [tmp_path / "long.csv"], pairs:
        share = json.loads(say(*files, "--json"))["share"]
        assert share == pytest.approx(agent.signal(BARS).share, abs=1e-6)
    assert [line[:4] for line in say(*pairs).splitlines()] == ["Afte", "  A:", "  B:", "  C:"]
    with pytest.raises(tv.TunevizError, match="no symbol `A`"):
        say(*pairs[:2])


def test_bars_of_other_assets_get_a_clear_error(agent):
    with pytest.raises(tv.TunevizError, match="lack C"):
        agent.backtest(tv.read_bars(BARS, symbols=["A", "B"]))
    with pytest.raises(tv.TunevizError, match="does not trade `D`"):
        agent.trader().act({"time": "2020-01-06", "D": {"close": 1.0}})
    cerebro = bt.Cerebro()
    cerebro.adddata(bt.feeds.PandasData(dataname=assets_of(BARS)["A"]), name="A")
    cerebro.addstrategy(agent.strategy())
    with pytest.raises(tv.TunevizError, match="name='B'"):
        cerebro.run()


def test_gymnasiums_checker_passes():
    check_env(tv.TradingEnv(BARS, {"env.time_dim": 4}), skip_render_check=True)


@pytest.fixture(scope="module")
def planted():
    return basket(n_bars=40_000, pull=0.02, seed=3)


@pytest.fixture(scope="module")
def study(planted, tmp_path_factory):
    experiment = tv.Experiment(planted[:20_000], method=tv.PBT(population=4), steps=256_000)
    return tune_here(experiment, tmp_path_factory.mktemp("basket"))


def test_the_default_search_earns_what_a_trader_who_knows_the_spreads_does(study, planted):
    prices = np.log(planted["close"])
    held = -prices.sub(prices.mean(axis=1), axis=0)
    gains = (held.shift() * planted["close"].pct_change() - 1e-4 * held.diff().abs()).sum(axis=1)
    fresh = study.best().backtest(planted, start=planted.index[20_000])
    assert fresh.sharpe / fresh.bars_per_year**0.5 > 0.7 * gains.mean() / gains.std() > 0.07
    assert np.abs(fresh.shares_held).mean() < 0.25 * fresh.weights.abs().sum(axis=1).mean()
    assert fresh.profits.sum() == pytest.approx(fresh.equity.iloc[-1] - 10_000)


def test_the_verdict_and_the_report_are_the_baskets(study, tmp_path):
    verdict = study.verdict()
    assert verdict.edge
    assert verdict.backtrader_gap < 1e-9
    close = verdict.backtest.bars["close"]
    held = 100 * ((close.iloc[-1] / close.iloc[0]).mean() / (1 + 1e-4) - 1)
    assert verdict.table.loc["Equal-weight basket", "return"] == pytest.approx(held)
    page = study.report(tmp_path / "report.html").read_text()
    assert all(title in page for title in ("Weights", "Profit by asset"))


def test_a_refit_and_a_warm_start_keep_to_the_same_symbols(study, planted, monkeypatch, tmp_path):
    monkeypatch.setattr(launch, "launch", lambda *_: None)

    def warm(bars):
        return tv.Experiment(bars, method=tv.Random(1), steps=1, start_from=study)

    fewer, lone = tv.read_bars(planted, symbols="A, B, C"), assets_of(planted)["A"]
    with pytest.raises(tv.TunevizError, match="no symbol `D`"):
        study.refit(fewer)
    more = assets_of(planted) | {"E": lone}
    for bars, fault in (fewer, "lack D"), (lone, "lack A and 3 more"), (more, "add E"):
        with pytest.raises(tv.TunevizError, match=f"a basket of 4, and these bars {fault}"):
            warm(bars).start(tmp_path)
    agent = drive(study.refit(planted[:24_000].stack().reset_index())).best()
    assert (agent.symbols, agent.seen[1]) == (tuple("ABCD"), planted.index[23_999])
    reordered = warm(tv.read_bars(planted[:24_000], symbols="D, C, B, A"))
    with pytest.warns(UserWarning, match="flatters"):
        started = tune_here(reordered, tmp_path)
    assert started.progress().best_score > 0.5 * study.progress().best_score


def test_each_fold_of_a_basket_finds_the_spreads(planted, tmp_path):
    experiment = tv.Experiment(planted[:20_000], {"evaluation.folds": 2}, tv.Random(1), 128_000)
    study = tune_here(experiment, tmp_path)
    assert study.results()["score"].min() > 0
    assert study.verdict(cross_check=False).edge


@pytest.mark.parametrize(
    "settings",
    [
        {"trainer.num_minibatches": 2, "trainer.num_envs": 8, "env.actions": "positions"},
        {"trainer.kind": "dqn"},
    ],
)
def test_the_other_learners_train_on_a_basket(train, settings):
    result, _ = train(settings | {"policy.hidden_layers": [8]}, BARS, steps=640)
    assert result.error is None
    assert result.metrics["trades"] > 0


class Pair(bt.Strategy):
    params = (("peek", 0),)

    def next(self):
        a, b = self.getdatabyname("A"), self.getdatabyname("B")
        if len(b) > 1 and len(a) < a.buflen() and not self.getposition(a):
            is_cheap = a.close[self.p.peek] / a.close[-1] < b.close[0] / b.close[-1]
            (self.buy if is_cheap else self.sell)(a)
            (self.sell if is_cheap else self.buy)(b)
        else:
            self.close(a)
            self.close(b)


def test_a_users_strategy_gets_every_feed_and_may_not_look_ahead(train):
    result, _ = train({}, with_gaps(basket(n_bars=400)), strategy=Pair)
    assert result.error is None
    assert result.metrics["trades"] > 40
    assert result.metrics["refused_orders"] == 0
    result, _ = train({"strategy.peek": 1}, BARS, strategy=Pair)
    assert "looks ahead" in result.error
