"""A saved agent in the compiled simulator: over many bars at once, or a decision at a time."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import tensorflow as tf
from numpy.typing import NDArray

from tuneviz.agent.trained import TrainedPolicy
from tuneviz.envs.devices import on_cpu
from tuneviz.envs.protocol import Params, choose
from tuneviz.envs.trading.account import Account, Quote, quotes_of
from tuneviz.envs.trading.actions import FLAT_ACTION, NO_DECISION
from tuneviz.envs.trading.broker import exit_prices, quote_in, total, trade
from tuneviz.envs.trading.simulator import TradingSimulator
from tuneviz.envs.trading.tensors import MarketTensors, feature_dtype
from tuneviz.evidence.performance import Floats
from tuneviz.learning.programs import KEPT_PROGRAMS, Program, as_tensors
from tuneviz.learning.rollout import Actor
from tuneviz.learning.shapes import padded_window
from tuneviz.learning.trading_task import Phase, trade_phases, trained_actor
from tuneviz.market.multi_scale import MEMORY_BARS
from tuneviz.market.observation import window_columns


class Backtester:
    """Lays the bars out once, for any number of runs of one agent at any costs."""

    def __init__(self, agent: TrainedPolicy, bars: pd.DataFrame, first: int) -> None:
        """No run starts before the row `first`, so bars from long before it are left out."""
        start = max(first - MEMORY_BARS, 0)
        # A hole keeps the value before it, however long ago that was.
        self._start = 0 if bars.iloc[start].hasnans else start
        self._bars = bars.iloc[self._start :]
        self._market = MarketTensors.of(self._bars, agent.env, agent.scaling)

    def phases(self, agent: TrainedPolicy, rows: range, only: int | None = None) -> list[Phase]:
        """Return what `trade_phases` does."""
        rows = range(rows.start - self._start, rows.stop - self._start)
        played = agent.typed_settings, agent.weights, agent.reward
        return trade_phases(self._market, self._bars, rows, *played, only)


class Outcome(NamedTuple):
    """How things stand at a close, for each asset."""

    decision: Floats
    order: Floats
    """The units that it would trade at this close."""
    position: Floats
    stop_price: Floats
    target_price: Floats
    is_late: Floats
    """Whether the session is ending, which overrules the decision."""


class Decisions:
    """A backtest's episode, on tensors that hold only the latest bars."""

    def __init__(self, agent: TrainedPolicy) -> None:
        env, settings, scaling = agent.env, agent.typed_settings, agent.scaling
        assert env.skip_frame is not None
        window, n_assets = padded_window(env.time_dim), scaling.n_assets
        self._agent, self._n_rows = agent, max(window, env.skip_frame + 1)
        self._rng = np.random.default_rng(settings.evaluation.seed)
        self._ruined, self._days = False, np.zeros(n_assets)
        shapes = (3, n_assets), (n_assets, env.window_columns), (n_assets, scaling.n_inputs)
        market = MarketTensors(scaling, *(np.ones((self._n_rows, *shape)) for shape in shapes))
        simulator = market.simulator(env, window, agent.reward or env.reward)
        actor = trained_actor(settings, simulator, agent.weights)
        self._decide = _deciding_program(actor, settings.evaluation.greedy)
        self._noise = np.zeros((n_assets, actor.n_noise), np.float32)
        span = np.full((1, 2), self._n_rows - 1)
        with on_cpu():
            self._params = as_tensors(market.params(env, window, span, settings.trainer.discount))
            self._weights = tf.constant(agent.weights)
            state = simulator.reset(self._params, self._noise)
            no_action, is_first = (
                tf.zeros([n_assets], actor.distribution.dtype),
                tf.fill([n_assets], True),
            )
            self._carried = state, actor.network.blank_memory(n_assets), no_action, is_first

    def decide(self, bars: pd.DataFrame, inputs: NDArray[Any], holding: Floats) -> Outcome:
        """`bars` are the latest, and `inputs` one row of those that have no window.

        `holding` is the real account's positions, entry prices and value, `[3, asset]`, or NaN to
        go by the simulated one.
        """
        env, scaling = self._agent.env, self._agent.scaling
        columns = window_columns(bars, env.observation, scaling, fitted=env.state_ext_scale is None)
        self._params["columns"] = self._latest(columns, np.float32)
        self._params["features"] = self._latest(inputs, feature_dtype(scaling))
        self._noise = self._rng.random(self._noise.shape, np.float32)
        self._carried, outcome, is_ruined = self._run(bars, holding, 0)
        self._ruined |= is_ruined
        self._days = self._params["prices"][-1, 2]
        if self._ruined:
            flat = np.full_like(outcome.order, FLAT_ACTION[env.actions])
            return outcome._replace(decision=flat, order=-outcome.position)
        return outcome

    def look(self, bars: pd.DataFrame, holding: Floats, bars_to_go: int) -> Outcome:
        """Tell how things stand so many bars before the next decision."""
        return self._run(bars, holding, bars_to_go)[1]

    def _run(
        self, bars: pd.DataFrame, holding: Floats, bars_to_go: int
    ) -> tuple[Any, Outcome, bool]:
        quotes = quotes_of(bars, exits=self._agent.env.has_exits, size=self._agent.bar_size)
        # An asset's last bar may lie before all of these.
        quotes[:, 2] = np.maximum(quotes[:, 2], self._days)
        self._params["prices"] = self._latest(quotes, np.float64)
        with on_cpu():
            carried, outputs = self._decide(
                self._params,
                self._weights,
                self._carried,
                holding,
                self._noise,
                np.int32(bars_to_go),
            )
        *outcome, ruined = outputs.numpy()
        return carried, Outcome(*outcome), bool(ruined[0])

    def _latest(self, values: Floats, dtype: type) -> NDArray[Any]:
        rows: NDArray[Any] = np.zeros((self._n_rows, *values.shape[1:]), dtype)
        rows[-len(values) :] = values[-self._n_rows :]
        return np.nan_to_num(rows, copy=False)


