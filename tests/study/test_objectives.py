"""Folds, seeds, metrics, limits and the front."""

import runpy

import backtrader as bt
import numpy as np
import pandas as pd
import pytest

import tuneviz as tv
from benchmarks.calibration import tune_here
from tuneviz.market.samples import made_up_bars, trends
from tuneviz.search.events import Segment, SegmentId

RNG = np.random.default_rng(0)
TREND = 0.6 * np.cumprod(np.where(RNG.random(6000) < 1 / 40, -1, 1))
BARS = made_up_bars(5e-4 * np.cumsum(RNG.normal(size=6000) + TREND), RNG)
SEARCHED = {"env.skip_frame": 2, "trainer.opt_learn_rate": tv.LogUniform(3e-3, 1e-2)}


def experiment(data=BARS, method=None, **evaluation):
    settings = SEARCHED | {f"evaluation.{name}": value for name, value in evaluation.items()}
    return tv.Experiment(data, settings, method or tv.Random(4), 25_600, 12_800)


def run(point=None, data=BARS, **evaluation):
    problem = (made := experiment(data, **evaluation)).at_usual_costs(bars := made.load_bars())
    point = {"trainer.opt_learn_rate": 0.01} | (point or {})
    segment = Segment(id=SegmentId(0, 0), point=point, steps=12_800, seed=0)
    return problem.problem.on_bars(bars).run(segment, None)


def worst_bar(backtest):
    return -100 * backtest.returns.min()


worst_bar.higher_is_better = False


def test_a_trial_is_the_mean_of_its_folds_and_seeds_each_as_if_it_ran_alone():
    result, state = run(folds=2, seeds=2)
    alone, own = run(validation_start=0.4, test_start=3630 / 6000)
    assert result.replicates[0] == alone.values
    np.testing.assert_array_equal(state["weights"][0], own["weights"])
    assert len({each.tobytes() for each in state["weights"]}) == len(result.replicates) == 4
    assert result.score == pytest.approx(np.mean(result.replicates))
    assert result.metrics["fold_1_score"] == pytest.approx(np.mean(result.replicates[2:]))
    growth = sum(np.log1p(result.metrics[f"fold_{n}_validation_return"] / 100) for n in (0, 1))
    assert (len(result.subscores), sum(result.subscores)) == (16, pytest.approx(growth, rel=1e-2))


@pytest.mark.parametrize("rolling", [False, True])
def test_no_fold_depends_on_a_later_bar(rolling):
    def changed_from(row):
        noise = trends(6000, strength=0, seed=5).iloc[row:]
        bars = pd.concat([BARS[:row], noise * BARS["close"].iloc[row - 1] / noise["open"].iloc[0]])
        return run(data=bars, folds=3, rolling=rolling)[0].replicates

    scores = run(folds=3, rolling=rolling)[0].replicates
    assert changed_from(4800) == scores
    assert (later := changed_from(3960))[:2] == scores[:2]
    assert later[2] != scores[2]
    assert len(experiment(folds=3).problem.on_bars(BARS).bars) == 4800


def test_pbt_copies_every_fold_and_the_last_folds_seeds_trade_on(tmp_path):
    study = tune_here(experiment(method=tv.PBT(population=4), folds=2, seeds=2), tmp_path)
    assert study.results()["error"].isna().all()
    assert study.results().eval("trial != parent_trial").any()
    trial = study.winner().trial
    agent, weights = study.best(trial), study.state(study.winner())["weights"]
    np.testing.assert_array_equal(agent.weights, weights[2:])
    assert agent.seen == (BARS.index[0], BARS.index[4739])
    assert study.backtest(trial).bars.index[0] == BARS.index[3570]
    verdict = study.verdict()
    assert (verdict.edge, len(verdict.backtest.bars)) == (True, 1200)
    assert verdict.backtrader_gap < 1e-9


def test_each_metric_is_the_backtests_own_figure_and_knows_its_direction(tmp_path):
    metrics = ["sortino", "calmar", "turnover", worst_bar]
    settings = {"env.skip_frame": 1, "evaluation.metric": metrics}
    study = tune_here(tv.Experiment(BARS, settings, tv.Random(1), 12_800, 12_800), tmp_path)
    test, point = study.backtest(), study.pareto().iloc[0]
    returns, per_year = test.equity.pct_change().dropna(), test.bars_per_year
    years, fall = len(returns) / per_year, (1 - test.equity / test.equity.cummax()).max()
    assert point[["sortino", "calmar", "turnover", "worst_bar"]].tolist() == pytest.approx(
        [
            returns.mean() / (returns.clip(upper=0) ** 2).mean() ** 0.5 * per_year**0.5,
            np.log(test.equity.iloc[-1] / test.equity.iloc[0]) / years / fall,
            (test.ledger["traded"].diff() / test.equity.shift()).sum() / years,
            -100 * returns.min(),
        ]
    )
    assert np.sign(study.segment_results()[0, 0].values).tolist() == [1, 1, -1, -1]
    exported = runpy.run_path(study.export(tmp_path / "tune.py"))["experiment"]
    assert exported.settings["evaluation.metric"][-1] == "min:worst_bar"
    assert exported.metrics["worst_bar"](test) == worst_bar(test)


