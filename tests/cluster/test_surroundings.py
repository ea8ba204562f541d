"""Faults of the machine, through real Ray."""

import os
import shutil
import subprocess
import sys
import tempfile

import pandas as pd
import psutil
import pytest

import tuneviz as tv
from benchmarks.walker import CompiledWalker, Walker
from tuneviz.cluster import output
from tuneviz.cluster.scratch import compile_cache
from tuneviz.search.events import SegmentId
from tuneviz.trust import pickle_code

pytestmark = pytest.mark.slow

SCRIPT = """
import os
import tuneviz as tv
KEY = os.environ["BROKER_KEY"]
class Trainer:
    def apply(self, settings): self.pace = settings["pace"]
    def train(self, steps, rng):
        import helper
        print("Wind of", helper.wind(), "for", KEY)
    def evaluate(self): return self.pace
    def get_state(self): return None
    def set_state(self, state): pass
settings = {"pace": tv.Uniform(0, 1)}
tv.run_script(tv.Experiment(None, settings, tv.PBT(4), 5, 1, trainer=Trainer), workers=1)
"""


def python(*arguments, cwd):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


def test_a_missing_module_fails_the_command_and_resuming_elsewhere_finds_it(tmp_path, monkeypatch):
    monkeypatch.setenv("BROKER_KEY", "open-sesame")
    (project := tmp_path / "project").mkdir()
    (project / "tune.py").write_text(SCRIPT)
    done = python("tune.py", "../study", cwd=project)
    assert done.returncode == 1
    assert "No module named 'helper'" in done.stderr

    (project / "helper.py").write_text("def wind(): return open('wind.txt').read()")
    (project / "wind.txt").write_text("7 knots")
    done = python("-c", "from tuneviz.cli import main; main()", "resume", "study", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    progress = tv.Study.open(tmp_path / "study").progress()
    assert (progress.steps_done, progress.segments_failed) == (20, 0)
    log = (tmp_path / "study/workers.log").read_text()
    assert "--- Trial 3, segment 4\nWind of 7 knots for <environ:BROKER_KEY>\n" in log


def test_the_log_keeps_the_tail_of_what_any_library_prints(tmp_path):
    for segment in range(100):
        with output.captured_output() as tail:
            os.write(1, b"chatter\n" * 5000)
            os.write(2, b"last \xff")
        output.log_output(tmp_path, SegmentId(0, segment), tail.getvalue())
    log = (tmp_path / output.LOG).read_text(encoding="utf-8")
    assert log.endswith("chatter\nlast \ufffd\n")
    assert "segment 99" in log
    assert len(log) <= output.MAX_LOG_BYTES


class Leaker(Walker):
    """Each segment keeps 200 MB of a process that may grow by 1 GB."""

    def train(self, steps, rng):
        import resource

        if not hasattr(sys, "leaked"):
            sys.leaked, limit = [], psutil.Process().memory_info().vms + 2**30
            resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        sys.leaked.append(bytes(200 * 2**20))
        super().train(steps, rng)
        return {"pid": os.getpid()}


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the limit.")
def test_a_worker_that_has_leaked_its_memory_is_replaced(tmp_path):
    experiment = tv.Experiment(None, {"pace": 1}, tv.Random(12), 1, 1, trainer=Leaker)
    results = experiment.start(tmp_path, workers=1).wait().results()
    assert results.score.count() == len(results) == 12
    assert results.pid.nunique() > 1


def test_the_driver_is_no_descendant_and_leaves_when_its_folder_is_renamed_or_emptied(
    walk, until, footprint, tmp_path
):
    study = walk(sleep=3600).start(tmp_path / "old", workers=1)
    until(lambda: study.progress().phase == "Training")
    assert psutil.Process() not in psutil.Process(study.pid).parents()
    left = footprint(study.pid)
    study = tv.Study.open(study.folder.rename(tmp_path / "new")).wait(10)
    assert study.status == "stopped"
    assert "folder was moved" in study.progress().error
    until(lambda: not left(), seconds=10)

    study.resume()
    until(lambda: study.progress().phase == "Training")
    left = footprint(study.pid)
    subprocess.run("rm -rf ./*", shell=True, cwd=study.folder, check=True)
    until(lambda: not left(), seconds=10)
    assert not list(study.folder.iterdir())


UNDER_MOUNTS = """
import pickle, sys
study = pickle.load(sys.stdin.buffer).start(sys.argv[1], workers=1).wait()
sys.exit(study.progress().error)
"""


def test_the_compile_cache_is_never_a_reason_to_fail(tmp_path, monkeypatch):
    def scores(name):
        return tv.Study.open(tmp_path / name).results().set_index("trial").score.sort_index()

    (temp := tmp_path / 'my "temp" files').mkdir()
    monkeypatch.setenv("TMPDIR", str(temp))
    monkeypatch.setenv("XDG_CACHE_HOME", str(temp))
    monkeypatch.setattr(tempfile, "tempdir", str(temp))
    monkeypatch.delenv("TF_XLA_FLAGS")
    experiment = tv.Experiment(None, {"pace": 1}, tv.Random(2), 1, 1, trainer=CompiledWalker)
    experiment.start(tmp_path / "twin", workers=1).wait()
    assert sorted(each.name for each in tmp_path.iterdir()) == [temp.name, "twin"]
    emptied, *truncated = compile_cache().iterdir()
    assert truncated
    emptied.write_bytes(b"")
    for file in truncated:
        os.truncate(file, file.stat().st_size // 2)
    experiment.start(tmp_path / "damaged", workers=1).wait()
    pd.testing.assert_series_equal(scores("damaged"), scores("twin"), check_exact=True)
    assert not emptied.exists()

    # The cache is on a full disk, and the system's temporary folder is read-only.
    compile_cache().mkdir(exist_ok=True)
    mounts = (
        'mount -t tmpfs -o size=4k none "$0" && mount --rbind "$1" "$1" && '
        "mount --rbind /tmp /tmp && mount -o remount,bind,ro /tmp"
    )
    private = ["unshare", "--mount", "--map-root-user", "sh", "-c"]
    places = [compile_cache(), tmp_path]
    if not shutil.which("unshare") or subprocess.call([*private, mounts, *places]):
        pytest.skip("This system does not allow a private mount.")
    run = [sys.executable, "-c", UNDER_MOUNTS, tmp_path / "full"]
    subprocess.run(
        [*private, f'{mounts} && shift && "$@"', *places, *run],
        input=pickle_code(experiment, "The experiment"),
        check=True,
    )
    pd.testing.assert_series_equal(scores("full"), scores("twin"), check_exact=True)
