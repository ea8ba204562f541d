"""A study's trials in the form that optuna-dashboard and Optuna's plots read."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import optuna
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from tuneviz.errors import TunevizError
from tuneviz.search.events import Result, Segment, SegmentId
from tuneviz.search.fronts import Values
from tuneviz.search.optuna_objects import frozen_trial, new_study, quietly
from tuneviz.search.trials import Trial, is_ruled_out
from tuneviz.settings.space import Point, Space

FILE_NAME = "optuna.log"
Curve = dict[int, Values]
"""A trial's values after each number of steps."""


class OptunaJournal:
    """No decision reads it. Each start writes it anew, so a crash cannot leave it ahead."""

    def __init__(self, folder: str | Path, space: Space) -> None:
        self._path, self._space = Path(folder, FILE_NAME), space
        self._study = self._new_study()

    def add(self, trial: Trial, curve: Curve, is_complete: bool) -> None:
        """Add an ended trial."""
        state = TrialState.COMPLETE if is_complete else TrialState.PRUNED
        state = TrialState.FAIL if trial.failed else state
        self._study.add_trial(_optuna_trial(self._space, trial.number, trial.point, curve, state))

    def withdraw(self, trials: Iterable[Trial]) -> dict[int, Curve]:
        """Take out trials that will train on, and return their scores so far."""
        kept = {each.user_attrs["trial"]: each for each in self._study.trials}
        curves: dict[int, Curve] = {}
        for trial in trials:
            assert trial.head
            scores = kept.pop(trial.number).intermediate_values
            curves[trial.number] = {steps: (score,) for steps, score in scores.items()}
            # Optuna's curve has only the first objective, and a trial must end with them all.
            curves[trial.number][trial.head.steps] = trial.head.smoothed(0)
        self._study = self._new_study()
        self._study.add_trials(kept.values())
        return curves

    def _new_study(self) -> optuna.Study:
        for stale in self._path, self._path.with_name(f"{FILE_NAME}.lock"):
            stale.unlink(missing_ok=True)
        # The default lock is a symbolic link, which Windows allows only to administrators.
        backend = JournalFileBackend(str(self._path), JournalFileOpenLock(str(self._path)))
        return new_study(self._space, storage=JournalStorage(backend))


@quietly()
def optuna_study(
    space: Space,
    segments: Mapping[SegmentId, Segment],
    results: Mapping[SegmentId, Result],
    *,
    steps: int,
    live: Collection[int],
    **arguments: Any,
) -> optuna.Study:
    """Return the trials of any method. `arguments` go to `optuna.create_study`.

    Args:
        steps: The length at which a trial is complete.
        live: The trials that may train further.
    """
    curves: dict[int, Curve] = defaultdict(dict)
    spent: dict[int, int] = {}
    latest: dict[int, SegmentId] = {}
    for id in sorted(results):
        # After a copy, the steps behind the weights can go back; a trial's own never do.
        spent[id.trial] = spent.get(id.trial, segments[id].start_steps) + segments[id].steps
        latest[id.trial] = id
        if values := results[id].values:
            curves[id.trial][spent[id.trial]] = values
    try:
        study = new_study(space, **arguments)
    except optuna.exceptions.DuplicatedStudyError:
        raise TunevizError(
            f"That storage already has a study named {arguments['study_name']!r}; pass another "
            "`name`."
        ) from None
    for number, id in latest.items():
        state = TrialState.COMPLETE if spent[number] >= steps else TrialState.PRUNED
        if results[id].error is not None:
            state = TrialState.FAIL
        elif number in live and state == TrialState.PRUNED:
            state = TrialState.RUNNING
        study.add_trial(_optuna_trial(space, number, segments[id].point, curves[number], state))
    return study


def _optuna_trial(
    space: Space, number: int, point: Point, curve: Curve, state: TrialState
) -> FrozenTrial:
    # The stand-in score of a result that breaks a limit would flatten every other curve in a plot.
    scores = {steps: values[0] for steps, values in curve.items() if not is_ruled_out(values[0])}
    is_over_limit = bool(curve) and max(curve) not in scores
    if is_over_limit and state == TrialState.COMPLETE:
        state = TrialState.PRUNED
    has_values = curve and not is_over_limit and state in (TrialState.COMPLETE, TrialState.PRUNED)
    return frozen_trial(
        space,
        point,
        state=state,
        values=curve[max(curve)] if has_values else None,
        intermediate_values=scores,
        user_attrs={"trial": number} | ({"ruled_out": True} if is_over_limit else {}),
    )
