"""Whether an account's returns are more than chance."""

import numpy as np

from tuneviz.evidence.performance import Floats, block_sums

N_TEST_BLOCKS = 40
MAX_BOOTSTRAP_BLOCKS = 400
N_RESAMPLES = 2000


def chance_of_gain(gains: Floats) -> float:
    """Return the one-sided p-value of a mean above zero.

    A position is chosen before the move that it earns, so without an edge the gains are a
    martingale's steps, and a t-test holds even when volatility clusters. Long blocks allow for
    gains that run in streaks, single bars are less swayed by skew, and the less flattering counts.
    """
    from scipy.special import stdtr

    if gains.sum() <= 0 and gains.std() == 0:
        return 1.0
    chances = []
    for sample in gains, block_sums(gains, N_TEST_BLOCKS):
        error = max(sample.std(ddof=1) / len(sample) ** 0.5, np.finfo(float).tiny)
        chances.append(stdtr(len(sample) - 1, -min(sample.mean(), 100 * error) / error))
    return float(max(chances))


def sharpe_interval(returns: Floats) -> tuple[float, float]:
    """Return a 95% interval of the Sharpe ratio per bar, by resampling blocks of bars."""
    # Workers import this module, and would wait most of a second for scipy.stats.
    from scipy.stats import bootstrap

    if not returns.any():
        return 0.0, 0.0
    n_blocks = min(round(len(returns) ** (2 / 3)), MAX_BOOTSTRAP_BLOCKS)
    moments = [block_sums(returns**power, n_blocks) for power in range(3)]

    def sharpe(count: Floats, total: Floats, squares: Floats, axis: int) -> Floats:
        n, mean = count.sum(axis), total.sum(axis) / count.sum(axis)
        spread = np.sqrt(np.maximum(squares.sum(axis) - n * mean**2, 0) / (n - 1))
        return np.divide(mean, spread, out=np.zeros_like(mean), where=spread > 0)

    low, high = bootstrap(
        moments, sharpe, n_resamples=N_RESAMPLES, paired=True, method="percentile", rng=0
    ).confidence_interval
    return float(low), float(high)
