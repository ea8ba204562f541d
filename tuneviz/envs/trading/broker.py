"""backtrader's broker as tensor arithmetic, in float64. The last axis of all is the asset."""

import tensorflow as tf

from tuneviz.envs.trading.account import LOT_TOLERANCE, Account, Quote, Terms, fill_price
from tuneviz.envs.trading.actions import BUY, CLOSE, LONG, SELL, SHORT


def quote_in(rows: tf.Tensor) -> Quote:
    """Name the columns of some rows of `quotes_of`."""
    return Quote(*tf.unstack(rows, axis=-2))


def total(by_asset: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(by_asset, axis=-1, keepdims=True)


def stake_for(terms: Terms, value: tf.Tensor, price: tf.Tensor) -> tf.Tensor:
    """Return the units in each asset's largest position; none before it has a price."""
    by_share = tf.math.divide_no_nan(terms["max_weight"] * tf.maximum(value, 0), price)
    return tf.where(terms["order_size"] >= 0, terms["order_size"] * tf.sign(price), by_share)


def within_limits(terms: Terms, shares: tf.Tensor, worth: tf.Tensor, value: tf.Tensor) -> tf.Tensor:
    """Scale down the heavier side to meet the net limit, and then both to meet the gross one.

    `shares` are of largest positions that are each `worth` so much.
    """
    shares = tf.clip_by_value(shares, terms["lowest_side"], 1)
    long, short = (total(tf.nn.relu(side * shares) * worth) for side in (1, -1))
    net = terms["max_net"] * value
    kept_long, kept_short = tf.minimum(long, short + net), tf.minimum(short, long + net)
    gross, divide = kept_long + kept_short, tf.math.divide_no_nan
    scale = divide(tf.minimum(gross, terms["max_gross"] * value), gross)
    return shares * scale * tf.where(shares > 0, divide(kept_long, long), divide(kept_short, short))


def trade(
    terms: Terms, kind: str, account: Account, action: tf.Tensor, now: Quote, then: Quote
) -> Account:
    """Turn actions into orders at the close of the bar `now`, and fill them as `then` opens.

    With quotes that have a range and a clock, the rules that close a position apply too.
    """
    account = account.funded(terms, now.day)
    action = tf.cast(action, tf.float64)
    lots, stake = _wanted(terms, kind, account, action, now.close)
    if now.clock is None:
        change = tf.where(action == CLOSE, 0 * lots, lots - account.lots)
        accepted = kind != "orders" or _pass_at_quote(terms, account, change, stake, now.close)
        return execute(terms, account, lots, stake, then, accepted)
    lots = tf.where(now.clock >= terms["flat_by"], 0 * lots, lots)
    kept = _kept(account.position, lots * stake) * tf.sign(account.position)
    filled = execute(terms, account, lots, stake, then)
    return _after_exits(terms, kind, filled, kept, account.entry, then)


def _wanted(
    terms: Terms, kind: str, account: Account, action: tf.Tensor, quote: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the lots and the stake that the actions ask for."""
    value = tf.maximum(total(account.value(terms, quote)), 0)
    full, decides = stake_for(terms, value, quote), ~tf.math.is_nan(action)
    if kind == "orders":
        stake = tf.where(account.lots == 0, _in_lots(terms, full), account.stake)
        lots = account.lots + (_count(action == BUY) - _count(action == SELL)) * tf.sign(stake)
        is_barred = tf.sign(lots) < terms["lowest_side"]
        return tf.where((action == CLOSE) | is_barred, 0 * lots, lots), stake
    if kind == "positions":
        lots = tf.maximum(_count(action == LONG) - _count(action == SHORT), terms["lowest_side"])
        stake, acts = _in_lots(terms, full), lots != tf.sign(account.position)
    else:
        share = within_limits(terms, tf.where(decides, action, 0), full * quote, value)
        lots, stake = tf.sign(share), _in_lots(terms, tf.abs(share) * full)
        smallest = tf.maximum(terms["no_trade_band"] * full, terms["lot_size"] / 2)
        acts = (tf.abs(lots * stake - account.position) > smallest) | (share == 0)
    acts &= decides
    return tf.where(acts, lots, account.lots), tf.where(acts, stake, account.stake)


def _in_lots(terms: Terms, units: tf.Tensor) -> tf.Tensor:
    lot = terms["lot_size"]
    return tf.where(lot > 0, tf.floor(units / lot + LOT_TOLERANCE) * lot, units)


def _pass_at_quote(
    terms: Terms, account: Account, change: tf.Tensor, stake: tf.Tensor, quote: tf.Tensor
) -> tf.Tensor:
    """backtrader first tries orders out at the quote, each on the cash that the last would leave.

    That test ignores open profit, and so would refuse sound exits and reversals; only an order of
    one lot has to pass it.
    """
    reduces, worth = change * account.lots < 0, stake * quote / terms["leverage"]
    flows = (tf.where(reduces, worth, -worth) - _fees(terms, stake, quote)) * tf.abs(change)
    first, later = flows * _count(reduces), flows * _count(~reduces)
    if flows.shape[-1] > 1:
        flows = tf.where(reduces, tf.cumsum(first, -1), total(first) + tf.cumsum(later, -1))
    return (change == 0) | (total(account.cash) + flows >= 0)


def execute(
    terms: Terms,
    account: Account,
    lots: tf.Tensor,
    stake: tf.Tensor,
    bar: Quote,
    accepted: tf.Tensor | bool = True,
    *,
    pooled: bool = True,
) -> Account:
    """Move to `lots` of `stake` at the open; an order lapses if its asset has no bar.

    What closes always fills, and comes first. What opens needs cash, an asset at a time.
    Unless the cash is `pooled`, each asset has only its own part.
    """
    account = account.funded(terms, bar.day)
    held, wanted, leverage = account.position, lots * stake, terms["leverage"]
    kept, trades = _kept(held, wanted), accepted & (bar.open > 0)
    closed, opened = (tf.where(trades, tf.abs(units) - kept, 0) for units in (held, wanted))
    price = fill_price(bar.open, tf.sign(wanted - held), terms["slip"])

    released = account.entry / leverage + (price - account.entry) * tf.sign(held)
    cash = account.cash + closed * released - _fees(terms, closed, price)
    needed = opened * price / leverage + _fees(terms, opened, price)
    is_paid = _paid_in_turn(total(cash), needed) if pooled else cash >= needed
    is_refused = ~(accepted & ((opened == 0) | is_paid))
    filled = trades & ~is_refused
    opened = tf.where(filled, opened, 0)

    fees = _fees(terms, closed, price) + _fees(terms, opened, price)
    traded = (closed + opened) * bar.open
    mean_entry = tf.math.divide_no_nan(kept * account.entry + opened * price, kept + opened)
    return Account(
        cash=tf.where(filled, cash - needed, cash),
        lots=tf.where(filled, lots, tf.where(closed > 0, 0 * lots, account.lots)),
        stake=tf.where(filled, stake, account.stake),
        entry=tf.where(opened > 0, mean_entry, account.entry),
        day=account.day,
        costs=account.costs + fees + traded * terms["slip"],
        traded=account.traded + traded,
        refused=account.refused + _count(is_refused),
    )


def _paid_in_turn(cash: tf.Tensor, needed: tf.Tensor) -> tf.Tensor:
    """Tell for which assets the cash lasts. One that is refused takes none."""
    is_enough = cash >= total(needed)
    if needed.shape[-1] == 1:
        return is_enough

    def pay(last: tuple[tf.Tensor, tf.Tensor], due: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        is_paid = last[0] >= due
        return tf.where(is_paid, last[0] - due, last[0]), is_paid

    def in_turn() -> tf.Tensor:
        first = tf.transpose(cash)[0], tf.transpose(is_enough)[0]
        return tf.transpose(tf.scan(pay, tf.transpose(needed), first)[1])

    return tf.cond(tf.reduce_all(is_enough), lambda: tf.ones_like(needed, tf.bool), in_turn)


def exit_prices(terms: Terms, side: tf.Tensor, entry: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the stop's price and the target's, or NaN where there is none."""
    return entry * (1 - side * terms["stop_loss"]), entry * (1 + side * terms["take_profit"])


def _after_exits(
    terms: Terms, kind: str, account: Account, kept: tf.Tensor, entry: tf.Tensor, bar: Quote
) -> Account:
    """Sell the units `kept` from before the bar, if it reaches their stop or else their target.

    A price that gaps past either fills at the open. A target is a limit order, and cannot slip
    unless it does.
    """
    side = tf.sign(kept)
    stop, target = exit_prices(terms, side, entry)
    is_stopped = tf.where(side > 0, bar.low <= stop, bar.high >= stop)
    is_reached = tf.where(side > 0, bar.high >= target, bar.low <= target)
    gapped = fill_price(bar.open, -side, terms["slip"])
    price = tf.where(
        is_stopped,
        side * tf.minimum(side * bar.open, side * stop),
        tf.where(side * bar.open >= side * target, gapped, target),
    )
    exits = (is_stopped | is_reached) & (side != 0) & (bar.open > 0)
    lots = tf.math.divide_no_nan(account.position - kept, account.stake)
    lots = tf.where(exits, tf.round(lots) if kind == "orders" else lots, account.lots)
    terms = {**terms, "slip": _count(is_stopped) * terms["slip"]}
    at_exit = bar._replace(open=tf.where(exits, price, 0))
    return execute(terms, account, lots, account.stake, at_exit)


def _kept(held: tf.Tensor, wanted: tf.Tensor) -> tf.Tensor:
    return tf.where(held * wanted > 0, tf.minimum(tf.abs(held), tf.abs(wanted)), 0)


def _fees(terms: Terms, units: tf.Tensor, price: tf.Tensor) -> tf.Tensor:
    return units * price * terms["commission"] + _count(units > 0) * terms["order_fee"]


def _count(condition: tf.Tensor) -> tf.Tensor:
    return tf.cast(condition, tf.float64)
