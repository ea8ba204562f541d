"""What a study has done so far, arranged for drawing."""

from functools import cached_property
from typing import Any, Protocol

import attrs
import numpy as np
import pandas as pd

from tuneviz.search.events import SegmentId
from tuneviz.search.ranking import Ranking
from tuneviz.settings.space import Space
from tuneviz.views.axes import Axis, axes_of
from tuneviz.views.theme import TRIAL_COLOURS

MAX_POINTS = 5000
"""More than this cannot be told apart on a chart, and only slow it."""
N_LEADERS = 20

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

    @staticmethod
    def of(study: StudyLike, earlier: "History | None" = None) -> "History":
        """Read the study; given an `earlier` reading, only what it has stored since."""
        experiment = study.experiment
        return History(
            _extended(study.results, earlier.results if earlier else None),
            _extended(study.mutations, earlier.mutations if earlier else None),
            experiment.space,
            experiment.problem.score_label,
            experiment.method.copies_weights,
            experiment.trial_steps <= experiment.segment_steps,
        )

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
            run=_packed(nodes.trial, copied.groupby(nodes.trial).cumsum()),
        )

    @cached_property
    def ancestry(self) -> pd.DataFrame:
        """The `nodes` whose training the winner carries, oldest first."""
        trial, segment = self.winner or (-1, -1)
        found = np.flatnonzero((self.nodes.trial == trial) & (self.nodes.segment == segment))
        parents, places = self.nodes.parent.to_numpy(), list(found)
        while places and parents[places[-1]] >= 0:
            places.append(parents[places[-1]])
        return sampled(self.nodes.iloc[places[::-1]], MAX_POINTS // 5)

    @cached_property
    def latest(self) -> pd.DataFrame:
        """Each trial's last node."""
        return self.nodes.drop_duplicates("trial", keep="last")

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """Each trial's best node, best first; then the last of each that has only failed."""
        trial, segment = np.array(self._leaders, int).reshape(-1, 2).T
        ids = pd.Index(_packed(self.nodes.trial, self.nodes.segment))
        best = self.nodes.iloc[ids.get_indexer(pd.Index(_packed(trial, segment)))]
        return pd.concat([best, self.latest[~self.latest.trial.isin(trial)].sort_values("trial")])

    @property
    def winner(self) -> SegmentId | None:
        return next(iter(self._leaders), None)

    @cached_property
    def _leaders(self) -> list[SegmentId]:
        return Ranking.of(self.results).leaders()

    @cached_property
    def settled(self) -> pd.DataFrame:
        """The last scored node of each run: what its settings came to."""
        return self.nodes.dropna(subset="score").drop_duplicates("run", keep="last")

    def runs(self, picked: int | None, limit: int) -> pd.DataFrame:
        """Return about `limit` of `settled` at most, with the best and the picked trial's last."""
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

    def shown(self, picked: int | None = None, limit: int = MAX_POINTS) -> pd.DataFrame:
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
        return with_colours(nodes)


def with_colours(nodes: pd.DataFrame) -> pd.DataFrame:
    return nodes.assign(colour=np.take(TRIAL_COLOURS, nodes.trial.to_numpy(int), mode="wrap"))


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
