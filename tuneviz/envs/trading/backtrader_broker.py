"""Running any strategy in backtrader at our costs, and keeping its ledger."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import backtrader as bt
import numpy as np
import pandas as pd

from tuneviz.envs.trading.account import broker_terms, fill_price, new_ledger
from tuneviz.market.basket import assets_of, symbols_of
from tuneviz.market.feed import bar_feed
from tuneviz.settings.env import Broker

_SLIPPING = (bt.Order.Market, bt.Order.Stop, bt.Order.StopTrail)
"""The orders that take whatever the price is."""


class _Fees(bt.CommissionInfo):
    params = (("terms", None),)
    funding_paid = 0.0

    def _getcommission(self, size: float, price: float, pseudoexec: bool) -> float:
        return abs(size) * price * self.p.terms["commission"] + self.p.terms["order_fee"]

    def get_credit_interest(self, data: Any, pos: Any, dt: datetime) -> float:
        rate = self.p.terms["funding_long" if pos.size > 0 else "funding_short"]
        due = abs(pos.size) * pos.price * rate * (dt.date() - pos.datetime.date()).days / 365
        self.funding_paid += due
        return due


class _BrokerWithSlipByAsset(bt.brokers.BackBroker):
    def _try_exec(self, order: bt.Order) -> None:
        self.p.slip_perc = self.getcommissioninfo(order.data).p.terms["slip"]
        super()._try_exec(order)


def terms_by_asset(broker: Broker, symbols: Sequence[str]) -> list[dict[str, float]]:
    terms = broker_terms(broker, symbols)
    return [dict(zip(terms, row, strict=True)) for row in np.array([*terms.values()]).T.tolist()]


def set_up_broker(cerebro: bt.Cerebro, broker: Broker, symbols: Sequence[str] = ()) -> None:
    """Set the cash, the leverage and the costs. All else keeps backtrader's defaults.

    A basket's feeds must have its `symbols` for names.
    """
    each = terms_by_asset(broker, symbols)
    if len({terms["slip"] for terms in each}) > 1:
        cerebro.broker = _BrokerWithSlipByAsset()
    cerebro.broker.setcash(broker.start_cash)
    for symbol, terms in [(None, each[0]), *zip(symbols, each, strict=False)]:
        cerebro.broker.addcommissioninfo(_Fees(terms=terms, leverage=broker.leverage), symbol)
    cerebro.broker.set_int2pnl(False)
    # Without `slip_out`, slippage would stop at the edge of the bar's range.
    cerebro.broker.set_slippage_perc(each[0]["slip"], slip_open=True, slip_out=True)
    if symbols:
        fill_only_on_new_bars(cerebro.broker)


def fill_only_on_new_bars(broker: bt.brokers.BackBroker) -> None:
    """While a feed has no bar, backtrader would fill a new stop or limit on its last one."""

    def size(order: bt.Order, price: float, ago: int) -> float:
        is_stale = order.exectype != order.Market and order.data.datetime[0] <= order.created.dt
        return 0 if is_stale else abs(order.executed.remsize)

    if broker.p.filler is None:
        broker.set_filler(size)


def feeds_of(strategy: bt.Strategy, symbols: Sequence[str]) -> list[Any]:
    """Return each symbol's feed, or None if it has none. A lone asset has the first."""
    names = strategy.getdatanames()
    return [strategy.getdatabyname(s) if s in names else None for s in symbols] or [strategy.data]


def has_begun(feed: Any) -> bool:
    """Before its first bar, a feed that is preloaded shows its last."""
    return feed is not None and len(feed) > 0


def account_value(strategy: bt.Strategy) -> float:
    """Return the broker's value. Without `shortcash`, backtrader takes the worth of a short as
    positive even after its price has doubled; this puts that right."""
    broker, value = strategy.broker, strategy.broker.getvalue()
    for feed in () if getattr(broker.p, "shortcash", True) else filter(has_begun, strategy.datas):
        if (held := strategy.getposition(feed)).size < 0:
            owed = -held.size * max(feed.close[0] - 2 * held.price, 0)
            value -= 2 * owed / broker.getcommissioninfo(feed).get_leverage()
    return value


class _Bookkeeper(bt.Analyzer):
    params = (("symbols", ()),)

    def start(self) -> None:
        self.rows: list[tuple[float, ...]] = []
        self._feeds = feeds_of(self.strategy, self.p.symbols)
        self._received: dict[int, float] = defaultdict(float)
        self._traded: dict[int, float] = defaultdict(float)
        self._paid = self._refused = 0.0

    def notify_order(self, order: bt.Order) -> None:
        if order.alive():
            return
        done, fees = order.executed, self.strategy.broker.getcommissioninfo(order.data)
        slip = fees.p.terms["slip"] if order.exectype in _SLIPPING else 0
        traded = abs(done.size) * done.price / fill_price(1, 1 if order.isbuy() else -1, slip)
        self._paid += done.comm + traded * slip
        self._traded[id(order.data)] += traded
        self._refused += order.status == order.Margin
        self._received[id(order.data)] -= done.size * done.price + done.comm

    def next(self) -> None:
        broker = self.strategy.broker
        paid = self._paid + sum(fees.funding_paid for fees in broker.comminfo.values())
        whole = broker.getcash(), account_value(self.strategy), paid, self._refused
        self.rows.append((*whole, *(x for feed in self._feeds for x in self._standing(feed))))

    def _standing(self, feed: Any) -> tuple[float, float, float]:
        """Return the position, the value traded and the profit."""
        if not has_begun(feed):
            return 0.0, 0.0, 0.0
        held, fees = (
            self.strategy.getposition(feed).size,
            self.strategy.broker.getcommissioninfo(feed),
        )
        profit = self._received[id(feed)] + held * feed.close[0] - fees.funding_paid
        return held, self._traded[id(feed)], profit


def run_in_backtrader(
    bars: pd.DataFrame, broker: Broker, strategy: type, params: Mapping[str, Any]
) -> tuple[pd.DataFrame, list[bt.Order]]:
    """Return the strategy's ledger, and the orders that it gave."""
    symbols, assets = symbols_of(bars), assets_of(bars)
    # All at once, an indicator fails on a feed that is shorter than its period.
    cerebro = bt.Cerebro(
        stdstats=False, runonce=all(len(own) == len(bars) for own in assets.values())
    )
    for symbol, own in assets.items():
        if len(own):
            cerebro.adddata(bar_feed(own), symbol or None)
    set_up_broker(cerebro, broker, symbols)
    cerebro.addstrategy(strategy, **params)
    cerebro.addanalyzer(_Bookkeeper, _name="books", symbols=symbols)
    rows = np.array(cerebro.run()[0].analyzers.books.rows, float)
    # A strategy may stop the run early, and its account then stands still.
    rows = np.pad(rows, [(0, len(bars) - len(rows)), (0, 0)], mode="edge")
    names = "cash", "value", "costs", "refused"
    books = {name: rows[:, [place]] for place, name in enumerate(names)}
    books["position"], books["traded"], profit = (rows[:, len(names) + n :: 3] for n in range(3))
    return new_ledger(bars, books, profit), cerebro.broker.orders