@lru_cache(KEPT_PROGRAMS)
def _deciding_program(actor: Actor, greedy: bool) -> Program:
    env, network = actor.env, actor.network
    assert isinstance(env, TradingSimulator)

    def decide(
        params: Params,
        flat: tf.Tensor,
        carried: Any,
        holding: tf.Tensor,
        noise: tf.Tensor,
        bars_to_go: tf.Tensor,
    ) -> Any:
        state, memory, last_action, is_first = carried
        # The bars have slid along since the last decision.
        state = state._replace(bar=state.last_bar - params["skip_frame"] + bars_to_go)
        state, reward, ruined, _ = env.advance(params, state, last_action, noise, is_first)
        now = quote_in(params["prices"][-1:])
        real = _real_account(params, holding, state.account.stake, now)
        account = choose(tf.math.is_nan(holding[:1, 0]), state.account, real)
        state = state._replace(account=account)
        inputs = actor.inputs(env.observe(params, state), last_action, reward, is_first)
        outputs, _, memory = network.step(network.unpack(flat), inputs, memory)
        action = actor.chooser(greedy=greedy)(outputs, noise[:, -1])
        decision = tf.where(bars_to_go > 0, NO_DECISION, tf.cast(action, tf.float32))[None]

        no_price = NO_DECISION * now.close
        at_close = now._replace(open=now.close, high=no_price, low=no_price)
        after = trade(params, env.actions, account, decision, now, at_close)
        held, stays = account.position, account.position * after.position > 0
        exits = exit_prices(params, tf.where(stays, tf.sign(held), no_price), account.entry)
        is_late = 0 * held if now.clock is None else now.clock >= params["flat_by"]
        outcome = decision, after.position - held, held, *exits, is_late, ruined[None]
        carried = state, memory, action, tf.zeros_like(is_first)
        return carried, tf.concat([tf.cast(x, tf.float64) for x in outcome], 0)

    return Program(decide, compiled=True)


def _real_account(params: Params, holding: tf.Tensor, stake: tf.Tensor, now: Quote) -> Account:
    """Count a broker's position in whole lots, as near to the simulated stake as it allows."""
    position, entry, value = tf.split(holding, 3)
    # Sums of a fractional stake can leave a speck of a position, which counts as none.
    position = tf.where(tf.abs(position) > 1e-9 * stake, position, 0)
    lots = tf.maximum(tf.round(tf.math.divide_no_nan(tf.abs(position), stake)), 1)
    account = Account.flat(0.0 * value)._replace(
        lots=tf.sign(position) * lots, stake=tf.abs(position) / lots, entry=entry, day=now.day
    )
    return account._replace(
        cash=(value - total(account.value(params, now.close))) / value.shape[-1]
    )
