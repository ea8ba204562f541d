"""Which segment each free worker gets, and what becomes of one that fails or does not come back."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Hashable

import attrs

from tuneviz.cluster.messages import Assignment, WorkerReply
from tuneviz.errors import TunevizError
from tuneviz.search.events import Result, Segment, SegmentId
from tuneviz.study.process.failures import FailureWatch, cause_of
from tuneviz.study.process.recorder import SearchRecorder

MAX_DEATHS = 2
"""At this many a segment has failed; its second try is one more."""
_NOTHING_LOST = "The study has stopped, and resuming it tries again."


class Dispatcher:
    def __init__(
        self, recorder: SearchRecorder, program_key: Callable[[Segment], Hashable]
    ) -> None:
        self.recorder = recorder
        self._program_key = program_key
        self._waiting: list[tuple[Hashable, Segment]] = []
        self._for_fresh_workers: list[tuple[Hashable, Segment]] = []
        self._n_running = 0
        self._failures = FailureWatch(recorder.n_trials)
        self._blocked: dict[SegmentId, list[Segment]] = {}
        """Lost states that are being trained again, each with the segments that need it."""
        self._stand_ins: dict[SegmentId, bytes] = {}
        """Those that came out differently. They can be trained on, but are never stored."""
        self._deaths: Counter[SegmentId] = Counter()
        self._queue(*recorder.pending.values())
        for id in recorder.lost_leaders():
            self._repair(id)

    @property
    def n_open(self) -> int:
        """The segments that wait for a worker, or have one."""
        return len(self._waiting) + len(self._for_fresh_workers) + self._n_running

    def decide(self, workers: int) -> None:
        held = self._failures.held
        # The search counts a held failure as under way, and allows two for each worker.
        self._queue(*self.recorder.decide(workers + math.ceil(len(held) / 2)))
        if held and not self.n_open:
            # No later segment can show whether the surroundings work, so an earlier one must.
            if control := self.recorder.control:
                self._queue(attrs.evolve(control, opponents=()))
            else:
                self._queue(*self._failures.release(len(held)))

    def next_for(
        self,
        own: Collection[Hashable],
        others: Collection[Hashable],
        *,
        may_copy: bool,
        is_fresh: bool = False,
        held: Collection[SegmentId] = (),
    ) -> tuple[Hashable, Assignment] | None:
        """Pick for a worker that holds the programs `own`, where the rest hold `others`.

        It gets the first segment whose program it holds or nobody holds. Failing that it gets
        the first of all, if it `may_copy` a program that another worker has already compiled.
        The states that it has `held` are not sent again.
        """
        if is_fresh and self._for_fresh_workers:
            self._waiting.insert(0, self._for_fresh_workers.pop(0))
            others = ()
        while self._waiting:
            suits = (n for n, (k, _) in enumerate(self._waiting) if k in own or k not in others)
            if (place := next(suits, 0 if may_copy else None)) is None:
                break
            key, segment = self._waiting.pop(place)
            if assignment := self._begin(segment, held, compiles=key not in own):
                return key, assignment
        return None

    def more_like(self, key: Hashable, count: int, held: Collection[SegmentId]) -> list[Assignment]:
        """Return up to `count` more segments of this program, to be trained beside the first."""
        places = [n for n, (k, each) in enumerate(self._waiting) if k == key and not each.opponents]
        segments = [self._waiting.pop(place)[1] for place in reversed(places[:count])][::-1]
        return list(filter(None, [self._begin(each, held, compiles=False) for each in segments]))

    def _begin(
        self, segment: Segment, held: Collection[SegmentId], *, compiles: bool
    ) -> Assignment | None:
        states = {
            id: self._stand_ins.get(id) or self.recorder.state(id)
            for id in segment.inputs
            if id not in held
        }
        if lost := [id for id, packed in states.items() if packed is None]:
            self._repair(lost[0]).append(segment)
            return None
        self._n_running += 1
        self._failures.start(segment.id)
        return Assignment(segment, [states.get(id) for id in segment.inputs], compiles)

    def finish(self, reply: WorkerReply, device: str) -> None:
        result = reply.result
        self._n_running -= 1
        if result.error is None:
            self._deaths.pop(result.id, None)
        if result.id in self._blocked:
            self._finish_repair(reply)
        elif result.id not in self.recorder.pending:
            self._finish_control(result)
        elif result.error is None:
            self.recorder.add_result(result, reply.state, device)
            self._queue(*self._failures.succeed(result.id))
        else:
            self._fail(result, device)

    def retry_on_fresh_worker(self, segment: Segment) -> None:
        self._n_running -= 1
        self._for_fresh_workers.append((self._program_key(segment), segment))

    def lose(self, segment: Segment, device: str, cause: str | None) -> None:
        """Run a segment again after its worker died; `cause` is None if it cannot be to blame."""
        self._deaths[segment.id] += cause is not None
        if cause is None:
            self._n_running -= 1
            self._waiting.insert(0, (self._program_key(segment), segment))
        elif (n_deaths := self._deaths[segment.id]) < MAX_DEATHS:
            self.retry_on_fresh_worker(segment)
        else:
            error = f"Its worker died {n_deaths} times, from a crash or lack of memory: {cause}"
            self.finish(WorkerReply(Result(id=segment.id, error=error), None), device)

    def flush(self) -> None:
        # Until something succeeds, nothing shows that a failure is the trial's own.
        if not self.recorder.sole_failure:
            # A repair passes through states that the search no longer lists as needed.
            self.recorder.flush(prune=not self._blocked)

    def close(self) -> bool:
        """Mark the study as over, unless a command has just arrived; say whether it is."""
        if error := self.recorder.sole_failure:
            raise TunevizError(f"Every segment failed. The first cause: {error}")
        return self.recorder.close()

    def _queue(self, *segments: Segment) -> None:
        self._waiting += [(self._program_key(segment), segment) for segment in segments]

    def _fail(self, result: Result, device: str) -> None:
        failures, trial = self._failures, result.id.trial
        is_given_up = trial in self.recorder.stopped_trials
        if result.suspect == "machine" and not is_given_up:
            raise TunevizError(
                f"Trial {trial} lacks something on this machine. {_NOTHING_LOST} To give that "
                f"trial up, call `stop_trial({trial})` first. The cause: {result.error}"
            )
        if is_given_up or result.id in failures.second_tries:
            self.recorder.add_result(result, None, device)
            return
        failures.hold(self.recorder.pending[result.id], result)
        if failures.is_hopeless:
            self.recorder.stop_once(
                cause_of(result),
                f"{failures.n_in_a_row} segments in a row failed alike. {_NOTHING_LOST} "
                f"The cause: {result.error}",
            )

    def _finish_control(self, result: Result) -> None:
        if result.error is not None:
            raise TunevizError(
                f"Segments fail, even one that succeeded before. {_NOTHING_LOST} "
                f"The cause: {result.error}"
            )
        self._queue(*self._failures.release(len(self._failures.held)))

    def _repair(self, id: SegmentId) -> list[Segment]:
        """A segment is seeded, so running it again brings back the state that it had."""
        if id not in self._blocked:
            self._blocked[id] = []
            self._queue(attrs.evolve(self.recorder.store.segment(id), opponents=()))
        return self._blocked[id]

    def _finish_repair(self, reply: WorkerReply) -> None:
        id, score = reply.result.id, reply.result.score
        lost = f"The checkpoint of trial {id.trial}, segment {id.segment}, was missing or damaged"
        if reply.state is None or score is None:
            raise TunevizError(f"{lost}, and training it again failed: {reply.result.error}")
        if math.isclose(score, recorded := self.recorder.store.score(id), rel_tol=1e-6):
            self.recorder.add_state(id, reply.state)
            self.recorder.notice(f"{lost}, so that segment was trained again.")
        else:
            differs = f"{lost}, and training it again scored {score:.6g}, not {recorded:.6g}."
            self.recorder.stop_once(
                "A repair differs.",
                f"{differs} Restore the file, or whatever your code reads, and resume the study. "
                "If it still differs then, the study goes on without that checkpoint.",
            )
            self._stand_ins[id] = reply.state
            self.recorder.notice(f"{differs} It stays lost; training went on from the new state.")
        self._queue(*self._blocked.pop(id))
