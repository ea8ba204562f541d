"""Verdicts, winners and retraining, on real studies that are driven in this process."""

import shutil

import backtrader as bt
import numpy as np
import pandas as pd
import pytest

import tuneviz as tv
from benchmarks.calibration import drive, tune_here
from tuneviz.market.samples import made_up_bars, trends
from tuneviz.study.analysis.retraining import Retraining, retrainings
from tuneviz.study.analysis.verdict import is_judged, unsealings

RNG = np.random.default_rng(0)
# A trend that reverses every 40 bars on average, so that the test period holds enough trades.
TREND = 0.6 * np.cumprod(np.where(RNG.random(6000) < 1 / 40, -1, 1))
BARS = made_up_bars(5e-4 * np.cumsum(RNG.normal(size=6000) + TREND), RNG)
TEST_START = 4800


def experiment(data=BARS, **changes):
    settings = {"env.skip_frame": 2, "trainer.opt_learn_rate": tv.LogUniform(5e-3, 1e-2)}
    arguments = {"settings": settings, "method": tv.Random(2), "steps": 25_600}
    return tv.Experiment(data, segment_steps=12_800, **arguments | changes)


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    return tune_here(experiment(), tmp_path_factory.mktemp("tuned"))


@pytest.fixture
def study(tuned, tmp_path):
    """A copy whose test period is still sealed."""
    return tv.Study.open(shutil.copytree(tuned.folder, tmp_path / "study"))


def test_a_planted_edge_is_found_and_backtrader_agrees(study):
    verdict = study.verdict()
    assert verdict.edge is True
    assert verdict.sentence.startswith("Evidence of an edge: on 1,200 test bars")
    assert verdict.backtrader_gap < 1e-12
    assert 0 < verdict.sharpe_interval[0] < verdict.test_sharpe < verdict.sharpe_interval[1]
    assert (verdict.n_checkpoints, verdict.looks, verdict.warnings) == (4, 1, [])
    assert verdict.deflated_sharpe > 0.95
    assert "no future profit" in str(verdict)
    table = verdict.table
    assert (
        table.loc["Winner", "return"] == verdict.test_return > table.loc["Random trading", "return"]
    )
    doubled = table.loc["Winner, at twice the costs"]
    assert doubled["costs"] / table.loc["Winner", "costs"] == pytest.approx(2, rel=0.1)
    later = verdict.stresses["Winner, filled a bar later"].trades["entry_time"][0]
    assert later - verdict.backtest.trades["entry_time"][0] == pd.Timedelta("1min")


def test_the_test_bars_change_the_verdict_and_nothing_before_it(study, tmp_path):
    noise = trends(6000, strength=0, seed=5).iloc[TEST_START:]
    joined = noise * (BARS["close"].iloc[TEST_START - 1] / noise["open"].iloc[0])
    other = tune_here(experiment(pd.concat([BARS[:TEST_START], joined])), tmp_path / "other")
    assert other.results()["score"].tolist() == study.results()["score"].tolist()
    assert other.best().scaling == study.best().scaling
    assert other.verdict().edge is False


def test_the_agent_taken_away_is_the_one_that_was_scored_and_judged(study, tmp_path):
    agent = tv.load_agent(study.best().save(tmp_path / "agent"))
    judged = study.verdict(cross_check=False).phases[0]
    again = agent.backtest(BARS, start=BARS.index[TEST_START])
    assert again.ledger.equals(judged.ledger)
    assert again.n_seen == 0
    assert sorted(trial for trial, _ in agent.origin["committee"]) == [0, 1]
    validation = [agent.backtest(BARS[:4740], BARS.index[row]).sharpe for row in (3600, 3601)]
    told = study.verdict(cross_check=False).selection.winner_sharpe
    assert told == pytest.approx(np.mean(validation), rel=2e-3)
    assert [study.best(trial).origin["trial"] for trial in (0, 1)] == [0, 1]


