"""A trial's score, from the accounts that it really runs on the validation period."""

from collections.abc import Sequence
from numbers import Real
from statistics import fmean

import numpy as np

from tuneviz.errors import TunevizError
from tuneviz.evidence.account_history import AccountHistory
from tuneviz.evidence.metrics import FIGURES
from tuneviz.evidence.performance import block_sums, log_growth
from tuneviz.evidence.rule import MIN_TRADES
from tuneviz.search.events import Scorecard
from tuneviz.settings.evaluation import Evaluation
from tuneviz.settings.metrics import Metric

N_BLOCKS = 16
"""Every trial's validation result is also kept in this many blocks of time."""
BARS_PER_REQUIRED_TRADE = 20


def score_trading(phases: Sequence[AccountHistory], evaluation: Evaluation) -> Scorecard:
    """Score the mean over `phases`: the same trader, started on successive bars."""
    each = [_figures(run) | _asked_figures(run, evaluation) for run in phases]
    metrics = {name: fmean(figures[name] for figures in each) for name in each[0]}
    fewest = evaluation.min_trades
    if fewest is None:
        fewest = min(MIN_TRADES, len(phases[0].bars) // BARS_PER_REQUIRED_TRADE)
    # Wild swings can give a positive Sharpe ratio to an account that has lost money.
    has_lost = metrics["validation_return"] < 0 or any(run.is_ruined for run in phases)
    is_idle = metrics["trades"] < fewest
    objectives = [
        _scores(each, m, can_profit=not (has_lost or is_idle)) for m in evaluation.metrics
    ]
    excesses = [
        metrics[f"validation_{name}"] / most - 1 for name, most in evaluation.limits.items()
    ]
    # Doing nothing would win a search for the least drawdown or turnover.
    if is_idle and not evaluation.metrics[0].is_profit:
        excesses.append(1 - metrics["trades"] / fewest)
    scores = objectives[0]
    blocks = np.mean([block_sums(log_growth(run.returns), N_BLOCKS) for run in phases], axis=0)
    return Scorecard(
        score=fmean(scores),
        replicates=tuple(zip(*objectives, strict=True)),
        excess=max([0.0, *excesses]),
        subscores=tuple(blocks.tolist()),
        metrics=metrics | _shape(phases[0]) | {"score_low": min(scores), "score_high": max(scores)},
    )


def _scores(phases: list[dict[str, float]], metric: Metric, *, can_profit: bool) -> list[float]:
    if metric.is_own:
        names = [f"own_{metric.name}"]
    elif metric.name == "edge":
        names = ["validation_sharpe", "timing_sharpe"]
    else:
        names = [f"validation_{metric.name}"]
    scores = [metric.sign * min(figures[name] for name in names) for figures in phases]
    if metric.is_profit and not can_profit and fmean(scores) > 0:
        return [min(score, 0.0) for score in scores]
    return scores


def _asked_figures(run: AccountHistory, evaluation: Evaluation) -> dict[str, float]:
    asked = {*evaluation.limits, *(m.name for m in evaluation.metrics if not m.is_own)}
    found = {f"validation_{name}": of(run) for name, of in FIGURES.items() if name in asked}
    for name in (metric.name for metric in evaluation.metrics if metric.is_own):
        if not isinstance(figure := evaluation.functions[name](run), Real):
            raise TunevizError(f"The metric `{name}` must return a number, not {figure!r}.")
        found[f"own_{name}"] = float(figure)
    return found


def _figures(run: AccountHistory) -> dict[str, float]:
    return {
        "validation_return": run.total_return,
        "validation_sharpe": (sharpe := run.sharpe),
        "timing_sharpe": run.timing_sharpe,
        "trades": run.n_trades,
        "refused_orders": run.n_refused,
        "exposure": run.exposure,
        "max_drawdown": run.max_drawdown,
        "sharpe_per_step": sharpe / run.bars_per_year**0.5,
    }


def _shape(run: AccountHistory) -> dict[str, float]:
    """Return what the deflated Sharpe ratio needs to know of the returns."""
    deviations = run.returns - run.returns.mean()
    squares = (standard := deviations / (deviations.std() or 1)) * standard
    return {
        "skew": float(np.mean(squares * standard)),
        "kurtosis": float(np.mean(squares * squares)) or 3.0,
        "n_returns": float(len(deviations)),
    }
