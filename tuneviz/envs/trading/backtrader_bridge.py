"""An agent's actions as orders in backtrader, which is the oracle for the simulator."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import backtrader as bt
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tuneviz.envs.trading.account import LOT_TOLERANCE
from tuneviz.envs.trading.actions import BUY, CLOSE, LONG, NO_DECISION, SELL, SHORT
from tuneviz.envs.trading.backtrader_broker import (
    account_value,
    feeds_of,
    fill_only_on_new_bars,
    has_begun,
    run_in_backtrader,
    terms_by_asset,
)
from tuneviz.market.basket import symbols_of
from tuneviz.market.calendar import bar_size
from tuneviz.market.feed import time_of
from tuneviz.settings.env import Trading
from tuneviz.settings.reading import BAR_COLUMNS


class _Asset(NamedTuple):
    """One asset, as a bar closes."""

    feed: Any
    terms: dict[str, float]
    action: float
    held: float
    full: float
    """The units in its largest position."""

    def in_lots(self, units: float) -> float:
        lot = self.terms["lot_size"]
        return (
            math.copysign(math.floor(abs(units) / lot + LOT_TOLERANCE) * lot, units)
            if lot
            else units
        )


class _Order(NamedTuple):
    asset: _Asset
    units: float
    tried_first: bool = False
    """Whether the broker tests it at the quote, as `trade` explains."""


class OrderDesk:
    """Turns one action a bar into a strategy's orders, sized and timed as the simulator's are."""

    def __init__(
        self, strategy: bt.Strategy, env: Trading, symbols: Sequence[str], size: pd.Timedelta
    ) -> None:
        self._strategy, self._env, self._size = strategy, env, size
        self._feeds, self._terms = feeds_of(strategy, symbols), terms_by_asset(env, symbols)
        self._waiting = deque([[NO_DECISION] * len(self._feeds)] * (env.fill_delay - 1))
        self._stakes: dict[int, float] = {}
        self._for_one_bar: list[bt.Order] = []
        self._is_basket = bool(symbols)
        self._is_simulated = isinstance(strategy.broker, bt.brokers.BackBroker)
        if self._is_simulated:
            # Otherwise a short sale adds to the cash, and none is ever refused.
            strategy.broker.set_shortcash(False)
            if env.has_exits and len(strategy.datas) > 1:
                fill_only_on_new_bars(strategy.broker)

    def submit(self, actions: Sequence[float]) -> None:
        """`actions` has one for each asset."""
        while self._for_one_bar:
            if (sent := self._for_one_bar.pop()).alive():
                self._strategy.cancel(sent)
        self._waiting.append(list(actions))
        due = self._waiting.popleft()
        if all(map(math.isnan, due)) and not self._env.has_exits:
            return
        value = max(account_value(self._strategy), 0)
        every = zip(self._feeds, self._terms, due, strict=True)
        assets = [self._asset(*each, value) for each in every if has_begun(each[0])]
        if self._is_late(assets):
            orders = [_Order(asset, -asset.held) for asset in assets]
        elif self._env.actions == "sized":
            orders = list(map(self._for_share, assets, _within_limits(assets, value), strict=True))
        else:
            orders = list(map(self._for_choice, assets))
        for order in sorted(self._in_parts(orders), key=lambda o: o.units * o.asset.held >= 0):
            self._send(order)
        for order in orders if self._env.has_exits else ():
            self._protect(order)

    def _asset(self, feed: Any, terms: dict[str, float], action: float, value: float) -> _Asset:
        by_share = terms["max_weight"] * value / feed.close[0]
        full = terms["order_size"] if terms["order_size"] >= 0 else by_share
        return _Asset(feed, terms, action, self._strategy.getposition(feed).size, full)

    def _is_late(self, assets: list[_Asset]) -> bool:
        if not self._env.flat_by:
            return False
        now = time_of(max(asset.feed.datetime[0] for asset in assets))
        return (now - now.normalize() + 2 * self._size).total_seconds() >= self._terms[0]["flat_by"]

    def _for_share(self, asset: _Asset, share: float) -> _Order:
        units = asset.in_lots(share * asset.full) - asset.held
        smallest = max(self._env.no_trade_band * asset.full, asset.terms["lot_size"] / 2)
        acts = not math.isnan(asset.action) and (not share or abs(units) > smallest)
        return _Order(asset, units if acts else 0)

    def _for_choice(self, asset: _Asset) -> _Order:
        action, held, full = asset.action, asset.held, asset.in_lots(asset.full)
        if self._env.actions == "positions":
            side = (action == LONG) - (action == SHORT and not self._env.long_only)
            acts = not math.isnan(action) and side != (held > 0) - (held < 0)
            return _Order(asset, side * full - held if acts else 0)
        if action not in (BUY, SELL) or (action == SELL and self._env.long_only and not held):
            return _Order(asset, -held if action == CLOSE else 0)
        stake = self._stakes[id(asset.feed)] = (
            self._stakes.get(id(asset.feed), full) if held else full
        )
        lot = stake if action == BUY else -stake
        # Sums of a fractional stake could leave a speck of a position.
        units = -held if abs(held + lot) < stake / 2 else lot
        return _Order(asset, units, tried_first=not self._env.has_exits)

    def _in_parts(self, orders: list[_Order]) -> list[_Order]:
        """Split a basket's reversals, so that all cash is freed before any is spent."""
        parts = []
        for order in orders:
            asset, after = order.asset, order.asset.held + order.units
            reverses = self._is_basket and asset.held * after < 0
            parts += (
                [_Order(asset, -asset.held), _Order(asset._replace(held=0), after)]
                if reverses
                else [order]
            )
        return [part for part in parts if part.units]

    def _send(self, order: _Order, **how: Any) -> bt.Order:
        strategy = self._strategy
        if self._is_simulated:
            strategy.broker.set_checksubmit(order.tried_first)
        place = strategy.buy if order.units > 0 else strategy.sell
        sent = place(order.asset.feed, size=abs(order.units), **how)
        if self._is_simulated:
            strategy.broker.set_checksubmit(True)
        if how or self._is_basket:
            self._for_one_bar.append(sent)
        return sent

    def _protect(self, order: _Order) -> None:
        """Place a stop and a target for the units that stay, whatever becomes of the order."""
        asset, after = order.asset, order.asset.held + order.units
        if asset.held * after <= 0:
            return
        side, entry = math.copysign(1, after), self._strategy.getposition(asset.feed).price
        leaving, stop = _Order(asset, -side * min(abs(asset.held), abs(after))), None
        if (price := entry * (1 - side * asset.terms["stop_loss"])) > 0:
            stop = self._send(leaving, exectype=bt.Order.Stop, price=price)
        if (price := entry * (1 + side * asset.terms["take_profit"])) > 0:
            self._send(leaving, exectype=bt.Order.Limit, price=price, oco=stop)


