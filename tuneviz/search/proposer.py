"""Proposals from any of Optuna's samplers."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import optuna
from optuna.trial import TrialState

from tuneviz.errors import TunevizError
from tuneviz.search.foreign import OwnObject
from tuneviz.search.fronts import best_first
from tuneviz.search.optuna_objects import build, frozen_trial, new_study, quietly, suggest
from tuneviz.search.seeds import Purpose, rng_at, seed_at
from tuneviz.settings.distributions import Distribution
from tuneviz.settings.space import Point, Space

MAX_REFUSALS = 10
"""After this many invalid proposals in a row, a valid point is drawn at random."""
REMEMBERED_TRIALS = 300
"""A sampler's time grows with its history, so past this only the best and the latest stay."""
_ENDED = TrialState.COMPLETE, TrialState.PRUNED


class _ReopeningStorage(optuna.storages.InMemoryStorage):
    """A trial that waits at a rung must teach the sampler now, and may yet go on."""

    def check_trial_is_updatable(self, trial_id: int, trial_state: TrialState) -> None:
        pass


class OptunaProposer:
    """Each of our trials is one of Optuna's. The same calls always give the same proposals."""

    def __init__(
        self,
        space: Space,
        sampler: str | OwnObject,
        seed: int,
        n_startup: int,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self._space, self._seed = space, seed
        self._sampler, self._options, self._n_startup = sampler, options, n_startup
        self._n_proposals = 0
        self._known: dict[int, tuple[int, Point]] = {}
        """Optuna's number for each of our trials, and the point that it has there."""
        self._start_study()

    def propose(self, fixed: Point | None = None, trial: int | None = None) -> Point:
        """Return a point that keeps the `fixed` values; name a `trial` to `tell` its scores."""
        if trial in self._known:  # Its last proposal was turned down.
            self._end(self._known.pop(trial)[0], TrialState.FAIL)
        self._forget_old()
        self._n_proposals += 1
        for _ in range(MAX_REFUSALS):
            asked, point = self._ask(fixed or {})
            if self._space.problem((fixed or {}) | point) is None:
                if trial is not None:
                    self._known[trial] = asked.number, point
                return point
            # Samplers ignore a failed trial and would propose it again, but avoid a pruned one.
            self._end(asked.number, TrialState.PRUNED)
        if fixed is not None:
            return point
        return self._space.sample(rng_at(self._seed, Purpose.SAMPLE, 0, self._n_proposals))

    @property
    def is_starting_up(self) -> bool:
        """Whether it is a TPE sampler with no seed of its own, and too few results to go by."""
        options = self._options or {}
        if self._sampler != "tpe" or "seed" in options:
            return False
        n_ended = self._storage.get_n_trials(self._study_id, _ENDED)
        return n_ended < options.get("n_startup_trials", self._n_startup)

    def enqueue(self, trial: int, point: Point) -> Point:
        """Take the point as if it had been proposed for the trial."""
        self._id(trial, point)
        return point

    def report(self, trial: int, point: Point, step: int, score: float) -> None:
        """Add to a trial's intermediate values."""
        if self._space.n_objectives == 1:  # Optuna has them for no more.
            self._storage.set_trial_intermediate_value(self._id(trial, point), step, score)

    def tell(
        self, trial: int, point: Point, values: Sequence[float] | None, *, is_complete: bool = True
    ) -> None:
        """Say where a trial has paused or ended; `values` is None if it has none to go by."""
        # TPE ranks pruned trials by how far they got. Other samplers would learn nothing from one.
        reads_pruned = isinstance(self._study.sampler, optuna.samplers.TPESampler)
        is_pruned = not values or (not is_complete and reads_pruned and len(values) == 1)
        self._id(trial, point)
        state = TrialState.PRUNED if is_pruned else TrialState.COMPLETE
        self._end(self._known[trial][0], state, values)

    def reseed(self) -> None:
        """Seed the sampler by chance, which is all that Optuna allows once it is built."""
        self._study.sampler.reseed_rng()

    def observe(self, point: Point, values: Sequence[float]) -> None:
        self._study.add_trial(frozen_trial(self._space, point, values=values))

    def _id(self, trial: int, point: Point) -> int:
        """Return the trial's id in the storage."""
        # What was trained counts. It is not what was proposed if the user has edited it, or if
        # the study began under an Optuna that proposed otherwise.
        if trial not in self._known or self._known[trial][1] != point:
            if trial in self._known and self._is_running(number := self._known[trial][0]):
                self._end(number, TrialState.FAIL)
            self._study.add_trial(frozen_trial(self._space, point, state=TrialState.RUNNING))
            self._known[trial] = self._storage.get_n_trials(self._study_id) - 1, point
        return self._id_of(self._known[trial][0])

    def _id_of(self, number: int) -> int:
        return self._storage.get_trial_id_from_study_id_trial_number(self._study_id, number)

    def _is_running(self, number: int) -> bool:
        return self._storage.get_trial(self._id_of(number)).state == TrialState.RUNNING

    def _ask(self, fixed: Point) -> tuple[optuna.Trial, Point]:
        def choose(name: str, distribution: Distribution) -> Any:
            return fixed[name] if name in fixed else suggest(asked, name, distribution)

        with quietly():
            asked = self._study.ask()
            return asked, self._space.draw(choose)

    def _end(self, number: int, state: TrialState, values: Sequence[float] | None = None) -> None:
        if not self._is_running(number):
            if values:
                self._storage.set_trial_state_values(self._id_of(number), state, list(values))
            return
        # A sampler that has tried everything calls `study.stop`, which raises outside `optimize`.
        with quietly(), contextlib.suppress(RuntimeError):
            self._study.tell(number, values if state == TrialState.COMPLETE else None, state)

    def _start_study(self) -> None:
        seed = seed_at(self._seed, Purpose.PROPOSE, self._n_proposals)
        options = dict(self._options or {})
        if self._n_proposals:
            options.pop("seed", None)  # It would repeat the first proposals.
        sampler = build(
            "sampler", self._sampler, options, seed=seed, n_startup_trials=self._n_startup
        )
        self._storage = _ReopeningStorage()
        self._study = new_study(self._space, sampler=sampler, storage=self._storage)
        self._study_id = self._storage.get_study_id_from_name(self._study.study_name)

    def _forget_old(self) -> None:
        trials = self._study.get_trials(deepcopy=False)
        running = {number for number, _ in self._known.values() if self._is_running(number)}
        if len(trials) - len(running) < REMEMBERED_TRIALS or isinstance(self._sampler, OwnObject):
            return
        best = best_first({each.number: tuple(each.values) for each in trials if each.values})
        latest = range(len(trials))[-REMEMBERED_TRIALS // 2 :]
        kept = sorted({*best[: REMEMBERED_TRIALS // 10], *latest, *running})
        self._known = {
            trial: (kept.index(number), point)
            for trial, (number, point) in self._known.items()
            if number in kept
        }
        self._start_study()
        self._study.add_trials(trials[number] for number in kept)


def check_sampler(
    space: Space, sampler: str | OwnObject, options: Mapping[str, Any] | None
) -> None:
    """Raise unless the sampler works here; some import what they need only once they have data."""
    if isinstance(sampler, OwnObject) and sampler.value is None:
        return
    try:
        proposer = OptunaProposer(space, sampler, seed=0, n_startup=1, options=options)
        for trial in range(3):
            proposer.tell(trial, proposer.propose(trial=trial), [trial] * space.n_objectives)
    except (ImportError, TypeError, ValueError) as error:
        raise TunevizError(f"Optuna's '{sampler}' sampler cannot run as given: {error}") from error