def test_the_verdict_covers_every_first_bar_and_states_its_costs(study):
    verdict, agent = study.verdict(cross_check=False), study.best()
    returns = [agent.backtest(BARS, BARS.index[TEST_START + n]).total_return for n in (0, 1)]
    assert verdict.return_range == pytest.approx((min(returns), max(returns)))
    assert verdict.test_return == pytest.approx(min(returns))
    assert "at 1 bp commission" in verdict.scope
    start = BARS.index[TEST_START + np.argmin(returns)]
    at_break_even = agent.backtest(BARS, start, commission=verdict.break_even_cost)
    assert abs(at_break_even.total_return) < 0.05 * verdict.test_return
    assert "Break-even cost" in str(verdict)


def test_a_report_does_not_trade_the_test_period_again(study, monkeypatch, tmp_path):
    reason = study.verdict().ruling.reason
    monkeypatch.delattr("tuneviz.agent.engine.Backtester")
    assert reason[:40] in study.report(tmp_path / "report.html").read_text()


def test_backtrader_repeats_only_the_start_of_a_long_test_and_says_so(study, monkeypatch):
    monkeypatch.setattr("tuneviz.evidence.verdict.MAX_CROSS_CHECKED", 500)
    verdict = study.verdict()
    assert verdict.backtrader_gap < 1e-12
    assert "Given the same orders on the first 500 bars" in str(verdict)


def test_nothing_in_the_kernel_goes_to_a_gpu(study, request):
    import tensorflow as tf

    tf.config.set_soft_device_placement(False)
    request.addfinalizer(lambda: tf.config.set_soft_device_placement(True))
    # There is no such device, so whatever would follow the default fails.
    with tf.device("/GPU:99"):
        with pytest.raises(Exception, match="GPU:99"):
            tf.ones(1) + 1
        assert study.verdict().edge
        assert tv.simulate(BARS[:2], ["buy", "hold"], order_size=1)["position"].iloc[-1] == 1
        env = tv.TradingEnv(BARS)
        env.reset(seed=0)
        assert env.step(1)[-1]["position"] > 0


def test_showing_a_verdict_again_is_no_look(study):
    first = study.verdict(cross_check=False)
    second = tv.Study.open(study.folder).verdict(cross_check=False)
    assert (second.sentence, second.looks, second.warnings) == (first.sentence, 1, [])
    assert [(look["trial"], look["segment"]) for look in unsealings(study)] == [first.winner]


def test_other_studies_of_the_same_bars_count_even_if_the_file_has_changed(study, tmp_path):
    def looks(bars, name):
        return tune_here(experiment(bars, seed=1), tmp_path / name).verdict(cross_check=False).looks

    study.verdict(cross_check=False)
    assert looks(trends(6000, strength=0.5, seed=3), "another market") == 1
    later = trends(6500, strength=0.5, seed=4).iloc[6000:]
    grown = pd.concat([BARS, later * (BARS["close"].iloc[-1] / later["open"].iloc[0])])
    assert looks(grown * 0.97, "grown and adjusted") == 2


def test_backtesting_other_trials_on_the_test_bars_counts(study):
    study.best(0).backtest(BARS[:4740])
    study.best().backtest(BARS)
    assert study.verdict(cross_check=False).looks == 1
    for trial in 0, 1, 1:
        study.best(trial).backtest(BARS)
    assert study.verdict(cross_check=False).ruling.threshold == 0.01 / 3


def test_a_new_winner_after_more_budget_meets_a_higher_bar(launches, tmp_path):
    study = tune_here(experiment(steps=1280, method=tv.Random(1)), tmp_path)
    first = study.verdict(cross_check=False)
    assert is_judged(study)
    study.add_budget(steps=25_600)
    assert not is_judged(drive(study))
    second = study.verdict(cross_check=False)
    assert second.winner != first.winner
    assert second.ruling.threshold == first.ruling.threshold / 2
    assert "2 different winners" in str(second)


