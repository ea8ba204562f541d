"""What a study has done so far, arranged for drawing."""

from functools import cached_property
from typing import Any, Protocol

import attrs
import numpy as np
import pandas as pd

from tuneviz.errors import TunevizError
from tuneviz.search.events import SegmentId
from tuneviz.search.ranking import Ranking
from tuneviz.settings.metrics import Metric
from tuneviz.settings.space import Space
from tuneviz.views.axes import Axis, axes_of
from tuneviz.views.references import holding_score, luck_score
from tuneviz.views.theme import BLUE, GOLD, GREY, TRIAL_COLOURS

MAX_POINTS = 5000
"""More than this cannot be told apart on a chart, and only slow it."""
N_LEADERS = 20
MAX_ROUNDS = 20
"""Past this, a line for each trial is a tangle."""
TRAINING, PAUSED, FINISHED, STOPPED, PRUNED, FAILED, RULED_OUT = (
    *("Training", "Paused", "Finished"),
    *("Stopped", "Pruned", "Failed", "Ruled out"),
)

_NOT_METRICS = {"trial", "segment", "steps", "score", "parent_trial", "parent_segment"}
_NOT_METRICS |= {"total_steps", "seconds"}


class StudyLike(Protocol):
    """What views read of a `Study`."""

    @property
    def experiment(self) -> Any: ...
    @property
    def folder(self) -> Any: ...
    def results(self, after: int = 0) -> pd.DataFrame: ...
    def mutations(self, after: int = 0) -> pd.DataFrame: ...
    def progress(self) -> Any: ...
    def bars(self) -> pd.DataFrame | None: ...


