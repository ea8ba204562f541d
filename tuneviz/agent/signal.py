"""The position to hold now, for a job that keeps no state between runs."""

from typing import Any

import attrs
import pandas as pd

from tuneviz.agent.backtest import Backtest
from tuneviz.market.basket import by_asset, shown_by_symbol


@attrs.frozen
class Signal:
    """What an agent holds once its latest order is filled, at the last close.

    For a basket, `share`, `units` and `order` are dicts by symbol.
    """

    time: pd.Timestamp
    """Of the last bar."""
    share: Any
    """The position's worth against the account's; negative if short."""
    units: Any
    order: Any
    """The units that are still to be bought, or sold if negative, to get there."""

    @staticmethod
    def of(backtest: Backtest, time: pd.Timestamp) -> "Signal":
        """`backtest` runs on past `time` at unchanged prices, for as long as an order takes."""
        held, *_, wanted = by_asset(backtest.ledger.loc[time:], "position")
        figures = backtest.weights.to_numpy()[-1], wanted, wanted - held
        # Adding 0 turns the -0.0 of a closed short into 0.0.
        return Signal(time, *(shown_by_symbol(each + 0.0, backtest.symbols) for each in figures))

    def as_data(self) -> dict[str, Any]:
        return attrs.asdict(self) | {"time": self.time.isoformat()}

    def __str__(self) -> str:
        opening = f"After the bar of {self.time}:"
        if not isinstance(self.share, dict):
            return f"{opening} {_in_words(self.share, self.units, self.order)}"
        lines = (
            f"{symbol}: {_in_words(share, self.units[symbol], self.order[symbol])}"
            for symbol, share in self.share.items()
        )
        return "\n  ".join([opening, *lines])


def _in_words(share: float, units: float, order: float) -> str:
    side = "long" if units > 0 else "short"
    held = f"{side} {abs(share):.1%} of the account ({abs(units):,.6g} units)"
    trade = f"{'buy' if order > 0 else 'sell'} {abs(order):,.6g}"
    return f"{held if units else 'flat'}; {trade if order else 'no order'}."


def with_still_bars(bars: pd.DataFrame, count: int, size: pd.Timedelta) -> pd.DataFrame:
    """Add bars on which each price stays at its last close."""
    times = pd.DatetimeIndex([bars.index[-1] + size * n for n in range(1, count + 1)], name="time")
    still = bars.ffill().iloc[[-1] * count].set_axis(times)
    for name in "open", "high", "low":
        still[name] = still["close"]
    return pd.concat([bars, still])
