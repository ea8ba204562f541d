"""A user's own backtrader strategy: sizing its orders, and keeping the future from it."""

from collections.abc import Mapping
from typing import Any

import backtrader as bt
import numpy as np
import pandas as pd

from tuneviz.envs.trading.backtrader_broker import run_in_backtrader
from tuneviz.errors import TunevizError
from tuneviz.market.basket import assets_of, fields_in, has_bar, joined, symbols_of
from tuneviz.market.feed import time_of
from tuneviz.market.leaks import foreseen_bars, leak_message
from tuneviz.settings.env import Broker
from tuneviz.settings.reading import BAR_COLUMNS

N_CHECKED_ORDERS = 4
FUTURE_BARS = 300
"""How much of a made-up future a strategy is shown."""
STRETCHES = (-5, 0.01)
"""The made-up futures: the true one upside down and wilder, and all but still."""


class _AccountSizer(bt.Sizer):
    """From flat, the size that `env` gives. In a position, that position's size."""

    def _getsizing(self, comminfo: Any, cash: float, data: Any, isbuy: bool) -> float:
        terms = comminfo.p.terms
        if terms["order_size"] >= 0:
            return terms["order_size"]
        # After `close()`, the position stands until the next bar, but is as good as gone.
        sent = (
            o.created.size
            for o in self.broker.submitted
            if o.exectype == o.Market and o.data is data
        )
        held = self.broker.getposition(data).size + sum(sent)
        return abs(held) or terms["max_weight"] * self.broker.getvalue() / data.close[0]


def run_strategy(
    bars: pd.DataFrame, broker: Broker, strategy: Any, params: Mapping[str, Any]
) -> pd.DataFrame:
    """Return the strategy's ledger; raise if its orders depend on later bars."""

    class Sized(strategy):
        def __init__(self, *arguments: Any, **keywords: Any) -> None:
            # First, so that a sizer of the strategy's own replaces it.
            self.setsizer(_AccountSizer())
            super().__init__(*arguments, **keywords)

    leaks = {
        name: horizon
        for own in assets_of(bars).values()
        for name in own.columns.drop(list(BAR_COLUMNS))
        if (horizon := foreseen_bars(own[name], own["close"]))
    }
    bars = bars[[name for name in fields_in(bars) if name not in leaks]]

    def orders_until(row: int, shown: pd.DataFrame) -> list[tuple[float, ...]]:
        orders = run_in_backtrader(shown, broker, _stopping(Sized, row), params)[1]
        return [(o.created.dt, o.exectype, o.created.size, o.created.price) for o in orders]

    try:
        ledger, orders = run_in_backtrader(bars, broker, Sized, params)
    except AttributeError as error:
        for name, horizon in leaks.items():
            if repr(name) in str(error):
                raise TunevizError(f"The column {leak_message(name, horizon)}") from None
        raise
    # An order that rests on later bars changes with them.
    ordered_at = sorted({order.created.dt for order in orders})[:N_CHECKED_ORDERS]
    for row in bars.index.get_indexer(list(map(time_of, ordered_at)), method="nearest"):
        shown = bars.iloc[: row + FUTURE_BARS]
        truly = orders_until(row, shown)
        if all(orders_until(row, _stretched(shown, row, by)) == truly for by in STRETCHES):
            continue
        # Unless the strategy acts at random, and so never gives the same orders twice.
        if orders_until(len(shown), shown) == orders_until(len(shown), shown):
            raise TunevizError(
                f"The strategy looks ahead: its orders up to {bars.index[row]} change when later "
                "bars do. Read only the present and the past, as `line[0]` and `line[-1]`, and no "
                "line that is drawn backwards, such as Ichimoku's `chikou_span`."
            )
    return ledger


def _stopping(strategy: Any, last_row: int) -> type:
    class Stop(bt.Analyzer):
        def next(self) -> None:
            if len(self.strategy) > last_row:
                self.strategy.env.runstop()

    class Stopping(strategy):
        def __init__(self, *arguments: Any, **keywords: Any) -> None:
            self.analyzers.append(Stop(), "tuneviz_stop")
            super().__init__(*arguments, **keywords)

    return Stopping


def _stretched(bars: pd.DataFrame, row: int, by: float) -> pd.DataFrame:
    """Multiply every move after the row, measured from that row."""
    if symbols_of(bars):
        last_rows = has_bar(bars)[: row + 1].sum(axis=0) - 1
        assets = zip(assets_of(bars).items(), last_rows, strict=True)
        # Assets are stretched unequally, so that the spreads between them change too.
        return joined(
            {
                symbol: _stretched(own, last, by if place % 2 else by / 2) if last >= 0 else own
                for place, ((symbol, own), last) in enumerate(assets)
            }
        )
    pivot, later = bars.iloc[row].to_numpy(), bars.iloc[row + 1 :].to_numpy()
    prices = pivot[3] * (later[:, :4] / pivot[3]) ** by
    prices[:, 1:3] = np.sort(prices[:, 1:3])[:, ::-1]  # the high stays above the low
    others = pivot[4:] + by * (later[:, 4:] - pivot[4:])
    others[:, 0] = np.abs(others[:, 0])  # the volume
    stretched = bars.copy()
    stretched.iloc[row + 1 :] = np.hstack([prices, others])
    return stretched
