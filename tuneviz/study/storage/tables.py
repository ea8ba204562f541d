"""A study's results and mutations as DataFrames, indexed by the event that made each row."""

import json
from typing import Any

import numpy as np
import pandas as pd

from tuneviz.search.events import Segment
from tuneviz.search.ranking import Ranking, value_column
from tuneviz.settings.space import Space
from tuneviz.study.storage.event_json import from_json, with_tuples
from tuneviz.study.storage.store import Store

_LEADING = {"trial": "int64", "segment": "int64", "steps": "int64", "score": "float64"}
_TRAILING = {
    "parent_trial": "Int64",
    "parent_segment": "Int64",
    "total_steps": "int64",
    "seconds": "float64",
    "error": "str",
    "reason": "str",
    "device": "str",
}
_MUTATIONS = {
    "trial": "int64",
    "parent": "Int64",
    "segment": "int64",
    "setting": "str",
    "old": "object",
    "new": "object",
    "operation": "str",
    "inherited": "object",
    "steps": "int64",
    "reason": "str",
}


def results_table(store: Store, space: Space, after: int = 0) -> pd.DataFrame:
    types = _LEADING | _TRAILING | {"point": "object", "layout": "int64", "figures": "object"}
    query = f"SELECT event, {', '.join(types)} FROM results WHERE event > ? ORDER BY event"
    rows = _frame(store.sql.execute(query, [int(after)]).fetchall(), types)
    # A trainer of the user's own can give a setting or a metric any name, one of ours too.
    settings = _settings(rows["point"], space).rename(
        columns=lambda name: f"setting.{name}" if name in _LEADING | _TRAILING else name
    )
    taken = {*_LEADING, *_TRAILING, *space.searched, *space.constants, *settings}
    figures = _figures(store, rows).rename(
        columns=lambda name: f"metric.{name}" if name in taken else name
    )
    if space.evaluation().can_rule_out:
        figures["ruled_out"] = rows["score"].isna() & rows["error"].isna()
    if rescored := store.metadata("rescored"):
        is_old = rows.index <= rescored["last_event"]
        figures["format_1_score"] = rows["score"].where(is_old)
        rows["score"] = rows["score"].mask(is_old, pd.Series(dict(rescored["scores"]), dtype=float))
    return pd.concat([rows[list(_LEADING)], settings, rows[list(_TRAILING)], figures], axis=1)


def pareto_table(results: pd.DataFrame, space: Space) -> pd.DataFrame:
    front = list(Ranking.of(results).front())
    rows = results.set_index(["trial", "segment"]).loc[front].reset_index()
    metrics = {
        metric.name: metric.sign * rows.get(value_column(place), rows["score"]) + 0.0
        for place, metric in enumerate(space.evaluation().metrics)
    }
    settings = rows[[name for name in space.searched if name in rows]]
    return pd.concat([rows[["trial", "segment", "steps"]], pd.DataFrame(metrics), settings], axis=1)


def mutations_table(store: Store, after: int = 0) -> pd.DataFrame:
    query = "SELECT event, kind, body FROM mutated JOIN events USING (event) WHERE event > ?"
    rows = []
    for event, kind, body in store.sql.execute(f"{query} ORDER BY event", [int(after)]):
        segment = from_json(kind, body)
        assert isinstance(segment, Segment)
        trial, place = segment.id
        parent = segment.parent and segment.parent.trial
        rows += [
            (
                *(event, trial, parent, place, change.setting, change.old, change.new),
                *(change.operation, change.inherited, segment.start_steps, segment.reason),
            )
            for change in segment.changes
        ]
    return _frame(rows, _MUTATIONS)


def _frame(rows: list[tuple[Any, ...]], types: dict[str, str]) -> pd.DataFrame:
    frame = pd.DataFrame(rows, columns=["event", *types], dtype=object)
    typed = frame.astype({"event": "int64", **types})
    # pandas 2 turns a missing text into "None".
    texts = {name: typed[name].mask(frame[name].isna()) for name in types if types[name] == "str"}
    return typed.assign(**texts).set_index("event")


def _settings(points: "pd.Series[Any]", space: Space) -> pd.DataFrame:
    # A trial repeats its point, so each distinct one is parsed once.
    places, texts = pd.factorize(points)
    distinct = with_tuples(json.loads(f"[{','.join(texts)}]"))
    names = dict.fromkeys([*space.searched, *(name for point in distinct for name in point)])
    unedited = space.resolved({})
    columns = {
        name: [
            point.get(name, None if name in space.searched else unedited.get(name))
            for point in distinct
        ]
        for name in names
    }
    return pd.DataFrame(columns, index=range(len(texts))).iloc[places].set_axis(points.index)


def _figures(store: Store, rows: pd.DataFrame) -> pd.DataFrame:
    layouts = dict(store.sql.execute("SELECT layout, names FROM layouts"))
    blocks = []
    for layout, figures in rows["figures"].groupby(rows["layout"]):
        names = json.loads(layouts[layout])
        values = np.frombuffer(b"".join(figures)).reshape(len(figures), len(names))
        blocks.append(pd.DataFrame(values, index=figures.index, columns=names))
    return pd.concat(blocks).reindex(rows.index) if blocks else pd.DataFrame(index=rows.index)
