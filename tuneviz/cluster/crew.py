"""The workers of one study: keeping them busy, and noticing when one dies or hangs."""

import time
from collections.abc import Callable, Hashable
from functools import partial
from pathlib import Path
from typing import Any

import attrs
import ray

from tuneviz.agents.job import Job
from tuneviz.agents.runner import program_key
from tuneviz.cluster import ray_private
from tuneviz.cluster.dispatch import Dispatcher
from tuneviz.cluster.messages import Brief, Hello, Outcome
from tuneviz.cluster.worker import check_versions
from tuneviz.errors import TunevizError
from tuneviz.search.events import Result, Segment
from tuneviz.study.driver_process import Order
from tuneviz.study.folder import stored_bars, stored_experiment
from tuneviz.study.ledger import Ledger
from tuneviz.study.sizing import Resources
from tuneviz.study.store import Store

N_PROGRAMS = 32
"""As many as a worker keeps compiled."""
FIRST_TIMEOUT_SECONDS = 6 * 3600
LEAST_TIMEOUT_SECONDS = 1800
TIMEOUT_FACTOR = 50


@attrs.define(eq=False)
class Member:
    """The driver's notes on one worker."""

    trial: Any
    hello: Hello
    device: str | None = None
    """None until it has been briefed."""
    programs: list[Hashable] = attrs.Factory(list)
    segment: Segment | None = None
    since: float = 0
    compiles: bool = False
    receipt: Any = None
    """Resolves once the worker has received its segment."""
    is_dismissed: bool = False


class Crew:
    def __init__(self, order: Order, asked: Resources, parallel: int, started: float) -> None:
        self._store = store = Store(Path(order.folder))
        # A power cut may then lose the last results, but cannot damage the database.
        store.sql.execute("PRAGMA synchronous = NORMAL")
        experiment = stored_experiment(store)
        job = experiment.job(stored_bars(store), check=False)
        code = {role: each for role, each in store.code().items() if role in attrs.fields_dict(Job)}
        brief = Brief(
            job=job, code=code, working_folder=order.working_folder, import_path=order.import_path
        )
        self._brief = ray.put(brief)
        self._asked = asked
        self._slowest_seconds = 0.0
        self._shown: object = None
        self.problem = experiment.problem
        self.uses_tensorflow = self.problem not in ("trainer", "strategy")
        self.n_trials = experiment.method.n_trials(experiment.space)
        self.dispatcher = Dispatcher(Ledger(store, parallel, started), partial(program_key, job))

    def receive(self, member: Member, outcome: Outcome) -> None:
        if member.segment:
            self._slowest_seconds = max(self._slowest_seconds, time.monotonic() - member.since)
            self.dispatcher.finish(outcome, member.device or "")
            member.segment = None

    def lose(self, member: Member, cause: str | None) -> None:
        if member.segment:
            blame = cause if _was_at_work(member) else None
            self.dispatcher.lose(member.segment, member.device or "", blame)

    def work(self, members: list[Member], n_workers: int, step: Callable[[Any], None]) -> bool:
        """Do one round of the driver's work; return whether the study is over."""
        dispatcher = self.dispatcher
        for member in members:
            if member.segment and time.monotonic() - member.since > self._timeout_seconds():
                self._dismiss(member)
        members = [member for member in members if not member.is_dismissed]
        # Free workers get going first, and only then does the driver decide and write.
        self._assign_all(members, step, may_copy=False)
        dispatcher.ledger.obey_commands()
        dispatcher.decide(n_workers)
        self._assign_all(members, step, may_copy=False)
        self._assign_all(members, step, may_copy=True)
        dispatcher.flush()
        is_busy = dispatcher.n_waiting or any(member.segment for member in members)
        return not is_busy and dispatcher.ledger.close()

    def show(self, members: list[Member], waiting_for: str) -> None:
        busy = [member for member in members if member.segment]
        phase = "Compiling" if busy and all(member.compiles for member in busy) else "Training"
        shown = {"phase": phase if members else waiting_for, "devices": [m.device for m in members]}
        if shown != self._shown:
            self._store.set_facts(**shown)
            self._shown = shown

    def _assign_all(
        self, members: list[Member], step: Callable[[Any], None], *, may_copy: bool
    ) -> None:
        for member in members:
            if not member.segment and (self.dispatcher.n_waiting or member.device is None):
                self._assign(member, members, step, may_copy)

    def _assign(
        self, member: Member, members: list[Member], step: Callable[[Any], None], may_copy: bool
    ) -> None:
        actor = ray_private.actor_of(member.trial)
        if member.device is None:
            member.device = self._checked_device(member.hello)
            actor.brief.remote(self._brief)
        others = {key for other in members if other is not member for key in other.programs}
        if not (choice := self.dispatcher.next_for(member.programs, others, may_copy=may_copy)):
            return
        key, assignment = choice
        member.receipt = actor.assign.remote(assignment)
        step(member.trial)
        member.segment, member.since = assignment.segment, time.monotonic()
        member.compiles = assignment.compiles and self.uses_tensorflow
        member.programs = [*(each for each in member.programs if each != key), key][-N_PROGRAMS:]

    def _checked_device(self, hello: Hello) -> str:
        check_versions(hello.versions)
        if not self.uses_tensorflow:
            return f"GPU {', '.join(hello.gpus)} (offered)" if hello.gpus else "CPU"
        if self._asked.gpus_per_worker and hello.tensorflow_device == "CPU":
            raise TunevizError(
                "A worker was given a GPU that TensorFlow cannot use. Install tuneviz with its "
                "`gpu` extra, or pass gpus_per_worker=0 to run on the CPU."
            )
        return hello.tensorflow_device or "CPU"

    def _timeout_seconds(self) -> float:
        if self._asked.segment_timeout:
            return self._asked.segment_timeout
        if not self._slowest_seconds:
            return FIRST_TIMEOUT_SECONDS
        return max(LEAST_TIMEOUT_SECONDS, TIMEOUT_FACTOR * self._slowest_seconds)

    def _dismiss(self, member: Member) -> None:
        assert member.segment
        error = (
            f"It was still running after {self._timeout_seconds():,.0f} s, so it counts as hung. "
            "Pass a longer `segment_timeout` if segments can take that long."
        )
        result = Result(id=member.segment.id, error=error)
        self.dispatcher.finish(Outcome(result, None), member.device or "")
        member.segment, member.is_dismissed = None, True
        ray.kill(ray_private.actor_of(member.trial))


def _was_at_work(member: Member) -> bool:
    """False if the worker was dead before its segment came, or its whole node was lost."""
    try:
        ray.get(member.receipt, timeout=1)
    except ray.exceptions.RayError:
        return False
    return any(node["Alive"] for node in ray.nodes() if node["NodeID"] == member.hello.node)
