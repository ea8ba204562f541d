"""Training agents on a study's bars, and the one way in which a trained one trades."""

from functools import lru_cache
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tuneviz.envs.devices import on_cpu
from tuneviz.envs.protocol import Env, Params
from tuneviz.envs.trading.account import ledger_of
from tuneviz.envs.trading.actions import NO_DECISION
from tuneviz.envs.trading.broker import quote_in
from tuneviz.envs.trading.episodes import (
    DEFAULT_DECISIONS,
    Episodes,
    plan_episodes,
    with_skip_frame,
)
from tuneviz.envs.trading.replay import replay
from tuneviz.envs.trading.rewards import Reward
from tuneviz.envs.trading.tensors import MarketTensors, training_spans, view_of
from tuneviz.evidence.account_history import AccountHistory
from tuneviz.evidence.scoring import score_trading
from tuneviz.learning.direct import BandedPolicy, banded_shares
from tuneviz.learning.network import Committee
from tuneviz.learning.programs import play_episodes
from tuneviz.learning.rollout import Actor
from tuneviz.learning.shapes import padded_window
from tuneviz.market.calendar import bars_per_year
from tuneviz.market.observation import fit_scaling
from tuneviz.search.events import Scorecard
from tuneviz.settings.env import Trading
from tuneviz.settings.periods import Periods
from tuneviz.settings.schema import AgentSettings
from tuneviz.settings.trainer import A2c, Direct

KEPT_MARKETS = 12
"""Each fold scales the bars by its own training period."""
MAX_PHASES = 10
MAX_PHASE_BARS = 1_000_000
"""Fewer phases are traded where they would pass this in all. Over so long, their luck evens out."""

Phase = tuple[pd.DataFrame, NDArray[np.float64]]
"""A ledger, and the actions as `[bar, asset]`."""


def trained_actor(settings: AgentSettings, env: Env, weights: NDArray[np.float32]) -> Actor:
    """`weights` has a row for each member if it is a committee's."""
    actor = Actor.of(settings.policy, env)
    network = BandedPolicy(actor.network) if isinstance(settings.trainer, Direct) else actor.network
    return attrs.evolve(
        actor, network=Committee(network, len(weights)) if weights.ndim > 1 else network
    )


