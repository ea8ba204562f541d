"""What an account did over some bars."""

from functools import cached_property

import attrs
import numpy as np
import pandas as pd

from tuneviz.evidence.performance import (
    Floats,
    log_growth,
    max_drawdown,
    selection_drift,
    sharpe_per_step,
    step_returns,
    timing_gains,
    total_return,
    trade_openings,
)
from tuneviz.market.basket import asset_returns, by_asset, last_closes, symbols_of
from tuneviz.settings.env import Broker

RUINED_SHARPE = -1.0
"""For each bar: as if it had lost a whole standard deviation on every one."""


@attrs.frozen(slots=False, eq=False, repr=False)
class AccountHistory:
    """Returns, drawdowns and costs are in percent."""

    bars: pd.DataFrame
    ledger: pd.DataFrame
    """At each close: cash, value and position, and totals of costs, value traded and refusals.

    A basket's has a `position`, a `profit` and a `turnover` for each symbol.
    """
    broker: Broker
    bars_per_year: float
    n_seen: int = 0
    """How many of the bars lie in the period on which the agent was trained and chosen."""

    @property
    def equity(self) -> pd.Series:
        return self.ledger["value"]

    @property
    def symbols(self) -> tuple[str, ...]:
        """A basket's, or none for one asset."""
        return symbols_of(self.bars)

    @property
    def weights(self) -> pd.DataFrame:
        """At each close, each asset's worth as a share of the account; negative if short."""
        return pd.DataFrame(self._weights, self.bars.index, list(self.symbols or ["weight"]))

    @property
    def profits(self) -> pd.Series:
        """What each asset made after its costs, in money."""
        profits = self._profits[-1] - self._profits[0]
        return pd.Series(profits, list(self.symbols or [""]), name="profit")

    @property
    def total_return(self) -> float:
        return -100.0 if self.is_ruined else total_return(self.returns)

    @property
    def is_ruined(self) -> bool:
        return bool(self.equity.iloc[-1] <= 0)

    @property
    def sharpe(self) -> float:
        """The Sharpe ratio of the bars' returns, annualised."""
        return self._annualised(self.returns)

    @property
    def timing_sharpe(self) -> float:
        """The same, once what each asset's drift gave is taken out."""
        return self._annualised(self.timing_gains)

    @property
    def max_drawdown(self) -> float:
        return 100 * max_drawdown(self.returns)

    @property
    def exposure(self) -> float:
        """The share of the bars that end with a position."""
        return float(by_asset(self.ledger, "position")[1:].any(axis=1).mean())

    @property
    def costs(self) -> float:
        """All that was paid, against the first value."""
        return 100 * float(self.added("costs").sum() / (self.equity.iloc[0] or 1))

    @property
    def n_refused(self) -> int:
        """The orders that there was not the cash for."""
        return int(self.added("refused").sum())

    @property
    def n_trades(self) -> int:
        return int(trade_openings(self.ledger["position"].to_numpy()).sum())

    @property
    def break_even_cost(self) -> float | None:
        """The cost of each fill, as a fraction of its value, at which these trades make nothing."""
        turnover = self.of_account(self.added("traded")).sum()
        if self.is_ruined or not turnover:
            return None
        paid = self.of_account(self.added("costs")).sum()
        return float((log_growth(self.returns).sum() + paid) / turnover)

    @cached_property
    def returns(self) -> Floats:
        """Of each bar after the first, as shares."""
        value = self.equity.to_numpy()
        return step_returns(value[:-1], value[1:])

    @cached_property
    def asset_returns(self) -> Floats:
        """`[bar after the first, asset]`."""
        return asset_returns(self.bars)

    @property
    def weights_held(self) -> Floats:
        """The `weights` as each of `returns` begins."""
        return self._weights[:-1]

    @cached_property
    def market_returns(self) -> Floats:
        """The mean of the assets'."""
        return self.asset_returns.mean(axis=1)

    @cached_property
    def shares_held(self) -> Floats:
        """Longs less shorts, against the account, as each of `returns` begins."""
        return self.weights_held.sum(axis=1)

    @cached_property
    def timing_gains(self) -> Floats:
        gains = timing_gains(self.returns, self.shares_held, self.market_returns)
        if self.symbols:
            gains -= selection_drift(self.weights_held, self.asset_returns)
        return gains

    @cached_property
    def trades(self) -> pd.DataFrame:
        """A row for each spell of being long or short; one that is still open has no exit.

        Prices are the market's when the orders filled, and profit is after costs. A basket's
        trades have a `symbol`.
        """
        traded = by_asset(self.ledger, "turnover" if self.symbols else "traded")
        columns = (
            by_asset(self.ledger, "position"),
            self._profits,
            traded,
            by_asset(self.bars, "open"),
        )
        each = [_trades(self.bars.index, *own) for own in np.transpose(columns, (2, 0, 1))]
        if not self.symbols:
            return each[0]
        trades = pd.concat(each, keys=self.symbols, names=["symbol"]).reset_index(level=0)
        return trades.sort_values("entry_time", kind="stable", ignore_index=True)

    @cached_property
    def _weights(self) -> Floats:
        worth = by_asset(self.ledger, "position") * np.nan_to_num(last_closes(self.bars))
        value = self.equity.to_numpy()[:, None]
        return np.divide(worth, value, out=np.zeros_like(worth), where=value > 0)

    @property
    def _profits(self) -> Floats:
        """Each asset's running profit, from any level."""
        return by_asset(self.ledger, "profit" if self.symbols else "value")

    def added(self, column: str) -> Floats:
        """Return what each bar after the first added to a running total of the ledger."""
        return np.diff(self.ledger[column].to_numpy())

    def of_account(self, money: Floats) -> Floats:
        """Return money on each bar after the first as a share of the account before that bar."""
        value = self.equity.to_numpy()[:-1]
        return np.divide(money, value, out=np.zeros_like(value), where=value > 0)

    def __repr__(self) -> str:
        if self.is_ruined:
            result = "the account lost everything and was closed"
        else:
            result = (
                f"return {self.total_return:+,.2f}%, Sharpe ratio {self.sharpe:,.2f}, "
                f"drawdown {self.max_drawdown:.2f}%"
            )
        text = (
            f"{len(self.bars):,} bars at {self.broker.costs}: {result}, {self.n_trades:,} trades."
        )
        if self.n_refused:
            text += f" {self.n_refused:,} orders were refused for lack of cash."
        if self.n_seen:
            text += (
                f" {self.n_seen:,} of the bars are from the period that the agent was trained and "
                "chosen on, which flatters it."
            )
        return text

    def _annualised(self, gains: Floats) -> float:
        # Large early gains can give a ruined account a positive mean return.
        return (
            RUINED_SHARPE if self.is_ruined else sharpe_per_step(gains)
        ) * self.bars_per_year**0.5


