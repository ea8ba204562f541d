"""Stand-ins around the user's scheduler and searcher. They run in the Tuner's thread."""

import contextlib
import math
import shutil
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

import attrs
from ray.tune.schedulers import PopulationBasedTraining, TrialScheduler
from ray.tune.search import Searcher

from tuneviz.cluster.tune.proxy import saved_state
from tuneviz.errors import TunevizError
from tuneviz.search.events import SegmentId
from tuneviz.search.methods.tune import METRIC, MODE
from tuneviz.search.tune import config_of, point_of
from tuneviz.settings.space import Point, Space
from tuneviz.study.process.driver_process import LOG

MAX_REFUSALS = 10
"""After this many invalid suggestions in a row, the trial takes a valid point at random."""


class WatchedScheduler(TrialScheduler):
    """Passes every call on, and notes for the driver what Tune does with its trials.

    Args:
        numbers: Ours, for the trials in the order in which Tune will add them.
        first_config: Returns a trial's settings, where no searcher has suggested any.
    """

    def __init__(
        self, scheduler: Any, numbers: Iterable[int], first_config: Callable[[int], dict[str, Any]]
    ) -> None:
        super().__init__()
        self._first_config = first_config
        self._scheduler, self._unused_numbers = scheduler, deque(numbers)
        self.copies = isinstance(scheduler, PopulationBasedTraining)
        self.numbers: dict[str, int] = {}
        """Our number for each of Tune's trial ids."""
        self.stopped: deque[int] = deque()
        """The trials that Tune ended before the study had."""
        self.saved: dict[str, SegmentId | None] = {}
        """The state that each checkpoint in use stands for, by its folder."""
        self._troubled: set[Any] = set()

    def __getstate__(self) -> dict[str, Any]:
        return {}  # The Tuner pickles this for `Tuner.restore`, which no study uses.

    def set_search_properties(self, metric: Any, mode: Any, **spec: Any) -> bool:
        return True

    def on_trial_add(self, controller: Any, trial: Any) -> None:
        if trial.trial_id not in self.numbers:  # Tune adds it again after its process has died.
            self.numbers[trial.trial_id] = self._unused_numbers.popleft()
        if not trial.config:
            trial.config.update(self._first_config(self.numbers[trial.trial_id]))
        self._scheduler.on_trial_add(controller, trial)

    def on_trial_result(self, controller: Any, trial: Any, result: dict[str, Any]) -> str:
        # The next mutation must start from what was trained, not from a value out of range.
        trial.config.update({name: result[f"settings/{name}"] for name in trial.config})
        decision = self._scheduler.on_trial_result(controller, trial, result)
        if decision == self.STOP:
            self.stopped.append(self.numbers[trial.trial_id])
        return decision

    def on_trial_complete(self, controller: Any, trial: Any, result: dict[str, Any]) -> None:
        self._scheduler.on_trial_complete(controller, trial, result)

    def on_trial_remove(self, controller: Any, trial: Any) -> None:
        self.stopped.append(self.numbers[trial.trial_id])
        self._scheduler.on_trial_remove(controller, trial)

    def on_trial_error(self, controller: Any, trial: Any) -> None:
        self._troubled.add(trial)
        self._scheduler.on_trial_error(controller, trial)

    def choose_trial_to_run(self, controller: Any) -> Any:
        self.check_none_lost()
        trials = list(controller.get_live_trials())
        self._follow_checkpoints(trials)
        chosen = self._scheduler.choose_trial_to_run(controller)
        if chosen or not trials or any(trial.status != trial.PAUSED for trial in trials):
            return chosen
        # All are paused for good, and Tune would wait for ever. A synchronous PBT gets here when
        # the member that it awaits has ended; another scheduler has given these trials up.
        first = min(trials, key=lambda trial: self.numbers[trial.trial_id])
        if self.copies:
            return first
        controller.stop_trial(first)
        return None

    def check_none_lost(self) -> None:
        """A trial's own failures never reach Tune as errors, so any other is the machine's."""
        for trial in self._troubled:
            if trial.status == trial.ERROR:
                raise TunevizError(
                    f"Tune's process for trial {self.numbers[trial.trial_id]} keeps failing, "
                    f"perhaps for lack of memory; {LOG} in the folder has more. Resuming the "
                    "study tries again."
                )

    def debug_string(self) -> str:
        return self._scheduler.debug_string()

    def _follow_checkpoints(self, trials: list[Any]) -> None:
        folders = {trial.checkpoint.path for trial in trials if trial.checkpoint}
        if folders != self.saved.keys():
            # Tune's own `num_to_keep` can delete one that a copy is about to load.
            for folder in self.saved.keys() - folders:
                shutil.rmtree(folder, ignore_errors=True)
            states = {folder: saved_state(folder) for folder in folders}
            self.saved = {folder: s and SegmentId(*s["id"]) for folder, s in states.items()}


