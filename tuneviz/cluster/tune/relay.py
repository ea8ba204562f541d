"""A real `tune.Tuner` in a thread of the driver, whose trials' segments go to our workers."""

import logging
import math
import os
import random
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import ray
from ray import tune

from tuneviz.cluster.tune.mailbox import Mailbox
from tuneviz.cluster.tune.objects import new_scheduler, new_searcher
from tuneviz.cluster.tune.proxy import ProxyTrainable
from tuneviz.cluster.tune.trainable import tune_result
from tuneviz.cluster.tune.wrappers import PastTrial, ResumingSearcher, WatchedScheduler
from tuneviz.environ import PrivateValues
from tuneviz.errors import TunevizError
from tuneviz.search.events import SegmentId
from tuneviz.search.methods.tune import METRIC
from tuneviz.search.seeds import Purpose, rng_at, seed_at
from tuneviz.search.trials import Checkpoint
from tuneviz.search.tune import TuneDecider, config_of
from tuneviz.study.process.machine import LEAST_WORKER_BYTES, granted_bytes
from tuneviz.study.process.recorder import SearchRecorder

MAX_SLOTS = 256
MAX_ACTOR_DEATHS = 2
TUNES_MAX_PENDING = 200
_ENVIRONMENT = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    # The study's folder is the record, so Tune's own snapshots would only cost time.
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",
    "TUNE_RESULT_BUFFER_LENGTH": "1",
}
_REFUSED_BY_TUNE = ("TUNE_RESULT_DIR", "RAY_AIR_LOCAL_CACHE_DIR")


