"""Tune's and Optuna's objects as plain data, so that a study opens without running any code.

Neither library says what an object was built with. So the arguments are read from its attributes,
and count only if they build an equal object. Any other object is the user's own code.
"""

import copy
import inspect
import json
import math
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import attrs

from tuneviz.errors import TunevizError
from tuneviz.settings.distributions import Distribution, from_foreign, to_data

_BASES = {
    "sampler": ("BaseSampler", "optuna.samplers.TPESampler()"),
    "pruner": ("BasePruner", "optuna.pruners.MedianPruner()"),
    "scheduler": ("TrialScheduler", "ray.tune.schedulers.ASHAScheduler()"),
    "search_alg": ("Searcher", "ray.tune.search.optuna.OptunaSearch()"),
}
_TUNE_KINDS = {
    "FIFOScheduler": "fifo",
    "AsyncHyperBandScheduler": "asha",
    "HyperBandScheduler": "hyperband",
    "MedianStoppingRule": "median",
    "PopulationBasedTraining": "pbt",
    "PB2": "pb2",
    "OptunaSearch": "optuna",
}
_OTHER_NAMES = {
    "max_t": "_max_t_attr",
    "reduction_factor": "_eta",
    "deterministic_objective": "_deterministic",
}


@attrs.frozen(repr=False)
class OwnObject:
    """An object that plain data cannot rebuild, or a function that builds one."""

    name: str
    value: Any = attrs.field(default=None, eq=False)
    """None in a study that was opened without running its code."""
    copies_weights: bool = False
    """Whether it is a kind of Tune's PBT, which views need to know without loading it."""

    @staticmethod
    def of(role: str, value: Any) -> "OwnObject":
        own = OwnObject(_identifier(getattr(value, "__name__", type(value).__name__)), value)
        return attrs.evolve(own, copies_weights=is_a(own.build(role), "PopulationBasedTraining"))

    @staticmethod
    def from_data(data: Mapping[str, Any]) -> "OwnObject":
        return OwnObject(_identifier(str(data["own"])), None, bool(data.get("copies_weights")))

    def to_data(self) -> dict[str, Any]:
        return {"own": self.name, "copies_weights": self.copies_weights}

    def build(self, role: str) -> Any:
        """Return a new one, since these objects change as they are used."""
        if self.value is None:
            raise TunevizError(f"`{self.name}` is the user's own code, and has not been loaded.")
        built = self.value() if callable(self.value) else copy.deepcopy(self.value)
        _check_role(role, built)
        return built

    def __repr__(self) -> str:
        return self.name


def _identifier(name: str) -> str:
    """It goes into scripts, so it must be no more than a name."""
    return name if name.isidentifier() else "your_function"


def plain_options(name: str, options: Any) -> dict[str, Any] | None:
    """Return a dict of keyword arguments as JSON gives it back, or None if there are none."""
    try:
        spelled = json.dumps(dict(options or {}), allow_nan=False, default=_spell_part)
        return json.loads(spelled) or None
    except TunevizError:
        raise
    except TypeError, ValueError:
        raise TunevizError(
            f"`{name}` must be a dict of numbers, text and lists, not {options!r}."
        ) from None


def is_a(value: Any, class_name: str) -> bool:
    """`isinstance`, without importing the library."""
    return any(each.__name__ == class_name for each in type(value).__mro__)


def spell(role: str, given: Any) -> tuple[str, dict[str, Any]] | None:
    """Return the short name and the arguments of one of the libraries' own objects, or None."""
    if callable(given):
        return None
    _check_role(role, given)
    if not (kind := _kind(given)):
        return None
    arguments = {n: v for n, v in _read_arguments(given).items() if _is_plain(v)}
    if not _rebuilds(given, arguments):
        return None
    for name in list(arguments):
        # This one's default here is not Optuna's.
        is_needed = role == "sampler" and name == "n_startup_trials"
        fewer = {n: value for n, value in arguments.items() if n != name}
        if not is_needed and _rebuilds(given, fewer):
            arguments = fewer
    return kind, plain_options(role, arguments) or {}


def _check_role(role: str, given: Any) -> None:
    base, example = _BASES[role]
    if not is_a(given, base):
        raise TunevizError(f"`{role}` must be a name or an object like {example}, not {given!r}.")


def _kind(given: Any) -> str | None:
    module, name = type(given).__module__, type(given).__name__
    if module.startswith("optuna.") and name != "PartialFixedSampler":
        return name.removesuffix("Sampler").removesuffix("Pruner").lower()
    return _TUNE_KINDS.get(name) if module.startswith("ray.tune.") else None


def _spell_part(value: Any) -> Any:
    """Spell an argument that is itself a distribution, a sampler or a pruner."""
    if isinstance(distribution := from_foreign(value), Distribution):
        return to_data(distribution)
    for role in "sampler", "pruner":
        if is_a(value, _BASES[role][0]) and (spelled := spell(role, value)):
            return {"kind": spelled[0]} | spelled[1]
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError


def _is_plain(value: Any) -> bool:
    try:
        plain_options("", {"": value})
    except TunevizError:
        return False
    return True


def _read_arguments(given: Any) -> dict[str, Any]:
    parts = [each for each in vars(given).values() if _is_theirs(each)]
    known = {name: value for part in (*parts, given) for name, value in vars(part).items()}
    known["_seed"] = next(_seeds(given), known.get("_seed") if is_a(given, "Searcher") else None)
    if is_a(given, "GridSampler"):  # It has used its generator already, to shuffle the grid.
        known["_seed"] = None
    if brackets := known.get("_brackets"):  # ASHA keeps only the rungs that these lead to.
        first = min((rung for rung, _ in brackets[0]._rungs), default=1)
        known |= {"_brackets": len(brackets), "_grace_period": first}
    arguments = {}
    for name, parameter in inspect.signature(type(given)).parameters.items():
        value = known.get(f"_{name}", known.get(_OTHER_NAMES.get(name, name)))
        if value is not None or parameter.default is parameter.empty:
            arguments[name] = value
    return arguments


def _seeds(given: Any) -> Iterator[int]:
    """The state of a Mersenne Twister that has not been used begins with its seed."""
    for part in vars(given).values():
        if is_a(part, "RandomState"):
            yield int(part.get_state()[1][0])
        elif _is_theirs(part) and not is_a(given, "Searcher"):
            yield from _seeds(part)


def _is_theirs(value: Any) -> bool:
    return type(value).__module__.startswith(("ray.", "optuna.")) and hasattr(value, "__dict__")


def _rebuilds(given: Any, arguments: Mapping[str, Any]) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            return _state(type(given)(**arguments)) == _state(given)
    except Exception:  # The libraries raise all kinds, assertions too.
        return False


def _state(value: Any) -> Any:
    """Return something that is equal for objects which would behave alike."""
    if _is_theirs(value):
        # The QMC sampler draws a seed if it is given none; its generator shows one that is given.
        ignored = "_seed" if is_a(value, "QMCSampler") else None
        return type(value), {n: _state(v) for n, v in vars(value).items() if n != ignored}
    if isinstance(value, Mapping):
        return {name: _state(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_state(item) for item in value]
    if is_a(value, "RandomState"):
        return _state(value.get_state())
    if is_a(value, "ndarray"):
        return value.tolist()
    if isinstance(value, int | float) and not math.isnan(value):
        return value
    return None if is_a(value, "lock") else getattr(value, "__code__", repr(value))