@attrs.frozen
class PastTrial:
    point: Point
    result: dict[str, Any]


class ResumingSearcher(Searcher):
    """Keeps suggestions valid, and tells the searcher what was really trained, in any run.

    Args:
        ended: The trials that ended in earlier runs.
        begun: The points of those that have yet to end, which are suggested first.
        draw: Returns a valid point.
    """

    def __init__(
        self,
        searcher: Any,
        space: Space,
        ended: Iterable[PastTrial],
        begun: Iterable[Point],
        draw: Callable[[], Point],
    ) -> None:
        super().__init__(metric=METRIC, mode=MODE)
        self._searcher, self._space, self._begun, self._draw = searcher, space, deque(begun), draw
        self._suggested: dict[str, tuple[str, Point]] = {}
        """For each of Tune's trial ids, the id that the searcher knows, and what it suggested."""
        # Asking again keeps a seeded searcher from repeating its first suggestions.
        for place, past in enumerate(ended):
            self._ask(f"ended-{place}")
            self._tell(f"ended-{place}", past.point, past.result)

    def __getstate__(self) -> dict[str, Any]:
        return {}  # The Tuner pickles this for `Tuner.restore`, which no study uses.

    def save(self, checkpoint_path: str) -> None:
        """A resumed study tells a new searcher its results."""
        with open(checkpoint_path, "wb"):  # noqa: PTH123
            pass

    def set_search_properties(self, metric: Any, mode: Any, config: Any, **spec: Any) -> bool:
        return True

    def suggest(self, trial_id: str) -> Any:
        point = self._ask(trial_id)
        if self._begun:
            point = self._begun.popleft()
        return config_of(self._space, point, mutates=False) if isinstance(point, dict) else point

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        if trial_id in self._suggested:
            self._searcher.on_trial_result(self._suggested[trial_id][0], result)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        if result and f"settings/{next(iter(self._space.searched))}" in result:
            config = {name: result[f"settings/{name}"] for name in self._space.searched}
            self._tell(trial_id, point_of(self._space, config), result)
        elif trial_id in self._suggested:
            self._searcher.on_trial_complete(self._suggested.pop(trial_id)[0], error=error)

    def _ask(self, trial_id: str) -> Any:
        for attempt in range(MAX_REFUSALS):
            config = self._searcher.suggest(own_id := f"{trial_id}-{attempt}")
            if not isinstance(config, dict):  # It waits for results, or has finished.
                return config
            if not self._space.problem(point := point_of(self._space, config)):
                self._suggested[trial_id] = own_id, point
                return point
            self._searcher.on_trial_complete(own_id, error=True)
        return self._draw()

    def _tell(self, trial_id: str, point: Point, result: dict[str, Any]) -> None:
        own_id, suggested = self._suggested.pop(trial_id, (None, None))
        has_score = not math.isnan(result[METRIC])
        if own_id and has_score and suggested == point:
            self._searcher.on_trial_complete(own_id, result)
            return
        if own_id:
            self._searcher.on_trial_complete(own_id, error=True)
        if has_score and isinstance(self._searcher.metric, str):
            # Not every searcher takes a point from outside, and none takes one out of range.
            with contextlib.suppress(NotImplementedError, ValueError):
                config = config_of(self._space, point, mutates=False)
                self._searcher.add_evaluated_point(config, result[METRIC])
