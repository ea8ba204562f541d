"""Scoring an ordinary backtrader strategy, which has params but nothing to learn."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tuneviz.agents.job import Job, Outcome
from tuneviz.agents.trading_score import score_trading
from tuneviz.envs.backtrader_bridge import run_in_backtrader
from tuneviz.market.calendar import bars_per_year
from tuneviz.market.performance import step_returns, trade_openings
from tuneviz.search.events import Segment
from tuneviz.settings.schema import STRATEGY

LEAD_IN_BARS = 5000
"""The strategy is already running when a period begins, so its indicators are warm."""


def strategy_ledger(
    strategy: type, values: Mapping[str, Any], bars: pd.DataFrame, period: range
) -> pd.DataFrame:
    """Return cash, value and position on each bar of the period, with the evaluation's costs."""
    settings = STRATEGY.build(values)
    prefix = "strategy."
    params = {n.removeprefix(prefix): v for n, v in values.items() if n.startswith(prefix)}
    seen = bars.iloc[max(period.start - LEAD_IN_BARS, 0) : period.stop]
    broker = settings["evaluation"].overlay(settings["env"])
    return run_in_backtrader(seen, broker, strategy, params).iloc[-len(period) :]


def run_strategy(job: Job, segment: Segment) -> Outcome:
    assert job.strategy is not None
    assert job.bars is not None
    values = job.space.values(segment.point)
    evaluation = STRATEGY.build(values)["evaluation"]
    period = job.periods(evaluation).validation
    ledger = strategy_ledger(job.strategy, values, job.bars, period)
    value, position = ledger["value"].to_numpy(), ledger["position"].to_numpy()
    return score_trading(
        evaluation.metric,
        period,
        bars_per_year(pd.DatetimeIndex(job.bars.index[: period.stop])),
        bars=np.arange(period.start + 1, period.stop),
        returns=step_returns(value[:-1], value[1:]),
        positions=position[1:],
        opened=trade_openings(position[1:]),
    )
