"""The driver's loop: starting workers, keeping them busy, and replacing those that go wrong."""

import math
import time
from collections.abc import Hashable
from concurrent import futures
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs
import ray

from tuneviz import environ
from tuneviz.cluster.dispatch import Dispatcher
from tuneviz.cluster.early_worker import EarlyWorker, WorkerLostError
from tuneviz.cluster.lifecycle import DriverLifecycle
from tuneviz.cluster.messages import WorkerReady, WorkerReply, WorkerSetup
from tuneviz.cluster.output import log_output
from tuneviz.cluster.placement import Node, Placement, count_gpus
from tuneviz.cluster.probe import choose_device
from tuneviz.cluster.processes import ActorWorker, Process, answer_of
from tuneviz.cluster.worker import check_versions
from tuneviz.errors import TunevizError
from tuneviz.search.events import Result, Segment, SegmentId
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
MAX_BATCH = 256
"""The segments that a GPU trains as one program."""
FIRST_TIMEOUT_SECONDS = 6 * 3600
LEAST_TIMEOUT_SECONDS = 1800
TIMEOUT_FACTOR = 50
REPLACEMENT_SECONDS = 60
"""How long a segment waits for a fresh worker, for which a cluster may have lost the room."""


@attrs.define(eq=False)
class WorkerHandle:
    """What the driver knows of one worker."""

    process: Process
    call: Any
    """The call that it is busy with, if any: getting ready, or its segments."""
    is_fresh: bool
    """Whether it replaces another, and so has no compile cache, and has yet to succeed."""
    has_just_failed: bool = False
    ready: WorkerReady | None = None
    device: str = ""
    """Empty until it has been set up for the study."""
    programs: list[Hashable] = attrs.Factory(list)
    segments: list[Segment] = attrs.Factory(list)
    held: set[SegmentId] = attrs.Factory(set)
    """The states that it has kept from its latest batch."""
    since: float = 0
    compiles: bool = False
    ping: Any = None


