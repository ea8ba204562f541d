"""The position to hold now, for a job that keeps no state between runs."""

from typing import Any

import attrs
import pandas as pd

from tuneviz.agent.backtest import Backtest


@attrs.frozen
class Signal:
    """What an agent holds once its latest order is filled, at the last close."""

    time: pd.Timestamp
    """Of the last bar."""
    share: float
    """The position's worth against the account's; negative if short."""
    units: float
    order: float
    """The units that are still to be bought, or sold if negative, to get there."""

    @staticmethod
    def of(backtest: Backtest, time: pd.Timestamp) -> "Signal":
        """`backtest` runs on past `time` at unchanged prices, for as long as an order takes."""
        position, last = backtest.ledger["position"], backtest.ledger.iloc[-1]
        worth = last["position"] * backtest.bars["close"].iloc[-1]
        share = worth / last["value"] if worth else 0.0
        return Signal(
            time, *map(float, (share, last["position"], last["position"] - position[time]))
        )

    def as_data(self) -> dict[str, Any]:
        return attrs.asdict(self) | {"time": self.time.isoformat()}

    def __str__(self) -> str:
        side = "long" if self.units > 0 else "short"
        held = f"{side} {abs(self.share):.1%} of the account ({abs(self.units):,.6g} units)"
        order = f"{'buy' if self.order > 0 else 'sell'} {abs(self.order):,.6g}"
        return (
            f"After the bar of {self.time}: {held if self.units else 'flat'}; "
            f"{order if self.order else 'no order'}."
        )


def with_still_bars(bars: pd.DataFrame, count: int, size: pd.Timedelta) -> pd.DataFrame:
    """Add bars on which the price stays at the last close."""
    still = bars.iloc[[-1] * count].set_axis(
        [bars.index[-1] + size * n for n in range(1, count + 1)]
    )
    return pd.concat([bars, still.assign(**dict.fromkeys(("open", "high", "low"), still["close"]))])