def _within_limits(assets: list[_Asset], value: float) -> list[float]:
    """Return the assets' shares, as `broker.within_limits` describes."""
    terms = assets[0].terms
    shares = np.clip(np.nan_to_num([asset.action for asset in assets]), terms["lowest_side"], 1)
    worths = shares * [asset.full * asset.feed.close[0] for asset in assets]
    long, short = worths[worths > 0].sum(), -worths[worths < 0].sum()
    for side, own, other in (shares > 0, long, short), (shares < 0, short, long):
        shares[side] *= min(own, other + terms["max_net"] * value) / own if own else 0
    gross = sum(abs(s) * a.full * a.feed.close[0] for s, a in zip(shares, assets, strict=True))
    return (shares * min(terms["max_gross"] * value / gross, 1) if gross else shares).tolist()


class _Replay(bt.Strategy):
    params = (("actions", ()), ("desk", ()))

    def start(self) -> None:
        self._desk = OrderDesk(self, *self.p.desk)
        self._actions = iter(self.p.actions)

    def next(self) -> None:
        self._desk.submit(next(self._actions))

    prenext = next


def replay(bars: pd.DataFrame, actions: NDArray[np.float64], env: Trading) -> pd.DataFrame:
    """Return the ledger for one action a bar, as `[bar, asset]`."""
    params = {"actions": actions.tolist(), "desk": (env, symbols_of(bars), bar_size(bars.index))}
    return run_in_backtrader(bars[list(BAR_COLUMNS)], env, _Replay, params)[0]
