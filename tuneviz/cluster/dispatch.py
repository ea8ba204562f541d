"""Which segment each free worker gets, and what becomes of one that does not come back."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable

import attrs

from tuneviz.cluster.messages import Assignment, Outcome
from tuneviz.errors import TunevizError
from tuneviz.search.events import Result, Segment, SegmentId
from tuneviz.study.ledger import Ledger, segment_inputs

MAX_DEATHS = 3
LOOKAHEAD = 64
"""How many waiting segments are searched for one whose program a worker holds."""


class Dispatcher:
    def __init__(self, ledger: Ledger, program_key: Callable[[Segment], Hashable]) -> None:
        self.ledger = ledger
        self._program_key = program_key
        self._waiting: list[tuple[Hashable, Segment]] = []
        self._blocked: dict[SegmentId, list[Segment]] = {}
        """Lost states that are being trained again, each with the segments that need it."""
        self._deaths: Counter[SegmentId] = Counter()
        for segment in ledger.pending.values():
            self._queue(segment)
        for id in ledger.lost_leaders():
            self._repair(id)

    def n_waiting(self, wanted: int) -> int:
        """Count the segments that could start now, deciding on more if under `wanted` can."""
        while len(self._waiting) < wanted and self._decide():
            pass
        return len(self._waiting)

    def next_for(
        self, own: Collection[Hashable], others: Collection[Hashable]
    ) -> tuple[Hashable, Assignment] | None:
        """Pick for a worker that holds the programs `own`, where the rest hold `others`.

        Best is a program that it holds, then one that nobody holds; it never stays idle.
        """
        while self.n_waiting(1):
            if len(self._waiting) < LOOKAHEAD and not any(key in own for key, _ in self._waiting):
                self._decide()
            keys = [key for key, _ in self._waiting[:LOOKAHEAD]]
            costs = [0 if key in own else 2 if key in others else 1 for key in keys]
            key, segment = self._waiting.pop(costs.index(min(costs)))
            states = {id: self.ledger.state(id) for id in segment_inputs(segment)}
            if lost := [id for id, packed in states.items() if packed is None]:
                self._repair(lost[0]).append(segment)
                continue
            packed_states = [states[id] or b"" for id in segment_inputs(segment)]
            return key, Assignment(segment, packed_states, compiles=key not in own)
        return None

    def finish(self, outcome: Outcome, device: str) -> None:
        id = outcome.result.id
        self._deaths.pop(id, None)
        if id not in self._blocked:
            self.ledger.add_result(outcome.result, outcome.state, device)
        elif outcome.state is None:
            raise TunevizError(
                f"The checkpoint of trial {id.trial}, segment {id.segment}, is missing or "
                f"damaged, and training it again failed: {outcome.result.error}"
            )
        else:
            self.ledger.add_state(id, outcome.state)
            for segment in self._blocked.pop(id):
                self._queue(segment)

    def lose(self, segment: Segment, device: str, cause: str | None) -> None:
        """Run a segment again after its worker died; `cause` is None if it cannot be to blame."""
        self._deaths[segment.id] += cause is not None
        if self._deaths[segment.id] < MAX_DEATHS:
            self._waiting.insert(0, (self._program_key(segment), segment))
        else:
            error = f"Its worker died {MAX_DEATHS} times, from a crash or lack of memory: {cause}"
            self.finish(Outcome(Result(id=segment.id, error=error), None), device)

    def flush(self) -> None:
        # A repair passes through states that the search no longer lists as needed.
        self.ledger.flush(prune=not self._blocked)

    def _decide(self) -> bool:
        segments = self.ledger.decide()
        for segment in segments:
            self._queue(segment)
        return bool(segments)

    def _queue(self, segment: Segment) -> None:
        self._waiting.append((self._program_key(segment), segment))

    def _repair(self, id: SegmentId) -> list[Segment]:
        """A segment is seeded, so running it again brings back the state that it had."""
        if id not in self._blocked:
            self._blocked[id] = []
            self._queue(attrs.evolve(self.ledger.store.segment(id), opponents=()))
            self.ledger.notice(
                f"The checkpoint of trial {id.trial}, segment {id.segment}, was missing or "
                "damaged, so that segment was trained again."
            )
        return self._blocked[id]
