"""A trained agent that needs its study no more."""

import os
from collections.abc import Mapping
from functools import cached_property
from importlib import import_module
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tuneviz.agents import agent_file
from tuneviz.agents.agent_backtest import Backtest
from tuneviz.errors import TunevizError, did_you_mean
from tuneviz.market.calendar import bar_size, bars_per_year, size_name
from tuneviz.market.features import feature_columns, with_features
from tuneviz.market.observation import Scaling, warm_up_bars
from tuneviz.market.reading import read_bars
from tuneviz.settings.env import Trading
from tuneviz.settings.evaluation import COSTS
from tuneviz.settings.schema import AgentSettings, agent_settings

if TYPE_CHECKING:
    from tuneviz.agents.agent_trader import Trader

Folder = str | os.PathLike[str]

ACCOUNT = ("start_cash", "leverage", "order_size", "order_fraction", *COSTS)
SIZE_TOLERANCE = 0.12
"""Months differ in length by this share."""
_POLITE = {
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_ENABLE_ONEDNN_OPTS": "0",
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
}
"""Keeps TensorFlow from filling the notebook with notices, and from claiming the workers' GPU."""


@attrs.frozen(kw_only=True, slots=False, eq=False, repr=False)
class Agent:
    """Get one from `Study.best` or `load_agent`."""

    settings: Mapping[str, Any]
    """Every setting by dotted name, defaults included."""
    weights: NDArray[np.float32]
    scaling: Scaling
    bar_size: pd.Timedelta
    features: Mapping[str, Any]
    feature_columns: tuple[str, ...]
    """The outputs of the features, in the order of the network's inputs."""
    warm_up: int
    """The bars that it had to see before its first decision, on its study's data."""
    seen: tuple[pd.Timestamp, pd.Timestamp]
    """The first and the last bar that had a part in training or choosing it."""
    reward: Any = None
    """The user's own reward function, if the policy sees its last reward."""
    origin: Mapping[str, Any] = attrs.Factory(dict)
    """Its trial, segment and steps of training."""

    @property
    def account(self) -> dict[str, Any]:
        """The account that it was scored with, as `simulate` takes it."""
        return {name: getattr(self.env, name) for name in ACCOUNT}

    def with_account(self, **changes: Any) -> "Agent":
        """Return this agent with other values for some of `account`."""
        for name in changes.keys() - set(ACCOUNT):
            raise TunevizError(
                f"`{name}` is not a setting of the account{did_you_mean(name, ACCOUNT)}"
            )
        dotted = {f"{'evaluation' if n in COSTS else 'env'}.{n}": v for n, v in changes.items()}
        agent_settings(settings := {**self.settings, **dotted})
        return attrs.evolve(self, settings=settings)

    def backtest(self, bars: Any, start: Any = None, **account: Any) -> Backtest:
        """Trade the bars from a flat account.

        Args:
            bars: Anything that `read_bars` takes.
            start: The time of the first decision; earlier bars only fill the agent's view.
                By default, as soon as that view is full.
            account: Changes to `account`, such as `commission`.
        """
        agent, bars = self.with_account(**account), self.with_inputs(read_bars(bars))
        first = warm_up_bars(bars, agent.env.observation, agent.env.time_dim)
        if len(bars) < first + 2:
            raise TunevizError(
                f"The agent must see {first + 1} bars before its first decision, and one more to "
                f"trade on; there are {len(bars)}."
            )
        if start is not None:
            first = max(first, _row_at(pd.DatetimeIndex(bars.index), start))
        return agent.play(bars, first)[0]

    def trader(self, history: Any = None) -> "Trader":
        """Return a fresh account that takes one bar at a time, having seen any earlier bars."""
        from tuneviz.agents.agent_trader import Trader

        return Trader(self, None if history is None else read_bars(history))

    def strategy(self) -> type:
        """Return a `bt.Strategy` class that trades the first data feed of a Cerebro."""
        from tuneviz.agents.agent_strategy import strategy_class

        return strategy_class(self)

    def set_up_broker(self, cerebro: Any) -> None:
        """Give a Cerebro the cash, costs and leverage that the agent was scored with."""
        from tuneviz.envs.backtrader_bridge import set_up_broker

        set_up_broker(cerebro, self.env)

    def save(self, folder: Folder, *, overwrite: bool = False) -> Path:
        """Write the agent to a new or empty folder. `overwrite` replaces an agent, and no more."""
        return agent_file.write(attrs.asdict(self, recurse=False), folder, overwrite=overwrite)

    def __repr__(self) -> str:
        return (
            f"<Agent: {self.typed_settings.policy.kind} policy for bars of "
            f"{size_name(self.bar_size)}, from trial {self.origin.get('trial')}>"
        )

    # What the verdict, the trader and the strategy build on

    @cached_property
    def typed_settings(self) -> AgentSettings:
        return agent_settings(self.settings)

    @cached_property
    def env(self) -> Trading:
        """The environment as it is scored."""
        env = self.typed_settings.evaluation.overlay(self.typed_settings.env)
        assert isinstance(env, Trading)
        return env

    def check_bar_size(self, times: pd.DatetimeIndex) -> None:
        size = bar_size(times)
        if abs(size / self.bar_size - 1) > SIZE_TOLERANCE:
            remedy = (
                "Make them coarser with `read_bars(..., resample=)`"
                if size < self.bar_size
                else "Bring finer bars"
            )
            raise TunevizError(
                f"The agent learned on bars of {size_name(self.bar_size)}, and these are bars of "
                f"{size_name(size)}. {remedy}, or tune an agent on these."
            )

    def with_inputs(self, bars: pd.DataFrame) -> pd.DataFrame:
        """Return the bars with the agent's features, or raise if they do not suit it."""
        self.check_bar_size(pd.DatetimeIndex(bars.index))
        bars = with_features(bars, self.features)
        if tuple(feature_columns(bars)) != self.feature_columns:
            raise TunevizError(
                f"The agent learned on the features {list(self.feature_columns)}, but its code "
                f"now gives {feature_columns(bars)}."
            )
        return bars

    def play(self, bars: pd.DataFrame, first: int) -> tuple[Backtest, NDArray[np.intp]]:
        """Trade bars that have their features from row `first` on; also return each action."""
        ledger, actions = self.engine().play(self, bars, first)
        per_year = bars_per_year(pd.DatetimeIndex(bars.index))
        known = ledger.loc[self.seen[0] : self.seen[1]]
        return Backtest(bars.iloc[first:], ledger, self.env, per_year, len(known)), actions

    @staticmethod
    def engine() -> Any:
        """Import what runs agents, and with it TensorFlow, leaving the environment as it was."""
        added = {name: value for name, value in _POLITE.items() if name not in os.environ}
        os.environ.update(added)
        try:
            return import_module("tuneviz.agents.agent_engine")
        finally:
            for name in added:
                os.environ.pop(name, None)


def load_agent(
    folder: Folder,
    *,
    trust: bool = False,
    features: Mapping[str, Any] | None = None,
    reward: Any = None,
) -> Agent:
    """Read an agent that `Agent.save` wrote.

    Args:
        trust: Run the code saved with it, though that was not written under this account.
        features: Functions by name, to use in place of the saved code for those features.
        reward: Likewise, for an agent that sees a reward function's last result.
    """
    return Agent(**agent_file.read(folder, trust=trust, features=features or {}, reward=reward))


def _row_at(times: pd.DatetimeIndex, start: Any) -> int:
    try:
        # pandas would read a number as nanoseconds since 1970.
        time = pd.NaT if isinstance(start, Real) else pd.Timestamp(start)
    except (ValueError, TypeError):
        time = pd.NaT
    if time is pd.NaT:
        raise TunevizError(f"`start` must be a time such as '2024-03-01', not {start!r}.")
    row = int(times.searchsorted(time.to_datetime64()))
    if row > len(times) - 2:
        raise TunevizError(f"`start` leaves nothing to trade: the bars end at {times[-1]}.")
    return row
