"""The rule that turns a test period into a finding and its reason."""

from collections.abc import Sequence
from typing import Literal

import attrs
import numpy as np

from tuneviz.evidence.account_history import AccountHistory
from tuneviz.evidence.significance import chance_of_gain

Finding = Literal["edge", "no evidence", "too little data"]

FALSE_ALARM_RATE = 0.01
MIN_BARS = 100
MIN_TRADES = 10
"""With fewer, a position that merely leans against the period's own wandering looks well timed."""
NEARLY_ALWAYS = 0.95

_OPENINGS = {
    "edge": "Evidence of an edge",
    "no evidence": "No evidence of an edge",
    "too little data": "Too little data to say",
}


@attrs.frozen
class Ruling:
    finding: Finding
    reason: str
    p_profit: float
    """The chance of such a profit after costs, for a trader with no edge."""
    p_timing: float
    """The same, once the market's drift over the period is taken out."""
    threshold: float

    @property
    def opening(self) -> str:
        return _OPENINGS[self.finding]


def typical[HistoryT: AccountHistory](phases: Sequence[HistoryT]) -> HistoryT:
    """Return the phase with the median return, or the lower of the two middle ones."""
    return sorted(phases, key=lambda run: run.total_return)[(len(phases) - 1) // 2]


def rule_on(phases: Sequence[AccountHistory], n_winners: int = 1) -> Ruling:
    """Judge the mean returns of `phases`: the same trader, started on successive bars.

    `n_winners` counts those tried on these bars, which share one false-alarm rate.
    """
    test, threshold = typical(phases), FALSE_ALARM_RATE / n_winners
    p_profit = chance_of_gain(np.mean([run.returns for run in phases], axis=0))
    p_timing = chance_of_gain(np.mean([run.timing_gains for run in phases], axis=0))
    finding, reason = _without_testing(test) or _by_testing(test, p_profit, p_timing, threshold)
    return Ruling(finding, reason, p_profit, p_timing, threshold)


def foregone(n_bars: int, skip_frame: int) -> str | None:
    """Return why a test period of this length can only be too little data, if that is so."""
    if n_bars < MIN_BARS:
        need = f"a verdict needs {MIN_BARS}"
    elif n_bars // skip_frame < MIN_TRADES:
        need = f"{MIN_TRADES} trades need {MIN_TRADES * skip_frame:,} at this `env.skip_frame`"
    else:
        return None
    return (
        f"The verdict can only be 'too little data': the test period has {n_bars:,} bars, and "
        f"{need}. Bring more bars, or lower `evaluation.test_start`."
    )


def p_text(p: float) -> str:
    return "p < 0.0001" if p < 0.0001 else f"p = {p:.2g}"


def _without_testing(test: AccountHistory) -> tuple[Finding, str] | None:
    n_bars, n_trades = len(test.bars), test.n_trades
    if test.is_ruined:
        return "no evidence", f"on the {n_bars:,} test bars the winner lost everything."
    if n_bars < MIN_BARS:
        return "too little data", (
            f"the test period has {n_bars} bars, and telling skill from luck takes at least "
            f"{MIN_BARS}."
        )
    if not n_trades:
        why = f": all {test.n_refused:,} of its orders were refused" if test.n_refused else ""
        return "no evidence", f"the winner never trades in the {n_bars:,} test bars{why}."
    lean = np.sign(test.ledger["position"].to_numpy()[1:]).mean()
    if n_trades < MIN_TRADES and abs(lean) >= NEARLY_ALWAYS:
        return "no evidence", (
            f"the winner simply stays {'long' if lean > 0 else 'short'}, so its "
            f"{test.total_return:+.2f}% on the {n_bars:,} test bars is the market's own move."
        )
    if n_trades < MIN_TRADES:
        return "too little data", (
            f"{_result(test)} in only {n_trades} trade{'s' if n_trades > 1 else ''}, and telling "
            f"skill from luck takes at least {MIN_TRADES}."
        )
    return None


def _by_testing(
    test: AccountHistory, p_profit: float, p_timing: float, threshold: float
) -> tuple[Finding, str]:
    if test.total_return <= 0:
        return "no evidence", f"{_result(test)}."
    needed = f"an edge needs p < {threshold:.2g}"
    if p_profit >= threshold:
        return "no evidence", (
            f"{_result(test)}, which luck could explain ({p_text(p_profit)}; {needed})."
        )
    if p_timing >= threshold:
        return "no evidence", (
            f"{_result(test)}, but riding the market's drift could explain it "
            f"({p_text(p_timing)} for its timing; {needed})."
        )
    return "edge", (
        f"{_result(test)}, more than luck or the market's drift explains "
        f"({p_text(max(p_profit, p_timing))})."
    )


def _result(test: AccountHistory) -> str:
    verb = "made" if test.total_return > 0 else "lost"
    return (
        f"on {len(test.bars):,} test bars the winner {verb} {abs(test.total_return):,.2f}% "
        "after costs"
    )
