"""Seconds until a search's pick earns half the limit, beside Optuna with Stable-Baselines3.

    python benchmarks/whole_search.py

Each side has two cores, and its clock starts before it imports its libraries. The pick is the
checkpoint with the best validation score so far. It is judged on fresh bars, as in edge.py.
"""

import time

import markets
import numpy as np
import peer_search
from edge import drawn, informed
from harness import apart, finished_study, show

import tuneviz as tv
from tuneviz.problems.problem import Candidate
from tuneviz.search.events import SegmentId
from tuneviz.search.lineage import ancestry

FIRST_SEED, N_FRESH = 2100, 200_000


def seconds_to_half(table, sharpe_of, limit):
    """Return when the pick first earned half the limit, or infinity if it never did."""
    table = table.sort_values("seconds")
    picks = table[table["score"] > table["score"].cummax().shift(fill_value=-np.inf)]
    good = (pick.seconds for pick in picks.itertuples() if sharpe_of(pick) >= limit / 2)
    return next(good, np.inf), table["seconds"].max()


def ours(bars, periods, market, seed, limit):
    own, started = bars[: market.n_bars], time.perf_counter()
    experiment = tv.Experiment(own, {"env.commission": market.commission}, seed=seed)
    results, segments = finished_study(experiment, workers=2)
    # The study's own clock leaves out `start` and leaving; both are charged to every pick.
    results["seconds"] += time.perf_counter() - started - results["seconds"].max()
    problem = experiment.at_usual_costs(own).problem.on_bars(own)

    def sharpe_of(pick):
        # Only the leaders' states are kept, but a seeded chain of segments gives each one back.
        state = None
        for segment in ancestry(segments, SegmentId(pick.trial, pick.segment)):
            _, state = problem.run(segment, state)
        agent = problem.agent(Candidate([segment], [state], own, dict))
        fresh = agent.backtest(bars, start=bars.index[market.n_bars])
        return fresh.sharpe / fresh.bars_per_year**0.5

    return seconds_to_half(results, sharpe_of, limit)


def theirs(bars, periods, market, seed, limit):
    return seconds_to_half(
        peer_search.search(bars, market, seed, workers=2),
        lambda pick: peer_search.fresh_sharpe(pick.weights, bars, periods, market),
        limit,
    )


def main():
    for seed, (name, market) in enumerate(markets.FIVE.items(), FIRST_SEED):
        bars, returns, ideal, periods = drawn(market, seed, N_FRESH)
        limit, _ = informed(ideal, returns, periods, market)
        market = market._replace(law=None)  # A closure cannot be sent to another process.
        for side, search in {"tuneviz": ours, "peer": theirs}.items():
            half, whole = apart(search, bars, periods, market, seed, limit, cores=2)
            show(f"{name}: {side}", half, f"s to half the limit; its search ends at {whole:.0f} s")


if __name__ == "__main__":
    main()
