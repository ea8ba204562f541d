"""Scores that take no skill, for the learning curves to be read against."""

from statistics import fmean
from typing import Any

import attrs
import pandas as pd

from tuneviz.evidence.account_history import AccountHistory
from tuneviz.evidence.baselines import buy_and_hold
from tuneviz.evidence.overfitting import luckiest_sharpe
from tuneviz.evidence.scoring import score_trading
from tuneviz.market.calendar import bars_per_year
from tuneviz.settings.env import Broker
from tuneviz.settings.metrics import Metric
from tuneviz.settings.periods import walk_forward


def holding_score(experiment: Any, bars: pd.DataFrame) -> float | None:
    """Return what buying and holding through the validation period would score."""
    evaluation = experiment.space.evaluation()
    if (metric := evaluation.metrics[0]).is_own:
        return None
    lenient = attrs.evolve(
        evaluation, metric=metric.name, min_trades=0, max_drawdown=None, max_turnover=None
    )
    broker, per_year, scores = evaluation.overlay(Broker()), bars_per_year(bars.index), []
    for fold in walk_forward(evaluation.periods(bars), evaluation.folds, rolling=False):
        traded = bars.iloc[fold.validation.start : fold.validation.stop]
        idle = pd.DataFrame({"value": broker.start_cash}, traded.index)
        held = buy_and_hold(AccountHistory(traded, idle, broker, per_year))
        scores.append(score_trading([held], lenient).values[0])
    return fmean(scores)


def luck_score(results: pd.DataFrame, metric: Metric) -> float | None:
    """Return the best score to expect of this many tries without skill, as the verdict does."""
    column = "validation_sharpe" if metric.name in ("edge", "sharpe") else "score"
    # Only a profit is 0 on average without skill.
    if not metric.is_profit or column not in results:
        return None
    values = results[column][results.score.notna()]
    return luckiest_sharpe(len(values), values.var()) if len(values) > 1 else None
