"""Tune's search space, scheduler and searcher, from their plain forms."""

import math
from functools import partial
from typing import Any

from ray import tune
from ray.tune import schedulers

from tuneviz.errors import TunevizError
from tuneviz.search.foreign import OwnObject
from tuneviz.search.methods.tune import FIELDS, METRIC, MODE, SEGMENTS, STEPS, Tune
from tuneviz.search.ranking import value_column
from tuneviz.settings.distributions import Choice, Distribution, Int, LogUniform
from tuneviz.settings.space import Space

_TUNES_NAMES = {"asha": "async_hyperband", "median": "median_stopping_rule"}


class _HyperBand(schedulers.HyperBandScheduler):
    """Its brackets count the trials that have ended too.

    Tune's count only live ones. If trials end as fast as they are added, the first bracket never
    fills, and that is the one in which nothing is stopped.
    """

    def _create_bracket(self, s: int) -> Any:
        bracket: Any = super()._create_bracket(s)
        bracket.filled = lambda: len(set(bracket._all_trials)) >= bracket._n0
        return bracket


def param_space(space: Space) -> dict[str, Any]:
    return {name: domain(each) for name, each in space.searched.items()}


def domain(distribution: Distribution) -> Any:
    if isinstance(distribution, Choice):
        return tune.choice(distribution.values)
    if not isinstance(distribution, Int):
        kind = tune.loguniform if isinstance(distribution, LogUniform) else tune.uniform
        return kind(distribution.low, distribution.high)
    low, high, step = distribution.low, distribution.high, distribution.step
    if step == 1:
        return (tune.lograndint if distribution.log else tune.randint)(low, high + 1)
    # Tune's steps count from zero.
    return tune.choice(range(low, high + 1, step)) if low % step else tune.qrandint(low, high, step)


def new_scheduler(method: Tune, space: Space, steps: int, segment_steps: int) -> Any:
    kind: Any = method.scheduler
    if isinstance(kind, OwnObject):
        scheduler = kind.build("scheduler")
    else:
        options = _scheduler_options(method, space, steps, segment_steps)
        create = partial(schedulers.create_scheduler, _TUNES_NAMES.get(kind, kind))
        scheduler = _HyperBand(**options) if kind == "hyperband" else create(**options)
    if not scheduler.set_search_properties(METRIC, MODE):  # It has one of them already.
        scheduler.set_search_properties(None, MODE)
        scheduler.set_search_properties(METRIC, None)
    return scheduler


def _scheduler_options(method: Tune, space: Space, steps: int, segment_steps: int) -> Any:
    kind = method.scheduler
    if kind == "fifo":
        return {}
    fields = {name: getattr(method, name) for name in FIELDS[kind]}
    options = {"time_attr": SEGMENTS} | {n: v for n, v in fields.items() if v is not None}
    options |= method.scheduler_options or {}
    lengths = {SEGMENTS: math.ceil(steps / segment_steps), STEPS: steps}
    if kind in ("asha", "hyperband") and (length := lengths.get(options["time_attr"])):
        options.setdefault("max_t", max(length, options.get("grace_period", 1)))
    if kind == "pbt":
        mutations = {name: _mutation(each) for name, each in method.mutated(space).items()}
        options |= {"hyperparam_mutations": mutations, "log_config": False}
    elif kind == "pb2":
        bounds = {
            name: list(each.bounds_or_choices() if isinstance(each, Distribution) else each)
            for name, each in method.mutated(space).items()
        }
        options |= {"hyperparam_bounds": bounds, "log_config": False}
    return options


def _mutation(values: Any) -> Any:
    """PBT steps along a list, but would multiply a value of `tune.choice`, even a text."""
    if isinstance(values, Choice):
        return sorted(values.values) if values.ordered else list(values.values)
    return domain(values) if isinstance(values, Distribution) else list(values)


def new_searcher(method: Tune, space: Space, seed: int) -> Any:
    """Return the searcher, which has been told the space; None for random draws."""
    kind: Any = method.search_alg
    if kind == "random":
        return None
    metric: Any = METRIC
    mode: Any = MODE
    if isinstance(kind, OwnObject):
        searcher = kind.build("search_alg")
    else:
        from ray.tune.search.optuna import OptunaSearch

        from tuneviz.search.optuna_objects import build

        options = {"seed": seed} | (method.search_alg_options or {})
        if sampler := options.get("sampler"):
            options["sampler"] = build("sampler", sampler, seed=options.pop("seed"))
        searcher = OptunaSearch(**options)
        if space.n_objectives > 1:
            metric = [value_column(place) for place in range(space.n_objectives)]
            mode = [MODE] * space.n_objectives
    if not searcher.set_search_properties(metric, mode, param_space(space)):
        raise TunevizError(
            "The searcher did not take the study's space; leave `space`, `metric` and `mode` out."
        )
    return searcher
