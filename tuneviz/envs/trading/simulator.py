"""The compiled trading simulator: one decision moves each episode `skip_frame` bars on."""

from typing import Any, ClassVar, NamedTuple

import attrs
import tensorflow as tf

from tuneviz.envs.protocol import Env, Layout, Params, Step, pick_index
from tuneviz.envs.trading.account import Account, Quote
from tuneviz.envs.trading.actions import (
    BUY,
    CHOICES,
    CLOSE,
    FLAT,
    HOLD,
    LONG,
    NO_DECISION,
    SELL,
    SHORT,
)
from tuneviz.envs.trading.broker import quote_in, stake_for, total, trade
from tuneviz.envs.trading.rewards import Reward, Statement, earn, first_moments
from tuneviz.market.multi_scale import CLIP
from tuneviz.settings.env import MAX_FILL_DELAY

ACCOUNT_INPUTS = 2
OPEN_PROFIT_MOVES = 5.0
"""The agent sees open profit in units of this many typical moves."""


class Episode(NamedTuple):
    """The first axis of each field is the episode, and the next one, if any, the asset."""

    bar: tf.Tensor
    last_bar: tf.Tensor
    account: Account
    peak_value: tf.Tensor
    peak_total: tf.Tensor
    typical_move: tf.Tensor
    """What one order gains or loses in a usual step, in money."""
    waiting: tf.Tensor
    """The latest actions, `[episode, asset, age]`, since a fill can come late."""
    moments: Any