def _trades(
    times: pd.Index, position: Floats, profit: Floats, traded: Floats, opening: Floats
) -> pd.DataFrame:
    side, last = np.sign(position), len(position) - 1
    entries = np.flatnonzero(trade_openings(position))
    turns = np.append(np.flatnonzero(np.diff(side)) + 1, last + 1)
    exits = turns[np.searchsorted(turns, entries, side="right")]
    closed, ends = exits <= last, np.minimum(exits, last)
    # Where a position reverses within a bar, that bar's result goes to the new trade.
    settled = ends - (closed & (side[ends] != 0))
    # A stop or a target fills within the bar, at a price that the value traded shows.
    sold = np.abs(position[ends] - position[ends - 1])
    price = (traded[ends] - traded[ends - 1]) / np.where(sold, sold, np.nan)
    is_within = (price > 0) & ~np.isclose(price, opening[ends], rtol=1e-7)
    return pd.DataFrame(
        {
            "side": np.where(side[entries] > 0, "long", "short"),
            "entry_time": times[entries],
            "exit_time": times[ends].where(closed),
            "entry_price": opening[entries],
            "exit_price": np.where(closed, np.where(is_within, price, opening[ends]), np.nan),
            "units": np.maximum.reduceat(np.abs(position), entries),
            "bars": exits - entries,
            "profit": profit[settled] - profit[np.maximum(entries - 1, 0)],
        }
    )
