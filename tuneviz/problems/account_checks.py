"""Checks of an account against the bars, for every problem that trades."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from tuneviz.errors import TunevizError
from tuneviz.problems.problem import Problem
from tuneviz.settings.env import Broker, Trading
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
    """Raise if none of the accounts can pay for any first order at an ordinary price."""
    import numpy as np
    import pandas as pd

    from tuneviz.envs.trading.account import broker_terms
    from tuneviz.market.basket import by_asset, symbols_of

    close = pd.DataFrame(by_asset(bars, "close"))
    medians = (close.iloc[rows].median().to_numpy() for rows in (periods.train, periods.validation))
    price, problems = np.fmax(*medians), []
    for broker, terms in [(each, broker_terms(each, symbols_of(bars))) for each in brokers]:
        by_share = terms["max_weight"] * broker.start_cash / price
        units = np.where(terms["order_size"] >= 0, terms["order_size"], by_share)
        per_unit = price * (1 / broker.leverage + terms["commission"] + terms["slip"])
        needed = np.where(units > 0, units * per_unit + terms["order_fee"], np.nan)
        if np.isnan(needed).all():
            problems.append("`env.max_weight` or `env.order_size` leaves no asset to trade.")
        elif not (units >= terms["lot_size"])[units > 0].any():
            problems.append(
                f"The largest position, {np.nanmax(units):.4g} units, is less than one "
                "`env.lot_size`, so nothing would be traded. Raise `env.start_cash`."
            )
        elif needed[least := np.nanargmin(needed)] > broker.start_cash:
            problems.append(
                f"An order of {units[least]:.4g} units at about {price[least]:,.6g} needs "
                f"{needed[least]:,.0f} in cash, but `env.start_cash` is {broker.start_cash:,.0f}, "
                "so it would be refused. Raise the cash or `env.leverage`, or make the order "
                "smaller."
            )
        else:
            return
    raise TunevizError(problems[-1])


def check_session(env: Trading, bars: "pd.DataFrame") -> None:
    """Raise if `flat_by` would leave no time to trade, or no bar on which to close."""
    if env.flat_by is None:
        return
    import pandas as pd

    from tuneviz.market.calendar import DAY, bar_size

    times = pd.DatetimeIndex(bars.index)
    if (size := bar_size(times)) >= DAY:
        raise TunevizError("`env.flat_by` needs bars shorter than a day.")
    ends = pd.Series(times - times.normalize() + size).groupby(times.normalize())
    earliest, latest = ends.min().median() + 2 * size, ends.max().median()
    if not earliest <= pd.Timedelta(f"{env.flat_by}:00") <= latest:
        first, last = (
            "{:02}:{:02}".format(*divmod(each // pd.Timedelta("1min"), 60))
            for each in (earliest, latest)
        )
        raise TunevizError(
            f"`env.flat_by` is {env.flat_by}, but on these bars' usual day it must be from {first} "
            f"to {last}, to leave a bar to trade on and one to close on."
        )