@attrs.frozen
class TradingSimulator(Env):
    """Its params come from `MarketTensors.params`. Each asset is a lane, paid its own profit."""

    observation: str
    window: int
    columns: int
    n_features: int
    reward: Reward
    actions: str
    n_lanes: int
    has_exits: bool

    INPUT_PARAMS: ClassVar = ("columns", "gains", "features")
    """All that `inputs_at` reads."""

    @property
    def n_actions(self) -> int | None:
        return len(CHOICES[self.actions]) or None

    @property
    def layout(self) -> Layout:
        return Layout(self.window, self.columns, ACCOUNT_INPUTS + self.n_features)

    def reset(self, params: Params, noise: tf.Tensor) -> Episode:
        picked = pick_index(noise[:: self.n_lanes, 0], params["spans"].shape[0])
        bar, last_bar = tf.unstack(tf.gather(params["spans"], picked), axis=1)
        price = quote_at(params, bar).close
        cash = tf.zeros_like(price) + params["start_cash"]
        moves = stake_for(params, total(cash), price) * price * params["step_volatility"]
        # One scale for all assets, so that their rewards add up to the account's profit.
        move = total(moves) / self.n_lanes
        move = tf.where(move > 0, move, 1)
        waiting = tf.fill([*price.shape, MAX_FILL_DELAY], NO_DECISION)
        moments = first_moments(self.reward, cash)
        return Episode(bar, last_bar, Account.flat(cash), cash, total(cash), move, waiting, moments)

    def observe(self, params: Params, state: Episode) -> tf.Tensor:
        now = _statement(params, state)
        exposure = now.position * now.price / params["start_cash"]
        open_profit = now.open_profit / (OPEN_PROFIT_MOVES * state.typical_move)
        account = tf.stack([exposure, open_profit], axis=-1) * params["state_int_scale"]
        return self.inputs_at(params, state.bar, tf.tanh(tf.cast(account, tf.float32)))

    def inputs_at(self, params: Params, bar: tf.Tensor, account: tf.Tensor) -> tf.Tensor:
        """Return each asset's observation on each `bar`, given the account's part of it."""
        inputs = [self._window(params, bar), account] if self.columns else [account]
        if self.n_features:
            inputs.append(tf.cast(tf.gather(params["features"], bar), tf.float32))
        return tf.reshape(tf.concat(inputs, axis=-1), [-1, self.layout.size])

    def step(self, params: Params, state: Episode, action: tf.Tensor, noise: tf.Tensor) -> Step:
        bar = tf.minimum(state.bar + params["skip_frame"], state.last_bar)
        action = tf.reshape(tf.cast(action, tf.float32), [-1, self.n_lanes, 1])
        waiting = tf.concat([action, state.waiting[..., :-1]], axis=-1)
        account = self._traded(
            params, state, tf.gather(waiting, params["steps_late"], axis=-1), bar
        )
        moved = state._replace(bar=bar, account=account, waiting=waiting)
        after = _statement(params, moved)
        value, peak_value = total(after.value), tf.maximum(state.peak_value, after.value)
        peak = tf.maximum(state.peak_total, value)
        terminated = (value <= peak * params["lowest_share"]) | (value > params["target_value"])
        reward, moments = earn(
            self.reward,
            params,
            _statement(params, state),
            after._replace(peak_value=peak_value),
            terminated,
            state.typical_move,
            state.moments,
        )
        outcome = reward, terminated, (bar == state.last_bar)[:, None]
        return Step(
            moved._replace(peak_value=peak_value, peak_total=peak, moments=moments),
            *(tf.reshape(tf.broadcast_to(each, reward.shape), [-1]) for each in outcome),
        )

    def advice(self, params: Params, state: Episode) -> tf.Tensor:
        """Side with the move that follows the fill, if it pays for a round trip.

        The expert sees no bar beyond the episode, and so none beyond the training period.
        """
        fill = state.bar + fill_delay(params)
        start, end = (
            quote_at(params, tf.minimum(row, state.last_bar)).close
            for row in (fill - 1, fill - 1 + params["expert_horizon"] * params["skip_frame"])
        )
        move = tf.math.divide_no_nan(end - start, start)
        pays = tf.abs(move) > 2 * (params["commission"] + params["slip"])
        side = tf.maximum(tf.where(pays, tf.sign(move), 0), params["lowest_side"])
        if self.actions == "sized":
            return tf.reshape(tf.cast(side, tf.float32), [-1])
        if self.actions == "positions":
            return tf.reshape(tf.where(side > 0, LONG, tf.where(side < 0, SHORT, FLAT)), [-1])
        held = tf.sign(state.account.lots)
        opening = tf.where(side > 0, BUY, SELL)
        return tf.reshape(tf.where(side == held, HOLD, tf.where(held == 0, opening, CLOSE)), [-1])

    def report(self, params: Params, state: Episode) -> dict[str, tf.Tensor]:
        """The account, where that and one fill a step give the whole ledger."""
        is_plain = self.n_lanes == 1 and not self.has_exits
        return {"account": tf.stack(state.account, axis=1)} if is_plain else {}

    def standing(self, params: Params, state: Episode) -> dict[str, tf.Tensor]:
        now = _statement(params, state)
        whole = {"value": total(now.value)[:, 0], "cash": total(now.cash)[:, 0]}
        return {"bar": state.bar, **whole, "position": now.position}

    def _traded(self, params: Params, state: Episode, due: tf.Tensor, end: tf.Tensor) -> Account:
        """Return the account on the bar `end`. Without exits, only one bar can change it."""

        def on_bar(offset: tf.Tensor, account: Account) -> Account:
            row = tf.minimum(state.bar + offset, end)
            now, then = quote_at(params, row), quote_at(params, tf.minimum(row + 1, end))
            then = then._replace(open=tf.where((row < end)[:, None], then.open, 0))
            is_due = (row < end)[:, None] & (offset == params["bars_late"])
            action = tf.where(is_due, due, NO_DECISION)
            return trade(params, self.actions, account, action, now, then)

        if not self.has_exits:
            return on_bar(params["bars_late"], state.account)
        return tf.while_loop(
            lambda offset, _: offset < params["skip_frame"],
            lambda offset, account: (offset + 1, on_bar(offset, account)),
            (tf.constant(0), state.account),
            parallel_iterations=1,
        )[1]

    def _window(self, params: Params, bar: tf.Tensor) -> tf.Tensor:
        # Rows before the first are only ever asked for by the window's padding, whose gain is 0.
        rows = tf.maximum(bar[:, None] + tf.range(1 - self.window, 1), 0)
        window = tf.transpose(tf.gather(params["columns"], rows), [0, 2, 1, 3])
        if self.observation == "raw":
            window -= window[..., -1:, -1:]
        window = tf.reshape(window * params["gains"], [*window.shape[:2], -1])
        if self.observation == "ma_gradients":
            return tf.tanh(window)
        return tf.clip_by_value(window, -CLIP, CLIP)


def quote_at(params: Params, rows: tf.Tensor) -> Quote:
    return quote_in(tf.gather(params["prices"], rows))


def fill_delay(params: Params) -> tf.Tensor:
    return params["steps_late"] * params["skip_frame"] + params["bars_late"] + 1


def _statement(params: Params, state: Episode) -> Statement:
    quote = quote_at(params, state.bar)
    account, price = state.account.funded(params, quote.day), quote.close
    return Statement(
        account.value(params, price),
        account.cash,
        account.position,
        price,
        account.open_profit(price),
        state.peak_value,
    )
