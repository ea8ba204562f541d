"""The options of a search by Ray Tune. Checking them does not import Ray."""

import math
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any, ClassVar, Literal

import attrs

from tuneviz.errors import TunevizError, did_you_mean
from tuneviz.search.foreign import OwnObject, is_a
from tuneviz.search.methods.base import (
    Method,
    check_sampler,
    documented,
    options_option,
    trials_option,
)
from tuneviz.settings.distributions import Choice, from_data
from tuneviz.settings.fields import setting
from tuneviz.settings.space import Space

MAX_TUNE_TRIALS = 10_000
METRIC, MODE = "score", "max"
SEGMENTS, STEPS, SECONDS = "training_iteration", "timesteps_total", "time_total_s"
_POPULATION = ("perturbation_interval", "quantile_fraction", "synch")
FIELDS: dict[Any, tuple[str, ...]] = {
    "fifo": (),
    "asha": ("grace_period", "reduction_factor"),
    "hyperband": ("reduction_factor",),
    "median": ("grace_period", "min_samples_required"),
    "pbt": (*_POPULATION, "resample_probability"),
    "pb2": _POPULATION,
}
"""The arguments of each scheduler that are options of `Tune`."""
MORE_ARGUMENTS: dict[Any, tuple[str, ...]] = {
    "asha": ("time_attr", "max_t", "brackets", "stop_last_trials"),
    "hyperband": ("time_attr", "max_t", "stop_last_trials"),
    "median": ("time_attr", "min_time_slice", "hard_stop"),
    "pbt": ("time_attr", "hyperparam_mutations", "burn_in_period", "perturbation_factors"),
    "pb2": ("time_attr", "hyperparam_bounds"),
    "optuna": ("sampler", "seed", "points_to_evaluate", "evaluated_rewards"),
}
"""Those that go in `scheduler_options` or `search_alg_options`."""
_MOOT = ("metric", "mode", "log_config", "require_attrs", "study_name")


