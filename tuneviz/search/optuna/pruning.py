"""Optuna's proposals, thinned by one of Optuna's pruners."""

import math
from pathlib import Path

import optuna
from optuna.trial import TrialState

from tuneviz.search.decider import Setup
from tuneviz.search.events import Result
from tuneviz.search.methods import TPE
from tuneviz.search.optuna.halving import Halving, Lane
from tuneviz.search.optuna_objects import build, new_study, quietly
from tuneviz.search.trials import Plan, Trial


class Pruning(Halving):
    """There are no rungs: a trial waits after each segment, until its turn to ask the pruner."""

    def __init__(self, setup: Setup, method: TPE, folder: str | Path | None) -> None:
        # A study apart from the sampler's holds only scores, so a resumed study prunes the same
        # trials whatever the sampler would propose now.
        pruner = build("pruner", method.pruner, method.pruner_options)
        self._study = new_study(setup.space, pruner=pruner)
        self._asked: dict[int, optuna.Trial] = {}
        super().__init__(setup, method, folder)

    def on_result(self, trial: Trial, result: Result) -> None:
        if lane := self.lanes.get(trial.number):
            lane.unread.append(None if trial.failed else trial.head)
            if trial.failed:
                self.retire(trial)
            self._advance()
        else:  # a clone, or a finished trial that was given more steps
            super().on_result(trial, result)

    @quietly()
    def retire(self, trial: Trial) -> None:
        if trial.stopped and trial.number in self._asked:
            self._study.tell(self._asked.pop(trial.number), state=TrialState.FAIL)
        super().retire(trial)

    def _enter(self, trial: Trial, plan: Plan, stage: int) -> None:
        if trial.number not in self._asked:
            self._asked[trial.number] = self._study.ask()
        super()._enter(trial, plan, stage)

    @quietly()
    def _read(self, lane: Lane) -> None:
        trial, state = lane.trial, lane.unread.popleft()
        asked = self._asked.pop(trial.number)
        if state is None:
            self._study.tell(asked, state=TrialState.FAIL)
            self.proposer.tell(trial.number, trial.point, None)
            return
        score, is_complete = state.scores[-1], state.steps >= self.steps
        self.proposer.report(trial.number, state.point, state.steps, score)
        asked.report(score, step=math.ceil(state.steps / self.segment_steps))
        if not is_complete and not asked.should_prune():
            self._asked[trial.number] = asked
            self._enter(trial, trial.carry_on(), stage=0)
            return
        if is_complete:
            self._study.tell(asked, score)
        else:
            self._study.tell(asked, state=TrialState.PRUNED)
        self.proposer.tell(trial.number, state.point, (score,), is_complete=is_complete)
        self.n_scored += 1
        self.retire(trial)
