"""The figures of `settings/metrics.py`, from an account."""

from collections.abc import Callable

import numpy as np

from tuneviz.evidence.account_history import AccountHistory
from tuneviz.evidence.performance import log_growth

LEAST_RISK = 0.01
"""An account that never falls counts as falling by this share of its returns' spread."""


def sortino(run: AccountHistory) -> float:
    """The mean return over the root mean square of the losses, annualised."""
    downside = np.sqrt(np.mean(np.minimum(run.returns, 0) ** 2))
    return _per_risk(run, run.returns.mean() * run.bars_per_year**0.5, downside)


def calmar(run: AccountHistory) -> float:
    """The log growth in a year over the deepest drawdown."""
    growth = log_growth(run.returns).mean() * run.bars_per_year
    return _per_risk(run, growth, run.max_drawdown / 100)


def turnover(run: AccountHistory) -> float:
    """How many times the account's worth is traded in a year."""
    return float(run.of_account(run.added("traded")).mean() * run.bars_per_year)


FIGURES: dict[str, Callable[[AccountHistory], float]] = {
    "sortino": sortino,
    "calmar": calmar,
    "turnover": turnover,
    "drawdown": lambda run: run.max_drawdown,
}
"""Those that not every result has."""


def _per_risk(run: AccountHistory, gain: float, risk: float) -> float:
    risk = max(risk, LEAST_RISK * run.returns.std())
    return float(gain / risk) if risk else 0.0