@documented('tv.Tune(trials=16, scheduler=ASHAScheduler(), search_alg="optuna")')
@attrs.frozen(repr=False)
class Tune(Method):
    """Ray Tune runs the search, with one of its own schedulers and searchers."""

    kind: ClassVar[str] = "tune"
    needs_ranges: ClassVar[bool] = True
    takes_objects: ClassVar = ("scheduler", "search_alg")

    trials: int = trials_option(16, MAX_TUNE_TRIALS)
    scheduler: Literal["fifo", "asha", "hyperband", "median", "pbt", "pb2"] = setting(
        "fifo", "Scheduler",
        "What stops or changes trials: nothing, ASHA, HyperBand, median stopping, Tune's PBT or "
        "PB2. In Python, also any of Tune's scheduler objects.",
        common=True,
    )  # fmt: skip
    search_alg: Literal["random", "optuna"] = setting(
        "random", "Searcher",
        "What proposes settings: random draws, or OptunaSearch. In Python, also any of Tune's "
        "searcher objects.",
        common=True,
    )  # fmt: skip
    grace_period: int = setting(
        1, "Grace period", "Segments that every trial gets, under ASHA or median stopping.",
        low=0, common=True,
    )  # fmt: skip
    reduction_factor: float | None = setting(
        None, "Reduction factor",
        "One trial in this many passes each rung. None takes 4 for ASHA and 3 for HyperBand.",
        low=1.1, high=100, common=True,
    )  # fmt: skip
    min_samples_required: int = setting(
        3, "Fewest peers", "Median stopping waits until this many other trials have got as far.",
        low=1, common=True,
    )  # fmt: skip
    perturbation_interval: int = setting(
        1, "Perturbation interval", "Segments between a member's chances to copy, in PBT or PB2.",
        low=1, common=True,
    )  # fmt: skip
    quantile_fraction: float = setting(
        0.25, "Quantile fraction", "This share of the members copy one of as many leaders.",
        low=0, high=0.5, common=True,
    )  # fmt: skip
    resample_probability: float = setting(
        0.25, "Resample probability", "The chance that PBT draws a setting anew.",
        low=0, high=1, common=True,
    )  # fmt: skip
    synch: bool = setting(
        False, "Synchronous", "Whether members wait for each other before they are compared.",
        common=True,
    )  # fmt: skip
    max_concurrent: int | None = setting(
        None, "Concurrent trials",
        "The most trials that are open at once, as a ConcurrencyLimiter sets it.",
        low=1,
    )  # fmt: skip
    scheduler_options: Any = options_option("Scheduler")
    search_alg_options: Any = options_option("Searcher")

    @property
    def copies_weights(self) -> bool:
        if isinstance(self.scheduler, OwnObject):
            return self.scheduler.copies_weights
        return self.scheduler in ("pbt", "pb2")

    def applies(self, name: str) -> bool:
        if name in ("search_alg", "max_concurrent"):
            return not self.copies_weights
        if name.endswith("_options"):
            return getattr(self, name.removesuffix("_options")) in MORE_ARGUMENTS
        is_for_some = any(name in each for each in FIELDS.values())
        return not is_for_some or name in FIELDS.get(self.scheduler, ())

    def check(self, space: Space) -> None:
        for name in self.was_set(*self._options()):
            if not self.applies(name):
                owner = "search_alg" if name == "search_alg_options" else "scheduler"
                raise TunevizError(f"`{name}` does not go with {owner}={getattr(self, owner)!r}.")
        for name in space.searched:
            if "/" in name:
                raise TunevizError(f"Tune reads the slash in `{name}` as a path; rename it.")
        for role in self.takes_objects:
            known = (*MORE_ARGUMENTS.get(kind := getattr(self, role), ()), *FIELDS.get(kind, ()))
            for name in getattr(self, f"{role}_options") or ():
                if name not in known:
                    hint = did_you_mean(name, known)
                    raise TunevizError(f"`{name}` is not an option of the {role} {kind!r}{hint}")
        self._check_scheduler(space, self.scheduler_options or {})
        if sampler := (self.search_alg_options or {}).get("sampler"):
            options = dict(sampler) if isinstance(sampler, Mapping) else {"kind": sampler}
            check_sampler(space, str(options.pop("kind", "tpe")), options)

    def n_trials(self, space: Space) -> int:
        return self.trials

    def planned_steps(self, space: Space, steps: int, segment_steps: int) -> int:
        """ASHA's early stops can be foreseen roughly. For the others, this is the most."""
        total, share, start = 0.0, 1.0, 0.0
        end, factor = self.grace_period * segment_steps * 1.0, self.reduction_factor or 4
        while self.scheduler == "asha" and 0 < end < steps:
            total += share * (end - start)
            share, start, end = share / factor, end, end * factor
        return math.ceil(self.trials * (total + share * (steps - start)))

    def _check_scheduler(self, space: Space, options: Mapping[str, Any]) -> None:
        if (clock := options.get("time_attr", SEGMENTS)) not in (SEGMENTS, STEPS, SECONDS):
            raise TunevizError(
                f"`time_attr` must be {SEGMENTS!r} (segments), {STEPS!r} or {SECONDS!r}, "
                f"not {clock!r}."
            )
        if self.scheduler == "asha" and not self.grace_period:
            raise TunevizError("ASHA's `grace_period` must be at least 1.")
        if self.scheduler == "pb2" and not find_spec("sklearn"):
            raise TunevizError("Tune's PB2 needs scikit-learn: pip install scikit-learn")
        if self.scheduler not in ("pbt", "pb2"):
            return
        if not (mutated := self.mutated(space)):
            what = "range of numbers" if self.scheduler == "pb2" else "setting"
            raise TunevizError(f"No searched {what} can change during training; search one.")
        for name in mutated:
            if name not in space.searched:
                raise TunevizError(
                    f"The scheduler mutates `{name}`, so `settings` must give its range"
                    + did_you_mean(name, space.searched)
                )
            if not space.is_mutable(name):
                raise TunevizError(f"`{name}` cannot change during training, so not by PBT.")

    def mutated(self, space: Space) -> dict[str, Any]:
        """Return what PBT or PB2 varies: by default, the range of every mutable setting."""
        options = self.scheduler_options or {}
        if given := options.get("hyperparam_mutations") or options.get("hyperparam_bounds"):
            if not isinstance(given, Mapping):
                raise TunevizError(f"The mutations must be a dict by dotted name, not {given!r}.")
            return {n: from_data(v) if n in space.searched else v for n, v in given.items()}
        return {
            name: each
            for name, each in space.searched.items()
            if space.is_mutable(name) and not (self.scheduler == "pb2" and isinstance(each, Choice))
        }

    def _coerced(self, name: str, value: Any) -> Any:
        is_left_out = name in self.takes_objects and value is None
        return self._options()[name].default if is_left_out else super()._coerced(name, value)

    def _from_object(self, name: str, given: Any) -> dict[str, Any]:
        if is_a(given, "ConcurrencyLimiter") and not given.batch:
            limit = {"max_concurrent": given.max_concurrent}
            return self._from_object(name, given.searcher) | limit
        if is_a(given, "BasicVariantGenerator") and not given._points_to_evaluate:
            limit = {"max_concurrent": given.max_concurrent} if given.max_concurrent else {}
            return {name: "random"} | limit
        found = super()._from_object(name, given)
        _check_objective(name, given)
        options = {n: v for n, v in found.pop(f"{name}_options", {}).items() if n not in _MOOT}
        # These count in seconds by default, but no segment would wait for their default minute.
        periods = {"grace_period", "min_time_slice", "perturbation_interval", "burn_in_period"}
        if found[name] in ("median", "pbt", "pb2") and periods & options.keys():
            options.setdefault("time_attr", SECONDS)
        if options.get("time_attr") == SEGMENTS:
            del options["time_attr"]
        for option in FIELDS.get(found[name], ()):
            is_whole = self._options()[option].type is not int or options.get(option, 0) % 1 == 0
            if option in options and is_whole:
                found[option] = options.pop(option)
        return found | ({f"{name}_options": options} if options else {})


def _check_objective(role: str, given: Any) -> None:
    metric, mode = getattr(given, "_metric", None), getattr(given, "_mode", None)
    if metric not in (None, METRIC) or mode not in (None, MODE):
        raise TunevizError(
            f"Leave `metric` and `mode` out of the {role}: it is given the study's score, for "
            "which higher is better. `evaluation.metric` chooses that score."
        )
    if getattr(given, "_space", None):
        raise TunevizError(f"Leave `space` out of the {role}, and put the ranges in `settings`.")
