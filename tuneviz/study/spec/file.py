"""Experiments as plain data, for YAML files and the study's database."""

import io
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs
from ruamel.yaml import YAML, AliasEvent, YAMLError

from tuneviz.errors import TunevizError, did_you_mean
from tuneviz.problems.warm_start import WarmStart
from tuneviz.search.methods import method_from_data, method_to_data
from tuneviz.settings import distributions
from tuneviz.settings.schema import AGENT
from tuneviz.settings.space import SettingsError, Space
from tuneviz.study.spec.definition import ExperimentSpec
from tuneviz.study.spec.migration import from_format_1

FORMAT_VERSION = 2
MAX_FILE_BYTES = 200_000
_PLAIN_KEYS = ("data", "data_options", "steps", "segment_steps", "seed", "features")


@attrs.frozen
class AbsentCode:
    """Stands in for the user's code in an experiment that was opened without running any."""

    name: str
    immutable_settings: tuple[str, ...] = ()

    def __call__(self, *_: Any) -> Any:
        raise TunevizError(f"`{self.name}` is the user's own code, and has not been loaded.")


def user_code(experiment: ExperimentSpec) -> dict[str, Any]:
    """Return the arguments that hold code, which plain data cannot carry."""
    code = experiment.code | experiment.method.own_code
    if all(isinstance(feature, str) for feature in experiment.features.values()):
        code.pop("features", None)
    return code


def to_data(experiment: ExperimentSpec) -> dict[str, Any]:
    """Spell the experiment for JSON or YAML. Code leaves only its name, and a DataFrame None."""
    data = {
        "format_version": FORMAT_VERSION,
        "data": _data_names(experiment.data),
        "data_options": dict(experiment.data_options),
        "method": method_to_data(experiment.method),
        "steps": experiment.steps,
        "segment_steps": experiment.segment_steps,
        "seed": experiment.seed,
        "settings": {
            name: distributions.to_data(distributions.plain(value))
            for name, value in experiment.settings.items()
        },
        "defaults": {
            name: distributions.to_data(v) for name, v in experiment.space.defaults().items()
        },
        "features": {
            name: feature if isinstance(feature, str) else None
            for name, feature in experiment.features.items()
        },
        "start_from": attrs.asdict(experiment.start_from) if experiment.start_from else {},
        "code": {
            role: {
                "name": getattr(code, "__name__", getattr(code, "name", role)),
                "immutable_settings": list(getattr(code, "immutable_settings", ())),
            }
            for role, code in user_code(experiment).items()
            if role != "features" and role in experiment.code
        },
    }
    return {key: value for key, value in data.items() if value != {} or key == "settings"}


def from_data(data: Mapping[str, Any]) -> dict[str, Any]:
    """Undo `to_data`, as an experiment's arguments. `AbsentCode` stands in for any code."""
    if (version := data.get("format_version", FORMAT_VERSION)) not in (1, FORMAT_VERSION):
        raise TunevizError(
            f"This experiment has format version {version!r}, and this tuneviz reads up to "
            f"{FORMAT_VERSION}. Upgrade tuneviz to open it."
        )
    known = [*_PLAIN_KEYS, "format_version", "method", "settings", "defaults", "code", "start_from"]
    if unknown := [str(key) for key in data if key not in known]:
        raise TunevizError(
            "\n".join(
                f"`{k}` is not part of an experiment{did_you_mean(k, known)}" for k in unknown
            )
        )
    for key, kind in ("settings", dict), ("data_options", dict), ("features", dict | list | str):
        if data.get(key) is not None and not isinstance(data[key], kind):
            raise TunevizError(f"`{key}` must list names and their values, not {data[key]!r}.")
    arguments = {key: data[key] for key in _PLAIN_KEYS if data.get(key) is not None}
    if "data" in data:
        arguments["data"] = data["data"]
    if isinstance(features := data.get("features"), dict):
        arguments["features"] = {name: how or AbsentCode(name) for name, how in features.items()}
    if start := data.get("start_from"):
        arguments["start_from"] = WarmStart(**start) if isinstance(start, dict) else start
    if data.get("method") is not None:
        arguments["method"] = method_from_data(data["method"])
    if data.get("settings") is not None:
        arguments["settings"] = _settings(data["settings"])
    for role, about in data.get("code", {}).items():
        if role not in ("constraints", "metrics"):
            arguments[role] = AbsentCode(about["name"], tuple(about["immutable_settings"]))
    if version == 1:
        return from_format_1(arguments)
    if recorded := data.get("defaults"):
        arguments["settings"] |= _changed_since(recorded, ExperimentSpec(**arguments).space)
    return arguments


