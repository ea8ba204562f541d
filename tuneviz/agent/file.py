"""A saved agent's folder. docs/agents.md describes it; every later release must read it."""

import hashlib
import io
import json
import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import attrs
import cattrs
import numpy as np
import pandas as pd

from tuneviz.errors import TunevizError, did_you_mean
from tuneviz.files import atomic_write
from tuneviz.market.multi_scale import PerAsset
from tuneviz.market.observation import Scaling
from tuneviz.settings.env import Trading
from tuneviz.settings.schema import agent_settings
from tuneviz.trust import pickle_code, remember, require_trust, unpickle_code

FORMAT_VERSION = 2
"""Format 1 lacks only settings and scales whose absence still means what it did."""
DESCRIPTION, WEIGHTS, CODE = "agent.json", "weights.npy", "code.pickle"
FUNCTIONS = ("reward", "network")


def write(agent: Mapping[str, Any], where: str | os.PathLike[str], *, overwrite: bool) -> Path:
    """`agent` holds the attributes of an `Agent`."""
    folder, files = Path(where).expanduser(), _files(agent)
    try:
        if folder.exists() and not _holds(folder, files):
            _check_replaceable(folder, overwrite)
        # All is written before anything is replaced, so that a full disk loses no earlier agent.
        with ExitStack() as drafts:
            for name, content in reversed(files.items()):
                drafts.enter_context(atomic_write(folder / name)).write_bytes(content)
        if CODE in files:
            remember(files[CODE])
        else:
            (folder / CODE).unlink(missing_ok=True)
    except OSError as error:
        raise TunevizError(f"Cannot save the agent in {folder}: {error.strerror}.") from error
    return folder


def read(
    where: str | os.PathLike[str],
    features: Mapping[str, Any],
    functions: Mapping[str, Any],
    *,
    trust: bool,
) -> dict[str, Any]:
    """Return the attributes of an `Agent`."""
    folder = Path(where).expanduser()
    if not (folder / DESCRIPTION).is_file():
        raise TunevizError(f"{folder} holds no saved agent: it has no {DESCRIPTION}.")
    try:
        about = json.loads((folder / DESCRIPTION).read_bytes())
        if about["format_version"] not in (1, FORMAT_VERSION):
            raise TunevizError(
                f"The agent in {folder} has format version {about['format_version']!r}, and this "
                f"tuneviz reads up to {FORMAT_VERSION}. Upgrade tuneviz to open it."
            )
        env = agent_settings(about["settings"]).env
        if not (isinstance(env, Trading) and env.skip_frame):
            raise ValueError("it lacks the settings of a trading agent")
        weights = np.load(io.BytesIO(_checked(folder, WEIGHTS, about)), allow_pickle=False)
        return _code(folder, about, trust, features, functions) | {
            "settings": about["settings"],
            "weights": weights,
            "scaling": _scaling(about["scaling"]),
            "bar_size": pd.Timedelta(seconds=about["bar_seconds"]),
            "feature_columns": tuple(about["feature_columns"]),
            "warm_up": int(about["warm_up"]),
            "seen": (pd.Timestamp(about["seen"][0]), pd.Timestamp(about["seen"][1])),
            "origin": dict(about["origin"]),
        }
    except (OSError, ValueError, LookupError, TypeError, cattrs.BaseValidationError) as error:
        raise TunevizError(
            f"The agent in {folder} is damaged ({error!r}). Restore it, or save it again."
        ) from error


def _scaling(data: Any) -> Scaling:
    converter = cattrs.Converter()
    converter.register_structure_hook(PerAsset, lambda value, _: np.asarray(value, float).tolist())
    return converter.structure(data, Scaling)


def _files(agent: Mapping[str, Any]) -> dict[str, bytes]:
    weights = io.BytesIO()
    np.save(weights, agent["weights"], allow_pickle=False)
    files = {WEIGHTS: weights.getvalue()}
    features, functions = agent["features"], {role: agent[role] for role in FUNCTIONS}
    coded = {name: feature for name, feature in features.items() if not isinstance(feature, str)}
    if coded or any(functions.values()):
        files[CODE] = pickle_code({"features": coded, **functions}, "The agent's code")
    about = {
        "format_version": FORMAT_VERSION,
        "origin": agent["origin"],
        "seen": [time.isoformat() for time in agent["seen"]],
        "bar_seconds": agent["bar_size"].total_seconds(),
        "warm_up": agent["warm_up"],
        "features": {name: None if name in coded else features[name] for name in features},
        "feature_columns": agent["feature_columns"],
        **{f"own_{role}": each is not None for role, each in functions.items()},
        "scaling": attrs.asdict(agent["scaling"]),
        "settings": agent["settings"],
        "sha256": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
    }
    return files | {DESCRIPTION: json.dumps(about, indent=1).encode()}


def _holds(folder: Path, files: Mapping[str, bytes]) -> bool:
    """Whether this very agent is there already, as when a cell runs twice."""
    file = folder / DESCRIPTION
    return file.is_file() and file.read_bytes() == files[DESCRIPTION] and _is_agent(folder)


def _is_agent(folder: Path) -> bool:
    """Whether each file that saving would touch is one that saving wrote."""
    try:
        listed = json.loads((folder / DESCRIPTION).read_bytes())["sha256"]
        return WEIGHTS in listed and (CODE in listed or not (folder / CODE).exists())
    except OSError, ValueError, LookupError, TypeError:
        return False


def _check_replaceable(folder: Path, overwrite: bool) -> None:
    if folder.is_dir() and not any(folder.iterdir()):
        return
    if not _is_agent(folder):
        raise TunevizError(f"{folder} holds something else; pick a new or an empty folder.")
    if not overwrite:
        raise TunevizError(
            f"{folder} holds another agent. Pick another folder, or pass overwrite=True."
        )


def _checked(folder: Path, name: str, about: Mapping[str, Any]) -> bytes:
    content = (folder / name).read_bytes()
    if hashlib.sha256(content).hexdigest() != about["sha256"][name]:
        raise ValueError(f"{name} has changed")
    return content


def _code(
    folder: Path,
    about: Mapping[str, Any],
    trust: bool,
    given: Mapping[str, Any],
    functions: Mapping[str, Any],
) -> dict[str, Any]:
    """Return the features and `FUNCTIONS`, unpickling only if something is still missing."""
    features = dict(about["features"])
    for name in given.keys() - features.keys():
        raise TunevizError(f"The agent has no feature `{name}`{did_you_mean(name, features)}")
    features |= given
    own = {role: functions[role] for role in FUNCTIONS if about.get(f"own_{role}")}
    if None not in (*features.values(), *own.values()):
        return {"features": features, **own}
    pickled = _checked(folder, CODE, about)
    require_trust(pickled, f"The agent in {folder}", trust=trust)
    try:
        saved = unpickle_code(pickled)
    except Exception as error:
        raise TunevizError(
            f"The agent's code cannot be loaded here ({error!r}). Install what it needs, or "
            "pass the code anew to `load_agent`, or save the agent again from its study."
        ) from error
    return {
        "features": {name: how or saved["features"][name] for name, how in features.items()},
        **{role: each or saved[role] for role, each in own.items()},
    }
