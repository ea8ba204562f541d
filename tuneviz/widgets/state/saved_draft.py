"""A draft as plain data, and the experiment in a study or a file."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs

from tuneviz.api import Experiment, Study
from tuneviz.errors import TunevizError
from tuneviz.market.features import feature_columns
from tuneviz.market.reading.files import find_files
from tuneviz.search.methods import METHODS, Grid
from tuneviz.settings import distributions
from tuneviz.study.storage.store import Store
from tuneviz.widgets.components.entry import Entry, Unreadable
from tuneviz.widgets.components.paths import from_here
from tuneviz.widgets.state.draft import Draft
from tuneviz.widgets.state.sections import GIVEN_AGENT


def to_data(draft: Draft, argument: Experiment) -> dict[str, Any]:
    """Spell the draft for JSON. `argument` is the experiment that the app was opened with."""
    held = {
        section: {
            name: distributions.to_data(value)
            for name, value in values.items()
            if not isinstance(value, Unreadable)
        }
        for section, values in draft.values.items()
    }
    held["source"] = {"data": _as_text(draft.data)}
    objects = [[s, n] for s, values in held.items() for n, v in values.items() if not _is_plain(v)]
    for section, name in objects:
        del held[section][name]
    has_agent = draft.get("start", "start_from") == GIVEN_AGENT
    is_assigned = draft.origin is None and draft.base is not argument
    return {
        "origin": draft.origin and str(draft.origin),
        "is_assigned": is_assigned,
        "is_lost_with_kernel": is_assigned and bool(objects or draft.base.code or has_agent),
        "objects": objects,
        "method": draft.method,
        "values": held,
        "entries": [[*key, entry.mode, entry.texts] for key, entry in draft.entries.items()],
    }


def restore(draft: Draft, saved: Mapping[str, Any], argument: Experiment) -> None:
    """Undo `to_data`. Code and other objects come from where they first came from."""
    if saved["is_lost_with_kernel"]:
        raise TunevizError("It was set from Python, with objects that only that kernel had.")
    origin = saved["origin"] and Path(saved["origin"])
    base = Experiment() if saved["is_assigned"] else argument
    if origin and origin.exists():
        base = experiment_at(origin)
    with draft.changing(data=True):
        draft.load(base, origin if origin and origin.exists() else None)
        own = {**draft.values, "source": {"data": draft.data}}
        values = {section: dict(each) for section, each in saved["values"].items()}
        for each in values["settings"], values[saved["method"]]:
            each |= {name: _from_data(value) for name, value in each.items()}
        for section, name in saved["objects"]:
            values[section][name] = own[section].get(name)
        draft.data, draft.method = values.pop("source")["data"], saved["method"]
        draft.values |= values
        draft.entries = {(s, name): Entry(mode, texts) for s, name, mode, texts in saved["entries"]}
        for (section, name), entry in draft.entries.items():
            if isinstance(typed := entry.value(draft.field(section, name)), Unreadable):
                draft.values[section].setdefault(name, typed)


def experiment_at(path: Path) -> Experiment:
    """Return the experiment of a YAML file or a study. This runs none of a study's code."""
    if not path.is_dir():
        experiment = Experiment.load(path)
        return attrs.evolve(experiment, data=_as_text(experiment.data, shortened=True))
    study = Study.open(path).root
    experiment = study.experiment
    if experiment.method.kind not in METHODS:
        experiment = attrs.evolve(experiment, method=Grid())
    if not experiment.problem.needs_bars:
        return experiment
    with Store(study.folder) as store:
        data = (store.metadata("origin") or {}).get("data")
    if _is_there(data):
        return attrs.evolve(experiment, data=_as_text(data, shortened=True))
    bars = None
    with suppress(TunevizError):  # The Data step then asks for bars.
        bars = study.bars()
    own = None if bars is None else bars.drop(columns=feature_columns(bars))
    return attrs.evolve(experiment, data=own, data_options={})


def _from_data(value: Any) -> Any:
    is_dict = isinstance(value, Mapping) and not distributions.spells_distribution(value)
    return value if is_dict else distributions.from_data(value)


def _as_text(data: Any, *, shortened: bool = False) -> Any:
    if isinstance(data, Mapping):
        return {name: _as_text(each, shortened=shortened) for name, each in data.items()}
    if isinstance(data, list | tuple):
        return [_as_text(each, shortened=shortened) for each in data]
    if not isinstance(data, str | os.PathLike):
        return data
    return str(from_here(Path(data))) if shortened else os.fspath(data)


def _is_there(data: Any) -> bool:
    if isinstance(data, Mapping | list):
        return all(map(_is_there, data.values() if isinstance(data, Mapping) else data))
    with suppress(TunevizError):
        return str(data).startswith("sample:") or bool(find_files(data))
    return False


def _is_plain(value: Any) -> bool:
    with suppress(TypeError, ValueError):
        return bool(json.dumps(value))
    return False
