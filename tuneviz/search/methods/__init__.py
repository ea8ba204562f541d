"""The search methods and their options, as plain values. `Search` carries them out."""

from collections.abc import Mapping
from typing import Any

import attrs

from tuneviz.errors import TunevizError, did_you_mean
from tuneviz.search.foreign import OwnObject
from tuneviz.search.methods.base import MAX_TRIALS, Method
from tuneviz.search.methods.pbt import MAX_POPULATION, PBT, STEP_OPTIONS
from tuneviz.search.methods.sweeps import Grid, Random, Replay
from tuneviz.search.methods.tpe import TPE
from tuneviz.search.methods.tune import Tune

__all__ = [
    "MAX_POPULATION", "MAX_TRIALS", "METHODS", "PBT", "STEP_OPTIONS", "TPE", "Grid", "Method",
    "Random", "Replay", "Tune", "method_from_data", "method_to_data",
]  # fmt: skip

METHODS: dict[str, type[Method]] = {each.kind: each for each in (PBT, TPE, Random, Grid, Tune)}
"""The methods that search, by kind."""


def method_to_data(method: Method) -> dict[str, Any]:
    """Spell the method for YAML and JSON, with every option, so that it outlives any default."""
    return {"kind": method.kind} | {
        name: value.to_data() if isinstance(value, OwnObject) else value
        for name, value in attrs.asdict(method, recurse=False).items()
    }


def method_from_data(data: Any) -> Method:
    """Undo `method_to_data`. A bare kind, such as "pbt", gives that method's defaults."""
    options = dict(data) if isinstance(data, Mapping) else {"kind": data}
    kind = str(options.pop("kind", PBT.kind))
    method_class = Replay if kind == Replay.kind else METHODS.get(kind)
    if method_class is None:
        raise TunevizError(
            f"The method must be one of {', '.join(METHODS)}, not {kind!r}"
            + did_you_mean(kind.lower(), METHODS)
        )
    for name in method_class.takes_objects:
        if isinstance(value := options.get(name), Mapping) and "own" in value:
            options[name] = OwnObject.from_data(value)
    return method_class(**{str(name): value for name, value in options.items()})
