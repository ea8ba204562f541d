"""An agent as a backtrader strategy."""

from typing import Any

import attrs
import backtrader as bt
import numpy as np
import pandas as pd

from tuneviz.agent.trader import Trader
from tuneviz.agent.trained import TrainedPolicy
from tuneviz.envs.trading.backtrader_bridge import OrderDesk
from tuneviz.envs.trading.backtrader_broker import account_value, feeds_of
from tuneviz.errors import TunevizError
from tuneviz.market.basket import assets_of, joined
from tuneviz.market.feed import time_of


def strategy_class(agent: TrainedPolicy) -> type:
    class AgentStrategy(_AgentStrategy):
        params = (("agent", agent),)

    return AgentStrategy


class _AgentStrategy(bt.Strategy):
    """The agent sees the broker's own position and value, whatever became of its orders."""

    params: Any = (("agent", None),)

    def start(self) -> None:
        agent = self.p.agent
        if agent.env.order_size is None:
            agent = agent.with_account(start_cash=self.broker.getvalue())
        self._feeds = dict(zip(agent.symbols or [""], feeds_of(self, agent.symbols), strict=True))
        for symbol, feed in self._feeds.items():
            if feed is None:
                raise TunevizError(
                    f"The agent trades {symbol}, and no feed has that name. Add one with "
                    f"`cerebro.adddata(feed, name={symbol!r})`."
                )
        self._features: dict[str, Any] = {}
        if agent.features and all(feed.buflen() > 1 for feed in self._feeds.values()):
            # With the bars preloaded, features are computed once. None of them looks ahead.
            bars = agent.with_inputs(joined({s: _preloaded(f) for s, f in self._feeds.items()}))
            names = [f"feature {n}" for n in range(len(agent.feature_columns))]
            self._features = {
                symbol: own[list(agent.feature_columns)].to_numpy()
                for symbol, own in assets_of(bars).items()
            }
            self._feature_names = names
            agent = attrs.evolve(agent, features={name: name for name in names})
        self._trader = Trader(agent)
        self._desk = OrderDesk(self, agent.env, agent.symbols, agent.bar_size)
        self._n_seen = dict.fromkeys(self._feeds, 0)

    def next(self) -> None:
        # This is also called when only a feed that is not the agent's has moved.
        moved = {s: feed for s, feed in self._feeds.items() if len(feed) > self._n_seen[s]}
        if not moved:
            return
        self._n_seen |= {symbol: len(feed) for symbol, feed in moved.items()}
        bars = {symbol: self._bar(symbol, feed) for symbol, feed in moved.items()}
        time = {"time": time_of(max(feed.datetime[0] for feed in moved.values()))}
        held = {s: self.getposition(feed) for s, feed in self._feeds.items() if len(feed)}
        sizes, prices = ({s: getattr(held[s], name) for s in held} for name in ("size", "price"))
        if self.p.agent.symbols:
            self._trader.act(bars | time, (sizes, prices, account_value(self)))
            self._desk.submit(self._trader.decision.values())
        else:
            self._trader.act(bars[""] | time, (sizes[""], prices[""], account_value(self)))
            self._desk.submit([self._trader.decision])

    def prenext(self) -> None:
        self.next()

    def _bar(self, symbol: str, feed: Any) -> dict[str, Any]:
        bar = {name: getattr(feed.lines, name)[0] for name in _columns(feed)}
        if self._features:
            bar |= zip(self._feature_names, self._features[symbol][len(feed) - 1], strict=True)
        return bar


def _columns(feed: Any) -> list[str]:
    return [name for name in feed.getlinealiases() if name != "datetime"]


def _preloaded(feed: Any) -> pd.DataFrame:
    lines, n_bars = feed.lines, feed.buflen()
    times = pd.DatetimeIndex(list(map(time_of, lines.datetime.array[:n_bars])), name="time")
    columns = {name: np.array(getattr(lines, name).array[:n_bars]) for name in _columns(feed)}
    return pd.DataFrame(columns, times)
