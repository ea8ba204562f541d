"""Which checkpoints stay on disk."""

from collections.abc import Callable

from tuneviz.search.events import SegmentId
from tuneviz.search.ranking import Ranking

N_LEADERS = 32


class Retention:
    """Keeps what the search needs, the best state of each of the best trials, and the front."""

    def __init__(self, on_disk: set[SegmentId]) -> None:
        self.on_disk = on_disk
        self._n_kept = 0
        self.ranking = Ranking(N_LEADERS)

    def spare(self, needed: Callable[[], set[SegmentId]], *, now: bool) -> set[SegmentId]:
        """Return the checkpoints to delete.

        Asking what is needed costs as much as there is, so it waits until a quarter more has
        piled up; that keeps the cost for each segment level.
        """
        if not now and len(self.on_disk) <= 1.25 * self._n_kept + 4:
            return set()
        spare = self.on_disk - needed() - {*self.ranking.leaders(), *self.ranking.front()}
        self.on_disk -= spare
        self._n_kept = len(self.on_disk)
        return spare
