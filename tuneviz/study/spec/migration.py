"""Experiments of earlier formats, with what went without saying in them made explicit."""

from typing import Any

import attrs

from tuneviz.search.methods import PBT, STEP_OPTIONS, TPE
from tuneviz.settings.distributions import Distribution
from tuneviz.settings.presets import default_search
from tuneviz.settings.schema import AGENT

_SCORING = {"evaluation.metric": "sharpe", "evaluation.min_trades": 0}
_COSTS = {"env.commission": 1e-4, "env.spread": 0.0}
_TRADING = {"env.observation": "returns", "env.actions": "orders", "evaluation.committee": 1}


def from_format_1(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return an experiment's arguments with the defaults of format 1."""
    if isinstance(method := arguments.get("method"), PBT):
        arguments = arguments | {"method": _without_ignored_options(method)}
    elif isinstance(method, TPE) and method.applies("sampler_sees"):
        arguments = arguments | {"method": attrs.evolve(method, sampler_sees="rungs")}
    if "trainer" in arguments:
        return arguments
    given = arguments.get("settings", {} if "strategy" in arguments else default_search("ppo"))
    defaults: dict[str, Any] = {}
    if given.get("env.kind", "trading") == "trading" and "make_env" not in arguments:
        defaults |= _SCORING | _COSTS | ({} if "strategy" in arguments else _TRADING)
        if isinstance(fees := given.get("env.commission"), Distribution):
            defaults["evaluation.commission"] = max(1e-4, *fees.bounds_or_choices())
    if "strategy" not in arguments:
        defaults["trainer.kind"] = kind = given.get("trainer.kind", "ppo")
        # Constants alone used to search nothing.
        if not any(isinstance(value, Distribution) for value in given.values()):
            fields = AGENT.fields_in_use({"trainer.kind": kind})
            defaults |= {name: fields[name].default for name in default_search(kind)}
    named = {AGENT.unqualify(name)[0] for name, value in given.items() if value is not None}
    return arguments | {"settings": given | {n: v for n, v in defaults.items() if n not in named}}


def _without_ignored_options(method: PBT) -> PBT:
    """Format 1 ignored the options that did not suit the exploration."""
    steps = (*STEP_OPTIONS, "resample_chance")
    was_bayesian = method.exploration == "bayes" or (
        method.exploration == "auto" and method.selection != "elo" and not method.was_set(*steps)
    )
    ignored = steps if was_bayesian else ("sampler",)
    return attrs.evolve(method, **{name: getattr(PBT(), name) for name in ignored})
