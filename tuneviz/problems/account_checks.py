"""Checks of an account against the bars, for every problem that trades."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from tuneviz.errors import TunevizError
from tuneviz.problems.problem import Problem
from tuneviz.settings.env import Broker
from tuneviz.settings.periods import Periods

if TYPE_CHECKING:
    import pandas as pd


def check_evaluation(problem: Problem) -> None:
    """Raise if the folds do not fit the bars, or a metric's function is missing."""
    problem.check_bars()
    for metric in problem.space.evaluation().metrics:
        if metric.is_own and metric.name not in problem.code.get("metrics", {}):
            raise TunevizError(f"`evaluation.metric` names `{metric.name}`, which `metrics` lacks.")


def check_affordable(brokers: Iterable[Broker], bars: "pd.DataFrame", periods: Periods) -> None:
    """Raise if none of the accounts can pay for its first order at an ordinary price."""
    price = max(bars["close"].iloc[rows].median() for rows in (periods.train, periods.validation))
    for broker in brokers:
        worth = (
            broker.order_size * price
            if broker.order_size
            else broker.order_fraction * broker.start_cash
        )
        needed = worth * (1 / broker.leverage + broker.costs.per_fill) + broker.order_fee
        if needed <= broker.start_cash:
            return
    raise TunevizError(
        f"An order of {worth / price:.4g} units at about {price:,.6g} needs {needed:,.0f} in cash, "
        f"but `env.start_cash` is {broker.start_cash:,.0f}, so it would be refused. Raise the cash "
        "or `env.leverage`, or make the order smaller."
    )