def test_a_running_study_stays_sealed(study, monkeypatch):
    monkeypatch.setattr(tv.Study, "status", "running")
    with pytest.raises(tv.TunevizError, match="still running"):
        study.verdict()
    assert unsealings(study) == []


def test_a_replay_reports_each_seed_and_shares_the_seal(study, launches):
    replay = Retraining(drive(study.replay(seeds=2)))
    assert replay.table()["seed"].tolist() == [0, 1]
    assert "2 fresh seeds" in replay.sentence
    assert [each.study.folder for each in retrainings(study)] == [replay.study.folder]
    replay.study.verdict(cross_check=False)
    assert study.verdict(cross_check=False).looks == 2


@pytest.mark.parametrize("rolling", [False, True])
def test_folds_follow_each_other_and_stop_short_of_the_test(study, launches, rolling):
    walk = study.walk_forward(folds=3, rolling=rolling)
    assert walk.table().empty
    assert "0 of" in repr(walk)
    drive(walk.study)
    table = walk.table()
    starts, ends = (BARS.index.get_indexer(table[name]) for name in ("start", "end"))
    assert (starts.tolist(), ends.tolist()) == ([2400, 3180, 3960], [3179, 3959, 4739])
    assert table["train_bars"].tolist() == ([2340] * 3 if rolling else (starts - 60).tolist())
    assert f"made money in {(table['return'] > 0).sum()};" in walk.sentence
    assert unsealings(study) == []


@pytest.mark.parametrize(
    ("folds", "need"), [(0, "at least 1"), (2.5, "a whole number"), (200, "from 1 to 117")]
)
def test_impossible_folds_are_refused_before_anything_starts(study, launches, folds, need):
    with pytest.raises(tv.TunevizError, match=f"folds` must be {need}"):
        study.walk_forward(folds=folds)
    assert launches == []


def test_a_strangers_features_are_needed_for_new_bars_but_not_for_the_verdict(
    tmp_path, monkeypatch
):
    features = {"run": lambda bars: np.log(bars.close).diff(20)}
    settings = {"env.observation": "none"}
    arguments = {
        "settings": settings,
        "features": features,
        "method": tv.Random(1),
        "steps": 12_800,
    }
    study = tune_here(experiment(**arguments), tmp_path / "study")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another user"))
    judged = study.verdict(cross_check=False).phases[0]
    with pytest.raises(tv.TunevizError, match="trust=True"):
        study.best()
    again = study.best(trust=True).backtest(BARS, start=BARS.index[TEST_START])
    assert again.ledger.equals(judged.ledger)


class Momentum(bt.Strategy):
    params = (("period", 10), ("idle", False))

    def next(self):
        if len(self) > self.p.period and not self.p.idle:
            rising = self.data.close[0] > self.data.close[-self.p.period]
            if rising != bool(self.position):
                (self.buy if rising else self.close)()


@pytest.mark.parametrize(
    ("idle", "words"), [(False, "Evidence of an edge"), (True, "the winner never trades")]
)
def test_a_backtrader_strategy_gets_a_verdict_too(tmp_path, idle, words):
    settings = {"strategy.period": tv.Choice([3, 4]), "strategy.idle": idle}
    tuning = tv.Experiment(
        trends(3000, strength=0.6, seed=2), settings, tv.Grid(repeats=1), strategy=Momentum
    )
    study = tune_here(tuning, tmp_path)
    verdict = study.verdict()
    assert words in str(verdict)
    assert list(verdict.stresses) == ["Winner, at twice the costs"]
    assert words.split()[-1] in verdict._repr_html_()
    with pytest.raises(tv.TunevizError, match="Only trading agents"):
        study.best()


def test_other_problems_are_pointed_to_a_replay(walk, drive, tmp_path):
    study = drive(walk().start(tmp_path))
    for ask in study.verdict, study.walk_forward:
        with pytest.raises(tv.TunevizError, match=r"on your trainer.*study.replay"):
            ask()
