"""The driver's view of a study: the search in memory, kept in step with the store."""

import time
from collections import deque
from collections.abc import Callable
from functools import partial

import attrs

from tuneviz.errors import TunevizError
from tuneviz.search.events import EndTrial, Event, Result, Segment, SegmentId, StopTrial
from tuneviz.search.ranking import Ranking
from tuneviz.study.process.progress import Tally
from tuneviz.study.process.rescoring import rescore
from tuneviz.study.process.run_record import read_run, write_run
from tuneviz.study.process.steering import method_roles, new_search
from tuneviz.study.storage.checkpoints import Checkpoints
from tuneviz.study.storage.folder import stored_experiment
from tuneviz.study.storage.own_code import signer
from tuneviz.study.storage.retention import N_LEADERS, Retention
from tuneviz.study.storage.store import FORMAT_VERSION, Store

N_NOTICES = 20
SPEED_WINDOW_SECONDS = 30


class SearchRecorder:
    """Changes take effect in memory at once and reach the disk together, on `flush`.

    So a worker gets its next segment before the last one is written, and what is stored is
    always a prefix of what happened: a kill at any moment loses only work that can be redone.
    """

    def __init__(self, store: Store, parallel: int, started: float | None = None) -> None:
        """`started` is the monotonic time from which this run counts."""
        self.store = store
        self.pending: dict[SegmentId, Segment] = {}
        """Decided, and without a result."""
        self.stopped_trials: set[int] = set()
        self.control: Segment | None = None
        """A segment that has succeeded, and that needs no state to run again."""
        self._first_error: str | None = None
        self._checkpoints = Checkpoints(store, signer(store))
        self._retention = Retention(self._checkpoints.ids())
        self._writes: list[Callable[[], object]] = []
        self._unwritten: dict[SegmentId, bytes] = {}
        self._tally = Tally(**store.metadata("tally"))
        self._time_zero = (started or time.monotonic()) - self._tally.seconds
        self._recent: deque[tuple[float, int]] = deque()
        self._decided_for: int | None = None
        """The workers for which the search has nothing more to start, until the next event."""
        if store.metadata("parallel") is None:
            store.set_metadata(parallel=parallel)
        experiment = stored_experiment(store, roles=["constraints", *method_roles(store)])
        self.n_trials = experiment.method.n_trials(experiment.space)
        events = list(store.events())
        self._search = new_search(store, experiment, events, store.folder)
        self.tune = self._search.tune
        for event in events:
            self._record(event)
        self._space, self._is_outdated = experiment.space, store.version < FORMAT_VERSION
        self._rank_rescored()

    @property
    def sole_failure(self) -> str | None:
        """The first error, for as long as nothing has succeeded."""
        return None if self.control else self._first_error

    def decide(self, workers: int) -> list[Segment]:
        segments = [] if workers == self._decided_for else self._search.decide(workers)
        for segment in segments:
            self._record(segment)
            self._writes.append(partial(self.store.add_event, segment))
        self._decided_for = workers
        return segments

    def side_by_side(self, most: int) -> list[Segment]:
        """Return segments that the method would now train at once, without deciding on them."""
        found = [*self.pending.values(), *self._search.decide(most)][:most]
        if self.tune:  # which has yet to ask for any
            steps = min(self.tune.steps, self.tune.segment_steps)
            found = [Segment(id=SegmentId(0, 0), point=self.tune.sample(0), steps=steps, seed=0)]
        return found

    @property
    def steps_left(self) -> int:
        return self._search.planned_steps - self._tally.steps_done

    def reconsider(self) -> None:
        """Ask the search again, although there has been no event: Tune has made a request."""
        self._decided_for = None

    def end_trial(self, number: int) -> None:
        """Record that Tune has stopped a trial."""
        if self.tune and self.tune.can_end(number):
            self._record(event := EndTrial(number))
            self._writes.append(partial(self.store.add_event, event))

    def add_result(self, result: Result, packed: bytes | None, device: str) -> None:
        if self._is_outdated:
            rescore(self.store, self._checkpoints)
            self._is_outdated = False
            self._rank_rescored()
        segment, tally = self.pending[result.id], self._tally
        self._record(result)
        tally.segments_done += 1
        tally.steps_done += segment.steps
        tally.seconds = time.monotonic() - self._time_zero
        if result.score is None:
            tally.segments_failed += 1
        elif not result.excess and (tally.best_score is None or result.score > tally.best_score):
            tally.best_score = result.score
        self._measure_speed()
        if packed is not None:
            self.add_state(result.id, packed)
        self._writes.append(
            partial(self.store.add_result, segment, result, tally.steps_done, tally.seconds, device)
        )

    def add_state(self, id: SegmentId, packed: bytes) -> None:
        self._unwritten[id] = packed
        self._retention.on_disk.add(id)
        self._writes.append(partial(self._checkpoints.write, id, packed))

    def state(self, id: SegmentId) -> bytes | None:
        return self._unwritten.get(id) or self._checkpoints.read(id)

    def lost_leaders(self) -> list[SegmentId]:
        return sorted(id for id in self._retention.ranking.leaders() if self.state(id) is None)

    def obey_commands(self) -> None:
        for ticket, command in self.store.unanswered().items():
            try:
                refusal = self._search.refusal(command)
            except TunevizError as error:
                refusal = str(error)
            if refusal:
                self.notice(f"Refused {command}: {refusal}")
            else:
                self._record(command)
                self._writes.append(partial(self.store.add_event, command))
            self._writes.append(partial(self.store.answer, ticket, refusal))
            self.flush(prune=False)

    def notice(self, text: str) -> None:
        self.store.set_metadata(notices=[*self.store.metadata("notices", []), text][-N_NOTICES:])

    def stop_once(self, cause: str, message: str) -> None:
        """Raise, unless the study has stopped for this cause before and was resumed regardless."""
        if cause not in (causes := self.store.metadata("stopped_for", [])):
            self.store.set_metadata(stopped_for=[*causes, cause])
            raise TunevizError(message)

    def flush(self, *, prune: bool) -> None:
        if not self._writes:
            return
        self._tally.steps_planned = self._search.planned_steps
        with self.store.transaction():
            for write in self._writes:
                write()
            self.store.set_metadata(
                tally=attrs.asdict(self._tally), live_trials=self._search.live_trials
            )
        self._writes.clear()
        self._unwritten.clear()
        if prune:
            self._prune(now=False)

    def close(self) -> bool:
        """Mark the study as over, unless a command has just arrived; say whether it is."""
        self.flush(prune=False)
        self._prune(now=True)
        with self.store.transaction():
            if self.store.unanswered():
                return False
            write_run(self.store, attrs.evolve(read_run(self.store), status="finished"))
        return True

    def _record(self, event: Event) -> None:
        self._search.record(event)
        self._decided_for = None
        if isinstance(event, Segment):
            self.pending[event.id] = event
        elif isinstance(event, Result):
            segment = self.pending.pop(event.id)
            if event.values and not event.excess:
                self._retention.ranking.add(event.id, segment.end_steps, event.values)
            if event.error is None and not segment.parent:
                self.control = segment
            self._first_error = self._first_error or event.error
        elif isinstance(event, StopTrial):
            self.stopped_trials.add(event.trial)

    def _rank_rescored(self) -> None:
        if self.store.metadata("rescored"):
            from tuneviz.study.storage.tables import results_table

            ranking = Ranking.of(results_table(self.store, self._space), N_LEADERS)
            self._retention.ranking = ranking
            self._tally.best_score = next((score for _, score in ranking.scored_leaders()), None)

    def _prune(self, *, now: bool) -> None:
        if spare := self._retention.spare(self._needed_states, now=now):
            with self.store.transaction():
                self._checkpoints.remove(spare)

    def _needed_states(self) -> set[SegmentId]:
        inputs = {id for segment in self.pending.values() for id in segment.inputs}
        return inputs | self._search.needed_states() | {*filter(None, [self.store.chosen()])}

    def _measure_speed(self) -> None:
        now, steps = self._tally.seconds, self._tally.steps_done
        recent = self._recent
        recent.append((now, steps))
        while len(recent) > 16 and now - recent[0][0] > SPEED_WINDOW_SECONDS:
            recent.popleft()
        # Workers that start together also finish together, which says nothing of their speed.
        if now - recent[0][0] > 0.25:
            self._tally.steps_per_second = (steps - recent[0][1]) / (now - recent[0][0])
