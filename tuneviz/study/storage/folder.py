"""Creating a study's folder, and reading its inputs back: the experiment, the bars, the code."""

import hashlib
import io
import json
import secrets
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tuneviz.environ import PrivateValues
from tuneviz.errors import TunevizError
from tuneviz.study.spec.definition import ExperimentSpec
from tuneviz.study.spec.file import FORMAT_VERSION, from_data, to_data
from tuneviz.study.storage.own_code import check_trust, load_code
from tuneviz.study.storage.store import DATABASE, Store

if TYPE_CHECKING:
    import pandas as pd

BARS = "bars.parquet"
_LITTER = {".DS_Store", ".ipynb_checkpoints"}


def check_vacant(folder: Path) -> None:
    try:
        if (folder / DATABASE).exists():
            raise TunevizError(
                f"{folder} already holds a study. Pick another folder, or carry that study on "
                f"with tv.Study.open({str(folder)!r}).resume()."
            )
        if folder.exists() and any(file.name not in _LITTER for file in folder.iterdir()):
            raise TunevizError(f"{folder} holds other files; pick a new or an empty folder.")
    except OSError as error:
        raise TunevizError(f"Cannot keep a study in {folder}: {error.strerror}.") from error


def create(
    folder: Path,
    experiment: ExperimentSpec,
    bars: "pd.DataFrame | None",
    code: dict[str, bytes],
    about_code: dict[str, Any],
) -> None:
    """Fill a vacant folder, or raise and leave it vacant.

    `about_code` holds what can be learned only where the code is loaded.
    """
    check_vacant(folder)
    private = PrivateValues()
    for name, value in experiment.settings.items():
        private.refuse(repr(value), f"The setting `{name}`")
    table = None if bars is None else bars.to_parquet(use_dictionary=False)
    budget = experiment.trial_steps, experiment.segment_steps
    metadata = {
        "tally": {"steps_planned": experiment.method.planned_steps(experiment.space, *budget)},
        "id": secrets.token_hex(16),
        "experiment": to_data(experiment),
        **about_code,
        "bars_sha256": table and hashlib.sha256(table).hexdigest(),
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Of two processes that start here at once, only one can create this file.
        (folder / DATABASE).touch(exist_ok=False)
    except OSError as error:
        check_vacant(folder)
        raise TunevizError(f"Cannot keep a study in {folder}: {error.strerror}.") from error
    try:
        if table:
            (folder / BARS).write_bytes(table)
        with Store(folder) as store:
            store.create(metadata, code)
            check_trust(store, trust=True)
    except BaseException as error:
        for name in BARS, DATABASE:
            (folder / name).unlink(missing_ok=True)
        if isinstance(error, OSError):
            raise TunevizError(f"Cannot write to {folder}: {error.strerror}.") from error
        raise


def bars_file(store: Store) -> bytes | None:
    """Return the content of the study's copy of the bars; raise if it has changed."""
    if not (checksum := store.metadata("bars_sha256")):
        return None
    file = store.folder / BARS
    table = file.read_bytes() if file.is_file() else b""
    if hashlib.sha256(table).hexdigest() != checksum:
        raise TunevizError(
            f"{file} is missing or has changed since the study started. Restore it from a copy, "
            "or start a new study."
        )
    return table


def stored_bars(store: Store) -> "pd.DataFrame | None":
    import pandas as pd

    table = bars_file(store)
    return None if table is None else pd.read_parquet(io.BytesIO(table))


def stored_experiment(store: Store, roles: Iterable[str] = ()) -> ExperimentSpec:
    """Return the experiment, with the user's code for `roles` only: loading that runs it."""
    code = {role: pickled for role, pickled in store.code().items() if role in roles}
    arguments, loaded = from_data(store.metadata("experiment")), load_code(code)
    arguments["method"] = arguments["method"].with_code(loaded)
    return ExperimentSpec(**arguments | {r: each for r, each in loaded.items() if "." not in r})


def differences(store: Store, other: ExperimentSpec, bars: "pd.DataFrame | None") -> list[str]:
    """Name the parts of the study that differ, leaving out code and where the bars come from."""

    def parts(experiment: ExperimentSpec) -> dict[str, Any]:
        return json.loads(json.dumps(to_data(experiment.at_usual_costs(bars))))

    def differing(stored: dict[str, Any]) -> list[str]:
        old, new = parts(ExperimentSpec(**from_data(stored))), parts(other)
        names = {*old, *new} - {"data", "data_options", "code", "defaults"}
        return sorted(name for name in names if old.get(name) != new.get(name))

    found = differing(stored := store.metadata("experiment"))
    # A script names no format, so the one that began an old study now reads with newer defaults.
    with suppress(TunevizError):
        if not differing(stored | {"format_version": FORMAT_VERSION}):
            return []
    return found
