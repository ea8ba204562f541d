"""An agent makes the same trades however it is run. Random weights trade well enough for that."""

import functools
import gc
import json
import subprocess
import sys
import threading
from pathlib import Path

import attrs
import backtrader as bt
import numpy as np
import pandas as pd
import pytest

import tuneviz as tv
from tuneviz.agent.agent import Agent
from tuneviz.agent.backtest import Backtest
from tuneviz.envs.trading.backtrader_broker import run_in_backtrader
from tuneviz.envs.trading.tensors import MarketTensors
from tuneviz.learning.rollout import Actor
from tuneviz.market.features import feature_columns, with_features
from tuneviz.market.feed import bar_feed
from tuneviz.market.observation import fit_scaling, warm_up_bars
from tuneviz.market.samples import trends
from tuneviz.settings.env import Broker
from tuneviz.settings.space import Space

BARS = tv.read_bars(
    trends(700).assign(mood=np.where(np.arange(700) % 7, np.nan, np.arange(700) % 5))
)
FEW_BARS = BARS.iloc[:200]
LONG_MEMORY = {
    "below_peak": lambda bars: bars.close / bars.close.cummax(),
    "averages": lambda bars: pd.DataFrame(
        {"slow": bars.close.ewm(span=500).mean(), "all": bars.close.expanding(40).mean()}
    ).rdiv(bars.close, axis=0),
    "macd": functools.partial(bt.indicators.MACD, period_me2=50),
}


def cautious(before, after):
    return after.value - before.value - 1e-5 * abs(after.position) * after.price


DIRECT = {
    "trainer.kind": "direct",
    "env.actions": "sized",
    "env.observation": "multi_scale",
    "env.skip_frame": 3,
    "env.order_fee": 0.1,
    "policy.hidden_layers": (),
}
CASES = {
    "plain": {},
    "recurrent": {
        "settings": {
            "policy.kind": "stacked_lstm",
            "policy.previous_action": True,
            "policy.previous_reward": True,
            "env.observation": "ma_gradients",
            "env.reward": "differential_sharpe",
            "env.skip_frame": 3,
            "env.fill_delay": 5,
            "env.order_fraction": 0.45,
            "env.slippage": 1e-4,
        }
    },
    "features": {
        "settings": {
            "policy.previous_reward": True,
            "env.observation": "raw",
            "env.skip_frame": 4,
            "env.order_size": 70,
            "env.leverage": 2,
            "evaluation.greedy": False,
        },
        "features": LONG_MEMORY,
        "reward": cautious,
    },
    "direct": {"settings": DIRECT, "n_members": 3, "features": {"macd": LONG_MEMORY["macd"]}},
    "positions": {
        "settings": {
            "env.actions": "positions",
            "env.observation": "multi_scale",
            "env.fill_delay": 2,
        },
        "n_members": 2,
    },
    "column": {
        "settings": {"env.observation": "none", "env.skip_frame": 2},
        "features": {"m": "mood"},
    },
}


def make_agent(settings=None, features=None, reward=None, n_members=None):
    bars = with_features(BARS, features or {})
    values = Space({"env.skip_frame": 1, "env.commission": 1e-4} | (settings or {})).resolved({})
    env = Space({}).schema.build(values)["env"]
    agent = Agent(
        settings=values,
        weights=None,
        scaling=fit_scaling(bars, env.observation),
        bar_size=pd.Timedelta("1min"),
        features=features or {},
        feature_columns=tuple(feature_columns(bars)),
        warm_up=warm_up_bars(bars, env.observation, env.time_dim),
        seen=(pd.Timestamp("2019-01-01"), pd.Timestamp("2019-12-31")),
        reward=reward,
    )
    simulator = MarketTensors.of(bars, env, agent.scaling).simulator(env, 30, env.reward)
    network = Actor.of(agent.typed_settings.policy, simulator).network
    if n_members is None:
        return attrs.evolve(agent, weights=3 * network.initial_weights(np.random.default_rng(1)))
    members = [network.initial_weights(np.random.default_rng(seed)) for seed in range(n_members)]
    return attrs.evolve(
        agent, weights=np.stack(members) * (10 if agent.env.actions == "positions" else 50)
    )


@functools.cache
def agent_for(case):
    return make_agent(**CASES[case])


