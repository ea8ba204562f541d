"""An ordinary backtrader strategy, which has params but nothing to learn."""

from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import TYPE_CHECKING, Any

import attrs

from tuneviz.errors import TunevizError, did_you_mean
from tuneviz.problems.account_checks import check_affordable, check_evaluation
from tuneviz.problems.problem import Candidate, Code, Problem
from tuneviz.search.events import Scorecard, Segment, State
from tuneviz.settings.distributions import plain
from tuneviz.settings.schema import STRATEGY, Schema

if TYPE_CHECKING:
    import pandas as pd

    from tuneviz.agent.backtest import Backtest
    from tuneviz.evidence.verdict import TestRuns

PREFIX = "strategy."
LEAD_IN_BARS = 5000
"""The strategy is already running when a period begins, so its indicators are warm."""
TRIED_BARS = 2000
"""Before a study starts, its strategy is run on this many, to see if it looks ahead."""


class StrategyProblem(Problem):
    subject = "a backtrader strategy"
    roles = ("strategy", "metrics")
    needs_bars = has_verdict = True
    learns = False

    @classmethod
    def claims(cls, settings: Mapping[str, Any], code: Code) -> bool:
        return "strategy" in code

    @classmethod
    def schema(cls, code: Code) -> Schema:
        return STRATEGY

    @classmethod
    def completed(
        cls, settings: Mapping[str, Any], code: Code, *, searches: bool
    ) -> dict[str, Any]:
        if hasattr(code["strategy"], "params"):
            params = {PREFIX + name: value for name, value in code["strategy"].params._getitems()}
            for name, value in settings.items():
                if name.startswith(PREFIX) and name not in params:
                    hint = did_you_mean(name, params)
                    raise TunevizError(f"`{name}` is not among the strategy's params{hint}")
                if isinstance(params.get(name), int | float) and isinstance(plain(value), tuple):
                    raise TunevizError(f"`{name}` takes one number; to try several, use tv.Choice.")
        for name in "evaluation.seeds", "evaluation.holdout":
            if settings.get(name, 1) != 1:
                raise TunevizError(f"`{name}` would have no effect: a strategy does not train.")
        return dict(settings)

    @property
    def score_label(self) -> str:
        return self.space.evaluation().score_label

    def check(self) -> None:
        if self.space.evaluation().fill_delay not in (None, 1):
            raise TunevizError(
                "A strategy's orders fill at the next open; remove `evaluation.fill_delay`."
            )
        periods, drawn = self.periods, self.space.extremes()
        check_evaluation(self)
        check_affordable((STRATEGY.build(each)["env"] for each in drawn), self.bars, periods)
        try:
            first = self.bars.iloc[:TRIED_BARS]
            _backtest(self.code["strategy"], drawn[0], first, range(len(first)))
        except TunevizError:
            raise
        except Exception:
            return  # It may fail only at this point or on so few bars, and its trial will say why.

    def cautions(self) -> list[str]:
        from tuneviz.evidence.rule import foregone

        n_test_bars = len(self.periods.test)
        return list(filter(None, [foregone(n_test_bars, skip_frame=1)]))

    def train_and_score(
        self, segment: Segment, state: State | None, opponents: Sequence[State]
    ) -> tuple[Scorecard, State]:
        from tuneviz.evidence.scoring import score_trading

        values = self.space.values(segment.point)
        functions = self.code.get("metrics", {})
        evaluation = attrs.evolve(STRATEGY.build(values)["evaluation"], functions=functions)
        period = evaluation.periods(self.bars, self.n_bars).validation
        run = _backtest(self.code["strategy"], values, self.bars.iloc[: period.stop], period)
        return score_trading([run], evaluation), {}

    def validate(self, candidate: Candidate) -> "Backtest":
        values, bars = self.space.values(candidate.segments[0].point), candidate.bars
        period = self.space.evaluation().periods(bars).validation
        return _backtest(
            candidate.load_code()["strategy"], values, bars.iloc[: period.stop], period
        )

    def test(self, winner: Candidate, *, cross_check: bool) -> "TestRuns":
        from tuneviz.evidence.verdict import TestRuns, higher_costs

        strategy, values = (
            winner.load_code()["strategy"],
            self.space.values(winner.segments[0].point),
        )
        period = self.space.evaluation().periods(winner.bars).test

        def run(terms: dict[str, Any]) -> "Backtest":
            costs = {f"evaluation.{name}": value for name, value in terms.items()}
            try:
                return _backtest(strategy, values | costs, winner.bars, period)
            except Exception as error:
                raise TunevizError(f"The strategy failed on the test period: {error!r}") from error

        test = run({})
        trades = test.ledger["position"].to_numpy().tobytes()
        return TestRuns(
            sha256(trades).hexdigest()[:16],
            [test],
            {n: run(terms) for n, terms in higher_costs(test.broker).items()},
        )


def _backtest(
    strategy: type, values: Mapping[str, Any], bars: "pd.DataFrame", period: range
) -> "Backtest":
    """Trade the period, with which the bars end, at the evaluation's costs."""
    from tuneviz.agent.backtest import Backtest
    from tuneviz.envs.trading.user_strategy import run_strategy
    from tuneviz.market.calendar import bars_per_year

    settings = STRATEGY.build(values)
    params = {n.removeprefix(PREFIX): v for n, v in values.items() if n.startswith(PREFIX)}
    broker = settings["evaluation"].overlay(settings["env"])
    seen = bars.iloc[max(period.start - LEAD_IN_BARS, 0) :]
    ledger = run_strategy(seen, broker, strategy, params).iloc[-len(period) :]
    return Backtest(bars.iloc[period.start :], ledger, broker, bars_per_year(bars.index))
