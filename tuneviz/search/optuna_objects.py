"""Optuna's samplers, pruners and trials, from their plain forms."""

import contextlib
import inspect
import warnings
from collections.abc import Generator, Mapping
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial

from tuneviz.errors import TunevizError, did_you_mean
from tuneviz.search.foreign import OwnObject
from tuneviz.settings.distributions import Choice, Distribution, Int, LogUniform
from tuneviz.settings.space import Point, Space

STUDY_NAME = "tuneviz"
CLASSES: dict[str, dict[str, Any]] = {
    role: {
        name.lower().removesuffix(role): getattr(module, name)
        for name in module.__all__
        if name.endswith(role.title()) and not name.startswith(("Base", "PartialFixed"))
    }
    for role, module in (("sampler", optuna.samplers), ("pruner", optuna.pruners))
}


@contextlib.contextmanager
def quietly() -> Generator[None]:
    """Silence Optuna for a moment only, since the notebook may use it too."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)


@quietly()
def build(role: str, given: Any, options: Mapping[str, Any] | None = None, **defaults: Any) -> Any:
    """Return a new sampler or pruner, with those of the `defaults` that it takes.

    `given` is its name, an `OwnObject`, or a dict of its `kind` and its options.
    """
    if isinstance(given, OwnObject):
        return given.build(role)
    if isinstance(given, Mapping):
        options = {name: value for name, value in given.items() if name != "kind"}
        given = given.get("kind")
    if (short := str(given).lower().removesuffix(role)) not in (classes := CLASSES[role]):
        raise TunevizError(
            f"`{role}` must be one of {', '.join(classes)}, not {given!r}"
            + did_you_mean(short, classes)
        )
    takes = inspect.signature(classes[short]).parameters
    arguments = {name: value for name, value in defaults.items() if name in takes}
    for name, value in (options or {}).items():
        is_nested = name.endswith(f"_{role}") and value is not None
        arguments[name] = build(role, value, **defaults) if is_nested else value
    return classes[short](**arguments)


@quietly()
def new_study(space: Space, **arguments: Any) -> optuna.Study:
    # Hyperband deals trials into its brackets by the study's name.
    arguments = {"study_name": STUDY_NAME} | arguments
    return optuna.create_study(directions=["maximize"] * space.n_objectives, **arguments)


def check_pruner(space: Space, pruner: str | OwnObject, options: Mapping[str, Any] | None) -> None:
    if space.n_objectives > 1:
        raise TunevizError(
            "Optuna's pruners take one objective. Leave `pruner` out, and weak trials are stopped "
            "by their non-dominated ranks."
        )
    if not isinstance(pruner, OwnObject) or pruner.value is not None:
        try:
            build("pruner", pruner, options)
        except (TypeError, ValueError) as error:
            raise TunevizError(
                f"Optuna's {pruner!r} pruner cannot run as given: {error}"
            ) from error


def frozen_trial(space: Space, point: Point, **outcome: Any) -> FrozenTrial:
    """Return the point as Optuna stores it, without values that were edited out of range."""
    searched = {n: each for n, each in space.searched.items() if n in point and point[n] in each}
    return optuna.trial.create_trial(
        params={name: _label(point[name]) for name in searched},
        distributions={name: _to_optuna(each) for name, each in searched.items()},
        **outcome,
    )


def suggest(trial: optuna.Trial, name: str, distribution: Distribution) -> Any:
    if isinstance(distribution, Choice):
        labels = [_label(value) for value in distribution.values]
        return distribution.values[labels.index(trial.suggest_categorical(name, labels))]
    low, high = distribution.bounds_or_choices()
    if isinstance(distribution, Int):
        step, log = distribution.step, distribution.log
        return trial.suggest_int(name, distribution.low, distribution.high, step=step, log=log)
    value = trial.suggest_float(name, low, high, log=isinstance(distribution, LogUniform))
    return min(max(float(value), low), high)


def _label(value: Any) -> Any:
    return repr(value) if isinstance(value, tuple) else value  # Optuna stores only scalars.


def _to_optuna(distribution: Distribution) -> BaseDistribution:
    if isinstance(distribution, Choice):
        return CategoricalDistribution([_label(value) for value in distribution.values])
    if isinstance(distribution, Int):
        return IntDistribution(
            distribution.low, distribution.high, distribution.log, distribution.step
        )
    return FloatDistribution(
        distribution.low, distribution.high, isinstance(distribution, LogUniform)
    )
