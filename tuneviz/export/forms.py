"""Exporting an experiment or a study. The path's suffix picks the form."""

import hashlib
import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from tuneviz.environ import PrivateValues
from tuneviz.errors import TunevizError
from tuneviz.export.files import replacing
from tuneviz.export.origin import origin_of
from tuneviz.export.script import Recipe, notebook_text, script_text, yaml_text
from tuneviz.search import lineage
from tuneviz.search.events import Command
from tuneviz.search.methods import TPE, Replay, Tune
from tuneviz.study.analysis.refit import refit_experiment
from tuneviz.study.controller import StudyController
from tuneviz.study.spec.definition import ExperimentSpec
from tuneviz.study.spec.file import start_folder
from tuneviz.study.storage.store import Store

if TYPE_CHECKING:
    import pandas as pd

_TEXTS = {".py": script_text, ".ipynb": notebook_text, ".yaml": yaml_text, ".yml": yaml_text}
_TABLES = (".csv", ".parquet", ".tensorboard")


def export_experiment(
    experiment: ExperimentSpec, path: str | os.PathLike[str], workers: int | None
) -> Path:
    path = _checked(path, _TEXTS)
    origin, bars = origin_of(experiment), None
    if origin["data"] is None and experiment.problem.needs_bars:
        bars = attrs.evolve(experiment, features=()).load_bars()
    return _write(Recipe(experiment=experiment, origin=origin, workers=workers), bars, path)


def export_study(
    study: StudyController, path: str | os.PathLike[str], winner: bool, table: str
) -> Path:
    if table not in ("results", "mutations"):
        raise TunevizError(f"`table` must be 'results' or 'mutations', not {table!r}.")
    path = _checked(path, _TABLES[:2] if table == "mutations" else [*_TEXTS, *_TABLES])
    if winner:
        _checked(path, _TEXTS)
    if (suffix := path.suffix.lower()) in _TABLES:
        from tuneviz.export.tables import write_csv, write_parquet, write_tensorboard

        write = dict(zip(_TABLES, [write_csv, write_parquet, write_tensorboard], strict=True))
        with replacing(path) as draft:
            write[suffix](getattr(study, table)(), draft)
        return path
    recipe = _winner_recipe(study) if winner else _search_recipe(study)
    return _write(recipe, _bars_to_carry(study, recipe.origin["data"]), path)


def _checked(path: str | os.PathLike[str], suffixes: Collection[str]) -> Path:
    if (path := Path(path).expanduser()).suffix.lower() not in suffixes:
        raise TunevizError(
            f"The name of this export must end in one of {', '.join(suffixes)}, not {path.name!r}."
        )
    return path


def _search_recipe(study: StudyController) -> Recipe:
    method, caveats = study.experiment.method, []
    with Store(study.folder) as store:
        workers = store.metadata("parallel") if isinstance(method, TPE) else None
        asked = store.metadata("resources", {}).get("workers")
        if any(isinstance(event, Command) for event in store.events()):
            caveats.append("The study was steered by hand; this is its search without that.")
    if workers:
        caveats.append("TPE proposes the same trials only with the same number of workers.")
    if getattr(method, "asynchronous", False):
        caveats.append("Asynchronous PBT depends on timing, so no two runs are the same.")
    if isinstance(method, Tune):
        caveats.append("Tune's decisions can depend on timing, so two runs may differ.")
    return Recipe(
        experiment=study.experiment,
        origin=_origin(study),
        workers=workers or asked,
        caveats=(*caveats,),
    )


def _winner_recipe(study: StudyController) -> Recipe:
    if makes_agents := study.experiment.problem.makes_agents:
        experiment, how = refit_experiment(study), "on all the bars"
    else:
        schedule = lineage.schedule(study.segments(), study.winner())
        method = Replay(schedules=[schedule], seeds=1)
        experiment, how = attrs.evolve(study.experiment, method=method), "on a fresh seed"
    return Recipe(
        experiment=experiment,
        origin=_origin(study),
        title=f"Train a study's winner again: its schedule of settings, {how}.",
        saves_agent=makes_agents,
    )


def _origin(study: StudyController) -> dict[str, Any]:
    """A child, such as a replay, shares its parent's code and data."""
    with Store(study.root.folder) as store:
        if origin := store.metadata("origin"):
            return origin
    raise TunevizError(f"{study.folder} is a child of another study; export it from inside that.")


def _bars_to_carry(study: StudyController, data: object) -> "pd.DataFrame | None":
    """Return the study's bars, unless the place that they came from still gives the same ones."""
    from tuneviz.market.features import feature_columns
    from tuneviz.market.reading import read_bars

    if (bars := study.bars()) is None:
        return None
    bars = bars.drop(columns=feature_columns(bars))
    with suppress(TunevizError):
        if data and read_bars(data, **study.experiment.data_options).equals(bars):
            return None
    return bars


def _write(recipe: Recipe, bars: "pd.DataFrame | None", path: Path) -> Path:
    experiment, table = recipe.experiment, None
    if experiment.start_from:
        start_folder(experiment.start_from)
    if bars is None:
        experiment = attrs.evolve(experiment, data=recipe.origin["data"] or "sample:trends")
    else:
        # A sample's own costs travel in its `attrs`, which a file does not keep.
        experiment, bars.attrs = experiment.at_usual_costs(bars), {}
        table = bars.to_parquet()
        # Named by its content, so that no export can change the bars of another.
        name = f"bars-{hashlib.sha256(table).hexdigest()[:8]}.parquet"
        recipe = attrs.evolve(recipe, bars_name=name)
        experiment = attrs.evolve(experiment, data_options={})
    write = _TEXTS[path.suffix.lower()]
    text = write(attrs.evolve(recipe, experiment=experiment), path)
    # A setting can hold one, and so can the code of a study from the first release.
    PrivateValues(text).refuse(text, "This export")
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
    if table:
        with replacing(path.with_name(name)) as draft:
            draft.write_bytes(table)
    return path