def test_the_front_holds_what_nothing_beats_and_a_chosen_point_is_tested(launches, tmp_path):
    settings = SEARCHED | {"trainer.sparsity": tv.Uniform(0, 8)}
    settings["evaluation.metric"] = ["sharpe", "turnover"]
    study = tune_here(tv.Experiment(BARS, settings, tv.Random(6), 25_600, 12_800), tmp_path)
    front, results = study.pareto(), study.results()
    assert list(front)[:5] == ["trial", "segment", "steps", "sharpe", "turnover"]
    scores = results[["score", "score_2"]]
    unbeaten = {
        (row.trial, row.segment)
        for row, own in zip(results.itertuples(), scores.to_numpy(), strict=True)
        if not ((scores >= own).all(axis=1) & (scores > own).any(axis=1)).any()
    }
    ids = list(zip(front.trial, front.segment, strict=True))
    assert set(ids) == unbeaten
    assert 1 < len(front) < len(results)
    assert front["turnover"].is_monotonic_decreasing
    assert study.winner() == ids[0]
    assert all(study.state(id) for id in ids)
    study.choose(ids[-1])
    verdict = tv.Study.open(tmp_path).verdict(cross_check=False)
    assert (verdict.winner, verdict.n_members) == (ids[-1], 1)
    study.choose(None)
    assert study.verdict(cross_check=False).looks == 2
    with pytest.raises(tv.TunevizError, match="not among"):
        study.choose(next(id for id in study.segments() if id not in unbeaten))


def test_a_limit_rules_results_out_visibly_and_they_cannot_win(tmp_path):
    free = tune_here(experiment(), tmp_path / "free").results()
    limit = free.loc[free["score"].idxmax(), "max_drawdown"] * 0.999
    study = tune_here(experiment(max_drawdown=limit), tmp_path / "limited")
    results = study.results()
    assert results["ruled_out"].tolist() == (free["max_drawdown"] > limit).tolist()
    assert results["score"].isna().tolist() == results["ruled_out"].tolist()
    assert 0 < results["ruled_out"].sum() < len(results)
    assert study.progress().best_score == free["score"][free["max_drawdown"] <= limit].max()
    assert study.progress().segments_failed == 0


def test_when_all_is_ruled_out_there_is_no_winner(tmp_path):
    study = tune_here(experiment(method=tv.PBT(population=2), max_turnover=1e-3), tmp_path)
    assert study.pareto().empty
    with pytest.raises(tv.TunevizError, match="no score within the limits"):
        study.verdict()


def test_doing_nothing_does_not_win_a_search_for_the_least_drawdown():
    active, idle = (run({"env.no_trade_band": band}, metric="drawdown")[0] for band in (0.05, 1.0))
    assert active.score == -active.metrics["max_drawdown"] < 0
    assert idle.metrics["max_drawdown"] == 0
    assert idle.excess
    assert idle.score < active.score


def test_a_strategy_has_folds_and_metrics_too(train):
    class Hold(bt.Strategy):
        def next(self):
            if not self.position:
                self.buy()

    settings = {"evaluation.folds": 2, "evaluation.metric": ["return", worst_bar]}
    result, _ = train(settings, BARS, strategy=Hold)
    assert np.shape(result.replicates) == (2, 2)
    assert result.values[1] == -result.metrics["own_worst_bar"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"evaluation.metric": ["sharp"]}, "did you mean `sharpe`"),
        ({"evaluation.metric": ["sharpe", "sharpe"]}, "different metrics"),
        ({"evaluation.metric": "max:mine"}, "`mine`, which `metrics` lacks"),
        ({"evaluation.folds": 200}, "from 1 to 117"),
        ({"evaluation.folds": 2, "env.kind": "toy_mdp"}, "only for trading"),
    ],
)
def test_what_cannot_be_scored_is_refused_at_the_start(tmp_path, settings, message):
    with pytest.raises(tv.TunevizError, match=message):
        tv.Experiment(BARS, settings).start(tmp_path)


def test_yaml_takes_dates_lists_and_limits(tmp_path):
    (file := tmp_path / "tune.yaml").write_text(
        "settings:\n  evaluation: {test_start: 2019-05-01, metric: [sharpe, turnover], folds: 3,\n"
        "    max_drawdown: 20}"
    )
    loaded = tv.Experiment.load(file)
    assert (loaded.space.n_objectives, loaded.space.evaluation().test_start) == (2, "2019-05-01")
    again = runpy.run_path(loaded.export(tmp_path / "tune.py"))["experiment"]
    assert again == loaded
    assert tv.Experiment.load(loaded.export(tmp_path / "again.yaml")) == loaded
