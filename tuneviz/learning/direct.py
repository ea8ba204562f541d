"""Direct reinforcement (Moody and Saffell, 2001).

Prices do not react to our orders, so the gradient of profit with respect to the position is exact.
No reward has to be explored, and no value estimated.
"""

from functools import lru_cache
from typing import Any

import attrs
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from tuneviz.envs.protocol import Params, pick_index
from tuneviz.envs.trading.account import Account, Quote
from tuneviz.envs.trading.broker import execute, total, within_limits
from tuneviz.envs.trading.replay import stretch_for
from tuneviz.envs.trading.simulator import ACCOUNT_INPUTS, TradingSimulator, fill_delay, quote_at
from tuneviz.learning.loops import repeat, scan
from tuneviz.learning.network import Network, Weights
from tuneviz.learning.optimiser import Metrics, Model, descend, differentiate, learn_rate
from tuneviz.learning.programs import KEPT_PROGRAMS, Program
from tuneviz.learning.rollout import uniform

FIRST_BAND = 0.05
NO_NOISE = -50.0
"""A log standard deviation at which drawing an action changes nothing."""


@attrs.frozen
class BandedPolicy:
    """A network names a band of positions, and the position moves only to stay inside it.

    That is how to trade at proportional costs. The network sees the market and not the account,
    so training can run it on all bars at once.
    """

    network: Network

    def unpack(self, flat: tf.Tensor) -> Weights:
        return self.network.unpack(flat)

    def blank_memory(self, n_episodes: int) -> tuple[tf.Tensor]:
        return (tf.zeros([n_episodes]),)

    def band(self, weights: Weights, market: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Return its middle and half its width, from inputs in which the account's are 0."""
        signal, log_width, _ = self.network.step(weights, market, ())
        return tf.tanh(signal[0]), FIRST_BAND * tf.exp(tf.minimum(log_width, 3.0))

    def step(
        self, weights: Weights, inputs: tf.Tensor, memory: tuple[tf.Tensor]
    ) -> tuple[tf.Tensor, tf.Tensor, tuple[tf.Tensor]]:
        layout = self.network.layout
        place = tf.range(layout.size)[:, None] - layout.window * layout.columns
        market = tf.where((place >= 0) & (place < ACCOUNT_INPUTS), 0.0, inputs)
        share = _within(memory[0], *self.band(weights, market))
        return tf.stack([share, tf.fill(share.shape, NO_NOISE)]), share, (share,)


@lru_cache(KEPT_PROGRAMS)
def direct_program(env: TradingSimulator, network: Network, length: int, n_windows: int) -> Program:
    """Each update trades `n_windows` windows of `length` decisions, on every asset at once."""
    policy, n_decisions = BandedPolicy(network), length * n_windows
    head = list(network.layers())[-1]
    n_head_weights = head.n_weights + len(head.gains)

    def loss(
        params: Params, hyper: Params, flat: tf.Tensor, done: tf.Tensor
    ) -> tuple[tf.Tensor, Metrics]:
        picked = pick_index(uniform(hyper["seed"], done, [n_windows]), params["spans"].shape[0])
        first, last = tf.unstack(tf.gather(params["spans"], picked), axis=1)
        rows = first + tf.range(length + 1)[:, None] * params["skip_frame"]
        filled_on = tf.minimum(rows + fill_delay(params), last)
        decided = tf.reshape(tf.minimum(rows[:-1], last), [-1])
        band = policy.band(policy.unpack(flat), _market_inputs(env, params, decided))
        middle, width = (tf.reshape(each, [length, n_windows, env.n_lanes]) for each in band)
        # A window opens in the middle of the band. From flat, a weak signal would have no gradient.
        # With no bar to fill on, a position stays as it is.
        can_trade = quote_at(params, filled_on[:-1]).open > 0
        opening = tf.where(can_trade[0], middle[0], 0.0)
        shares = _follow(opening, middle, tf.where(can_trade, width, 2.0))[1]

        profit = _profits(env, params, shares, filled_on)
        places = tf.reshape(tf.range(n_decisions), [length, -1])
        counts = (places < hyper["n_steps"] - done * n_decisions) & (rows[:-1] < last)
        weight = tf.cast(counts, tf.float32) / tf.reduce_sum(tf.cast(counts, tf.float32))
        utility = tf.reduce_sum(weight * (profit - hyper["risk_aversion"] / 2 * profit**2))

        # Only the last layer, or hidden ones would die before they had learned anything. Its last
        # weight is the band's usual width, which should go wherever costs take it.
        penalised = flat[-n_head_weights:-1]
        standard_error = tf.math.rsqrt(params["n_training_decisions"])
        penalty = hyper["sparsity"] * standard_error * tf.reduce_sum(tf.abs(penalised))
        penalty += hyper["weight_decay"] / 2 * tf.reduce_sum(penalised**2)
        return penalty - utility, {
            "reward": tf.reduce_sum(weight * profit),
            "position_size": tf.reduce_sum(weight * tf.reduce_mean(tf.abs(shares), axis=-1)),
            "band": tf.reduce_sum(weight * tf.reduce_mean(width, axis=-1)),
        }

    def train(params: Params, hyper: Params, model: Model) -> tuple[Model, Metrics]:
        def update(done: tf.Tensor, carry: tuple[Model, tf.Tensor, Metrics]) -> tuple:
            model, mean_weights, totals = carry
            steps = hyper["start_steps"] + tf.cast(done, tf.float32) * hyper["batch_steps"]
            gradient, metrics = differentiate(lambda w: loss(params, hyper, w, done), model.weights)
            model = descend(model, gradient, hyper, steps)
            metrics["learn_rate"] = learn_rate(hyper, steps)
            # Averaging the iterates, the later ones more, takes out the noise of the batches.
            mean_weights += (model.weights - mean_weights) * 2 / tf.cast(done + 2, tf.float32)
            return model, mean_weights, {name: totals[name] + metrics[name] for name in totals}

        totals = dict.fromkeys(("reward", "position_size", "band", "learn_rate"), tf.constant(0.0))
        model, weights, totals = repeat(hyper["n_updates"], update, (model, model.weights, totals))
        count = tf.cast(hyper["n_updates"], tf.float32)
        return model._replace(weights=weights), {n: total / count for n, total in totals.items()}

    return Program(train, compiled=True)


def banded_shares(
    env: TradingSimulator, network: Network, params: Params, weights: Any, rows: NDArray[np.intp]
) -> NDArray[np.float32]:
    """Return `[row, asset]`: the share held after a decision on each row, starting flat.

    It is what stepping through the rows gives, but quicker, since the network runs on all at once.
    """
    members = tf.constant(np.atleast_2d(weights))
    shares, held = [], tf.zeros([len(members), env.n_lanes])
    # Passing a tensor costs more than this program's work on it, so the unread ones stay behind.
    params = {name: tf.convert_to_tensor(params[name]) for name in env.INPUT_PARAMS}
    for start in range(0, len(rows), length := stretch_for(env.n_lanes)):
        stretch = np.resize(rows[start : start + length], length).astype(np.int32)
        held, mean = _following_program(env, network)(params, members, held, stretch)
        shares.append(mean.numpy())
    return np.concatenate(shares)[: len(rows)]


@lru_cache(KEPT_PROGRAMS)
def _following_program(env: TradingSimulator, network: Network) -> Program:
    policy = BandedPolicy(network)

    def follow(params: Params, members: tf.Tensor, held: tf.Tensor, rows: tf.Tensor) -> Any:
        inputs = _market_inputs(env, params, rows)
        bands = [policy.band(policy.unpack(flat), inputs) for flat in tf.unstack(members)]
        middle, width = (
            tf.stack([tf.reshape(each, [-1, env.n_lanes]) for each in part], axis=1)
            for part in zip(*bands, strict=True)
        )
        held, shares = _follow(held, middle, width)
        return held, tf.reduce_mean(shares, axis=1)

    return Program(follow, compiled=True)


def _market_inputs(env: TradingSimulator, params: Params, rows: tf.Tensor) -> tf.Tensor:
    no_account = tf.zeros([rows.shape[0], env.n_lanes, ACCOUNT_INPUTS])
    return tf.transpose(env.inputs_at(params, rows, no_account))


def _follow(first: tf.Tensor, middle: tf.Tensor, width: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the last share and every share, for bands of `[time, ...]`."""
    return scan(lambda held, band: (_within(held, *band),) * 2, first, (middle, width))


def _within(share: tf.Tensor, middle: tf.Tensor, width: tf.Tensor) -> tf.Tensor:
    return tf.minimum(tf.maximum(share, middle - width), middle + width)


def _profits(
    env: TradingSimulator, params: Params, shares: tf.Tensor, filled_on: tf.Tensor
) -> tf.Tensor:
    """Return each decision's profit after costs and drift, in typical moves of full positions.

    Every decision on every asset has an account of its own, worth 1 and holding the last decision's
    share. So all of them go through the broker at once. Lots and stops have no gradient, and are
    left to the score.
    """
    begins, ends = filled_on[:-1], filled_on[1:]
    weight, shares = params["max_weight"], tf.cast(shares, tf.float64)
    shares = within_limits(params, shares, weight, tf.ones_like(weight))
    is_cut = tf.zeros([*begins.shape, 1], tf.float64)
    if env.has_exits:
        session_ends = tf.gather(params["session_ends"], begins)
        is_cut = tf.cast(session_ends <= ends, tf.float64)[..., None]
        shares *= tf.cast(session_ends > begins, tf.float64)[..., None]
        ends = tf.minimum(ends, session_ends)
    (price, day), (later_price, later_day) = _prices(params, begins), _prices(params, ends)
    wanted = shares * weight / price
    held = tf.concat([0 * wanted[:1], ((1 - is_cut) * shares * weight)[:-1] / price[1:]], axis=0)
    # A fixed fee has no gradient, so it is charged as it weighs on the smallest order.
    smallest = total(params["start_cash"]) * weight * tf.maximum(params["no_trade_band"], 0.01)
    commission = params["commission"] + tf.math.divide_no_nan(params["order_fee"], smallest)
    terms = params | {"commission": commission, "order_fee": 0 * commission}

    cash = 1 - tf.abs(held) * price / params["leverage"]
    account = Account.flat(cash)._replace(lots=held, stake=1 + 0 * price, entry=price, day=day)
    account = execute(terms, account, wanted, account.stake, Quote(price, price, day), pooled=False)
    profit = account.funded(terms, later_day).value(terms, later_price) - 1
    profit -= wanted * price * params["step_drift"]
    profit -= is_cut * tf.abs(wanted) * later_price * (commission + params["slip"])
    typical = total(weight) * params["account_volatility"]
    return tf.cast((total(profit) / typical)[..., 0], tf.float32)


def _prices(params: Params, rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the opens and the days. Without a bar the last close stands in, or else 1."""
    quote = quote_at(params, rows)
    return tf.where(
        quote.open > 0, quote.open, tf.where(quote.close > 0, quote.close, 1)
    ), quote.day
