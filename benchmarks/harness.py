"""What the benchmarks share: a fresh process on chosen cores, and a table."""

import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


def apart(function, *arguments, cores=1, **options):
    """Call the function in a new process, which with its children has only that many cores."""
    allowed = sorted(os.sched_getaffinity(0))[-cores:]
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, os.sched_setaffinity, (0, allowed)) as pool:
        return pool.submit(function, *arguments, **options).result()


def finished_study(experiment, **resources):
    """Run the experiment; return its results and segments."""
    with tempfile.TemporaryDirectory() as folder:
        study = experiment.start(Path(folder) / "study", **resources).wait()
        results = study.results()
        assert study.status == "finished", study.progress()
        assert results["error"].isna().all(), results["error"].dropna().iloc[0]
        return results, study.segments()


def show(label, value, note=""):
    figure = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    print(f"{label:<62}{figure:>12}  {note}", flush=True)
