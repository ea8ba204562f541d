"""The winner's schedule trained again: on fresh seeds, and walking forward through the bars."""

from functools import cached_property

import attrs
import pandas as pd

from tuneviz.errors import TunevizError
from tuneviz.problems.replicates import FOLD_FIGURES
from tuneviz.search import lineage
from tuneviz.search.methods import Replay
from tuneviz.search.summary import iqm, iqm_interval
from tuneviz.study.analysis.winner import require_bars
from tuneviz.study.controller import CHILDREN, StudyController
from tuneviz.study.process.progress import Progress
from tuneviz.study.spec.definition import ExperimentSpec
from tuneviz.study.storage.store import DATABASE
from tuneviz.views.wording import counted, score_text

_WALK, _REPLAY = "walk", "replay"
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
        n_folds = self.study.experiment.space.evaluation().folds if self.walks_forward else 1
        names = ["score", *(FOLD_FIGURES if self.study.experiment.problem.has_verdict else ())]
        rows = []
        for end in ends.to_dict("records"):
            # Format 1 has a schedule for each fold.
            schedule, seed = divmod(end["trial"], method.seeds)
            for fold in range(n_folds):
                prefix = f"fold_{fold}_" if n_folds > 1 else ""
                rows.append((schedule + fold, seed, *(end[prefix + name] for name in names)))
        columns = ["fold", "seed", *(name.removeprefix("validation_") for name in names)]
        table = pd.DataFrame(sorted(rows), columns=columns)
        return self._folds.merge(table) if self.walks_forward else table.drop(columns="fold")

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
        problem, rows = self.study.experiment.problem.on_bars(bars), []
        points = (
            p for (first, _), *_ in self._method.schedules for p in problem.fold_points(first)
        )
        for fold, point in enumerate(points):
            periods = space.schema.build(space.values(point))["evaluation"].periods(bars)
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
) -> tuple[str, ExperimentSpec]:
    """Return the name and the experiment of the study that walks forward."""
    require_bars(study, "Walking forward")
    winner, problem = study.winner(), study.experiment.problem.on_bars(study.bars())
    if not (periods := problem.periods).test:
        raise TunevizError(
            "This study holds no bars out; walk forward from the one that it refits."
        )
    schedule = [(problem.on_fold(p, {}), n) for p, n in lineage.schedule(study.segments(), winner)]
    unlimited = problem.space.evaluation().without_limits()
    walking = {
        "evaluation.folds": folds,
        "evaluation.rolling": rolling,
        "evaluation.validation_start": (periods.train.start + periods.test.start)
        / 2
        / problem.n_bars,
    }
    experiment = attrs.evolve(
        study.experiment,
        settings={**study.experiment.settings, **unlimited, **walking},
        method=Replay(schedules=[schedule], seeds=seeds),
    )
    name = f"{_WALK}-{winner.trial}-{winner.segment}-{folds}-folds-x{seeds}"
    return f"{name}-rolling" if rolling else name, experiment