@pytest.fixture(autouse=True)
def own_trust(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


# A size is a float32, whose last digit depends on how many bars the network takes at once.
TOLERANCE = {"orders": 1e-6, "positions": 1e-6, "sized": 0.1}


def follow(agent, trader, bars):
    """Return the ledger of the decisions that the trader makes, one bar at a time."""
    decisions = [(trader.act(bar), trader.decision)[1] for bar in bars.itertuples()]
    return tv.simulate(bars, decisions, kind=agent.env.actions, **agent.account)


def assert_same_account(ledger, backtest):
    assert len(backtest.trades) >= 5
    ledger = ledger.loc[backtest.ledger.index]
    pd.testing.assert_frame_equal(
        ledger, backtest.ledger, rtol=0, atol=TOLERANCE[backtest.broker.actions], check_freq=False
    )


@pytest.mark.parametrize("case", CASES)
def test_bar_by_bar_it_makes_the_trades_of_the_backtest(case):
    agent = agent_for(case)
    assert_same_account(follow(agent, agent.trader(), BARS), agent.backtest(BARS))


@pytest.mark.parametrize("case", ["recurrent", "features", "direct"])
def test_history_stands_for_the_bars_before_the_start(case):
    agent, later = agent_for(case), BARS.iloc[400:]
    ledger = follow(agent, agent.trader(BARS.iloc[:400]), later)
    assert_same_account(ledger, agent.backtest(BARS, start=later.index[0]))


@pytest.mark.parametrize("case", ["plain", "recurrent", "features", "direct", "positions"])
def test_as_a_strategy_it_makes_the_trades_of_the_backtest(case):
    agent = agent_for(case)
    ledger, _ = run_in_backtrader(BARS, agent.env, agent.strategy(), {})
    assert_same_account(ledger, agent.backtest(BARS))


@pytest.mark.parametrize("has_hole", [False, True])
def test_leaving_out_bars_from_long_before_the_start_changes_no_trade(has_hole, monkeypatch):
    bars = tv.read_bars(trends(170_000)).assign(mood=4.0)
    bars.loc[bars.index[1:], "mood"] = np.nan if has_hole else 4.0
    agent = attrs.evolve(
        make_agent(DIRECT, {"m": "mood"}, n_members=3),
        scaling=fit_scaling(
            with_features(bars.assign(mood=np.arange(170_000) % 5), {"m": "mood"}), "multi_scale"
        ),
    )
    short = agent.backtest(bars, start=bars.index[-500])
    monkeypatch.setattr("tuneviz.agent.engine.MEMORY_BARS", len(bars))
    assert short.ledger["traded"].iloc[-1] > 0
    pd.testing.assert_frame_equal(short.ledger, agent.backtest(bars, bars.index[-500]).ledger)


class MoodFeed(bt.feeds.PandasData):
    lines = ("mood",)
    params = (("mood", -1),)


@pytest.mark.parametrize(
    ("case", "preload"), [("features", False), ("column", True), ("column", False)]
)
def test_it_takes_a_cerebros_extra_lines_and_bars_that_arrive_live(case, preload):
    agent, cerebro = agent_for(case), bt.Cerebro(stdstats=False, preload=preload)
    cerebro.adddata(MoodFeed(dataname=BARS))
    cerebro.addstrategy(agent.strategy())
    agent.set_up_broker(cerebro)
    cerebro.run()
    assert cerebro.broker.getvalue() == pytest.approx(
        agent.backtest(BARS).equity.iloc[-1], abs=1e-6
    )


def test_it_scales_to_the_cash_of_the_users_own_broker_and_never_piles_up_shorts():
    agent, cerebro = agent_for("plain"), bt.Cerebro(stdstats=False)
    cerebro.adddata(bar_feed(FEW_BARS))
    cerebro.broker.setcash(1e6)
    cerebro.addstrategy(agent.strategy())
    cerebro.run()
    expected = agent.backtest(FEW_BARS, start_cash=1e6, commission=0).equity.iloc[-1]
    assert cerebro.broker.getvalue() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("case", ["plain", "direct"])
def test_each_order_that_it_gives_can_be_paid_for_and_has_its_size(case):
    agent = agent_for(case)
    trader, backtest = agent.trader(), agent.backtest(FEW_BARS)
    given = [(trader.act(bar), trader.order) for bar in FEW_BARS.itertuples()]
    actions, orders = map(np.array, zip(*given[agent.warm_up : -1], strict=True))
    fills = np.diff(backtest.ledger["position"])
    assert orders == pytest.approx(fills, abs=1e-3)
    assert ((actions == "hold") == (fills == 0)).all()


def test_it_goes_by_the_real_account_when_told_of_it():
    trader = agent_for("plain").trader(BARS.iloc[:100])
    for time, bar in BARS.iloc[100:200].iterrows():
        trader.act({"time": time, "Close": bar.close}, holding=(-3.0, 99.0, 5000.0))
        assert trader.position == -3
        assert trader.order in (-3, 0, 3)


def test_a_ruined_agent_only_tries_to_get_out():
    agent = agent_for("plain").with_account(leverage=1000, order_fraction=900, commission=0)
    trader, backtest = agent.trader(), agent.backtest(FEW_BARS)
    actions = [trader.act(bar) for bar in FEW_BARS.itertuples()]
    ruin = FEW_BARS.index.get_loc(backtest.equity.le(0).idxmax())
    assert backtest.total_return == pytest.approx(-100)
    assert backtest.equity.iloc[-1] == 0
    assert set(actions[ruin:]) <= {"close", "hold"}
    assert (
        tv.simulate(FEW_BARS, actions, **agent.account)["value"].iloc[-1]
        == backtest.equity.iloc[-1]
    )


def test_an_indicators_thread_ends_with_its_trader():
    before = set(threading.enumerate())
    trader = agent_for("features").trader(BARS.iloc[:100])
    (thread,) = set(threading.enumerate()) - before
    del trader
    gc.collect()
    thread.join(30)
    assert not thread.is_alive()


def test_bars_that_do_not_suit_it_get_a_clear_error():
    agent, coarse = agent_for("plain"), tv.read_bars(BARS, resample="5min")
    for use in (
        agent.backtest,
        agent.trader,
        lambda bars: list(map(agent.trader().act, bars.itertuples())),
    ):
        with pytest.raises(tv.TunevizError, match="bars of 1 minute, and these are bars of 5 min"):
            use(coarse)
    with pytest.raises(tv.TunevizError, match="must see 31 bars"):
        agent.backtest(BARS.iloc[:20])
    with pytest.raises(tv.TunevizError, match="no column `mood`"):
        agent_for("column").backtest(BARS.drop(columns="mood"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": 300}, "must be a time"),
        ({"start": "2031-01-01"}, "nothing to trade"),
        ({"comission": 0}, "did you mean `commission`"),
        ({"commission": -1}, "at least 0"),
    ],
)
def test_bad_options_of_a_backtest_are_named(options, message):
    with pytest.raises(tv.TunevizError, match=message):
        agent_for("plain").backtest(BARS, **options)


def test_a_bad_bar_is_refused_and_leaves_the_trader_as_it_was():
    agent = agent_for("column")
    trader, actions = agent.trader(), []
    for place, (time, bar) in enumerate(BARS.iterrows()):
        if place == 50:
            for bad, message in [
                (BARS.iloc[49], "not after the last one"),
                (dict(bar), "dict with `time`"),
                (bar.close, "dict with `time`"),
                (dict(bar, time=time, low=np.nan), "prices above 0"),
                (bar.drop("mood"), "no `mood`"),
            ]:
                with pytest.raises(tv.TunevizError, match=message):
                    trader.act(bad)
        trader.act(bar)
        actions.append(trader.decision)
    assert_same_account(tv.simulate(BARS, actions, **agent.account), agent.backtest(BARS))


def test_a_backtest_says_when_the_agent_knows_the_bars():
    agent = attrs.evolve(agent_for("plain"), seen=(BARS.index[0], BARS.index[129]))
    assert "100 of the bars are from the period" in repr(agent.backtest(BARS))
    assert "flatters" not in repr(agent.backtest(BARS, start=BARS.index[130]))


def test_trades_and_costs_add_up_to_the_account():
    agent = agent_for("recurrent")
    backtest = agent.backtest(BARS)
    gain = backtest.equity.iloc[-1] - backtest.equity.iloc[0]
    assert backtest.trades["profit"].sum() == pytest.approx(gain)
    bars, position = backtest.bars, backtest.ledger["position"]
    free = position.shift() * (bars.open - bars.close.shift()) + position * (bars.close - bars.open)
    assert backtest.costs / 100 * agent.env.start_cash == pytest.approx(free.sum() - gain)


def test_a_trade_is_a_spell_on_one_side():
    ledger = pd.DataFrame(
        {"value": [10.0, 11, 13, 12, 15, 15, 14], "position": [0.0, 1, 2, -1, 0, 0, 3]},
        BARS.index[:7],
    )
    ledger["traded"] = (ledger["position"].diff().abs() * BARS["open"]).cumsum().fillna(0)
    trades = Backtest(BARS.iloc[:7], ledger, Broker(), 252).trades
    expected = [["long", 2, 2, 3], ["short", 1, 1, 2], ["long", 3, 1, -1]]
    assert trades[["side", "units", "bars", "profit"]].to_numpy().tolist() == expected
    assert trades["exit_time"].tolist() == [BARS.index[3], BARS.index[4], pd.NaT]
    assert Backtest(BARS.iloc[:7], ledger.assign(position=0.0), Broker(), 252).trades.empty


def test_a_stopped_trade_shows_the_stops_price():
    actions = ["buy", *["hold"] * 199]
    ledger = tv.simulate(FEW_BARS, actions, "backtrader", stop_loss=1e-3, take_profit=1e-3)
    (trade,) = Backtest(FEW_BARS, ledger, Broker(), 252).trades.itertuples()
    assert abs(trade.exit_price / trade.entry_price - 1) == pytest.approx(1e-3)


# Saving


class Stretch(bt.Indicator):
    lines = ("stretch",)
    params = (("period", 12),)

    def __init__(self):
        self.lines.stretch = self.data.close / bt.indicators.EMA(period=self.p.period)


def test_a_saved_agent_makes_the_same_trades_in_a_fresh_process(tmp_path):
    agent = make_agent(
        {"policy.kind": "lstm", "env.skip_frame": 4}, {**LONG_MEMORY, "m": "mood", "own": Stretch}
    )
    agent.save(tmp_path / "agent")
    BARS.to_parquet(tmp_path / "bars.parquet")
    script = (
        "import tuneviz as tv\n"
        "tv.load_agent('agent').backtest('bars.parquet').ledger.to_parquet('ledger.parquet')"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert_same_account(pd.read_parquet(tmp_path / "ledger.parquet"), agent.backtest(BARS))


def test_someone_elses_code_runs_only_with_trust(tmp_path, monkeypatch):
    agent = agent_for("features")
    folder = agent.save(tmp_path / "agent")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another user"))
    for partial in {}, {"features": LONG_MEMORY}:
        with pytest.raises(tv.TunevizError, match="trust=True"):
            tv.load_agent(folder, **partial)
    for way in {"features": LONG_MEMORY, "reward": cautious}, {"trust": True}:
        assert_same_account(
            tv.load_agent(folder, **way).backtest(BARS).ledger, agent.backtest(BARS)
        )


def test_column_features_need_no_code(tmp_path):
    folder = agent_for("column").save(tmp_path / "agent")
    assert sorted(file.name for file in folder.iterdir()) == ["agent.json", "weights.npy"]
    assert tv.load_agent(folder).features == {"m": "mood"}


def test_saving_overwrites_nothing_unasked_and_never_the_users_files(tmp_path):
    agent, other, folder = agent_for("features"), agent_for("plain"), tmp_path / "agent"
    agent.save(folder)
    (folder / "notes.txt").write_text("mine")
    agent.save(folder)
    with pytest.raises(tv.TunevizError, match="another agent"):
        other.save(folder)
    other.save(folder, overwrite=True)
    assert sorted(file.name for file in folder.iterdir()) == [
        "agent.json",
        "notes.txt",
        "weights.npy",
    ]
    (tmp_path / "agent.json").write_text("{}")
    for taken in tmp_path, folder / "notes.txt":
        with pytest.raises(tv.TunevizError, match="holds something else"):
            agent.save(taken, overwrite=True)
    assert (folder / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("weights.npy", lambda old: old[:-4], "weights.npy has changed"),
        ("agent.json", lambda old: old[:100], "damaged"),
        ("agent.json", lambda old: b"[]", "damaged"),
        ("agent.json", lambda old: old.replace(b'version": 2', b'version": 3'), "Upgrade tuneviz"),
    ],
)
def test_a_damaged_or_newer_agent_is_named(tmp_path, name, change, message):
    file = agent_for("plain").save(tmp_path / "agent") / name
    file.write_bytes(change(file.read_bytes()))
    with pytest.raises(tv.TunevizError, match=message):
        tv.load_agent(file.parent)


def test_every_setting_is_saved_so_that_no_later_default_matters(tmp_path):
    saved = json.loads((agent_for("plain").save(tmp_path / "agent") / "agent.json").read_text())
    assert saved["settings"].keys() == Space({}).resolved({}).keys()


def test_an_agent_saved_in_format_1_still_makes_its_trades():
    """The folder is never written again: it stands for the agents that users have saved."""
    agent = tv.load_agent(Path(__file__).parent / "agent_of_format_1")
    backtest = agent.backtest("sample:stock", start="2012-06-01")
    assert (len(backtest.trades), backtest.equity.iloc[-1]) == (21, pytest.approx(11479.1946))
