"""How well an account did, from its returns."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def step_returns(before: Floats, after: Floats) -> Floats:
    """Return the gain of each step as a share; a ruined account has lost all, and no more."""
    solvent = before > 0
    return np.where(solvent, np.maximum(after / np.where(solvent, before, 1) - 1, -1), 0)


def sharpe_per_step(returns: Floats) -> float:
    """Return mean over standard deviation; 0 for an account that never moves."""
    spread = float(returns.std(ddof=1)) if len(returns) > 1 else 0.0
    return float(returns.mean()) / spread if spread > 0 else 0.0


def log_growth(returns: Floats) -> Floats:
    return np.log1p(np.maximum(returns, -1 + 1e-9))


def total_return(returns: Floats) -> float:
    """Compound returns into one, in percent."""
    return 100 * float(np.expm1(min(log_growth(returns).sum(), 700)))


def max_drawdown(returns: Floats) -> float:
    """Return the deepest fall from a peak, as a share."""
    growth = np.concatenate([[0], np.cumsum(log_growth(returns))])
    return float(-np.expm1((growth - np.maximum.accumulate(growth)).min())) + 0.0


def block_sums(values: Floats, n_blocks: int) -> Floats:
    """Sum the values over that many equal blocks of time, or fewer if there are few values."""
    count = min(n_blocks, len(values))
    return np.add.reduceat(values, np.arange(count) * len(values) // count)


def timing_gains(returns: Floats, exposure: Floats, market: Floats) -> Floats:
    """Return each bar's return less what the market's drift gave; the costs stay in.

    They sum to the account's returns less those of holding its mean exposure throughout.
    `exposure` is the share of the account in the market as each bar begins.
    """
    usual = exposure.mean()
    return returns - usual * market - (exposure - usual) * market.mean()


def selection_drift(weights: Floats, returns: Floats) -> Floats:
    """Return what leaning to some assets of `[bar, asset]` gains by their drift against the rest.

    Each bar takes the drift from the bars after it. A mean over the whole period would hold the
    very moves that the weights react to, and in a large basket that makes contrarians look skilled.
    """
    leaning, relative = (each - each.mean(axis=1, keepdims=True) for each in (weights, returns))
    later_sums = relative.sum(axis=0) - relative.cumsum(axis=0)
    return (leaning * later_sums).sum(axis=1) / np.maximum(np.arange(len(returns))[::-1], 1)


def trade_openings(positions: Floats) -> NDArray[np.bool_]:
    """Mark where a position begins, along the first axis, for an account that starts flat."""
    side = np.sign(positions)
    return (side != 0) & (np.diff(side, axis=0, prepend=0) != 0)
