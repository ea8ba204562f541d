"""The driver's loop: starting workers, keeping them busy, and replacing those that go wrong."""

import time
from collections.abc import Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs
import ray

from tuneviz import environ
from tuneviz.cluster.dispatch import Dispatcher
from tuneviz.cluster.lifecycle import DriverLifecycle
from tuneviz.cluster.messages import WorkerReady, WorkerReply, WorkerSetup
from tuneviz.cluster.output import log_output
from tuneviz.cluster.placement import Node, Placement
from tuneviz.cluster.worker import Worker, check_versions
from tuneviz.errors import TunevizError
from tuneviz.search.events import Result, Segment
from tuneviz.settings.resources import Resources
from tuneviz.study.process.machine import MAX_PREWARMED_WORKERS
from tuneviz.study.process.recorder import SearchRecorder
from tuneviz.study.process.steering import method_roles
from tuneviz.study.storage.folder import stored_bars, stored_experiment
from tuneviz.study.storage.store import Store

if TYPE_CHECKING:
    from tuneviz.cluster.tune.relay import TuneRelay

MAX_FALSE_STARTS = 5
"""Workers in a row, for each one wanted, that may die before they are ready."""
POLL_SECONDS, SURVEY_SECONDS = 0.05, 1.0
N_PROGRAMS = 32
"""As many as a worker keeps compiled."""
FIRST_TIMEOUT_SECONDS = 6 * 3600
LEAST_TIMEOUT_SECONDS = 1800
TIMEOUT_FACTOR = 50
REPLACEMENT_SECONDS = 60
"""How long a segment waits for a fresh worker, for which a cluster may have lost the room."""


@attrs.define(eq=False)
class WorkerHandle:
    """What the driver knows of one worker."""

    actor: Any
    call: Any
    """The call that it is busy with, if any: getting ready, or a segment."""
    is_fresh: bool
    """Whether it replaces another, and so has no compile cache, and has yet to succeed."""
    has_just_failed: bool = False
    ready: WorkerReady | None = None
    device: str = ""
    """Empty until it has been set up for the study."""
    programs: list[Hashable] = attrs.Factory(list)
    segment: Segment | None = None
    since: float = 0
    compiles: bool = False
    ping: Any = None


