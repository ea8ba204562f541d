"""Unsealing the test period."""

from datetime import UTC, datetime
from typing import Any

import attrs
import pandas as pd

from tuneviz.agents.agent_backtest import Backtest
from tuneviz.errors import TunevizError
from tuneviz.evidence.selection import Selection
from tuneviz.evidence.verdict import Verdict
from tuneviz.market.calendar import bars_per_year
from tuneviz.search.events import Segment
from tuneviz.settings.env import MAX_FILL_DELAY, Broker
from tuneviz.settings.fields import fields_of
from tuneviz.settings.schema import STRATEGY
from tuneviz.study.retraining import require_bars, root_study, walk_forward
from tuneviz.study.study import Study
from tuneviz.study.winner import agent_of, winning_segment

__all__ = ["is_judged", "unsealings", "verdict", "walk_forward"]

UNSEALING = "unsealing"

Tested = tuple[Backtest, dict[str, Backtest], float | None]
"""The test period, the same under each stress, and the gap to backtrader."""


def verdict(study: Study, *, trust: bool = False, cross_check: bool = True) -> Verdict:
    """Fix the winner by validation, trade the test period with it, and record having looked.

    Args:
        trust: Run a strategy or a reward that was not written under this account.
        cross_check: Repeat an agent's orders in backtrader, which is slow on many bars.
    """
    require_bars(study, "A verdict")
    if study.status == "running":
        raise TunevizError(
            "The study is still running, so its winner may change, and the test period can be "
            "seen only once. Let it finish (`study.wait()`) or stop it first."
        )
    segment, bars = winning_segment(study), study.bars()
    assert bars is not None
    rows = study.experiment.space.evaluation().periods(len(bars)).test
    if study.experiment.problem == "strategy":
        test, stresses, gap = _test_strategy(study, segment, bars, rows, trust)
    else:
        test, stresses, gap = _test_agent(study, segment, bars, rows, trust, cross_check)
    outcomes = study.outcomes()
    scored = [result for result in outcomes.values() if result.score is not None]
    selection = Selection.of(scored, outcomes[segment.id])
    looks = _record_look(study, segment, len(scored))
    return Verdict(
        winner=segment.id,
        backtest=test,
        stresses=stresses,
        selection=selection,
        backtrader_gap=gap,
        looks=len(looks),
        n_winners=len(set(map(_winner_of, looks))),
    )


def unsealings(study: Study) -> list[dict[str, Any]]:
    """Return each look at the study's test bars so far, its replays' and folds' included."""
    return root_study(study).records(UNSEALING)


def is_judged(study: Study) -> bool:
    """Whether the present winner has had a verdict, so that another would reveal nothing."""
    winner = (_place(study), *study.winner())
    return any(_winner_of(look) == winner for look in unsealings(study))


def _place(study: Study) -> str:
    return study.folder.relative_to(root_study(study).folder).as_posix()


def _winner_of(look: dict[str, Any]) -> tuple[str, int, int]:
    return look["study"], look["trial"], look["segment"]


def _record_look(study: Study, segment: Segment, n_checkpoints: int) -> list[dict[str, Any]]:
    root = root_study(study)
    look = {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "study": _place(study),
        **segment.id._asdict(),
        "checkpoints": n_checkpoints,
    }
    root.add_record(UNSEALING, look)
    return root.records(UNSEALING)


def _test_agent(
    study: Study, segment: Segment, bars: pd.DataFrame, rows: range, trust: bool, cross_check: bool
) -> Tested:
    agent = agent_of(study, segment, bars, trust=trust, for_new_bars=False)
    env = agent.env
    test, actions = agent.play(bars, rows.start)
    harsher = _higher_costs(env)
    if env.fill_delay < MAX_FILL_DELAY:
        harsher["Winner, filled a bar later"] = {"fill_delay": env.fill_delay + 1}
    stresses = {
        name: agent.with_account(**terms).play(bars, rows.start)[0]
        for name, terms in harsher.items()
    }
    if not cross_check:
        return test, stresses, None
    from tuneviz.envs.backtrader_bridge import replay

    theirs = replay(test.bars, actions.tolist(), env, env.fill_delay)
    gaps = (theirs - test.ledger)[["cash", "value"]].abs().max(axis=1)
    return test, stresses, float((gaps / test.equity.cummax()).max())


def _test_strategy(
    study: Study, segment: Segment, bars: pd.DataFrame, rows: range, trust: bool
) -> Tested:
    from tuneviz.agents.strategy import strategy_ledger

    strategy, values = (
        study.code(trust=trust)["strategy"],
        study.experiment.space.values(segment.point),
    )
    settings = STRATEGY.build(values)
    broker = settings["evaluation"].overlay(settings["env"])
    per_year = bars_per_year(pd.DatetimeIndex(bars.index))

    def run(terms: dict[str, Any]) -> Backtest:
        costs = {f"evaluation.{name}": value for name, value in terms.items()}
        try:
            ledger = strategy_ledger(strategy, values | costs, bars, rows)
        except Exception as error:
            raise TunevizError(f"The strategy failed on the test period: {error!r}") from error
        return Backtest(bars.iloc[rows.start :], ledger, attrs.evolve(broker, **terms), per_year)

    return run({}), {name: run(terms) for name, terms in _higher_costs(broker).items()}, None


def _higher_costs(broker: Broker) -> dict[str, dict[str, Any]]:
    fields = fields_of(Broker)
    if not (broker.commission or broker.slippage):
        usual = fields["commission"].default
        return {f"Winner, paying {usual:.2%} a fill": {"commission": usual}}
    names = "commission", "slippage"
    return {
        "Winner, at twice the costs": {
            n: min(2 * getattr(broker, n), fields[n].high) for n in names
        }
    }
