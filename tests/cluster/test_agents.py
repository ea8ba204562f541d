"""Real agents, through real Ray."""

import os
import re
import shutil
import subprocess
import sys

import pandas as pd
import psutil
import pytest

import tuneviz as tv
from tuneviz.settings.resources import Resources
from tuneviz.study.process import prewarm

EXPERIMENT = "tv.Experiment(method=tv.PBT(population=4), steps=38_400, segment_steps=12_800)"
SCRIPT = f"""
import os, sys
import tuneviz as tv
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
assert {EXPERIMENT}.start("study").wait().status == "finished"
assert not {{"ray", "tensorflow"}} & set(sys.modules)
"""


def standby(workers):
    prewarm.warm_up(workers=workers)
    return psutil.Process(prewarm._prewarmed[0].pid)


@pytest.fixture(scope="module")
def scripted(tmp_path_factory):
    """The folder of a script that ran on one core, with an empty home, traced if possible."""
    folder = tmp_path_factory.mktemp("scripted")
    (folder / "home").mkdir()
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("RAY_", "XDG_"))}
    # The user's own Ray session, which a study without an address must leave alone.
    environment |= {"HOME": str(folder / "home"), "RAY_ADDRESS": "127.0.0.1:9"}
    calls = "trace=bind,connect,sendto,sendmsg,sendmmsg"
    trace = ["strace", "-f", "--seccomp-bpf", "-s0", "-e", calls, "-o", "trace"]
    command = [*(trace if shutil.which("strace") else []), sys.executable, "-c", SCRIPT]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    return folder


def test_a_default_study_neither_connects_nor_listens_beyond_loopback(scripted):
    if not (scripted / "trace").exists():
        pytest.skip("strace is not installed")
    trace = (scripted / "trace").read_text()
    addresses = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', trace))
    assert "::ffff:127.0.0.1" in addresses or "127.0.0.1" in addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert "htons(9)" not in trace


def test_a_default_study_writes_only_its_compile_cache_into_the_home_folder(scripted):
    cache = scripted / "home" / ".cache" / f"tuneviz-{os.getuid()}" / "xla"
    written = (scripted / "home").rglob("*")
    assert [p for p in written if not (p.is_relative_to(cache) or cache.is_relative_to(p))] == []
    assert cache.parent.is_dir()


def test_two_standby_workers_give_the_study_of_one_core(scripted, until, footprint, tmp_path):
    waiting = standby(workers=2)
    assert standby(workers=2) == waiting
    until(lambda: any("Worker" in each.name() for each in waiting.children(recursive=True)))
    left = footprint(waiting.pid)
    study = eval(EXPERIMENT).start(tmp_path, workers=2)
    assert study.pid == waiting.pid
    assert study.wait().status == "finished"
    assert not left()
    alone = tv.Study.open(scripted / "study")
    scores = [each.results().set_index(["trial", "segment"]).score for each in (study, alone)]
    pd.testing.assert_series_equal(*(each.sort_index() for each in scores), check_exact=True)
    assert study.state(study.winner()).keys() == alone.state(alone.winner()).keys()


def test_the_early_worker_is_replaced_if_it_dies(scripted, until, tmp_path):
    study = eval(EXPERIMENT).start(tmp_path, workers=1)
    until(lambda: study.progress().phase == "Compiling")
    children = psutil.Process(study.pid).children()
    (early,) = (each for each in children if "tuneviz.cluster.early_worker" in each.cmdline())
    early.kill()
    assert study.wait().status == "finished"
    alone = tv.Study.open(scripted / "study")
    scores = [each.results().set_index(["trial", "segment"]).score for each in (study, alone)]
    pd.testing.assert_series_equal(*(each.sort_index() for each in scores), check_exact=True)


def test_a_standby_leaves_the_number_of_workers_open_so_that_a_gpu_can_have_one():
    prewarm.warm_up()
    driver = prewarm.take(Resources())
    driver.dismiss()
    assert driver.resources.workers is None


def test_the_driver_starts_before_the_bars_are_read_and_leaves_if_they_are_bad(
    until, monkeypatch, tmp_path
):
    drivers = []

    def bad_bars(self):
        drivers.append(prewarm._prewarmed[0])
        raise tv.TunevizError("Bad bars.")

    prewarm.let_go()
    monkeypatch.setattr(tv.Experiment, "load_bars", bad_bars)
    with pytest.raises(tv.TunevizError, match="Bad bars"):
        tv.Experiment().start(tmp_path / "study")
    until(lambda: not drivers[0].is_alive, seconds=20)
    assert not (tmp_path / "study").exists()


def test_an_idle_standby_leaves(until, monkeypatch):
    monkeypatch.setattr(prewarm, "IDLE_SECONDS", 1)
    waiting = standby(workers=1)
    until(
        lambda: (
            not any(
                each == waiting and each.info["status"] != psutil.STATUS_ZOMBIE
                for each in psutil.process_iter(["status"])
            )
        ),
        seconds=20,
    )