class WorkerPool:
    def __init__(self, lifecycle: DriverLifecycle, asked: Resources) -> None:
        self._lifecycle, self._asked = lifecycle, asked
        self._placement = Placement.plan(asked, _nodes())
        self._actor_class = ray.remote(Worker)
        self._workers: list[WorkerHandle] = []
        self._false_starts, self._slowest_seconds = 0, 0.0
        self._latest_loss: float | None = None
        self._shown: object = None
        self._relay: TuneRelay | None = None
        self._survey()

    def run(self, *, prewarm: bool) -> None:
        """Return once the study is over. With `prewarm`, workers start before there is one."""
        while not self._lifecycle.has_request.wait(POLL_SECONDS if prewarm else None):
            self._grow(MAX_PREWARMED_WORKERS, tensorflow=True, compile_default=True)
            self._collect()
        self._open_study()
        while not self._work():
            self._show()
            self._collect()

    def _open_study(self) -> None:
        request = self._lifecycle.request
        assert request
        self._store = store = Store(Path(request.folder))
        if store.sql.execute("PRAGMA journal_mode").fetchone() == ("wal",):
            # A power cut may then lose the last results, but cannot damage the database.
            store.sql.execute("PRAGMA synchronous = NORMAL")
        experiment = stored_experiment(store)
        self._problem = experiment.problem
        self._n_trials = experiment.method.n_trials(experiment.space)
        if not self._problem.learns:
            self._do_without_gpus()
        # Workers start now, so that their imports overlap the reading of the study.
        self._grow(self._n_trials, tensorflow=self._problem.uses_tensorflow)
        # The bars hold their features already, and only the driver decides what to train.
        unused = "features", "constraints", *method_roles(store)
        code = {role: each for role, each in store.code().items() if role not in unused}
        setup = WorkerSetup(
            problem=self._problem.on_bars(stored_bars(store)),
            code=code,
            environment=environ.needed_by(code),
            working_folder=request.working_folder,
            import_path=request.import_path,
        )
        self._setup = ray.put(setup)
        recorder = SearchRecorder(store, self._n_workers, self._lifecycle.started)
        self._dispatcher = Dispatcher(recorder, self._problem.program_key)
        if recorder.tune:
            from tuneviz.cluster.tune.relay import TuneRelay  # Tune is slow to import.

            self._relay = TuneRelay(recorder, recorder.tune, self._lifecycle.scratch)

    def _work(self) -> bool:
        """Do one round of the driver's work; return whether the study is over."""
        dispatcher = self._dispatcher
        for worker in self._busy():
            if time.monotonic() - worker.since > self._timeout_seconds():
                self._end_hung(worker)
        # Free workers get going first, and only then does the driver decide and write.
        self._assign(may_copy=False)
        dispatcher.recorder.obey_commands()
        if self._relay:
            self._relay.serve(self._n_workers)
        dispatcher.decide(self._n_workers)
        self._assign(may_copy=False)
        self._assign(may_copy=True)
        dispatcher.flush()
        n_open = dispatcher.n_open
        self._grow(max(self._n_trials, n_open), tensorflow=self._problem.uses_tensorflow)
        is_tuning = self._relay is not None and self._relay.is_running
        return not n_open and not is_tuning and dispatcher.close()

    def _grow(self, wanted: int, *, tensorflow: bool, compile_default: bool = False) -> None:
        if self._asked.address and time.monotonic() > self._next_survey:
            self._survey()
        for _ in range(min(wanted, self._n_workers) - len(self._workers)):
            placed = self._actor_class.options(num_cpus=1, num_gpus=self._placement.gpus_per_worker)
            actor = placed.remote()
            # The cache may be what ended a worker, so the later ones do without.
            is_fresh = self._latest_loss is not None
            call = actor.prepare.remote(
                tensorflow=tensorflow, compile_default=compile_default, cached=not is_fresh
            )
            self._workers.append(WorkerHandle(actor, call, is_fresh))

    def _collect(self) -> None:
        """Wait a moment for any worker to answer, and take in every answer that has come."""
        callers = {worker.call: worker for worker in self._workers if worker.call}
        if calls := [*callers, *([self._relay.call] if self._relay else [])]:
            ray.wait(calls, timeout=POLL_SECONDS)
        else:
            time.sleep(POLL_SECONDS)
        if not callers:
            return
        for call in ray.wait(list(callers), num_returns=len(callers), timeout=0)[0]:
            worker, callers[call].call = callers[call], None
            try:
                self._receive(worker, ray.get(call))
            except ray.exceptions.RayError as error:
                if isinstance(cause := getattr(error, "cause", None), TunevizError):
                    raise cause from error
                self._lose(worker, str(error).strip().splitlines()[-1][:300])

    def _receive(self, worker: WorkerHandle, message: WorkerReady | WorkerReply) -> None:
        if isinstance(message, WorkerReady):
            worker.ready, self._false_starts = message, 0
            if message.gpus and message.tensorflow_device == "CPU":
                self._do_without_gpus()
        else:
            self._slowest_seconds = max(self._slowest_seconds, time.monotonic() - worker.since)
            self._take_reply(worker, message)

    def _take_reply(self, worker: WorkerHandle, reply: WorkerReply) -> None:
        assert worker.segment
        result, has_failed = reply.result, reply.result.error is not None
        if reply.output:
            self._store.check_in_place()
            log_output(self._store.folder, result.id, reply.output)
        # A process that has leaked, or is broken in some other way, would fail trial after trial.
        if not worker.is_fresh and (result.suspect or (has_failed and worker.has_just_failed)):
            self._dispatcher.retry_on_fresh_worker(worker.segment)
            self._remove(worker)
            return
        self._dispatcher.finish(reply, worker.device)
        worker.segment, worker.has_just_failed = None, has_failed
        worker.is_fresh &= has_failed
        if result.suspect:
            self._remove(worker)

    def _lose(self, worker: WorkerHandle, cause: str) -> None:
        if worker.segment:
            blame = cause if _was_at_work(worker) else None
            self._dispatcher.lose(worker.segment, worker.device, blame)
        elif (n_deaths := self._false_starts + 1) < MAX_FALSE_STARTS * len(self._workers):
            self._false_starts = n_deaths
        else:
            raise TunevizError(
                f"Workers keep dying as they start. Every node needs tuneviz installed, and "
                f"enough memory. The last one said: {cause}"
            )
        self._remove(worker)

    def _end_hung(self, worker: WorkerHandle) -> None:
        assert worker.segment
        error = (
            f"It was still running after {self._timeout_seconds():,.0f} s, so it counts as hung. "
            "Pass a longer `segment_timeout` if segments can take that long."
        )
        failure = Result(id=worker.segment.id, error=error)
        self._dispatcher.finish(WorkerReply(failure, None), worker.device)
        self._remove(worker)

    def _remove(self, worker: WorkerHandle) -> None:
        self._latest_loss = time.monotonic()
        self._workers.remove(worker)
        ray.kill(worker.actor)

    def _assign(self, *, may_copy: bool) -> None:
        is_overdue = time.monotonic() > (self._latest_loss or 0) + REPLACEMENT_SECONDS
        for worker in self._workers:
            if worker.ready and not worker.device:
                worker.device = self._checked_device(worker.ready)
                worker.actor.set_up.remote(self._setup)
            if worker.call:
                continue
            others = {
                key for other in self._workers if other is not worker for key in other.programs
            }
            if choice := self._dispatcher.next_for(
                worker.programs, others, may_copy=may_copy, is_fresh=worker.is_fresh or is_overdue
            ):
                key, assignment = choice
                worker.ping = worker.actor.ping.remote()
                worker.call = worker.actor.run.remote(assignment)
                worker.segment, worker.since = assignment.segment, time.monotonic()
                worker.compiles = assignment.compiles and self._problem.uses_tensorflow
                worker.programs = [*(k for k in worker.programs if k != key), key][-N_PROGRAMS:]

    def _checked_device(self, ready: WorkerReady) -> str:
        check_versions(ready.versions)
        if not self._problem.uses_tensorflow:
            return f"GPU {', '.join(ready.gpus)} (offered)" if ready.gpus else "CPU"
        if self._asked.gpus_per_worker and ready.tensorflow_device == "CPU":
            raise TunevizError(
                "A worker was given a GPU that TensorFlow cannot use. Install tuneviz with its "
                "`gpu` extra, or pass gpus_per_worker=0 to run on the CPU."
            )
        return ready.tensorflow_device or "CPU"

    def _show(self) -> None:
        busy, devices = self._busy(), [worker.device for worker in self._workers if worker.device]
        phase = "Compiling" if busy and all(worker.compiles for worker in busy) else "Training"
        if not devices:
            phase = (
                "Starting workers"
                if self._has_room
                else "Waiting for a node with room for a worker"
            )
        if (shown := {"phase": phase, "devices": devices}) != self._shown:
            self._store.set_metadata(**shown)
            self._shown = shown

    def _busy(self) -> list[WorkerHandle]:
        return [worker for worker in self._workers if worker.segment]

    def _timeout_seconds(self) -> float:
        usual = max(LEAST_TIMEOUT_SECONDS, TIMEOUT_FACTOR * self._slowest_seconds)
        return self._asked.segment_timeout or (
            usual if self._slowest_seconds else FIRST_TIMEOUT_SECONDS
        )

    def _do_without_gpus(self) -> None:
        """GPUs that were merely found must not limit workers that have no use for them."""
        if self._asked.gpus_per_worker is None:
            self._placement = Placement(self._asked, 0)
            self._survey()

    def _survey(self) -> None:
        nodes = _nodes()
        self._n_workers = self._placement.n_workers(nodes)
        self._has_room = self._placement.capacity(nodes) > 0
        self._next_survey = time.monotonic() + SURVEY_SECONDS


def _nodes() -> list[Node]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def _was_at_work(worker: WorkerHandle) -> bool:
    """False if the worker was dead before its segment came, or its whole node was lost."""
    assert worker.ready
    try:
        ray.get(worker.ping, timeout=1)
    except ray.exceptions.RayError:
        return False
    return any(node["Alive"] for node in ray.nodes() if node["NodeID"] == worker.ready.node)
