"""The figures that a trading search can aim for, by name."""

from collections.abc import Callable
from typing import Any, NamedTuple

from tuneviz.errors import TunevizError, did_you_mean

MAX_METRICS = 4
"""With more, nearly every result is on the front."""
OWN_PREFIXES = {"max": 1, "min": -1}
"""`max:NAME` and `min:NAME` stand for the user's function of that name."""


class Metric(NamedTuple):
    name: str
    label: str
    sign: int = 1
    """1 if more is better, and -1 if less is. A score is the figure times this."""
    is_own: bool = False

    @property
    def is_profit(self) -> bool:
        return self.sign > 0 and not self.is_own


METRICS = {
    metric.name: metric
    for metric in (
        Metric("edge", "Sharpe ratio, less drift (annualised)"),
        Metric("sharpe", "Sharpe ratio (annualised)"),
        Metric("sortino", "Sortino ratio (annualised)"),
        Metric("calmar", "Calmar ratio"),
        Metric("return", "return (%)"),
        Metric("drawdown", "drawdown (%)", -1),
        Metric("turnover", "turnover (accounts a year)", -1),
    )
}


def metrics_named(names: str | tuple[str, ...]) -> tuple[Metric, ...]:
    """Return what `evaluation.metric` names, or raise with what is wrong with it."""
    found = tuple(map(_metric, (names,) if isinstance(names, str) else names))
    if not 1 <= len({metric.name for metric in found}) == len(found) <= MAX_METRICS:
        raise TunevizError(f"must name from 1 to {MAX_METRICS} different metrics.")
    return found


def without_functions(given: Any) -> tuple[Any, dict[str, Callable[..., float]]]:
    """Return `evaluation.metric` with names in place of its functions, and those by name."""
    items = list(given) if (is_list := isinstance(given, list | tuple)) else [given]
    functions = {}
    for place, item in enumerate(items):
        if callable(item):
            name = getattr(item, "__name__", "")
            name = name if name.isidentifier() else f"metric_{place + 1}"
            functions[name] = item
            items[place] = f"{'max' if getattr(item, 'higher_is_better', True) else 'min'}:{name}"
    return tuple(items) if is_list else items[0], functions


def _metric(text: str) -> Metric:
    prefix, _, name = text.partition(":")
    if name and prefix in OWN_PREFIXES:
        return Metric(name, name, OWN_PREFIXES[prefix], is_own=True)
    if text not in METRICS:
        raise TunevizError(
            f"must be one of {', '.join(METRICS)}, a function of the backtest, or a list of "
            f"those; not {text!r}{did_you_mean(text, METRICS)}"
        )
    return METRICS[text]
