"""How long people wait, from Python and from the command line, on small and large data.

    python benchmarks/waiting.py [--stock-ray]

`--stock-ray` adds the time to import TensorFlow and start Ray as they come. That Ray asks cloud
metadata addresses who hosts it.
dashboard.py times the same waits through the widgets.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from harness import apart, show

import tuneviz as tv
from tuneviz.market.samples import trends
from tuneviz.study.process import prewarm

CLI = [sys.executable, "-c", "from tuneviz.cli import main; main()"]
STOCK = "import tensorflow, ray, time; ray.init(include_dashboard=False); print(time.time())"


def seconds_of(*command):
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - started


def megabytes(pid):
    driver = psutil.Process(pid)
    return sum(p.memory_full_info().pss for p in [driver, *driver.children(recursive=True)]) / 1e6


def through_python(data, folder, *, warmed=False, finish=False):
    if warmed:
        prewarm.warm_up()
        time.sleep(20)
    started = time.perf_counter()
    study = tv.Experiment(data).start(folder)
    waits = {"start() returns, s": time.perf_counter() - started}
    while not study.progress().segments_done:
        assert study.status == "running", study.progress()
        time.sleep(0.02)
    waits["first point, s"] = time.perf_counter() - started
    if not finish:
        waits["memory of the driver, Ray and workers, MB"] = megabytes(study.pid)
        study.stop()
        return waits
    study.wait()
    waits["the whole default search, s"] = whole = time.perf_counter() - started
    spent = (results := study.results())[["train_seconds", "evaluate_seconds"]].median()
    waits["evaluation, % of that"] = 100 * spent["evaluate_seconds"] * len(results) / 2 / whole
    waits["evaluation, % of a warm segment"] = 100 * spent["evaluate_seconds"] / spent.sum()
    for label, work in {
        "verdict, s": study.verdict,
        "report, s": lambda: study.report(folder.with_suffix(".html")),
        "export, s": lambda: study.export(folder.with_suffix(".py")),
    }.items():
        started = time.perf_counter()
        work()
        waits[label] = time.perf_counter() - started
    return waits


def through_cli(data, folder):
    experiment = folder.with_suffix(".yaml")
    tv.Experiment(data).export(experiment)
    return {
        "tuneviz data, s": seconds_of(*CLI, "data", data),
        "tuneviz run, s": seconds_of(*CLI, "run", experiment, folder),
        "tuneviz status, s": seconds_of(*CLI, "status", folder),
    }


def main():
    bare = seconds_of(sys.executable, "-c", "pass")
    for statement in "import tuneviz", "import tuneviz; tuneviz.Experiment()":
        show(statement, seconds_of(sys.executable, "-c", statement) - bare, "s")
    if "--stock-ray" in sys.argv:
        started = time.time()
        ready = subprocess.check_output([sys.executable, "-c", STOCK], stderr=subprocess.DEVNULL)
        show("Importing TensorFlow and starting stock Ray", float(ready) - started, "s")
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        # So that the compile cache starts empty.
        os.environ["XDG_CACHE_HOME"] = os.environ["XDG_STATE_HOME"] = temporary
        small, large = str(root / "small.csv"), str(root / "large.csv")
        tv.read_bars("sample:stock").to_csv(small)
        trends(3_700_000, seed=5).round(5).to_csv(large)
        runs = {
            "Cold cache": (through_python, small, {}),
            "Warmed workers": (through_python, small, {"warmed": True}),
            "3,270 daily bars": (through_python, small, {"finish": True}),
            "100,000 bars": (through_python, "sample:trends", {"finish": True}),
            "3.7 million bars, first start": (through_python, large, {}),
            "3.7 million bars": (through_python, large, {"finish": True}),
            "CLI, 3,270 daily bars": (through_cli, small, {}),
            "CLI, 3.7 million bars": (through_cli, large, {}),
        }
        for place, (label, (run, data, options)) in enumerate(runs.items()):
            for what, value in apart(run, data, root / f"study{place}", cores=2, **options).items():
                show(f"{label}: {what}", value)


if __name__ == "__main__":
    main()