@on_cpu()
def trade_phases(
    market: MarketTensors,
    bars: pd.DataFrame,
    rows: range,
    settings: AgentSettings,
    weights: NDArray[np.float32],
    reward: Reward | None,
    only: int | None = None,
) -> list[Phase]:
    """Trade the rows on one unbroken account, once for each phase.

    Which bars a trader decides on is an accident of where it starts. So this gives a phase for
    each first bar up to the second decision, or for `MAX_PHASES` of them, evenly spaced.
    `only` picks one of those by its place.
    """
    env = settings.evaluation.overlay(settings.trading)
    skip = env.skip_frame
    assert skip is not None
    window, traded = padded_window(env.time_dim), bars.iloc[rows.start : rows.stop]
    n_phases = min(max(MAX_PHASE_BARS // len(rows), 1), MAX_PHASES)
    offsets = np.arange(MAX_PHASES) % n_phases * min(skip, len(rows) - 1) // n_phases
    # One asset always has them all, and so one program. A basket's spare ones would cost too much.
    offsets = np.unique(offsets) if market.scaling.symbols else offsets
    spans = np.column_stack([rows.start + offsets, np.full(len(offsets), rows[-1])])
    simulator = market.simulator(env, window, reward or env.reward)
    params = market.params(env, window, spans, settings.trainer.discount)
    n_assets = simulator.n_lanes

    network = Actor.of(settings.policy, simulator).network
    wanted = list(zip(*np.unique(offsets, return_index=True), strict=True))
    wanted = wanted if only is None else [wanted[only]]

    def on_bars(offset: int, decisions: NDArray[Any]) -> NDArray[np.float64]:
        actions = np.full((len(rows), n_assets), NO_DECISION)
        actions[offset::skip][: len(decisions)] = decisions
        return actions

    def followed(offset: int) -> Phase:
        decided_on = np.arange(rows.start + offset, rows[-1], skip)
        actions = on_bars(offset, banded_shares(simulator, network, params, weights, decided_on))
        return replay(traded, actions, env), actions

    if isinstance(settings.trainer, Direct):
        return [followed(offset) for offset, _ in wanted]
    picks = (np.arange(len(spans))[:, None] + 0.5) / len(spans)  # each span once
    record = play_episodes(
        trained_actor(settings, simulator, weights),
        params,
        weights,
        np.repeat(picks, n_assets, axis=0),
        np.random.default_rng(settings.evaluation.seed),
        greedy=settings.evaluation.greedy,
        max_steps=-(-(len(rows) - 1) // skip),
        stretch=1024,  # long, since accounts are seldom all ruined and each call has a cost
        same_draws=True,
    )

    def played(offset: int, place: int) -> Phase:
        lanes = slice(place * n_assets, (place + 1) * n_assets)
        n_played = record["played"][:, lanes.start].sum()
        actions = on_bars(offset, record["action"][:n_played, lanes])
        if "account" not in record:
            return replay(traded, actions, env), actions
        filled_on = offset + skip * np.arange(n_played) + (env.fill_delay - 1) % skip + 1
        accounts = record["account"][:n_played, place].swapaxes(0, 1)
        return ledger_of(traded, env, accounts, np.minimum(filled_on, len(rows) - 1)), actions

    return [played(*each) for each in wanted]


class TradingTask:
    def __init__(self, bars: pd.DataFrame, n_bars: int, reward: Reward | None) -> None:
        """`bars` are those before the test period, of `n_bars` in all."""
        self._bars, self._n_bars, self._reward = bars, n_bars, reward
        self._bars_per_year = bars_per_year(bars.index)
        self._market = lru_cache(KEPT_MARKETS)(self._make_market)
        self._episodes = lru_cache(KEPT_MARKETS)(self._plan_episodes)

    def training(self, settings: AgentSettings, rng: np.random.Generator) -> tuple[Env, Params]:
        env, periods, market = self._prepare(settings)
        trainer, window = settings.trainer, padded_window(env.time_dim)
        n_decisions = trainer.rollout_length if isinstance(trainer, Direct) else DEFAULT_DECISIONS
        spans = training_spans(self._episodes(env, periods.train, n_decisions), env, rng)
        params = market.params(env, window, spans, trainer.discount)
        params["n_training_decisions"] = np.float32(len(periods.train) / params["skip_frame"])
        if isinstance(trainer, A2c):
            params["expert_horizon"] = np.int32(trainer.expert_horizon)
        if isinstance(trainer, Direct):
            params |= self._for_direct(env, market, params)
        return market.simulator(env, window, self._reward or env.reward), params

    def evaluate(self, settings: AgentSettings, weights: Any) -> Scorecard:
        env, periods, market = self._prepare(settings)
        settings, rows = attrs.evolve(settings, env=env), periods.validation
        bars, broker = self._bars.iloc[rows.start : rows.stop], settings.evaluation.overlay(env)
        phases = trade_phases(market, self._bars, rows, settings, weights, self._reward)
        runs = [AccountHistory(bars, ledger, broker, self._bars_per_year) for ledger, _ in phases]
        return score_trading(runs, settings.evaluation)

    def _prepare(self, settings: AgentSettings) -> tuple[Trading, Periods, MarketTensors]:
        periods = settings.evaluation.periods(self._bars, self._n_bars)
        env = with_skip_frame(settings.trading, periods.train)
        return env, periods, self._market(view_of(env), periods.train)

    def _for_direct(self, env: Trading, market: MarketTensors, params: Params) -> Params:
        volatility = market.scaling.basket_volatility or market.scaling.volatility
        found = {"account_volatility": np.multiply(volatility, float(params["skip_frame"]) ** 0.5)}
        if env.has_exits:
            # For each row, the next at whose open the session's end leaves the account flat.
            is_late = quote_in(market.prices[..., :1]).clock.numpy()[:, 0] >= params["flat_by"][0]
            flat_on = np.where(np.roll(is_late, 1), np.arange(len(is_late)), len(is_late))
            found["session_ends"] = np.minimum.accumulate(flat_on[::-1])[::-1].astype(np.int32)
        return found

    def _make_market(self, view: Trading, train: range) -> MarketTensors:
        scaling = fit_scaling(self._bars.iloc[train.start : train.stop], view.observation)
        return MarketTensors.of(self._bars, view, scaling)

    def _plan_episodes(self, env: Trading, train: range, n_decisions: int) -> Episodes:
        return plan_episodes(self._bars, env, train, n_decisions)
