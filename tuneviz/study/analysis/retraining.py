"""The winner's schedule trained again: on fresh seeds, and walking forward through the bars."""

from functools import cached_property

import attrs
import numpy as np
import pandas as pd

from tuneviz.errors import TunevizError
from tuneviz.evidence.folds import walk_forward_folds
from tuneviz.search import lineage
from tuneviz.search.methods import Replay
from tuneviz.search.summary import iqm, iqm_interval
from tuneviz.settings.evaluation import Evaluation
from tuneviz.settings.periods import MIN_PERIOD_BARS
from tuneviz.settings.space import Point
from tuneviz.study.controller import CHILDREN, StudyController
from tuneviz.study.process.progress import Progress
from tuneviz.study.storage.store import DATABASE
from tuneviz.views.wording import counted, score_text

FIRST_TRAINING_SHARE = 0.5
"""Of the bars before the test period. The folds share out the rest."""
_WALK, _REPLAY = "walk", "replay"
_FIGURES = {"validation_return": "return", "validation_sharpe": "sharpe", "trades": "trades"}
_COLUMNS = {
    "fold": ("Fold", "{}"),
    "train_bars": ("Training bars", "{:,}"),
    "start": ("From", "{}"),
    "end": ("To", "{}"),
    "seed": ("Seed", "{}"),
    "score": ("Score", "{:.4g}"),
    "return": ("Return", "{:+,.2f}%"),
    "sharpe": ("Sharpe ratio", "{:,.2f}"),
    "trades": ("Trades", "{:,.0f}"),
}


def require_bars(study: StudyController, what: str) -> None:
    if not (problem := study.experiment.problem).has_verdict:
        raise TunevizError(
            f"{what} needs a trading agent or a strategy, and this study is on {problem.subject}. "
            "To tell its winner from luck, train it on fresh seeds with `study.replay()`."
        )


@attrs.frozen(slots=False, repr=False)
class Retraining:
    """A replay or a walk-forward. It runs in the background as `study`, an ordinary one."""

    study: StudyController

    @property
    def walks_forward(self) -> bool:
        return self.study.folder.name.startswith(_WALK)

    @property
    def title(self) -> str:
        return "Walking forward" if self.walks_forward else "On fresh seeds"

    def progress(self) -> Progress:
        return self.study.progress()

    def wait(self, timeout: float | None = None) -> "Retraining":
        self.study.wait(timeout)
        return self

    def table(self) -> pd.DataFrame:
        """A row for each run that has trained to its end, scored there and nowhere else."""
        method, results = self._method, self.study.results()
        length = sum(steps for _, steps in method.schedules[0])
        ends = results[(results["steps"] == length) & results["score"].notna()]
        ends = ends.sort_values("trial").reset_index(drop=True)
        fold, seed = np.divmod(ends["trial"].to_numpy(), method.seeds)
        figures = {name: ends[column] for column, name in _FIGURES.items() if column in ends}
        table = pd.DataFrame({"seed": seed, "score": ends["score"], **figures})
        if not self.walks_forward:
            return table
        return pd.concat([self._folds.iloc[fold].reset_index(drop=True), table], axis=1)

    def table_text(self) -> pd.DataFrame:
        table = self.table()
        is_repeated = {"score": "return" in table, "seed": self._method.seeds == 1}
        repeated = [name for name, drop in is_repeated.items() if drop]
        texts = {
            _COLUMNS[name][0]: [
                _COLUMNS[name][1].format(v).removesuffix(" 00:00:00") for v in values
            ]
            for name, values in table.drop(columns=repeated).items()
        }
        named = pd.DataFrame(texts)
        if self.walks_forward or not self.study.experiment.problem.has_verdict:
            return named
        return named.rename(columns=lambda name: name if name == "Seed" else f"{name}, validation")

    @property
    def sentence(self) -> str:
        table, progress = self.table(), self.progress()
        if progress.status != "finished" or table.empty:
            return progress.error or str(progress)
        n_failed = progress.segments_failed
        failed = f" {counted(n_failed, 'run')} failed." if n_failed else ""
        if self.walks_forward:
            returns = table.groupby("fold")["return"].mean()
            return (
                f"Trained afresh before each of {counted(len(returns), 'later period')}, the "
                f"winner's schedule made money in {(returns > 0).sum()}; its mean return was "
                f"{returns.mean():+.2f}%. The schedule was chosen on validation, so folds that "
                f"reach into that period flatter it.{failed}"
            )
        low, high = map(score_text, iqm_interval(table["score"]))
        interval = f"; 95% interval {low} to {high}" if len(table) > 1 else ""
        winner = self.study.root.progress().best_score
        return (
            f"Trained on {counted(len(table), 'fresh seed')}, the winner's schedule scores "
            f"{score_text(iqm(table['score']))} (interquartile mean{interval}), where the winner "
            f"itself scored {score_text(winner or 0.0)}.{failed}"
        )

    def __repr__(self) -> str:
        table = self.table_text()
        return self.sentence + ("" if table.empty else f"\n\n{table.to_string(index=False)}")

    @property
    def _method(self) -> Replay:
        method = self.study.experiment.method
        assert isinstance(method, Replay)
        return method

    @cached_property
    def _folds(self) -> pd.DataFrame:
        bars, space = self.study.bars(), self.study.experiment.space
        assert bars is not None
        rows = []
        for fold, ((point, _), *_) in enumerate(self._method.schedules):
            periods = space.schema.build(space.values(point))["evaluation"].periods(len(bars))
            scored = periods.validation
            rows.append((fold, len(periods.train), *bars.index[[scored[0], scored[-1]]]))
        return pd.DataFrame(rows, columns=["fold", "train_bars", "start", "end"])


