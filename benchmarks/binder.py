"""Follow binder/ as repo2docker does, then time the demo on one CPU and watch its memory.

    python benchmarks/binder.py FOLDER

It uses the last commit, and needs Linux, git and Chromium. The environment in FOLDER is used
again; `--only install` and `--only run` separate the step that needs a network from the rest.
"""

import argparse
import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
from clean_lab import CHECKOUT, bare_environment, lab_page, run_all
from playwright.sync_api import expect

import tuneviz as tv

MAX_SECONDS = 90
MAX_GIGABYTES = 1.7
MARK = "TUNEVIZ_BINDER_CHECK"
"""Set for the server, so that its descendants are known even after they detach."""


def install(venv: Path, home: Path) -> None:
    shutil.rmtree(home, ignore_errors=True)
    subprocess.run(["git", "clone", "-q", CHECKOUT, home], check=True)
    runtime = (home / "binder/runtime.txt").read_text().strip()
    if runtime != "python-{}.{}".format(*sys.version_info):
        sys.exit(f"Run this with {runtime}.")
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    pip = ["python", "-m", "pip"]
    requirements = [*pip, "install", "-q", "--no-cache-dir", "-r", "binder/requirements.txt"]
    for step in requirements, ["binder/postBuild"], [*pip, "check"]:
        subprocess.run(step, cwd=home, env=bare_environment(venv, home), check=True)


class MemoryWatch(threading.Thread):
    """Keeps the peak of the summed proportional set sizes of the marked processes."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.peak: dict[str, int] = {}

    @property
    def gigabytes(self) -> float:
        return sum(self.peak.values()) / 1e9

    def run(self) -> None:
        while True:
            sizes = {}
            for process in psutil.process_iter():
                with suppress(psutil.Error):
                    # Ray's workers overwrite their variables with their title.
                    if any(MARK in each.environ() for each in [process, *process.parents()]):
                        command = " ".join(Path(word).name for word in process.cmdline()[:4])
                        sizes[f"{process.pid} {command}"] = process.memory_full_info().pss
            self.peak = max(self.peak, sizes, key=lambda each: sum(each.values()))
            time.sleep(0.5)


def run_demo(venv: Path, home: Path) -> bool:
    # Each visitor gets a fresh container, with nothing compiled yet.
    for leftover in "binder/studies", "tmp":
        shutil.rmtree(home / leftover, ignore_errors=True)
    (home / "tmp").mkdir()
    subprocess.run(["git", "checkout", "-q", "binder/demo.ipynb"], cwd=home, check=True)
    variables = bare_environment(venv, home) | {MARK: "1", "TMPDIR": str(home / "tmp")}
    command = ["taskset", "-c", str(max(os.sched_getaffinity(0))), "binder/start", "jupyter", "lab"]
    command += ["--LabApp.news_url=None"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    (memory := MemoryWatch()).start()
    with lab_page(command, home, variables) as page:
        started = time.monotonic()
        run_all(page)
        verdict = page.locator(".jp-CodeCell", has_text="study.verdict()").locator(
            ".jp-OutputArea-output", has_text="e", has_not_text="Trading the test period…"
        )
        expect(verdict.or_(page.get_by_text("Traceback")).first).to_be_attached()
        seconds, sentence = time.monotonic() - started, verdict.inner_text().strip().splitlines()[0]
        verdict.scroll_into_view_if_needed()
        page.screenshot(path=home.with_name("demo.png"))

    study = tv.Study.open(home / "binder/studies/demo")
    medians = study.results().groupby("segment")["score"].median()
    print(f"Median score: {medians.iloc[0]:.1f} at first, {medians.iloc[-1]:.1f} at the end")
    print(f"Mutations: {len(study.mutations())}\nVerdict: {sentence}")
    print(f"From Run All to the verdict: {seconds:.0f} s (at most {MAX_SECONDS})")
    print(f"Peak memory: {memory.gigabytes:.2f} GB (under {MAX_GIGABYTES})")
    for name, size in memory.peak.items():
        print(f"{size / 1e6:8.0f} MB  {name:.70}")
    return seconds <= MAX_SECONDS and memory.gigabytes < MAX_GIGABYTES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=["install", "run"])
    options = parser.parse_args()
    venv, home = (options.folder.resolve() / name for name in ("binder-env", "binder-home"))
    if options.only != "run":
        install(venv, home)
    if options.only != "install" and not run_demo(venv, home):
        sys.exit("The demo is over a limit.")


if __name__ == "__main__":
    main()
