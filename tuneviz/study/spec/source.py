"""An experiment as the Python that builds it."""

import json
import math
import os
from collections.abc import Mapping
from typing import Any

import attrs

from tuneviz.search.foreign import OwnObject
from tuneviz.search.methods import Method
from tuneviz.settings.distributions import Choice, Distribution, Int, plain
from tuneviz.study.spec.definition import ExperimentSpec


def experiment_source(
    experiment: ExperimentSpec, data: str | None = None, code: Mapping[str, str] | None = None
) -> str:
    """Return the expression `tv.Experiment(...)`, one argument to a line.

    The user's own code appears by name, and a DataFrame as `bars`. `data` is source text to put
    in place of the experiment's data, and `code` the same for its code.
    """
    arguments = {}
    if experiment.problem.needs_bars:
        arguments["data"] = data or literal(experiment.data)
        if experiment.data_options:
            arguments["data_options"] = literal(experiment.data_options)
    entries = [f"        {literal(n)}: {literal(v)},\n" for n, v in experiment.settings.items()]
    arguments["settings"] = f"{{\n{''.join(entries)}    }}" if entries else "{}"
    for name in "method", "steps", "segment_steps", "seed":
        arguments[name] = literal(getattr(experiment, name))
    arguments |= {role: literal(value) for role, value in experiment.code.items()}
    if experiment.start_from:
        arguments["start_from"] = literal(experiment.start_from.source or "your agent's folder")
    given = dict(code or {})
    if own := {role: given.pop(role) for role in list(given) if role.startswith("method.")}:
        roles = own.keys() & experiment.method.own_code.keys()
        named = {role.removeprefix("method."): OwnObject(own[role]) for role in roles}
        arguments["method"] = literal(attrs.evolve(experiment.method, **named))
    arguments |= given
    lines = [f"    {name}={text},\n" for name, text in arguments.items()]
    return f"tv.Experiment(\n{''.join(lines)})"


def literal(value: Any) -> str:
    """Return source text for a setting or an argument, given `import tuneviz as tv`."""
    parts = value.values() if isinstance(value, Mapping) else [value]
    if any(hasattr(part, "columns") for part in parts):
        return "bars"
    if callable(value):
        name = getattr(getattr(value, "func", value), "__name__", getattr(value, "name", ""))
        return name if name.isidentifier() else "your_function"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    value = os.fspath(value) if isinstance(value, os.PathLike) else plain(value)
    if isinstance(value, tuple):
        return literal(list(value))
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{literal(k)}: {literal(v)}' for k, v in value.items())}}}"
    if isinstance(value, Choice):
        return f"tv.Choice({literal(value.values)})"
    if isinstance(value, Distribution):
        ends = ", ".join(map(literal, value.bounds_or_choices()))
        if isinstance(value, Int):
            ends += "".join(f", {name}={option}" for name, option in value.options.items())
        return f"tv.{type(value).__name__}({ends})"
    if isinstance(value, Method):
        return f"tv.{value!r}"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if isinstance(value, str) and value.isprintable():
        return json.dumps(value, ensure_ascii=False)
    return f"{value:_}" if type(value) is int and abs(value) >= 10_000 else repr(value)