@attrs.frozen(slots=False, eq=False)
class History:
    """`results` and `mutations` are the tables that a `Study` returns."""

    results: pd.DataFrame
    mutations: pd.DataFrame
    space: Space
    score_label: str = "Score"
    evolves: bool = False
    """Whether the method changes settings during training."""
    scored_once: bool = False
    """Whether each trial was planned as a single segment, as a strategy's is."""
    trial_steps: int = 0
    progress: Any = None
    """The study's, from just before its results were read."""
    holding_score: float | None = None
    """What buying and holding scores, if the study trades."""

    @staticmethod
    def of(study: StudyLike, earlier: "History | None" = None) -> "History":
        """Read the study; given an `earlier` reading, only what it has stored since."""
        experiment, progress = study.experiment, study.progress()
        return History(
            _extended(study.results, earlier.results if earlier else None),
            _extended(study.mutations, earlier.mutations if earlier else None),
            experiment.space,
            experiment.problem.score_label,
            experiment.method.copies_weights,
            experiment.trial_steps <= experiment.segment_steps,
            experiment.trial_steps,
            progress,
            earlier.holding_score if earlier else _holding_score(study),
        )

    @cached_property
    def luck_score(self) -> float | None:
        if self.holding_score is None:
            return None
        return luck_score(self.results, self.space.evaluation().metrics[0])

    @cached_property
    def is_crowded(self) -> bool:
        """Whether there are more trials than colours, or too many rounds to follow each."""
        return self._has_many_trials or self.nodes.segment.max() >= MAX_ROUNDS

    @cached_property
    def statuses(self) -> pd.Series:
        """What has become of each trial that has a result, by its number."""
        last, progress = self.latest.set_index("trial"), self.progress
        status = progress.status if progress else "finished"
        is_live = np.full(len(last), status != "finished")
        if progress and progress.live_trials is not None:
            is_live = last.index.isin(progress.live_trials)
        # A copy of an earlier checkpoint sets a trial's steps back, but not what it has spent.
        spent = (self.nodes.steps - self.nodes.start_steps).groupby(self.nodes.trial).sum()
        is_short = np.maximum(last.steps, spent[last.index]) < self.trial_steps
        rules = [
            (STOPPED, last.index.isin(progress.stopped_trials if progress else ())),
            (TRAINING if status == "running" else PAUSED, is_live & (status != "finished")),
            (RULED_OUT, last.ruled_out & ~last.index.isin([id.trial for id in self._leaders])),
            (FAILED, ~last.ruled_out & last.score.isna()),
            (PRUNED, ~is_live & is_short),
        ]
        names, conditions = zip(*rules, strict=True)
        return pd.Series(np.select(conditions, names, FINISHED), last.index)

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        edits = self.mutations[self.mutations.operation == "edit"].groupby("setting", sort=False)
        return axes_of(
            self.space, self.results, {name: [*rows.old, *rows.new] for name, rows in edits}
        )

    @cached_property
    def metrics(self) -> list[str]:
        taken = _NOT_METRICS | {axis.column for axis in self.axes}
        return [name for name in self.results.select_dtypes("number") if name not in taken]

    @cached_property
    def nodes(self) -> pd.DataFrame:
        """A row for each of `results`, under the same index, with its place in the family.

        `parent` is the position of the segment that it started from, or -1. `copied` says that
        this belongs to another trial. A `run` is a stretch of one trial between such copies.
        """
        nodes = self.results[["trial", "segment", "steps", "score"]].astype(
            {"trial": int, "segment": int, "steps": int, "score": float}
        )
        source = self.results[["parent_trial", "parent_segment"]].astype(float).fillna(-1)
        parent_trial, parent_segment = source.to_numpy(int).T
        ids = pd.Index(_packed(nodes.trial.to_numpy(), nodes.segment.to_numpy()))
        parent = ids.get_indexer(pd.Index(_packed(parent_trial, parent_segment)))
        copied = pd.Series((parent >= 0) & (parent_trial != nodes.trial), index=nodes.index)
        return nodes.assign(
            parent=parent,
            parent_trial=parent_trial,
            start_steps=np.where(parent >= 0, nodes.steps.to_numpy()[parent], 0),
            copied=copied,
            ruled_out=self.results.get("ruled_out", pd.Series(False, nodes.index)).eq(True),
            run=_packed(nodes.trial, copied.groupby(nodes.trial).cumsum()),
        )

    @cached_property
    def ancestry(self) -> pd.DataFrame:
        """The `nodes` whose training the winner carries, oldest first."""
        trial, segment = self.winner or (-1, -1)
        return self.path_to((self.nodes.trial == trial) & (self.nodes.segment == segment))

    def path_to(self, is_end: pd.Series) -> pd.DataFrame:
        """Return the last of the `nodes` for which `is_end` holds, after all its ancestors."""
        parents, places = self.nodes.parent.to_numpy(), list(np.flatnonzero(is_end)[-1:])
        while places and parents[places[-1]] >= 0:
            places.append(parents[places[-1]])
        return sampled(self.nodes.iloc[places[::-1]], MAX_POINTS // 5)

    @cached_property
    def latest(self) -> pd.DataFrame:
        """Each trial's last node."""
        return self.nodes.drop_duplicates("trial", keep="last")

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """Each trial's best node, best first; then the last of each that has no score."""
        trial, segment = np.array(self._leaders, int).reshape(-1, 2).T
        ids = pd.Index(_packed(self.nodes.trial, self.nodes.segment))
        best = self.nodes.iloc[ids.get_indexer(pd.Index(_packed(trial, segment)))]
        return pd.concat([best, self.latest[~self.latest.trial.isin(trial)].sort_values("trial")])

    @property
    def winner(self) -> SegmentId | None:
        """The point that the user chose on the front, or else the leader."""
        return (self.progress and self.progress.chosen) or self.leader

    @property
    def leader(self) -> SegmentId | None:
        return next(iter(self._leaders), None)

    @cached_property
    def front(self) -> list[SegmentId]:
        return list(self._order.front())

    def unlimited(self, metric: Metric) -> pd.Series:
        """Return each result's figure for a metric, whether or not a limit has ruled it out."""
        names = [f"{'own' if metric.is_own else 'validation'}_{metric.name}"]
        names = ["validation_sharpe", "timing_sharpe"] if metric.name == "edge" else names
        return self.results.reindex(columns=names).min(axis=1)

    @cached_property
    def _order(self) -> Ranking:
        return Ranking.of(self.results)

    @cached_property
    def _leaders(self) -> list[SegmentId]:
        return self._order.leaders()

    @cached_property
    def settled(self) -> pd.DataFrame:
        """The best node of each run: what its settings came to."""
        scored = self.nodes.dropna(subset="score").sort_values("score", kind="stable")
        return scored.drop_duplicates("run", keep="last").sort_index()

    def runs(self, picked: int | None, limit: int) -> pd.DataFrame:
        """Return about `limit` of `settled` at most, with the best and the picked trial's."""
        settled = self.settled
        kept = [
            sampled(settled, limit),
            settled.nlargest(N_LEADERS, "score"),
            settled[settled.trial == picked][-N_LEADERS:],
        ]
        return pd.concat(kept).drop_duplicates("run")

    def setting_columns(self, nodes: pd.DataFrame) -> dict[str, Any]:
        """Return the nodes' values on each of `axes`, under the names v0, v1 and so on."""
        rows = self.results.loc[nodes.index]
        return {f"v{place}": axis.values(rows).to_numpy() for place, axis in enumerate(self.axes)}

    def shown(
        self, picked: int | None = None, limit: int = MAX_POINTS, *, coloured: bool = True
    ) -> pd.DataFrame:
        """Return about `limit` nodes at most, each with its trial's colour.

        Past the limit, every second, fourth or eighth trial and segment is kept, along with the
        leaders and the picked trial, so that new results seldom change which old ones are drawn.
        """
        nodes = self.nodes
        if len(nodes) > limit:
            points_each = min(len(nodes) / len(self.latest), 20)
            wanted = [*self.ranking.trial.iloc[:N_LEADERS], picked]
            trial_stride = _stride(self.latest, limit / points_each)
            nodes = nodes[(nodes.trial % trial_stride == 0) | nodes.trial.isin(wanted)]
            stride, ends = _stride(nodes, limit), self.latest.index.union(self.ranking.index)
            nodes = nodes[(nodes.segment % stride == 0) | nodes.index.isin(ends)]
            if stride > 1:
                nodes = nodes.assign(run=nodes.trial)
        return self.with_colours(nodes, picked, coloured=coloured)

    def with_colours(
        self, nodes: pd.DataFrame, picked: int | None = None, *, coloured: bool = True
    ) -> pd.DataFrame:
        """Give each trial its colour. Where those would repeat, only two trials stand out."""
        trials = nodes.trial.to_numpy(int)
        if coloured and not self._has_many_trials:
            return nodes.assign(colour=np.take(TRIAL_COLOURS, trials))
        winner = self.winner.trial if self.winner and coloured else -1
        return nodes.assign(
            colour=np.select([trials == picked, trials == winner], [BLUE, GOLD], GREY)
        )

    @cached_property
    def _has_many_trials(self) -> bool:
        return bool(self.nodes.trial.max() >= len(TRIAL_COLOURS))


def _holding_score(study: StudyLike) -> float | None:
    try:
        bars = study.bars() if study.experiment.problem.has_verdict else None
    except TunevizError:  # The curves can be shown though the study's bars are lost.
        return None
    return None if bars is None else holding_score(study.experiment, bars)


def sampled(rows: pd.DataFrame, limit: int) -> pd.DataFrame:
    """Return evenly spaced rows, and always the last."""
    places = np.arange(len(rows))
    return rows[(places % _stride(rows, limit) == 0) | (places == len(rows) - 1)]


def _stride(rows: Any, limit: float) -> int:
    """Return the smallest power of two that leaves at most `limit` rows."""
    return 1 << int(np.ceil(np.log2(max(len(rows) / limit, 1))))


def _packed(trial: Any, place: Any) -> Any:
    return trial * 2**24 + place


def _extended(read: Any, earlier: pd.DataFrame | None) -> pd.DataFrame:
    if earlier is None or earlier.empty:
        return read()
    newer = read(after=int(earlier.index[-1]))
    return earlier if newer.empty else pd.concat([earlier, newer])
