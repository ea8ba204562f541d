"""Tune reinforcement-learning trading agents from a notebook."""

from importlib import import_module
from typing import Any

# Each name is imported on first use, so that `import tuneviz` costs next to nothing.
_HOMES = {
    "Choice": "settings.distributions",
    "Experiment": "study.experiment",
    "Grid": "search.methods",
    "Int": "settings.distributions",
    "LogUniform": "settings.distributions",
    "PBT": "search.methods",
    "Random": "search.methods",
    "Replay": "search.methods",
    "Study": "study.study",
    "TPE": "search.methods",
    "TradingEnv": "envs.gymnasium_export",
    "TradingVectorEnv": "envs.gymnasium_export",
    "TunevizError": "errors",
    "Uniform": "settings.distributions",
    "compare": "views.comparison",
    "explore": "widgets.app",
    "from_btgym": "study.btgym",
    "load_agent": "agents.agent",
    "read_bars": "market.reading",
    "run_script": "study.export_command",
    "simulate": "envs.simulate",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tuneviz' has no attribute {name!r}")
    return getattr(import_module(f"tuneviz.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
