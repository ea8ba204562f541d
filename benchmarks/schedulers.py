"""One search under our PBT, Tune's PBT and ASHA, as real studies on Ray: steps and seconds.

    python benchmarks/schedulers.py [--seeds 2]

Seconds count from the start of the driver, on two workers with a warm compile cache. CPU seconds
are those of all of the study's processes, and vary less on a busy machine. `tuning.py` compares
scores over many seeds.
"""

import argparse
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil

import tuneviz as tv
from tuneviz.market.samples import trends

SETTINGS = {
    "trainer.opt_learn_rate": tv.LogUniform(1e-6, 1e-2),
    "trainer.sparsity": tv.Uniform(0, 4),
    "trainer.weight_decay": tv.LogUniform(1e-3, 3),
}
METHODS = {
    "Our PBT": tv.PBT(8),
    "Tune's PBT": tv.Tune(8, "pbt"),
    "Tune's ASHA": tv.Tune(24, "asha"),
}


def cpu_seconds_until_over(study):
    used = {}
    driver = psutil.Process(study.pid)
    while study.status == "running":
        with suppress(psutil.Error):
            for process in driver, *driver.children(recursive=True):
                used[process] = sum(process.cpu_times()[:2])
        time.sleep(0.25)
    return sum(used.values())


def measure(method, seed):
    """Return the study's results, and its CPU seconds."""
    experiment = tv.Experiment(trends(strength=0.08, seed=seed), SETTINGS, method, seed=seed)
    with tempfile.TemporaryDirectory() as folder:
        study = experiment.start(Path(folder, "study"), workers=2)
        cpu_seconds = cpu_seconds_until_over(study)
        assert study.wait().status == "finished", study.progress()
        return study.results(), cpu_seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=2)
    n_seeds, rows = parser.parse_args().seeds, []
    measure(tv.Random(1), 0)  # Or the first method alone would pay for compiling.
    for seed in range(n_seeds):
        runs = {name: measure(method, seed) for name, method in METHODS.items()}
        goal = min(results["score"].max() for results, _ in runs.values())
        for name, (results, cpu_seconds) in runs.items():
            first, last = results[results["score"] >= goal].iloc[0], results.iloc[-1]
            rows.append(
                {
                    "method": name,
                    "seed": seed,
                    "million steps": last["total_steps"] / 1e6,
                    "seconds": last["seconds"],
                    "CPU seconds": cpu_seconds,
                    "best score": results["score"].max(),
                    "million steps to the goal": first["total_steps"] / 1e6,
                    "seconds to the goal": first["seconds"],
                }
            )
    table = pd.DataFrame(rows).set_index(["method", "seed"])
    print("The goal is the best score that all three methods reach with that seed.")
    print(table.round(1).to_string(), "\n\nMeans:")
    print(table.groupby("method", sort=False).mean().round(1).to_string())


if __name__ == "__main__":
    main()