class WorkerPool:
    def __init__(
        self, lifecycle: DriverLifecycle, asked: Resources, early: EarlyWorker | None
    ) -> None:
        self._lifecycle, self._asked = lifecycle, asked
        self._placement = Placement.plan(asked, _nodes())
        self._workers = [WorkerHandle(early, early.prepared, is_fresh=False)] if early else []
        self._max_batch = 1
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
        is_open = self._asked.gpus_per_worker is None and self._problem.learns
        if is_open and not self._problem.uses_tensorflow:
            self._place(self._placement.offering_gpus(_nodes()))
        # Workers start now, so that their imports overlap the reading of the study.
        self._grow(self._n_trials, tensorflow=self._problem.uses_tensorflow)
        # The bars hold their features already, and only the driver decides what to train.
        unused = "features", "constraints", *method_roles(store)
        code = {role: each for role, each in store.code().items() if role not in unused}
        self._setup = WorkerSetup(
            problem=self._problem.on_bars(stored_bars(store)),
            code=code,
            environment=environ.needed_by(code),
            working_folder=request.working_folder,
            import_path=request.import_path,
        )
        self._shared_setup = ray.put(self._setup)
        recorder = SearchRecorder(store, self._n_workers, self._lifecycle.started)
        self._dispatcher = Dispatcher(recorder, self._problem.program_key)
        if is_open and self._problem.trains_together and self._gpus_are_quicker():
            self._place(self._placement.on_gpus(_nodes()))
        if self._placement.gpus_per_worker and self._problem.trains_together:
            self._max_batch = MAX_BATCH
        if recorder.tune:
            from tuneviz.cluster.tune.relay import TuneRelay  # Tune is slow to import.

            self._relay = TuneRelay(recorder, recorder.tune, self._lifecycle.scratch)

    def _gpus_are_quicker(self) -> bool:
        """Time both at the first start. Later runs in the same place keep to that choice."""
        recorder, key = self._dispatcher.recorder, self._problem.program_key
        if not count_gpus(_nodes()):
            return False
        stored = self._store.metadata("device_choice")
        if stored and stored["address"] == self._asked.address:
            return bool(stored["uses_gpus"])
        if not (segments := recorder.side_by_side(MAX_BATCH)):
            return False
        self._store.set_metadata(phase="Timing the CPUs and a GPU")
        choice = choose_device(
            self._told(self._workers[0].process),
            lambda: self._told(
                ActorWorker(cpus=0, gpus=1, tensorflow=True, compile_default=False, cached=True)
            ),
            [each for each in segments if key(each) == key(segments[0])],
            cpu_workers=self._n_workers,
            planned_steps=recorder.steps_left,
        )
        self._store.set_metadata(device_choice=choice._asdict() | {"address": self._asked.address})
        recorder.notice(choice.reason)
        return choice.uses_gpus

    def _told(self, process: Process) -> Process:
        is_actor = isinstance(process, ActorWorker)
        process.call("set_up", self._shared_setup if is_actor else self._setup)
        return process

    def _place(self, placement: Placement) -> None:
        """Workers that have started with other resources make way."""
        if placement != self._placement:
            while self._workers:
                self._workers.pop().process.kill()
            self._placement = placement
            self._survey()

    def _work(self) -> bool:
        """Do one round of the driver's work; return whether the study is over."""
        dispatcher = self._dispatcher
        for worker in self._busy():
            if time.monotonic() - worker.since > self._timeout_seconds():
                self._end_hung(worker)
        # Free workers get going first, and only then does the driver decide and write.
        if self._max_batch == 1:  # A batch waits for the decision, to be as large as it can.
            self._assign(may_copy=False)
        dispatcher.recorder.obey_commands()
        if self._relay:
            self._relay.serve(self._n_workers)
        dispatcher.decide(self._n_workers * math.ceil(self._max_batch / 2))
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
            # The cache may be what ended a worker, so the later ones do without.
            is_fresh = self._latest_loss is not None
            process = ActorWorker(
                cpus=1,
                gpus=self._placement.gpus_per_worker,
                tensorflow=tensorflow,
                compile_default=compile_default,
                cached=not is_fresh,
            )
            self._workers.append(WorkerHandle(process, process.prepared, is_fresh))

    def _collect(self) -> None:
        """Wait a moment for any worker to answer, and take in every answer that has come."""
        callers = {worker.call: worker for worker in self._workers if worker.call}
        if calls := [*callers, *([self._relay.call] if self._relay else [])]:
            futures.wait(calls, POLL_SECONDS, futures.FIRST_COMPLETED)
        else:
            time.sleep(POLL_SECONDS)
        for call in [call for call in callers if call.done()]:
            worker, callers[call].call = callers[call], None
            try:
                self._receive(worker, answer_of(call))
            except WorkerLostError as error:
                self._lose(worker, str(error))

    def _receive(self, worker: WorkerHandle, message: WorkerReady | list[WorkerReply]) -> None:
        if isinstance(message, WorkerReady):
            worker.ready, self._false_starts = message, 0
            return
        self._slowest_seconds = max(self._slowest_seconds, time.monotonic() - worker.since)
        if message[0].output:
            self._store.check_in_place()
            log_output(self._store.folder, message[0].result.id, message[0].output)
        if self._max_batch > 1:
            worker.held = {reply.result.id for reply in message if reply.state}
        if len(message) == 1:
            self._take_reply(worker, message[0])
        elif any(reply.result.suspect for reply in message):
            self._lose_batch(worker)
        else:
            worker.segments = []
            for reply in message:
                self._dispatcher.finish(reply, worker.device)

    def _take_reply(self, worker: WorkerHandle, reply: WorkerReply) -> None:
        result, has_failed = reply.result, reply.result.error is not None
        # A process that has leaked, or is broken in some other way, would fail trial after trial.
        if not worker.is_fresh and (result.suspect or (has_failed and worker.has_just_failed)):
            self._dispatcher.retry_on_fresh_worker(worker.segments[0])
            self._remove(worker)
            return
        self._dispatcher.finish(reply, worker.device)
        worker.segments, worker.has_just_failed = [], has_failed
        worker.is_fresh &= has_failed
        if result.suspect:
            self._remove(worker)

    def _lose(self, worker: WorkerHandle, cause: str) -> None:
        if len(worker.segments) > 1:
            self._lose_batch(worker)
            return
        if worker.segments:
            blame = cause if _was_at_work(worker) else None
            self._dispatcher.lose(worker.segments[0], worker.device, blame)
        elif (n_deaths := self._false_starts + 1) < MAX_FALSE_STARTS * len(self._workers):
            self._false_starts = n_deaths
        else:
            raise TunevizError(
                f"Workers keep dying as they start. Every node needs tuneviz installed, and "
                f"enough memory. The last one said: {cause}"
            )
        self._remove(worker)

    def _lose_batch(self, worker: WorkerHandle) -> None:
        """No one segment is to blame. Smaller batches need less memory, and at last show it."""
        self._max_batch = len(worker.segments) // 2
        for segment in reversed(worker.segments):
            self._dispatcher.lose(segment, worker.device, None)
        self._remove(worker)

    def _end_hung(self, worker: WorkerHandle) -> None:
        if len(worker.segments) > 1:
            self._lose_batch(worker)
            return
        error = (
            f"It was still running after {self._timeout_seconds():,.0f} s, so it counts as hung. "
            "Pass a longer `segment_timeout` if segments can take that long."
        )
        failure = Result(id=worker.segments[0].id, error=error)
        self._dispatcher.finish(WorkerReply(failure, None), worker.device)
        self._remove(worker)

    def _remove(self, worker: WorkerHandle) -> None:
        self._latest_loss = time.monotonic()
        self._workers.remove(worker)
        worker.process.kill()

    def _assign(self, *, may_copy: bool) -> None:
        is_overdue = time.monotonic() > (self._latest_loss or 0) + REPLACEMENT_SECONDS
        for worker in self._workers:
            if worker.ready and not worker.device:
                worker.device = self._checked_device(worker.ready)
                self._told(worker.process)
            if worker.call:
                continue
            others = {
                key for other in self._workers if other is not worker for key in other.programs
            }
            held = worker.held if self._max_batch > 1 else ()
            is_fresh = worker.is_fresh or is_overdue
            if choice := self._dispatcher.next_for(
                worker.programs, others, may_copy=may_copy, is_fresh=is_fresh, held=held
            ):
                key, assignment = choice
                batch = [assignment]
                if self._max_batch > 1 and not assignment.segment.opponents:
                    share = math.ceil(self._dispatcher.n_open / len(self._workers))
                    batch += self._dispatcher.more_like(key, min(share, self._max_batch) - 1, held)
                worker.ping = worker.process.call("ping")
                worker.call = worker.process.call("run", batch, self._max_batch > 1)
                worker.segments, worker.since = [each.segment for each in batch], time.monotonic()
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
        return [worker for worker in self._workers if worker.segments]

    def _timeout_seconds(self) -> float:
        usual = max(LEAST_TIMEOUT_SECONDS, TIMEOUT_FACTOR * self._slowest_seconds)
        return self._asked.segment_timeout or (
            usual if self._slowest_seconds else FIRST_TIMEOUT_SECONDS
        )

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
        answer_of(worker.ping, timeout=1)
    except WorkerLostError, TimeoutError:
        return False
    nodes = (node["Alive"] for node in ray.nodes() if node["NodeID"] == worker.ready.node)
    return worker.ready.node is None or any(nodes)
