"""How much of a planted edge the default search earns, beside ridge regression.

    python benchmarks/edge.py [--markets five|others|aside|none] [--preset NAME] [--peer]
    python benchmarks/edge.py --real FILE [FILE ...]

Each search is a real study, driven in this process. Its winner trades fresh bars of the same law.
The figure is its Sharpe ratio after costs, as a share of the limit: that of a trader who knows the
law but not the future, with the best of several no-trade bands.
"""

import argparse
import os
import time

import markets
import numpy as np
import pandas as pd
import peer_search
from calibration import scratch_study

import tuneviz as tv
from tuneviz.cluster.environment import worker_environment
from tuneviz.cluster.scratch import compile_cache
from tuneviz.evidence.performance import timing_gains
from tuneviz.evidence.rule import FALSE_ALARM_RATE
from tuneviz.evidence.significance import chance_of_gain
from tuneviz.settings.evaluation import Evaluation
from tuneviz.settings.presets import PRESETS

GROUPS = {
    "five": markets.FIVE,
    "others": markets.OTHERS,
    "aside": markets.KEPT_ASIDE,
    "none": markets.NO_EDGE,
}
BANDS = (0.0, 0.05, 0.1, 0.2, 0.35, 0.5, 0.8)
"""In standard deviations of the signal."""


def banded(signal, bands):
    """Return `[bar, band]`: the position that moves only as far as the edge of each band."""
    signal, positions = (signal / (signal.std() or 1)).tolist(), []
    for band in bands:
        held, path = 0.0, []
        for wanted in signal:
            held = wanted - band if held < wanted - band else min(held, wanted + band)
            path.append(held)
        positions.append(path)
    return np.array(positions).T


def gains(positions, returns, commission):
    turnover = np.abs(np.diff(positions, axis=0, prepend=0 * positions[:1]))
    return positions[:-1] * returns[1:, None] - commission * turnover[:-1]


def sharpe(gains):
    return gains.mean(axis=0) / np.maximum(gains.std(axis=0), 1e-300)


def ridge(bars, returns, periods, market):
    """Trends over five spans and the times of day and week; validation picks penalty and band."""
    days = (bars.index - bars.index[0]) / pd.Timedelta("1D")
    spans = [s for s in (1, 4, 16, 64, 256, 1024) if s <= len(periods.train) / 12]
    inputs = [markets.standardised_mean(returns / market.volatility, span) for span in spans]
    inputs += [
        f(2 * np.pi * days * k) * 2**0.5 for k in (1 / 7, 2 / 7, 1, 2, 3) for f in (np.sin, np.cos)
    ]
    inputs = np.column_stack(inputs)
    x, y = inputs[: periods.train.stop - 1], returns[1 : periods.train.stop]
    varies = x.std(axis=0) > 1e-6
    inputs, x, rows = (
        inputs[:, varies],
        x[:, varies],
        slice(periods.validation.start, periods.validation.stop),
    )
    tried = []
    for penalty in 0.01, 0.1, 0.3, 1, 3, 10:
        weights = np.linalg.solve(x.T @ x / len(x) + penalty * np.eye(x.shape[1]), x.T @ y / len(x))
        scores = sharpe(
            gains(banded(inputs[rows] @ weights, BANDS), returns[rows], market.commission)
        )
        tried.append((scores.max(), BANDS[scores.argmax()], weights))
    _, band, weights = max(tried, key=lambda each: each[0])
    fresh = slice(market.n_bars, None)
    return sharpe(
        gains(banded(inputs[fresh] @ weights, [band]), returns[fresh], market.commission)
    )[0]


def informed(ideal, returns, periods, market):
    """Return the limit, and whether that trader's own test period would show an edge."""
    fresh, test = slice(market.n_bars, None), slice(periods.test.start, periods.test.stop)
    scores = sharpe(gains(banded(ideal[fresh], BANDS), returns[fresh], market.commission))
    held = banded(ideal[test], [BANDS[scores.argmax()]])
    profit = gains(held, returns[test], market.commission)[:, 0]
    timing = timing_gains(profit, held[:-1, 0], returns[test][1:])
    return scores.max(), max(map(chance_of_gain, (profit, timing))) < FALSE_ALARM_RATE


def drawn(market, seed, n_fresh):
    """Return the bars, fresh ones included, their returns, the ideal signal and the periods."""
    bars, ideal = market.draw(seed, min(n_fresh, 10 * market.n_bars))
    returns = bars["close"].pct_change().fillna(0).to_numpy()
    return bars, returns, ideal, Evaluation().periods(bars.iloc[: market.n_bars])


def measure(market, seed, settings, n_fresh, peer=False):
    bars, returns, ideal, periods = drawn(market, seed, n_fresh)
    own, settings = bars.iloc[: market.n_bars], settings | {"env.commission": market.commission}
    started = time.process_time()
    with scratch_study(tv.Experiment(own, settings, seed=seed)) as study:
        seconds = time.process_time() - started
        verdict = study.verdict(cross_check=False)
        fresh = study.best().backtest(bars, start=bars.index[market.n_bars])
        spent = study.results()[["train_seconds", "evaluate_seconds"]].median()
    limit, shows = informed(ideal, returns, periods, market)
    scores = {
        "tuneviz": fresh.sharpe / fresh.bars_per_year**0.5,
        "ridge": ridge(bars, returns, periods, market),
    }
    if peer:
        tried = peer_search.search(bars, market, seed, workers=1)
        weights = tried["weights"][tried["score"].idxmax()]
        scores["peer"] = peer_search.fresh_sharpe(weights, bars, periods, market)
    return {name: score / (limit or 1) for name, score in scores.items()} | {
        "limit": limit,
        "there to find": shows,
        "found": verdict.edge and shows,
        "called an edge": verdict.edge,
        "mean position": np.abs(fresh.shares_held).mean(),
        "turnover a 1,000 bars": 1000 * fresh.of_account(fresh.added("traded")).mean(),
        "CPU seconds": seconds,
        "evaluation's share": spent["evaluate_seconds"] / spent.sum(),
    }


def on_real_bars(source, settings):
    with scratch_study(tv.Experiment(source, settings)) as study:
        print(study.verdict())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--markets", choices=GROUPS, nargs="+", default=["five", "aside"])
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--fresh", type=int, default=500_000, help="bars that the winner trades")
    parser.add_argument("--preset", choices=PRESETS)
    parser.add_argument("--peer", action="store_true", help="add Optuna with Stable-Baselines3")
    parser.add_argument("--real", nargs="+", help="files of one series, or a sample")
    options = parser.parse_args()
    os.environ.update(worker_environment(compile_cache(), has_gpu=False))
    settings = PRESETS.get(options.preset, {})
    if options.real:
        return on_real_bars(options.real if len(options.real) > 1 else options.real[0], settings)
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    for group in options.markets:
        runs = pd.DataFrame(
            {"market": name}
            | measure(market, 100 * seed + place, settings, options.fresh, options.peer)
            for place, (name, market) in enumerate(GROUPS[group].items())
            for seed in seeds
        )
        table = runs.groupby("market", sort=False).mean()
        table.insert(1, "±", runs.groupby("market")["tuneviz"].sem())
        table.loc["mean"] = table.mean()
        print(table.round(3).to_string(), flush=True)
    return None


if __name__ == "__main__":
    main()
