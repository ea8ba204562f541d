"""The verdict on a study's winner, as figures and as words."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import attrs
import numpy as np
import pandas as pd

from tuneviz.evidence.account_history import AccountHistory
from tuneviz.evidence.baselines import RandomTrading, buy_and_hold
from tuneviz.evidence.rule import Finding, Ruling, p_text, rule_on, typical
from tuneviz.evidence.selection_bias import SelectionBias
from tuneviz.evidence.significance import sharpe_interval
from tuneviz.search.events import SegmentId
from tuneviz.settings.by_asset import map_numbers, numbers_in
from tuneviz.settings.costs import basis_points
from tuneviz.settings.env import Broker
from tuneviz.settings.fields import fields_of

WINNER, HOLDING, RANDOM, FLAT = "Winner", "Buy and hold", "Random trading", "Staying flat"
BASKET = "Equal-weight basket"
AGREEMENT = 1e-8
"""The share of their value by which two accounts may differ through rounding."""
MAX_CROSS_CHECKED = 20_000
"""backtrader takes over a second for every 10,000 bars of one asset."""
NO_PROMISE = "A backtest promises no future profit."
_COLUMNS = {
    "return": ("Return", "{:+,.2f}%"),
    "sharpe": ("Sharpe ratio", "{:,.2f}"),
    "max_drawdown": ("Drawdown", "{:.2f}%"),
    "trades": ("Trades", "{:,}"),
    "exposure": ("In the market", "{:.0%}"),
    "costs": ("Costs", "{:,.2f}%"),
}


class TestRuns(NamedTuple):
    """The winner on the test period, as the first attributes of `Judgement` describe."""

    identity: str
    """Tells this winner from any other that is tried on the same bars."""
    phases: Sequence[AccountHistory]
    stresses: Mapping[str, AccountHistory]
    backtrader_gap: float | None = None
    validation_sharpe: float | None = None
    """The winner's own, since a committee's is that of none of its checkpoints."""


def higher_costs(broker: Broker) -> dict[str, dict[str, Any]]:
    """Return the name and the terms of the run that stresses the costs."""
    fields, costs = fields_of(Broker), attrs.asdict(broker.costs)
    paid = {name: cost for name, cost in costs.items() if max(numbers_in(cost)) > 0}
    if not paid:
        return {"Winner, paying 0.01% a fill": {"commission": 1e-4}}

    def doubled(name: str) -> Any:
        return map_numbers(lambda cost: min(max(2 * cost, cost), fields[name].high), paid[name])

    return {"Winner, at twice the costs": {name: doubled(name) for name in paid}}


def cross_checked(test: AccountHistory) -> int:
    """Return how many of the first bars backtrader repeats."""
    return min(len(test.bars), MAX_CROSS_CHECKED // max(len(test.symbols), 1))


def holding_name(test: AccountHistory) -> str:
    return BASKET if test.symbols else HOLDING


@attrs.frozen(kw_only=True, slots=False, eq=False, repr=False)
class Judgement:
    """Returns, drawdowns and costs are in percent, and Sharpe ratios are annualised."""

    winner: SegmentId
    phases: Sequence[AccountHistory]
    """The winner on the test period, started on each bar up to its second decision."""
    stresses: Mapping[str, AccountHistory]
    """The same under harsher terms. They have no part in the finding."""
    selection: SelectionBias
    backtrader_gap: float | None
    """The most that backtrader's account differs, as a share of the peak value."""
    looks: int = 1
    """How many different winners the user has tried on these bars, this one included."""
    n_members: int = 1
    """How many trials the winner averages, if it is a committee."""

    @cached_property
    def backtest(self) -> AccountHistory:
        """The one of `phases` with the median return."""
        return typical(self.phases)

    @property
    def return_range(self) -> tuple[float, float]:
        returns = [run.total_return for run in self.phases]
        return min(returns), max(returns)

    @property
    def break_even_cost(self) -> float | None:
        return self.backtest.break_even_cost

    @cached_property
    def ruling(self) -> Ruling:
        return rule_on(self.phases, self.looks)

    @property
    def finding(self) -> Finding:
        return self.ruling.finding

    @property
    def edge(self) -> bool:
        return self.finding == "edge"

    @property
    def sentence(self) -> str:
        return f"{self.ruling.opening}: {self.ruling.reason}"

    @property
    def p_value(self) -> float:
        return max(self.ruling.p_profit, self.ruling.p_timing)

    @property
    def test_return(self) -> float:
        return self.backtest.total_return

    @property
    def test_sharpe(self) -> float:
        return self.backtest.sharpe

    @cached_property
    def sharpe_interval(self) -> tuple[float, float]:
        """A 95% interval of `test_sharpe`."""
        low, high = sharpe_interval(self.backtest.returns)
        annual = self.backtest.bars_per_year**0.5
        return low * annual, high * annual

    @property
    def n_checkpoints(self) -> int:
        return len(self.selection.sharpes)

    @property
    def deflated_sharpe(self) -> float | None:
        return self.selection.deflated_sharpe

    @property
    def overfitting_probability(self) -> float | None:
        return self.selection.overfitting_probability

    @cached_property
    def buy_and_hold(self) -> AccountHistory:
        return buy_and_hold(self.backtest)

    @cached_property
    def random_trading(self) -> RandomTrading:
        return RandomTrading.like(self.backtest)

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for the winner, for each stress and for each baseline."""
        accounts = {WINNER: self.backtest, **self.stresses}
        accounts[holding_name(self.backtest)] = self.buy_and_hold
        accounts[RANDOM] = self.random_trading.median
        rows = {
            name: (a.total_return, a.sharpe, a.max_drawdown, a.n_trades, a.exposure, a.costs)
            for name, a in accounts.items()
        }
        rows[FLAT] = 0.0, 0.0, 0.0, 0, 0.0, 0.0
        return pd.DataFrame.from_dict(rows, orient="index", columns=list(_COLUMNS))

    @property
    def table_text(self) -> pd.DataFrame:
        columns = _COLUMNS.items()
        return pd.DataFrame({label: self.table[n].map(form.format) for n, (label, form) in columns})

    @property
    def warnings(self) -> list[str]:
        found = []
        if self.looks > 1:
            found.append(
                f"{self.looks} different winners have now been tried on these test bars. They are "
                f"no longer unseen, so an edge needs p < {self.ruling.threshold:.2g}. Only new "
                "bars make a fresh test."
            )
        if n_refused := self.backtest.n_refused:
            found.append(f"{n_refused:,} of the winner's orders were refused for lack of cash.")
        if (self.backtrader_gap or 0) > AGREEMENT:
            found.append("backtrader's account differs from the simulator's; do not rely on it.")
        return found

    @property
    def checks(self) -> list[tuple[str, str, str]]:
        """The name, the figure and the meaning of each piece of evidence."""
        ruling, selection, (low, high) = self.ruling, self.selection, self.sharpe_interval
        needed = f"An edge needs p < {ruling.threshold:.2g}."
        beaten = np.mean(self.random_trading.total_returns < self.test_return)
        whose = "each asset's" if self.backtest.symbols else "the market's"
        checks = [
            ("Profit", p_text(ruling.p_profit), f"The chance of doing as well by luck. {needed}"),
            ("Timing", p_text(ruling.p_timing), f"The same, less {whose} drift. {needed}"),
            *self._robustness(),
            (
                "Test Sharpe ratio",
                f"{self.test_sharpe:,.2f}",
                f"Its 95% interval is {low:,.2f} to {high:,.2f}. On validation it was "
                f"{selection.winner_sharpe:,.2f}.",
            ),
            (
                "Random trading beaten",
                f"{beaten:.0%}",
                "The share of copies of its own positions, moved to other times, that did worse.",
            ),
            (
                "Deflated Sharpe ratio",
                _share(self.deflated_sharpe),
                f"Confidence that its validation ratio beats {selection.luckiest_sharpe:,.2f}, the "
                f"best that luck gives among {self.n_checkpoints:,} scored. Above 0.95 is strong.",
            ),
            (
                "Probability of overfitting",
                _share(self.overfitting_probability),
                "How often the best on half of validation is in the worse half on the rest. "
                "Noise gives 0.5.",
            ),
        ]
        if (gap := self.backtrader_gap) is not None:
            outcome = "agrees" if gap <= AGREEMENT else "differs"
            n_bars = cross_checked(self.backtest)
            part = f" on the first {n_bars:,} bars" * (n_bars < len(self.backtest.bars))
            meaning = (
                f"Given the same orders{part}, the accounts differ by at most {gap:.0e} of their "
                "value."
            )
            checks.append(("backtrader", outcome, meaning))
        return checks

    @property
    def scope(self) -> str:
        times = self.backtest.bars.index
        first, last = (str(time).removesuffix(" 00:00:00") for time in times[[0, -1]])
        winner = f"Trial {self.winner.trial}, segment {self.winner.segment}"
        if self.n_members > 1:
            winner = (
                f"A committee of the {self.n_members} best trials, led by trial {self.winner.trial}"
            )
        return (
            f"{winner}, chosen on validation and tested from {first} to {last}, at "
            f"{self.backtest.broker.costs}. {NO_PROMISE}"
        )

    def _robustness(self) -> list[tuple[str, str, str]]:
        checks, costs = [], self.backtest.broker.costs
        if (cost := self.break_even_cost) is not None:
            meaning = f"The cost a fill at which its trades make nothing. It was tested at {costs}."
            if cost <= 0:
                meaning = "Its trades lose money even at no cost."
            checks.append(("Break-even cost", basis_points(cost) if cost > 0 else "none", meaning))
        if len(self.phases) > 1:
            checks.append(
                (
                    "Other first bars",
                    "{:+,.2f}% to {:+,.2f}%".format(*self.return_range),
                    f"Its return when started on {len(self.phases)} different bars. The table "
                    "shows the median, and the two p-values test the mean.",
                )
            )
        return checks

    def __repr__(self) -> str:
        checks = "\n".join(f"{name}: {figure}. {meaning}" for name, figure, meaning in self.checks)
        parts = self.sentence, *self.warnings, self.table_text.to_string(), checks, self.scope
        return "\n\n".join(parts)


def _share(value: float | None) -> str:
    return "none" if value is None else f"{value:.2f}"
