"""A trained network, with all that it needs to read bars as it did in its study."""

import hashlib
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self, Unpack

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tuneviz.envs.trading.account import broker_terms
from tuneviz.envs.trading.episodes import with_skip_frame
from tuneviz.errors import TunevizError
from tuneviz.market.basket import assets_of, joined, symbols_of
from tuneviz.market.calendar import SIZE_TOLERANCE, bar_size, size_name
from tuneviz.market.features import feature_columns, with_features
from tuneviz.market.observation import Scaling, fit_scaling, warm_up_bars
from tuneviz.market.reading.description import summarise_names
from tuneviz.settings.env import AccountTerms, Trading, check_account_terms
from tuneviz.settings.evaluation import COSTS
from tuneviz.settings.schema import AgentSettings, agent_settings


@attrs.frozen(kw_only=True, slots=False, eq=False, repr=False)
class TrainedPolicy:
    settings: Mapping[str, Any]
    """Every setting by dotted name, defaults included."""
    weights: NDArray[np.float32]
    """One flat vector, or a row for each member of a committee."""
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
    network: Any = None
    """The user's own function that builds the torso."""
    origin: Mapping[str, Any] = attrs.Factory(dict)
    """Its trial, segment and steps of training."""

    @classmethod
    def trained_on(cls, bars: pd.DataFrame, values: Mapping[str, Any], **learned: Any) -> Self:
        """Work out, from a study's bars and a segment's settings, what training saw."""
        settings = agent_settings(values)
        periods = settings.evaluation.periods(bars)
        env, train = with_skip_frame(settings.trading, periods.train), periods.train
        return cls(
            settings={**values, "env.skip_frame": env.skip_frame},
            scaling=fit_scaling(bars.iloc[train.start : train.stop], env.observation),
            bar_size=bar_size(bars.index),
            feature_columns=tuple(feature_columns(bars)),
            warm_up=warm_up_bars(bars, env.observation, env.time_dim),
            seen=(bars.index[train.start], bars.index[periods.validation.stop - 1]),
            **learned,
        )

    @property
    def symbols(self) -> tuple[str, ...]:
        """Those of the basket that it trades, or none if it trades one asset."""
        return self.scaling.symbols

    @property
    def account(self) -> dict[str, Any]:
        """The account that it was scored with, as `simulate` takes it."""
        terms = {name: getattr(self.env, name) for name in AccountTerms.__annotations__}
        return terms | attrs.asdict(self.env.costs)

    def with_account(self, **changes: Unpack[AccountTerms]) -> Self:
        """Return this agent with `changes` to its `account`.

        Example: `agent.with_account(start_cash=50_000, commission=5e-4)`
        """
        check_account_terms(changes)
        dotted = {f"{'evaluation' if n in COSTS else 'env'}.{n}": v for n, v in changes.items()}
        env = agent_settings(settings := {**self.settings, **dotted}).trading
        broker_terms(env, self.symbols)
        return attrs.evolve(self, settings=settings)

    @cached_property
    def typed_settings(self) -> AgentSettings:
        return agent_settings(self.settings, self.network)

    @cached_property
    def env(self) -> Trading:
        """The environment as it is scored."""
        return self.typed_settings.evaluation.overlay(self.typed_settings.trading)

    @property
    def identity(self) -> str:
        """Tells this agent from any other that is tried on the same bars."""
        return hashlib.sha256(self.weights.tobytes()).hexdigest()[:16]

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

    def own_assets(self, bars: pd.DataFrame) -> pd.DataFrame:
        """Return the bars of the agent's own assets, in its order, or raise if one is missing."""
        if (given := symbols_of(bars)) == self.symbols:
            return bars
        if not self.symbols:
            raise TunevizError(
                "The agent trades one asset, and these bars are a basket. Pick one with "
                f'`read_bars(..., symbol="{given[0]}")`.'
            )
        if missing := [symbol for symbol in self.symbols if symbol not in given]:
            raise TunevizError(
                f"The agent trades a basket of {len(self.symbols)}, and these bars lack "
                f"{summarise_names(missing)}. Give a dict of bars by symbol."
            )
        assets = assets_of(bars)
        return joined({symbol: assets[symbol] for symbol in self.symbols})

    def with_inputs(self, bars: pd.DataFrame) -> pd.DataFrame:
        """Return the bars with the agent's features, or raise if they do not suit it."""
        self.check_bar_size(pd.DatetimeIndex(bars.index))
        bars = with_features(self.own_assets(bars), self.features)
        if tuple(feature_columns(bars)) != self.feature_columns:
            raise TunevizError(
                f"The agent learned on the features {list(self.feature_columns)}, but its code "
                f"now gives {feature_columns(bars)}."
            )
        return bars
