"""A list of actions through the compiled account."""

import numpy as np
import pandas as pd
import tensorflow as tf
from numpy.typing import NDArray

from tuneviz.envs.devices import on_cpu
from tuneviz.envs.trading.account import Account, broker_terms, ledger_of, quotes_of
from tuneviz.envs.trading.actions import HOLD, NO_DECISION
from tuneviz.envs.trading.broker import quote_in, trade
from tuneviz.market.basket import symbols_of
from tuneviz.settings.env import Trading

STRETCH = 4096
"""Orders in one call. One fixed length means one compilation for any number of bars."""


def stretch_for(n_assets: int) -> int:
    return max(STRETCH // n_assets, 64)


@tf.function(jit_compile=True, autograph=False)
def _fill_in_turn(kind: str, values: tf.Tensor, first: tf.Tensor, orders: tf.Tensor) -> tf.Tensor:
    """Arguments come packed, since passing each costs as much as some hundred fills.

    XLA makes one kernel of a loop only if a turn touches under 1 kB. On one asset, `sized` and
    `positions` just fit; `orders` does not, and takes four times as long.
    """
    terms = dict(zip(broker_terms(Trading()), tf.unstack(values), strict=True))

    def fill(account: tf.Tensor, order: tf.Tensor) -> tf.Tensor:
        now, then = map(quote_in, tf.split(order[1:], 2))
        return tf.stack(trade(terms, kind, Account(*tf.unstack(account)), order[0], now, then))

    return tf.scan(fill, orders, first)


@on_cpu()
def replay(bars: pd.DataFrame, actions: NDArray[np.float64], env: Trading) -> pd.DataFrame:
    """Return the ledger for one action a bar, as `[bar, asset]`."""
    quotes, terms = quotes_of(bars, exits=env.has_exits), broker_terms(env, symbols_of(bars))
    due = np.full_like(actions, NO_DECISION)
    due[env.fill_delay :] = actions[: -env.fill_delay]
    # Only a fill changes the account, so the bars on which none can happen need no steps.
    is_idle = np.isnan(due) | ((due == HOLD) & (env.actions == "orders"))
    filled_on = np.arange(1, len(bars)) if env.has_exits else np.flatnonzero(~is_idle.all(axis=1))
    values, stretch = np.array(list(terms.values())), stretch_for(actions.shape[1])
    accounts = [np.array([Account.flat(terms["start_cash"])])]
    for start in range(0, len(filled_on), stretch):
        rows = filled_on[start : start + stretch]
        padded = np.pad(rows, (0, stretch - len(rows)), mode="edge")
        orders = np.concatenate([due[padded, None], quotes[padded - 1], quotes[padded]], axis=1)
        filled = _fill_in_turn(env.actions, values, accounts[-1][-1], orders)
        accounts.append(filled.numpy()[: len(rows)])
    return ledger_of(bars, env, np.concatenate(accounts)[1:].swapaxes(0, 1), filled_on)
