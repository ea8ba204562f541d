"""Settings of the score. They overlay the training ones, and none can be searched."""

from typing import Any, Literal, TypeVar

import attrs

from tuneviz.errors import TunevizError
from tuneviz.settings.by_asset import ByAsset
from tuneviz.settings.costs import Costs
from tuneviz.settings.env import Broker, Env, Trading
from tuneviz.settings.fields import fields_of, setting
from tuneviz.settings.periods import Periods, split

EnvT = TypeVar("EnvT", bound=Env | Broker)

COSTS = (*attrs.fields_dict(Costs), "fill_delay")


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

    metric: Literal["edge", "sharpe", "return"] = setting(
        "edge", "Score",
        "In trading, after costs: the annualised Sharpe ratio, or that of the timing alone if it "
        "is lower; the plain Sharpe ratio; or the return in percent. Other problems score their "
        "mean episode reward.",
        common=True,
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
    train_start: float = setting(
        0.0, "Training starts", "Where training begins, as a share of the bars.", low=0, high=1
    )
    validation_start: float = setting(
        0.6, "Validation starts", "Where training ends and validation begins.", low=0, high=1
    )
    test_start: float = setting(
        0.8, "Test starts", "Where validation ends and the sealed test begins.", low=0, high=1
    )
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

    def periods(self, n_bars: int) -> Periods:
        return split(n_bars, self.train_start, self.validation_start, self.test_start, self.gap)

    def unsealed_periods(self, n_bars: int, n_unsealed: int) -> Periods:
        """Return the periods for a worker, which holds only the first `n_unsealed` bars."""
        if (periods := self.periods(n_bars)).validation.stop > n_unsealed:
            raise TunevizError("Validation cannot reach into the study's sealed test period.")
        return periods

    @property
    def score_label(self) -> str:
        return {
            "edge": "Validation Sharpe ratio, less drift (annualised)",
            "sharpe": "Validation Sharpe ratio (annualised)",
            "return": "Validation return (%)",
        }[self.metric]

    def overlay(self, env: EnvT) -> EnvT:
        """Return the environment as it is scored: fixed costs, own noise, no early endings."""
        shared = {*COSTS, "transition_noise", "reward_noise"} & set(attrs.fields_dict(type(env)))
        changes = {name: getattr(self, name) for name in shared if getattr(self, name) is not None}
        if isinstance(env, Trading):
            changes |= {"drawdown_call": 100.0, "target_call": None}
        return attrs.evolve(env, **changes)

    def conflicts(self) -> list[str]:
        if self.train_start < self.validation_start < self.test_start < 1:
            return []
        return [
            "`evaluation.train_start`, `evaluation.validation_start` and `evaluation.test_start` "
            "must rise in that order and stay below 1."
        ]
