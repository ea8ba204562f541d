"""An account's books, in plain arithmetic that suits tensors and arrays alike."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tuneviz.market.basket import LEVELS, by_asset, has_bar, last_closes, symbols_of
from tuneviz.market.calendar import bar_size
from tuneviz.settings.by_asset import for_each
from tuneviz.settings.env import Broker, Trading

Terms = Mapping[str, Any]
"""What `broker_terms` returns, or those values as tensors."""
LEDGER = ("cash", "value", "position", "costs", "traded", "refused")
MICROSECONDS_PER_DAY = 86_400 * 10**6
NO_LIMIT = 1e30
"""Unlike infinity, it can be multiplied by 0."""
LOT_TOLERANCE = 1e-9
"""0.3 units are three lots of 0.1, though floats say otherwise."""


class Quote(NamedTuple):
    """What an account needs of a bar. Only the rules that close a position need the last three."""

    open: Any
    """0 if the asset has no bar."""
    close: Any
    """The latest so far, or 0 before the first."""
    day: Any
    """The date of that close, in days."""
    high: Any = None
    low: Any = None
    clock: Any = None
    """When the next bar will end, in seconds since this bar's midnight."""


class Account(NamedTuple):
    """It follows backtrader's `set_shortcash(False)`: a short ties up cash as a long does.

    The last axis of each field is the asset.
    """

    cash: Any
    """The cash is one pool, the sum of these. Its parts only show what each asset has made."""
    lots: Any
    """Stakes held, negative if short. Whole numbers, so that being flat is exact."""
    stake: Any
    """Units in each lot."""
    entry: Any
    """The mean price at which the position was opened."""
    day: Any
    """The date up to which funding has been paid, in days."""
    costs: Any
    """The money paid so far."""
    traded: Any
    """The value of all fills so far."""
    refused: Any
    """The orders so far that there was not the cash for."""

    @staticmethod
    def flat(cash: Any) -> "Account":
        return Account(cash, *[0 * cash] * 7)

    @property
    def position(self) -> Any:
        return self.lots * self.stake

    def open_profit(self, price: Any) -> Any:
        return self.position * (price - self.entry)

    def value(self, terms: Terms, price: Any) -> Any:
        """Return each asset's part of the account's value."""
        margin = abs(self.position) * self.entry / terms["leverage"]
        return self.cash + margin + self.open_profit(price)

    def funded(self, terms: Terms, day: Any) -> "Account":
        """Pay the funding that is due by `day`."""
        size = abs(self.position)
        long, short = (size + self.position) / 2, (size - self.position) / 2
        yearly = (long * terms["funding_long"] + short * terms["funding_short"]) * self.entry
        due = yearly * (day - self.day) / 365
        return self._replace(cash=self.cash - due, costs=self.costs + due, day=day)


def broker_terms(broker: Broker, symbols: Sequence[str] = ()) -> dict[str, NDArray[np.float64]]:
    """Return each term for each asset, with a number that has no effect where a rule is off."""
    rules = broker if isinstance(broker, Trading) else Trading()
    n_assets = len(symbols) or 1

    def each(name: str, unset: float) -> NDArray[np.float64]:
        value = getattr(broker, name, None)
        return np.array(for_each(name, unset if value is None else value, symbols), float)

    terms = {name: each(name, 0) for name in attrs.asdict(broker.costs)}
    terms["slip"] = terms.pop("spread") / 2 + terms.pop("slippage")
    is_traded = (order_size := each("order_size", -1)) != 0
    hours, minutes = map(int, rules.flat_by.split(":")) if rules.flat_by else (NO_LIMIT, 0)
    equal_weight = broker.order_fraction / max(is_traded.sum(), 1)
    return terms | {
        "start_cash": each("start_cash", 0) / n_assets,
        "leverage": each("leverage", 1),
        "order_size": order_size,
        "max_weight": each("max_weight", equal_weight) * is_traded,
        "max_gross": each("max_gross", broker.order_fraction if rules.max_weight else NO_LIMIT),
        "max_net": each("max_net", NO_LIMIT),
        "no_trade_band": each("no_trade_band", 0),
        "lowest_side": np.full(n_assets, rules.long_only - 1.0),
        "lot_size": each("lot_size", 0),
        "stop_loss": np.where(stop := each("stop_loss", 0), stop, np.nan),
        "take_profit": np.where(target := each("take_profit", 0), target, np.nan),
        "flat_by": np.full(n_assets, 3600.0 * hours + 60 * minutes),
    }