def retrainings(study: StudyController) -> list[Retraining]:
    """Return the replays and walk-forwards of the study's present winner."""
    trial, segment = study.winner()
    return [
        Retraining(study.open(file.parent))
        for kind in (_REPLAY, _WALK)
        for file in sorted(study.folder.glob(f"{CHILDREN}/{kind}-{trial}-{segment}-*/{DATABASE}"))
    ]


def plan_walk_forward(
    study: StudyController, folds: int, seeds: int, rolling: bool
) -> tuple[str, Replay]:
    """Return the name and the method of the study that walks forward."""
    require_bars(study, "Walking forward")
    winner, bars = study.winner(), study.bars()
    assert bars is not None
    evaluation, problem = (
        study.experiment.space.evaluation(),
        study.experiment.problem.on_bars(bars),
    )
    schedule = lineage.schedule(study.segments(), winner)
    schedules = [
        [(problem.on_fold(point, shares), steps) for point, steps in schedule]
        for shares in _fold_shares(evaluation, len(bars), folds, rolling)
    ]
    method = Replay(schedules=schedules, seeds=seeds)
    name = f"{_WALK}-{winner.trial}-{winner.segment}-{len(schedules)}x{method.seeds}"
    return f"{name}-rolling" if rolling else name, method


def _fold_shares(evaluation: Evaluation, n_bars: int, count: int, rolling: bool) -> list[Point]:
    periods = evaluation.periods(n_bars)
    gap = periods.test.start - periods.validation.stop
    rows = range(periods.train.start, periods.validation.stop)
    room = int((1 - FIRST_TRAINING_SHARE) * (len(rows) - gap))
    if not isinstance(count, int | np.integer) or not 1 <= count <= room // MIN_PERIOD_BARS:
        raise TunevizError(
            f"`folds` must be from 1 to {room // MIN_PERIOD_BARS} on these bars, since each takes "
            f"at least {MIN_PERIOD_BARS}; not {count!r}."
        )
    length = room // count
    # A fold is scored as a validation period, which ends a gap before its own `test_start`.
    return [
        {
            "evaluation.train_start": train.start / n_bars,
            "evaluation.validation_start": scored.start / n_bars,
            "evaluation.test_start": (scored.stop + gap) / n_bars,
        }
        for train, scored in walk_forward_folds(
            rows, len(rows) - gap - count * length, length, gap, rolling=rolling
        )
    ]
