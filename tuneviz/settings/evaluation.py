"""Settings of the score. They overlay the training ones, and none can be searched."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import attrs

from tuneviz.errors import TunevizError
from tuneviz.settings.by_asset import ByAsset
from tuneviz.settings.costs import Costs
from tuneviz.settings.env import Broker, Env, Trading
from tuneviz.settings.fields import fields_of, setting
from tuneviz.settings.metrics import Metric, metrics_named
from tuneviz.settings.periods import Periods, check_start, row_at, split, walk_forward

if TYPE_CHECKING:
    import pandas as pd


COSTS = (*attrs.fields_dict(Costs), "fill_delay")
STARTS = "evaluation.train_start", "evaluation.validation_start", "evaluation.test_start"
MAX_REPLICATES = 256


def _start(default: float, label: str, help: str) -> Any:
    return setting(default, label, help, low=0, high=1, check=check_start)


def _fixed_for_scoring(name: str) -> Any:
    own = fields_of(Trading)[name]
    return setting(
        None, own.label,
        f"None takes `env.{name}`; if that is searched, the highest of its range and its default, "
        "so that no trial wins by trading more cheaply.",
        low=own.low, high=own.high,
    )  # fmt: skip


@attrs.frozen(kw_only=True)
class Evaluation:
    """How a trial is scored."""

    metric: str | tuple[str, ...] = setting(
        "edge", "Score",
        "In trading, after costs: edge (the Sharpe ratio, or that of the timing alone if it is "
        "lower), sharpe, sortino, calmar, return, drawdown, turnover, or a function of the "
        "backtest. A list searches for the front of all. Other problems score their mean episode "
        "reward.",
        common=True, check=metrics_named,
    )  # fmt: skip
    folds: int = setting(
        1, "Folds",
        "Score each trial on this many parts of validation in turn, with an agent trained before "
        "each.",
        low=1, high=MAX_REPLICATES,
    )  # fmt: skip
    rolling: bool = setting(
        False, "Rolling folds", "Folds train on windows of one length, not on all earlier bars."
    )
    seeds: int = setting(
        1, "Seeds", "Train each trial on this many seeds, and score their mean.", low=1, high=32
    )
    max_drawdown: float | None = setting(
        None, "Most drawdown (%)", "A deeper fall on validation rules a result out.",
        positive=True, high=100,
    )  # fmt: skip
    max_turnover: float | None = setting(
        None, "Most turnover", "Trading more accounts' worth a year rules a result out.",
        positive=True,
    )  # fmt: skip
    min_trades: int | None = setting(
        None, "Fewest trades",
        "With fewer trades on validation, a trial scores at most 0. None takes the 10 that a "
        "verdict needs, or one for every 20 bars if that is less.",
        low=0,
    )  # fmt: skip
    committee: int | None = setting(
        None, "Committee",
        "The winning agent averages the decisions of up to this many of the best trials. None "
        "takes 8 for feed-forward networks, and otherwise 1.",
        low=1, high=32,
    )  # fmt: skip
    train_start: float | str = _start(
        0.0, "Training starts", "Where training begins, as a share of the bars or as a date."
    )
    validation_start: float | str | None = _start(
        0.6, "Validation starts",
        "Where training ends and validation begins. None takes three quarters of the way to the "
        "test, or half with folds; it is the default with folds or dates.",
    )  # fmt: skip
    test_start: float | str = _start(
        0.8, "Test starts", "Where validation ends and the sealed test begins."
    )
    holdout: bool = setting(
        True, "Hold bars out",
        "If not, train to the last bar, as a refit does. The score is then on bars that were "
        "trained on, and there is no verdict.",
    )  # fmt: skip
    gap: int | None = setting(
        None, "Gap (bars)",
        "Bars left out before validation and before the test. None takes 1%, at most 1,000.",
        low=0,
    )  # fmt: skip
    commission: float | ByAsset | None = _fixed_for_scoring("commission")
    spread: float | ByAsset | None = _fixed_for_scoring("spread")
    slippage: float | ByAsset | None = _fixed_for_scoring("slippage")
    order_fee: float | ByAsset | None = _fixed_for_scoring("order_fee")
    funding_long: float | ByAsset | None = _fixed_for_scoring("funding_long")
    funding_short: float | ByAsset | None = _fixed_for_scoring("funding_short")
    fill_delay: int | None = _fixed_for_scoring("fill_delay")
    greedy: bool = setting(True, "Greedy", "Take the likeliest action, rather than drawing one.")
    episodes: int = setting(
        32, "Episodes", "Episodes of a toy or Gymnasium problem.", low=1, high=10_000
    )
    transition_noise: float = setting(
        0.0, "Transition noise", "The toy MDP's, while it is scored.", low=0, high=1
    )
    reward_noise: float = setting(0.0, "Reward noise", "The toy MDP's, while it is scored.", low=0)
    seed: int = setting(0, "Evaluation seed", "Every trial is scored with the same draws.", low=0)
    functions: Mapping[str, Callable[..., float]] = attrs.field(factory=dict, eq=False)
    """The user's own metrics, by name. They are code, and so no setting."""

    @property
    def metrics(self) -> tuple[Metric, ...]:
        return metrics_named(self.metric)

    @property
    def limits(self) -> dict[str, float]:
        """By the name of the metric."""
        limits = {"drawdown": self.max_drawdown, "turnover": self.max_turnover}
        return {name: limit for name, limit in limits.items() if limit}

    @property
    def can_rule_out(self) -> bool:
        return bool(self.limits) or not self.metrics[0].is_profit

    def without_limits(self) -> dict[str, Any]:
        """Return the settings under which no result is ruled out, so that every run is counted."""
        lifted: dict[str, Any] = {f"evaluation.max_{name}": None for name in self.limits}
        return lifted if self.metrics[0].is_profit else lifted | {"evaluation.min_trades": 0}

    @property
    def score_label(self) -> str:
        first = self.metrics[0]
        return (
            f"{'Validation' if self.holdout else 'In-sample'} {first.label}"
            f"{'' if first.sign > 0 else ', negated'}"
        )

    def periods(self, bars: "pd.DataFrame", n_bars: int | None = None) -> Periods:
        """Cut the bars. A worker holds only those before the test period, of `n_bars` in all."""
        n_bars = n_bars or len(bars)
        train, test = (row_at(at, bars.index, n_bars) for at in (self.train_start, self.test_start))
        if self.validation_start is None:
            validation = train + (test - train) * (3 if self.folds == 1 else 2) // 4
        else:
            validation = row_at(self.validation_start, bars.index, n_bars)
        periods = split(n_bars, train, validation, test, self.gap)
        if not self.holdout:
            periods = Periods(range(train, n_bars), periods.test, range(n_bars, n_bars))
        if periods.validation.stop > len(bars):
            raise TunevizError("Validation cannot reach into the study's sealed test period.")
        return periods

    def fold_settings(self, bars: "pd.DataFrame", n_bars: int) -> list[dict[str, Any]]:
        """Return the settings that make each fold's bars the training and validation periods."""
        if self.folds == 1:
            return [{}]
        folds = walk_forward(self.periods(bars, n_bars), self.folds, rolling=self.rolling)
        return [
            {
                name: rows.start / n_bars
                for name, rows in zip(STARTS, attrs.astuple(fold), strict=True)
            }
            | {"evaluation.folds": 1}
            for fold in folds
        ]

    def overlay[EnvT: Env | Broker](self, env: EnvT) -> EnvT:
        """Return the environment as it is scored: fixed costs, own noise, no early endings."""
        shared = {*COSTS, "transition_noise", "reward_noise"} & set(attrs.fields_dict(type(env)))
        changes = {name: getattr(self, name) for name in shared if getattr(self, name) is not None}
        if isinstance(env, Trading):
            changes |= {"drawdown_call": 100.0, "target_call": None}
        return attrs.evolve(env, **changes)

    def conflicts(self) -> list[str]:
        found = []
        starts = self.train_start, self.validation_start, self.test_start, 1.0
        if any(a >= b for a, b in pairwise(each for each in starts if isinstance(each, float))):
            found.append(
                "`evaluation.train_start`, `evaluation.validation_start` and "
                "`evaluation.test_start` must rise in that order and stay below 1."
            )
        if self.folds * self.seeds > MAX_REPLICATES:
            found.append(
                f"`evaluation.folds` times `evaluation.seeds` can be {MAX_REPLICATES} at most."
            )
        if self.folds > 1 and not self.holdout:
            found.append("`evaluation.folds` needs `evaluation.holdout`.")
        return found