class TuneRelay:
    """Starts a Tuner whenever there are trials to train and none is running.

    So resuming, and budget that is added later, are the same thing as the first start.
    """

    def __init__(self, recorder: SearchRecorder, decider: TuneDecider, scratch: Path) -> None:
        self._recorder, self._decider, self._scratch = recorder, decider, scratch
        os.environ.update(_ENVIRONMENT)
        for name in _REFUSED_BY_TUNE:
            os.environ.pop(name, None)
        logging.getLogger("ray.tune").setLevel(logging.WARNING)
        # It would warn, for each trial, that it has none of the logs which are switched off.
        logging.getLogger("ray.tune.analysis").setLevel(logging.ERROR)
        # Tune's actors stay on the driver's node, where its checkpoints are.
        self._node = f"node:{ray.util.get_node_ip_address()}"
        placed = ray.remote(Mailbox).options(num_cpus=0, resources={self._node: 1e-4})
        self._mailbox = placed.remote()
        self.call = self._mailbox.take.remote().future()
        """Ready when a trial has asked for a segment."""
        self._waiting: dict[str, int] = {}
        self._fit: Future[Any] | None = None
        self._thread = ThreadPoolExecutor(1)
        self._given: set[int] = set()
        """The trials of the latest Tuner."""

    @property
    def is_running(self) -> bool:
        return self._fit is not None

    def serve(self, workers: int) -> None:
        """Pass on what has happened since the last call, in both directions."""
        if self._fit:
            is_over = self._fit.done()
            self._follow()
            if is_over:
                self._finish(self._fit)
        if not self._fit and not self._decider.ready:
            self._start(workers)

    def _follow(self) -> None:
        decider, watched = self._decider, self._watched
        while watched.stopped:
            self._recorder.end_trial(watched.stopped.popleft())
        decider.in_tunes_hands = {id for id in watched.saved.values() if id}
        if self.call.done():
            requests, self.call = self.call.result(), self._mailbox.take.remote().future()
            for trial_id, config, state in requests:
                number = self._waiting[trial_id] = watched.numbers[trial_id]
                decider.request(number, config, state and self._checkpoint(state))
            self._recorder.reconsider()
        for trial_id, number in list(self._waiting.items()):
            if not decider.is_busy(number):
                del self._waiting[trial_id]
                self._mailbox.answer.remote(trial_id, self._answer(number))

    def _checkpoint(self, state: dict[str, Any]) -> Checkpoint:
        point = self._decider.space.coerce(state["point"])
        id, steps, score = SegmentId(*state["id"]), state["steps"], state["score"]
        return Checkpoint(id=id, point=point, steps=steps, scores=(score,))

    def _answer(self, number: int) -> tuple[dict[str, Any], dict[str, Any] | None]:
        """Return Tune's result for a trial, and the state that a checkpoint of it would name."""
        decider = self._decider
        trial, result = decider.live.get(number), self._result(number)
        if trial and trial.failed and self._watched.copies:
            # PBT never replaces a member whose score is NaN.
            result[METRIC] = math.nextafter(decider.lowest_score, -math.inf)
        elif trial and trial.failed:
            self._recorder.end_trial(number)
        state = None
        if trial and (head := trial.head):
            state = attrs.asdict(head) | {"score": head.scores[-1]}
        if is_over := number not in decider.live:
            self._given.discard(number)
        return result | {"done": is_over}, state

    def _result(self, number: int) -> dict[str, Any]:
        decider = self._decider
        if not (outcome := decider.outcomes.get(number)):  # It was stopped before it had trained.
            return {METRIC: math.nan, "settings": {}}
        config = config_of(decider.space, outcome.segment.point, mutates=self._watched.copies)
        figures = tune_result(outcome.segment, outcome.result, decider.segment_steps)
        return figures | {"settings": config}

    def _start(self, workers: int) -> None:
        decider, method = self._decider, self._decider.method
        begun = sorted(number for number, trial in decider.live.items() if not trial.stopped)
        if not (numbers := begun + sorted(decider.unopened)):
            return
        self._given = set(numbers)
        # Tune's schedulers draw from the global generators.
        seed = seed_at(decider.seed, Purpose.SELECT, decider.issued_steps)
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        scheduler = new_scheduler(method, decider.space, decider.steps, decider.segment_steps)
        self._watched = WatchedScheduler(scheduler, numbers, self._first_config)
        searcher = self._searcher(begun)
        # Or Tune would judge a population or a bracket without its later members.
        pending = len(numbers) if self._watched.copies else self._n_slots(workers)
        if isinstance(scheduler, tune.schedulers.HyperBandScheduler):
            pending = TUNES_MAX_PENDING
        os.environ["TUNE_MAX_PENDING_TRIALS_PG"] = str(1 if searcher else pending)
        # Each trial takes a share of the node's own resource, of which just so many fit.
        share = math.floor(9990 / self._n_slots(workers)) / 10_000
        trainable = tune.with_parameters(ProxyTrainable, mailbox=self._mailbox)
        tuner = tune.Tuner(
            tune.with_resources(trainable, tune.PlacementGroupFactory([{self._node: share}])),
            tune_config=tune.TuneConfig(
                scheduler=self._watched,
                search_alg=searcher,
                num_samples=len(numbers),
                max_concurrent_trials=method.max_concurrent,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                storage_path=tempfile.mkdtemp(dir=self._scratch),
                verbose=0,
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                failure_config=tune.FailureConfig(max_failures=MAX_ACTOR_DEATHS),
            ),
        )
        self._fit = self._thread.submit(tuner.fit)

    def _first_config(self, number: int) -> dict[str, Any]:
        point = self._decider.first_point(number)
        return config_of(self._decider.space, point, mutates=self._watched.copies)

    def _searcher(self, begun: list[int]) -> ResumingSearcher | None:
        decider, space = self._decider, self._decider.space
        searcher = new_searcher(decider.method, space, seed_at(decider.seed, Purpose.PROPOSE))
        if searcher is None:
            return None
        ended = [
            PastTrial(outcome.segment.point, self._result(number))
            for number, outcome in sorted(decider.outcomes.items())
            if number not in begun
        ]
        draw = partial(space.sample, rng_at(decider.seed, Purpose.SAMPLE, decider.issued_steps, 2))
        points = [decider.first_point(number) for number in begun]
        if not (begun or ended) and space.like_earlier(first := draw()) != first:
            points = [decider.first_point(0)]  # A warm start begins with the earlier settings.
        return ResumingSearcher(searcher, space, ended, points, draw)

    @staticmethod
    def _n_slots(workers: int) -> int:
        """The trials that Tune runs at once. Each is a process on this machine."""
        return max(1, min(workers, MAX_SLOTS, int(granted_bytes() / 2 / LEAST_WORKER_BYTES)))

    def _finish(self, fit: Future[Any]) -> None:
        self._fit = None
        self._watched.check_none_lost()
        if error := fit.exception():
            # Tune wraps a scheduler's error in its own, whose text is a whole traceback.
            cause = error.__cause__ or error.__context__ or error
            text = PrivateValues().hide(f"{type(cause).__name__}: {cause}")
            raise TunevizError(f"Tune stopped with {text}") from error
        # What is left, the scheduler has given up, or the searcher had no suggestion for.
        for number in sorted(self._given):
            self._recorder.end_trial(number)
