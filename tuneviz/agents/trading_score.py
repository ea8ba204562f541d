"""The score of any trader, agent or strategy, from its validation returns."""

import numpy as np
from numpy.typing import NDArray

from tuneviz.agents.job import Outcome
from tuneviz.market.performance import Floats, block_returns, summarise


def score_trading(
    metric: str,
    period: range,
    steps_per_year: float,
    *,
    bars: NDArray[np.integer],
    returns: Floats,
    positions: Floats,
    opened: NDArray[np.bool_],
) -> Outcome:
    """Each array has an entry for each step, and `bars` holds the row that the step ends on."""
    metrics = summarise(returns, positions, opened, steps_per_year)
    parts = tuple(block_returns(returns, bars, period).tolist())
    return Outcome(score=metrics[f"validation_{metric}"], parts=parts, metrics=metrics)
