import os
import secrets
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import psutil
import pytest

import tuneviz as tv

TOKEN = secrets.token_hex(32)


@pytest.fixture(scope="module")
def cluster():
    """A head with one CPU and one GPU that exists only in Ray's books."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_AUTH_MODE", "token")
        patch.setenv("RAY_AUTH_TOKEN", TOKEN)
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        with subprocess.Popen(
            [sys.executable, Path(__file__).with_name("nodes.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as process:

            def tell(line):
                print(line, file=process.stdin, flush=True)
                return process.stdout.readline().strip()

            tell.address = tell("add 1")
            yield tell
            process.stdin.close()
            # Not yet reaped, so its id cannot have been reused.
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            os.killpg(process.pid, signal.SIGKILL)


def test_a_node_that_joins_is_used_and_its_loss_leaves_no_mark(
    cluster, walk, twin, scores, until, tmp_path
):
    study = walk(sleep=0.2).start(tmp_path, address=cluster.address, gpus_per_worker=0)
    until(lambda: study.progress().segments_done or study.status != "running")
    cluster("add 0")
    until(lambda: study.results().raylet.nunique() == 2 or study.status != "running")
    assert study.progress().devices == ("CPU", "CPU")
    cluster("kill 1")
    assert study.wait().status == "finished"
    pd.testing.assert_frame_equal(scores(study), scores(twin))
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert not any(TOKEN.encode() in file.read_bytes() for file in files)


def test_tune_runs_on_a_cluster_and_outlives_a_trials_process(cluster, walk, until, tmp_path):
    experiment = walk(tv.Tune(2), steps=8, sleep=0.1)
    study = experiment.start(tmp_path, address=cluster.address, gpus_per_worker=0)
    until(lambda: study.progress().segments_done or study.status != "running")
    beside_the_worker = psutil.Process(int(study.results().raylet.iloc[0])).children()
    (proxy,) = until(lambda: [p for p in beside_the_worker if p.cmdline()[0].endswith(".train")], 5)
    proxy.kill()
    assert (study.wait().status, study.progress().segments_failed) == ("finished", 0)
    assert study.results().groupby("trial").steps.apply(list).tolist() == [[*range(1, 9)]] * 2


def test_gpus_are_found_and_offered_by_default(cluster, walk, tmp_path):
    study = walk(steps=1).start(tmp_path, address=cluster.address).wait()
    assert set(study.results().device) == {"GPU 0 (offered)"}


def test_a_gpu_that_tensorflow_cannot_use_loses_the_probe(cluster, until, tmp_path):
    experiment = tv.Experiment("sample:sine", steps=10**8, segment_steps=1280)
    study = experiment.start(tmp_path, address=cluster.address)
    until(lambda: study.progress().segments_done or study.status != "running", seconds=240)
    study.stop()
    (reason,) = study.progress().notices
    if "steps a second on a GPU" in reason:
        pytest.skip("This machine has a real GPU.")
    assert reason.startswith("Training on CPUs: TensorFlow cannot use the GPU.")
    assert set(study.results().device) == {"CPU"}


def test_asking_for_a_gpu_that_tensorflow_cannot_use_is_an_error(cluster, tmp_path):
    experiment = tv.Experiment("sample:sine", steps=1280, segment_steps=1280)
    study = experiment.start(tmp_path, address=cluster.address, gpus_per_worker=0.5).wait()
    if study.status == "finished" and "CPU" not in set(study.results().device):
        pytest.skip("This machine has a real GPU.")
    assert "GPU that TensorFlow cannot use" in study.progress().error
    assert study.results().empty


def test_a_wrong_token_is_named(cluster, walk, tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", "wrong")
    study = walk().start(tmp_path, address=cluster.address).wait()
    assert "needs its token" in study.progress().error


def test_an_address_where_nothing_listens_fails_at_once(walk, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        study = walk().start(tmp_path, address=f"127.0.0.1:{unused.getsockname()[1]}").wait(60)
    assert "Cannot join the Ray cluster" in study.progress().error
