"""Ray Tune's side of a study.

A Tune trial is a worker, and each of its steps is one segment. The searcher asks for workers,
which Tune places, starts and reports on; the scheduler leaves each one waiting after a step,
until there is a segment for it. Were each segment a trial, Tune would end any actor that has to
wait, could not send a segment to the worker that holds its program, and would scan and keep every
past segment.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from tuneviz.cluster import ray_private
from tuneviz.cluster.crew import Crew, Member
from tuneviz.cluster.messages import Hello
from tuneviz.cluster.placement import Node, Placement
from tuneviz.cluster.shift import Shift
from tuneviz.cluster.worker import Worker
from tuneviz.errors import TunevizError
from tuneviz.study.sizing import MAX_STANDBY_WORKERS, Resources

MAX_FALSE_STARTS = 5
"""Workers in a row, for each one wanted, that may die before they are ready."""
SURVEY_SECONDS = 1.0


class _Leave(BaseException):
    """Carries the end of the study, or an error, past Tune's slow and needless clean-up."""


@contextmanager
def _errors_leave() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise _Leave from error


class Pool(FIFOScheduler):
    def __init__(self, shift: Shift, asked: Resources, standby: bool) -> None:
        super().__init__()
        self._shift, self._asked = shift, asked
        self._placement = Placement.plan(asked, _nodes())
        self._survey()
        self._crew: Crew | None = None
        self._members: dict[str, Member | None] = {}
        """By Tune's trial id; None while a worker is starting."""
        self._false_starts = 0
        if not standby:
            shift.has_order.wait()
            self._take_order()

    def new_worker(self, trial_id: str) -> dict[str, Any] | None:
        """Return the config of one more worker, if there is room and work for it."""
        crew, n_members = self._crew, len(self._members)
        if n_members >= self._n_workers or (not crew and n_members >= MAX_STANDBY_WORKERS):
            return None
        if crew and n_members >= crew.n_trials:
            n_busy = sum(bool(member.segment) for member in self._ready())
            if n_members >= n_busy + crew.dispatcher.n_waiting:
                return None
        self._members[trial_id] = None
        return {
            "gpus": self._placement.gpus_per_worker,
            "tensorflow": not crew or crew.uses_tensorflow,
            "compile": not crew,
        }

    @_errors_leave()
    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        message = result["message"]
        if isinstance(message, TunevizError):
            raise message
        if isinstance(message, Hello):
            self._members[trial.trial_id] = Member(trial, message)
            self._false_starts = 0
            if message.gpus and message.tensorflow_device == "CPU":
                self._do_without_gpus()
        elif self._crew and (member := self._members[trial.trial_id]):
            if member.is_dismissed:  # it finished just as it was being killed
                del self._members[trial.trial_id]
                return self.STOP
            self._crew.receive(member, message)
        return self.NOOP

    @_errors_leave()
    def on_trial_error(self, tune_controller: Any, trial: Any) -> None:
        cause = _last_words(trial)
        if member := self._members.pop(trial.trial_id, None):
            if self._crew:
                self._crew.lose(member, cause)
            return
        self._false_starts += 1
        if self._false_starts >= MAX_FALSE_STARTS * max(1, len(self._members)):
            raise TunevizError(
                f"Workers keep dying as they start. Every node needs tuneviz installed, and "
                f"enough memory. The last one said: {cause}"
            )

    @_errors_leave()
    def choose_trial_to_run(self, tune_controller: Any) -> None:
        """Tune calls this after every event, and ten times a second without one."""
        if self._asked.address and time.monotonic() > self._next_survey:
            self._survey()
        self._take_order()
        if crew := self._crew:
            step = partial(ray_private.step, tune_controller)
            if crew.work(self._ready(), self._n_workers, step):
                raise _Leave
            crew.show(self._ready(), self._waiting_for())
        elif all(self._members.values()):
            # With nothing to wait for, Tune would spin.
            self._shift.has_order.wait(0.5)

    def _take_order(self) -> None:
        if not self._crew and self._shift.has_order.is_set() and (order := self._shift.order):
            self._crew = Crew(order, self._asked, self._n_workers, self._shift.started)
            if self._crew.problem == "strategy":
                self._do_without_gpus()

    def _do_without_gpus(self) -> None:
        """GPUs that were merely found must not limit workers that have no use for them."""
        if self._asked.gpus_per_worker is None:
            self._placement = Placement(self._asked, 0)
            self._survey()

    def _ready(self) -> list[Member]:
        return [member for member in self._members.values() if member]

    def _survey(self) -> None:
        nodes = _nodes()
        self._n_workers = self._placement.n_workers(nodes)
        self._has_room = self._placement.capacity(nodes) > 0
        self._next_survey = time.monotonic() + SURVEY_SECONDS

    def _waiting_for(self) -> str:
        if not self._has_room:
            return "Waiting for a node with room for a worker"
        return "Starting workers"


class WorkerSearcher(Searcher):
    def __init__(self, pool: Pool) -> None:
        super().__init__()
        self._pool = pool

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        return self._pool.new_worker(trial_id)

    def on_trial_complete(self, *_: Any, **__: Any) -> None:
        """The scheduler hears of this too."""

    def save(self, checkpoint_path: str) -> None:
        """The study's folder holds all that resuming needs."""


def run_pool(shift: Shift, asked: Resources, scratch: Path, *, standby: bool) -> None:
    """Return once the study is over."""
    pool = Pool(shift, asked, standby)
    ray_private.treat_losses_as_deaths()
    try:
        tune.run(
            Worker,
            search_alg=WorkerSearcher(pool),
            scheduler=pool,
            num_samples=-1,
            storage_path=str(scratch),
            name="workers",
            verbose=0,
        )
    except _Leave as leave:
        if error := leave.__cause__:
            raise error from error.__cause__


def _nodes() -> list[Node]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def _last_words(trial: Any) -> str:
    return Path(trial.error_file).read_text().strip().splitlines()[-1][:300]
