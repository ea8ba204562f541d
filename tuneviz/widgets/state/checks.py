"""All that Start would refuse, found beforehand and filed under the field at fault."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from tuneviz.api import Experiment
from tuneviz.environ import PrivateValues
from tuneviz.errors import TunevizError
from tuneviz.search.methods import Method
from tuneviz.settings.distributions import Distribution
from tuneviz.settings.fields import Field, coerce
from tuneviz.settings.resources import Resources
from tuneviz.study.process import machine
from tuneviz.study.storage.own_code import pickled_code
from tuneviz.widgets.components.entry import Unreadable

Key = tuple[str, str]
"""A section of the draft, and a name in it. No name stands for the section as a whole."""
Problems = dict[Key, str]


def value_problems(
    section: str, values: Mapping[str, Any], fields: Mapping[str, Field]
) -> Problems:
    """Check each value on its own. Settings and options for reading are checked together later."""
    problems = {}
    for name, value in values.items():
        try:
            if isinstance(value, Unreadable):
                raise TunevizError(f"`{name}` {value.problem}")
            if section == "settings":
                PrivateValues().refuse(repr(value), f"`{name}`")
            elif section != "reading" and isinstance(value, str | int | float | tuple):
                coerce(name, fields[name], value)
            if section == "resources":
                machine.checked_resources(Resources(**{name: value}))
        except TunevizError as error:
            problems[section, name] = str(error)
    return problems


def pointless(method: Method, settings: Mapping[str, Any]) -> Problems:
    """Python allows these, but in a form they are a slip."""
    problems = {}
    if getattr(method, "population", 2) < 2:
        problems[method.kind, "population"] = (
            "`population` must be at least 2, or there is no one to copy. For one run, choose Grid."
        )
    if method.needs_ranges and not any(isinstance(v, Distribution) for v in settings.values()):
        problems["settings", ""] = (
            "Nothing is searched. Give a setting a range or choices, or choose Grid to run "
            "the settings as they are."
        )
    return problems


def check_on_bars(experiment: Experiment, bars: pd.DataFrame | None) -> None:
    """Raise what `Experiment.start` would."""
    experiment.at_usual_costs(bars).problem.on_bars(bars).check()
    pickled_code(experiment)


def folder_problems(folder: Path) -> Problems:
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    if nearest.is_dir() and os.access(nearest, os.W_OK):
        return {}
    return {("resources", ""): f"Studies cannot be kept in {folder}: it cannot be written to."}


def filed(error: TunevizError, keys: Iterable[Key], otherwise: Key) -> Problems:
    """File the error under the first of the `keys` that it names."""
    by_name = {name: (section, name) for section, name in keys}
    named = (by_name[name] for name in re.findall(r"`([^`]+)`", str(error)) if name in by_name)
    return {next(named, otherwise): str(error)}
