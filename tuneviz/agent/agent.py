"""A trained agent that needs its study no more."""

import os
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any, Unpack

import attrs
import pandas as pd

from tuneviz.agent import file as agent_file
from tuneviz.agent.backtest import Backtest
from tuneviz.agent.signal import Signal, with_still_bars
from tuneviz.agent.trader import Trader
from tuneviz.agent.trained import TrainedPolicy
from tuneviz.envs.devices import importing_tensorflow
from tuneviz.errors import TunevizError
from tuneviz.evidence.looks import record_look
from tuneviz.market.basket import is_basket
from tuneviz.market.calendar import bars_per_year, size_name
from tuneviz.market.observation import warm_up_bars
from tuneviz.market.reading import read_bars
from tuneviz.market.reading.frames import is_clean
from tuneviz.settings.env import AccountTerms

Folder = str | os.PathLike[str]


class Agent(TrainedPolicy):
    """A trained trading agent. Get one from `Study.best` or `load_agent`.

    Example: `study.best().backtest("newer-bars.csv")`
    """

    def backtest(self, bars: Any, start: Any = None, **account: Unpack[AccountTerms]) -> Backtest:
        """Trade the bars from a flat account.

        Args:
            bars: Anything that `read_bars` takes.
            start: The time of the first decision; earlier bars only fill the agent's view.
                By default, as soon as that view is full.
            account: Changes to `account`, such as `commission`.

        Example: `agent.backtest("EURUSD.csv", start="2024-03-01", commission=5e-4)`
        """
        agent, bars = self.with_account(**account), self.with_inputs(self._read(bars))
        first = warm_up_bars(bars, agent.env.observation, agent.env.time_dim)
        if len(bars) < first + 2:
            raise TunevizError(
                f"The agent must see {first + 1} bars before its first decision, and one more to "
                f"trade on; there are {len(bars)}."
            )
        if start is not None:
            first = max(first, _row_at(pd.DatetimeIndex(bars.index), start))
        if self.origin:
            record_look(bars.iloc[first:].loc[self.seen[1] :].iloc[1:], self.identity)
        with importing_tensorflow():
            from tuneviz.agent.engine import Backtester
        rows = range(first, len(bars))
        [(ledger, _)] = Backtester(agent, bars, first).phases(agent, rows, only=0)
        n_seen = len(ledger.loc[self.seen[0] : self.seen[1]])
        return Backtest(bars.iloc[first:], ledger, agent.env, bars_per_year(bars.index), n_seen)

    def signal(self, bars: Any, **account: Unpack[AccountTerms]) -> Signal:
        """Return the position to hold after the last of the `bars`; `account` is as for `backtest`.

        The agent trades from the last bar that it has seen, so calls on a growing file agree.
        For a basket, the signal has a figure for each symbol.

        Example: `agent.signal("EURUSD-to-today.csv").share`
        """
        agent, bars = self.with_account(**account), self.own_assets(self._read(bars))
        longer = with_still_bars(bars, agent.env.fill_delay, self.bar_size)
        return Signal.of(agent.backtest(longer, min(self.seen[1], now := bars.index[-1])), now)

    def trader(self, history: Any = None) -> Trader:
        """Return a fresh account that takes one bar at a time, having seen the bars of `history`.

        Example: `agent.trader(history=bars[:-1]).act(bars.iloc[-1])`
        """
        return Trader(self, None if history is None else self.own_assets(self._read(history)))

    def strategy(self) -> type:
        """Return a `bt.Strategy` class that trades the first data feed of a Cerebro.

        For a basket, add a feed for each symbol, with that symbol as its name.

        Example: `cerebro.addstrategy(agent.strategy())`
        """
        from tuneviz.agent.strategy import strategy_class

        return strategy_class(self)

    def set_up_broker(self, cerebro: Any) -> None:
        """Give `cerebro` the cash, costs and leverage that the agent was scored with.

        Example: `agent.set_up_broker(cerebro)`
        """
        from tuneviz.envs.trading.backtrader_broker import set_up_broker

        set_up_broker(cerebro, self.env, self.symbols)

    def save(self, folder: Folder, *, overwrite: bool = False) -> Path:
        """Write the agent to a new or empty `folder`. `overwrite` replaces an agent, and no more.

        Example: `study.best().save("agent")`
        """
        return agent_file.write(attrs.asdict(self, recurse=False), folder, overwrite=overwrite)

    def _read(self, source: Any) -> pd.DataFrame:
        """A basket's symbols are known, so a long or a wide table needs no options."""
        is_one_asset = isinstance(source, pd.DataFrame) and is_clean(source)
        if not self.symbols or is_one_asset or is_basket(source):
            return read_bars(source)
        return read_bars(source, symbols=self.symbols)

    def __repr__(self) -> str:
        assets = f"{len(self.symbols)} assets' " if self.symbols else ""
        return (
            f"<Agent: {self.typed_settings.policy.kind} policy for {assets}bars of "
            f"{size_name(self.bar_size)}, from trial {self.origin.get('trial')}; it has seen "
            f"the bars from {self.seen[0]} to {self.seen[1]}>"
        )


def load_agent(
    folder: Folder,
    *,
    trust: bool = False,
    features: Mapping[str, Any] | None = None,
    reward: Any = None,
    network: Any = None,
) -> Agent:
    """Read an agent that `Agent.save` wrote.

    Args:
        folder: Where it was saved.
        trust: Run the code saved with it, though that was not written under this account.
        features: Functions by name, to use in place of the saved code for those features.
        reward: Likewise, for an agent that sees a reward function's last result.
        network: Likewise, for an agent with a Keras torso.

    Example: `tv.load_agent("agent")`
    """
    given = {"reward": reward, "network": network}
    return Agent(**agent_file.read(folder, features or {}, given, trust=trust))


def _row_at(times: pd.DatetimeIndex, start: Any) -> int:
    try:
        # pandas would read a number as nanoseconds since 1970.
        time = pd.NaT if isinstance(start, Real) else pd.Timestamp(start)
    except ValueError, TypeError:
        time = pd.NaT
    if time is pd.NaT:
        raise TunevizError(f"`start` must be a time such as '2024-03-01', not {start!r}.")
    row = int(times.searchsorted(time.tz_localize(None).to_datetime64()))
    if row > len(times) - 2:
        raise TunevizError(f"`start` leaves nothing to trade: the bars end at {times[-1]}.")
    return row
