"""The choice of a device and a GPU's batches, with stand-ins for the GPU."""

from concurrent.futures import Future
from types import SimpleNamespace

import pandas as pd
import pytest

import tuneviz as tv
from tuneviz.cluster import pool
from tuneviz.cluster.early_worker import WorkerLostError
from tuneviz.cluster.probe import choose_device
from tuneviz.cluster.worker import Worker
from tuneviz.problems.own_trainer import OwnTrainerProblem
from tuneviz.search.events import Segment, SegmentId
from tuneviz.settings.resources import Resources
from tuneviz.study.process import launch
from tuneviz.study.process.driver_process import RunRequest


def answered(answer):
    future = Future()
    (future.set_exception if isinstance(answer, Exception) else future.set_result)(answer)
    return future


def taking(seconds, device="A GPU"):
    return SimpleNamespace(
        prepared=answered(SimpleNamespace(tensorflow_device=device)),
        call=lambda *_: answered(seconds),
        kill=lambda: None,
    )


@pytest.mark.parametrize(
    ("gpu", "planned_steps", "uses_gpus", "why"),
    [
        (taking(1.9), 10**6, True, "4,211 steps a second on a GPU, and 4,000 on the CPUs"),
        (taking(2.1), 10**6, False, "3,810 steps a second on a GPU, and 4,000 on the CPUs"),
        (None, 10**5, False, "they need about 25 s"),
        (taking(0.1, "CPU"), 10**6, False, "TensorFlow cannot use"),
        (taking(None), 10**6, False, "failed on the GPU"),
        (taking(WorkerLostError()), 10**6, False, "failed on the GPU"),
        (taking(TimeoutError()), 400_000, False, "after 50 s"),
    ],
)
def test_a_gpu_must_beat_all_the_cpu_workers_together(gpu, planned_steps, uses_gpus, why):
    segments = [Segment(id=SegmentId(n, 0), point={}, steps=1000, seed=n) for n in range(8)]
    choice = choose_device(
        taking(1.0), lambda: gpu, segments, cpu_workers=4, planned_steps=planned_steps
    )
    assert choice.uses_gpus == uses_gpus
    assert why in choice.reason


@pytest.fixture
def on_a_gpu(monkeypatch, tmp_path):
    """Run the driver's own loop here, on workers that claim a GPU and hold `room` segments."""
    batches = []

    class Process:
        room = 256

        def __init__(self, *, cpus, gpus, **_):
            self.worker, self.gpus = Worker(is_actor=False), gpus
            self.worker._cache = None
            about = {"versions": {}, "node": None, "gpus": ["0"] if gpus else []}
            self.prepared = answered(pool.WorkerReady(**about, tensorflow_device="A GPU"))

        def call(self, name, *arguments):
            if name == "time":
                return answered(0.1 if self.gpus else 100)
            if name == "run":
                if len(arguments[0]) > self.room:
                    return answered(WorkerLostError("Out of memory"))
                batches.append(arguments[0])
            return answered(getattr(self.worker, name)(*arguments))

        def kill(self):
            pass

    monkeypatch.setattr(launch, "launch", lambda *_: None)
    monkeypatch.setattr(pool, "ActorWorker", Process)
    monkeypatch.setattr(pool, "_nodes", lambda: [{"CPU": 4, "GPU": 1}])
    monkeypatch.setattr(pool, "check_versions", lambda _: None)
    monkeypatch.setattr(pool.ray, "put", lambda setup: setup)
    for flag in "trains_together", "uses_tensorflow":
        monkeypatch.setattr(OwnTrainerProblem, flag, True)

    def run(experiment, room=256):
        Process.room = room
        study = experiment.start(tmp_path)
        request = RunRequest(folder=str(tmp_path), working_folder=".", import_path=[])
        has_request = SimpleNamespace(wait=lambda _: True)
        lifecycle = SimpleNamespace(request=request, has_request=has_request, started=None)
        pool.WorkerPool(lifecycle, Resources(), None).run(prewarm=False)
        return study, batches

    return run


@pytest.mark.slow
@pytest.mark.parametrize(("room", "size"), [(256, 4), (3, 2)])
def test_a_gpu_trains_a_round_at_once_from_states_that_it_kept(
    on_a_gpu, walk, twin, scores, room, size
):
    study, batches = on_a_gpu(walk(sleep=0), room)
    assert study.status == "finished"
    assert study.progress().notices[0].startswith("Training on GPUs")
    pd.testing.assert_frame_equal(scores(study), scores(twin))
    assert max(map(len, batches)) == size
    if room == 256:
        assert len(batches) == 20
        assert not any(state for batch in batches for each in batch for state in each.states)


def test_a_sweep_fills_the_batch(on_a_gpu, walk):
    _, batches = on_a_gpu(walk(tv.Random(300), steps=1, sleep=0))
    assert [len(each) for each in batches] == [256, 44]
