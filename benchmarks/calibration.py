"""How often the verdict is wrong, over whole tuning runs on bars whose truth is known.

    python benchmarks/calibration.py [--only planted] [--first-seed N] [--variant folds|front|warm]

Each run is a real study with the default PBT search and agent, at a quarter of the default steps.
It is driven in this process instead of on Ray, and judged by `study.verdict()`. The figures are
counts, so a busy machine does not matter.
"""

import argparse
import os
import sys
import tempfile
import warnings
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import attrs

import tuneviz as tv
from tuneviz.cluster.environment import worker_environment
from tuneviz.cluster.scratch import compile_cache
from tuneviz.market.samples import trends
from tuneviz.study.process import launch
from tuneviz.study.process.recorder import SearchRecorder
from tuneviz.study.storage.checkpoints import pack, unpack
from tuneviz.study.storage.store import Store

DRIFT = 0.02
"""Of the noise in each bar: buying and holding the test period is about 2.8 standard errors up."""
FEE = 1e-4
CASES = {
    "random walk": (20, 0.0, 0.0, FEE),
    "random walk, rising": (20, 0.0, DRIFT, FEE),
    "planted 0.12": (20, 0.12, 0.0, FEE),
    "planted 0.09": (10, 0.09, 0.0, FEE),
    "planted 0.07": (10, 0.07, 0.0, FEE),
    "planted 0.05": (10, 0.05, 0.0, FEE),
    # Costs make a false alarm harder to raise, so these are the stiffer test.
    "free random walk": (10, 0.0, 0.0, 0.0),
    "free random walk, rising": (10, 0.0, DRIFT, 0.0),
}
"""The runs, the trend's strength, the drift and the commission of each."""
VARIANTS = {
    "plain": {},
    "folds": {"evaluation.folds": 3},
    "front": {"evaluation.metric": ["edge", "turnover"]},
    "warm": {},
}


def tune_here(experiment, folder):
    """Run a study to its end in this process."""
    with patch.object(launch, "launch"):
        return drive(experiment.start(folder))


@contextmanager
def scratch_study(experiment):
    """Yield a finished study, whose verdict counts as no look at another's bars."""
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, XDG_STATE_HOME=folder):
        yield tune_here(experiment, Path(folder, "study"))


def drive(study):
    experiment = attrs.evolve(study.experiment, **study.code())
    runner = experiment.problem.on_bars(study.bars())
    with Store(study.folder) as store:
        store.sql.execute("PRAGMA synchronous = OFF")
        recorder = SearchRecorder(store, parallel=1)
        recorder.obey_commands()
        while recorder.decide(1) or recorder.pending:
            segment = next(iter(recorder.pending.values()))
            parent = segment.parent and unpack(recorder.state(segment.parent))
            result, state = runner.run(segment, parent)
            recorder.add_result(result, None if state is None else pack(state), "CPU")
        recorder.close()
    return study


def judge(strength, drift, commission, seed, arguments):
    experiment = tv.Experiment(
        trends(arguments.bars, strength=strength, drift=drift, seed=seed),
        {"env.commission": commission} | VARIANTS[arguments.variant],
        method=tv.PBT(population=arguments.population),
        steps=arguments.rounds * arguments.segment_steps,
        segment_steps=arguments.segment_steps,
        seed=seed,
    )
    if arguments.variant == "warm":
        # Last month's study, whose validation ends where this one's test bars are about to begin.
        earlier = {"evaluation.validation_start": 0.65, "evaluation.test_start": 0.8 / 0.9}
        data = experiment.data[: int(0.9 * arguments.bars)]
        with scratch_study(
            attrs.evolve(experiment, data=data, settings=experiment.settings | earlier)
        ) as study:
            experiment = attrs.evolve(experiment, start_from=study)
    with scratch_study(experiment) as study:
        return study.verdict(cross_check=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--bars", type=int, default=100_000)
    parser.add_argument("--population", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--segment-steps", type=int, default=64_000)
    parser.add_argument("--only", default="", help="a case, or a part of the names of several")
    parser.add_argument("--variant", choices=VARIANTS, default="plain")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "The weights in")
    os.environ.update(worker_environment(compile_cache(), has_gpu=False))
    only, next_seed = arguments.only, arguments.first_seed
    names = [only] if only in CASES else [name for name in CASES if only in name]
    for name, (n_runs, *market) in CASES.items():
        seeds = range(next_seed, next_seed := next_seed + n_runs)
        if name not in names:
            continue
        counts = Counter()
        for seed in seeds:
            verdict = judge(*market, seed, arguments)
            print(f"seed {seed}: {verdict.finding}", file=sys.stderr)
            counts["runs"] += 1
            counts[verdict.finding] += 1
            counts["profit on validation"] += verdict.selection.winner_sharpe > 0
            counts["profit on test"] += verdict.test_return > 0
            counts["profit on test with p < 0.01"] += verdict.ruling.p_profit < 0.01
        others = ", ".join(
            f"{n} {what}" for what, n in counts.items() if what not in ("runs", "edge")
        )
        print(f"{name}: an edge in {counts['edge']} of {counts['runs']} ({others})", flush=True)


if __name__ == "__main__":
    main()