def fill_price(market_price: Any, side: Any, slip: Any) -> Any:
    """Return what a buy (`side` 1) or a sell (-1) gets."""
    return market_price * (1 + side * slip)


def quotes_of(
    bars: pd.DataFrame, *, exits: bool = False, size: pd.Timedelta | None = None
) -> NDArray[np.float64]:
    """Return `[bar, field of Quote, asset]`. `size` stands in for that of too few bars."""
    days, clock = np.divmod(
        bars.index.to_numpy("datetime64[us]").view(np.int64), MICROSECONDS_PER_DAY
    )
    fields = [
        by_asset(bars, "open"),
        last_closes(bars),
        np.maximum.accumulate(days[:, None] * has_bar(bars)),
    ]
    if exits:
        next_end = clock[:, None] / 1e6 + 2 * (size or bar_size(bars.index)).total_seconds()
        fields += [by_asset(bars, "high"), by_asset(bars, "low"), next_end]
    return np.nan_to_num(np.stack(np.broadcast_arrays(*fields), axis=1), copy=False)


def ledger_of(
    bars: pd.DataFrame, broker: Broker, accounts: NDArray[np.float64], filled_on: NDArray[np.intp]
) -> pd.DataFrame:
    """Return the books at each close, from `accounts[field, fill, asset]` and the fills' rows."""
    terms, close = broker_terms(broker, symbols_of(bars)), np.nan_to_num(last_closes(bars))
    in_turn = np.concatenate([np.array(Account.flat(terms["start_cash"]))[:, None], accounts], 1)
    bars_lasted = np.diff(filled_on, prepend=0, append=len(bars))
    account = Account(*np.repeat(in_turn, bars_lasted, axis=1))
    if broker.funding_long or broker.funding_short:
        account = account.funded(terms, Quote(*quotes_of(bars).swapaxes(0, 1)).day)
    value = account.value(terms, close)
    books = dict(zip(LEDGER, (account.cash, value, account.position, *account[-3:]), strict=True))
    return new_ledger(bars, books, value - terms["start_cash"])


def new_ledger(bars: pd.DataFrame, books: Mapping[str, Any], profit: Any) -> pd.DataFrame:
    """Lay out `[bar, part]` arrays, summing the parts of all but the position.

    A basket's ledger has a `position`, a `profit` and a `turnover` for each symbol, as its bars
    have a close. For one asset, `value` and `traded` show the last two.
    """
    if not (symbols := symbols_of(bars)):
        columns = {name: books[name][:, 0] for name in LEDGER}
        return liquidated(pd.DataFrame(columns, bars.index, copy=False))
    totals = {name: books[name].sum(axis=1) for name in LEDGER if name != "position"}
    names = [(name, "") for name in totals] + [
        (n, s) for n in ("position", "profit", "turnover") for s in symbols
    ]
    values = np.column_stack([*totals.values(), books["position"], profit, books["traded"]])
    return liquidated(
        pd.DataFrame(values, bars.index, pd.MultiIndex.from_tuples(names, names=LEVELS))
    )


def liquidated(ledger: pd.DataFrame) -> pd.DataFrame:
    """Close the account for good on the first bar on which it has lost everything."""
    is_ruined = ledger["value"].to_numpy() <= 0
    if not is_ruined.any():
        return ledger
    ledger, ruin = ledger.copy(), int(is_ruined.argmax())
    is_lost = ledger.columns.get_level_values(0).isin(["cash", "value", "position"])
    ledger.iloc[ruin:] = np.where(is_lost, 0, ledger.iloc[ruin])
    return ledger