def _changed_since(recorded: Mapping[str, Any], space: Space) -> dict[str, Any]:
    """Return the defaults that a study ran with, where they are no longer the defaults."""
    now, then = space.defaults(), {name: distributions.plain(v) for name, v in recorded.items()}
    return {name: value for name, value in then.items() if now.get(name, value) != value}


def start_folder(start: WarmStart) -> str:
    if start.source is None:
        raise TunevizError(
            "An export can name only a folder as `start_from`. Save the agent, and start from that."
        )
    return start.source


def to_yaml(experiment: ExperimentSpec) -> str:
    data = to_data(experiment)
    data.pop("defaults", None)
    if experiment.start_from:
        data["start_from"] = start_folder(experiment.start_from)
    missing = [*user_code(experiment), *(["a DataFrame"] if data["data"] is None else [])]
    if missing:
        raise TunevizError(
            f"YAML cannot carry this experiment's {' or '.join(missing)}; export a .py script."
        )
    text = io.StringIO()
    _yaml().dump(data, text)
    return text.getvalue()


def read_experiment(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the arguments in a YAML file, where data paths are relative to the file."""
    file = Path(path).expanduser()
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise TunevizError(
                f"{file} is over {MAX_FILE_BYTES:,} bytes: too big for an experiment."
            )
        content = file.read_bytes()
        # A few lines of aliases can stand for billions of values, or for a loop.
        if any(isinstance(event, AliasEvent) for event in _yaml().parse(content)):
            raise TunevizError(f"{file} uses YAML aliases (*name); write the values out.")
        data = _yaml().load(content)
    except (OSError, YAMLError, RecursionError, ValueError) as error:
        raise TunevizError(f"Cannot read {file}: {error}") from error
    if not isinstance(data, dict):
        raise TunevizError(f"{file} must hold names and values, such as `data: prices.csv`.")
    if "code" in data:
        raise TunevizError(f"{file} has a `code` section, but YAML cannot carry code.")
    if "data" in data:
        if not (sources := data["data"]):
            raise TunevizError(f"In {file}, `data` is empty; name a file of bars or a sample.")
        data["data"] = _beside(file, sources)
    if (start := data.get("start_from")) is not None:
        data["start_from"] = _beside(file, str(start))
    return from_data(data)


def _beside(file: Path, source: Any) -> Any:
    if isinstance(source, dict):
        return {str(symbol): _beside(file, each) for symbol, each in source.items()}
    if isinstance(source, list):
        return [_beside(file, each) for each in source]
    if (name := str(source)).startswith("sample:"):
        return name
    return str(file.absolute().parent / Path(name).expanduser())


def _yaml() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.representer.ignore_aliases = lambda _: True
    yaml.representer.sort_base_mapping_type_on_output = False
    return yaml


def _data_names(data: Any) -> Any:
    if isinstance(data, str | os.PathLike):
        return os.fspath(data)
    if isinstance(data, list | tuple):
        names = [_data_names(item) for item in data]
        return None if None in names else names
    if isinstance(data, Mapping):
        by_symbol = {str(symbol): _data_names(each) for symbol, each in data.items()}
        return None if None in by_symbol.values() else by_symbol
    return None


def _settings(nested: Mapping[str, Any]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    problems = {}
    for name, value in _dotted(nested):
        try:
            if name in settings:
                raise TunevizError("it is given twice.")
            is_by_asset = (
                name in AGENT.fields and AGENT.fields[name].by_asset and _is_plain_dict(value)
            )
            settings[name] = value if is_by_asset else distributions.from_data(value)
        except TunevizError as error:
            problems[name] = f"`{name}`: {error}"
    if problems:
        raise SettingsError(problems)
    return settings


def _is_plain_dict(value: Any) -> bool:
    return isinstance(value, Mapping) and not distributions.spells_distribution(value)


def _dotted(nested: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """People nest groups in YAML as often as they write dotted names."""
    for key, value in nested.items():
        name = f"{prefix}{key}"
        if _is_plain_dict(value) and name not in AGENT.fields:
            yield from _dotted(value, f"{name}.")
        elif value is not None or name not in AGENT.groups:
            yield name, value
