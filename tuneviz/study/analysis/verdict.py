"""Unsealing the test period."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

import attrs

from tuneviz.errors import TunevizError
from tuneviz.evidence.looks import record_look, winners_tried
from tuneviz.evidence.selection_bias import SelectionBias
from tuneviz.evidence.verdict import Judgement, TestRuns
from tuneviz.search.events import Segment
from tuneviz.study.analysis.winner import candidate_of, members_of, require_bars
from tuneviz.study.controller import StudyController
from tuneviz.study.storage.store import Store

if TYPE_CHECKING:
    import altair as alt

UNSEALING = "unsealing"


class Verdict(Judgement):
    """Whether a study's winner has an edge. Get one from `Study.verdict`.

    Returns, drawdowns and costs are in percent, and Sharpe ratios are annualised.

    Example: `study.verdict().sentence`
    """

    def chart(self) -> "alt.VConcatChart":
        """Draw equity, drawdown, trades, and validation against test. Example: `v.chart()`"""
        from tuneviz.views.performance import verdict_chart

        return verdict_chart(self)

    def _repr_html_(self) -> str:
        from tuneviz.views.report import verdict_html

        return verdict_html(self, pictured=True)


class _Kept(NamedTuple):
    key: object
    runs: TestRuns
    verdict: Verdict


_LATEST: WeakKeyDictionary[StudyController, _Kept] = WeakKeyDictionary()
"""So that a report does not trade the test period again."""


def verdict(study: StudyController, *, trust: bool, cross_check: bool) -> Verdict:
    """Fix the winner by validation, trade the test period with it, and record having looked."""
    require_bars(study, "A verdict")
    if not study.experiment.space.evaluation().holdout:
        raise TunevizError(
            "This study trains on all of its bars, so none is left to test on. Ask the study that "
            "it was refitted from for a verdict."
        )
    if study.status == "running":
        raise TunevizError(
            "The study is still running, so its winner may change, and the test period can be "
            "seen only once. Let it finish (`study.wait()`) or stop it first."
        )
    members, results = members_of(study), study.segment_results()
    key = _name(study, members), [each.score for each in results.values()], cross_check
    if (kept := _LATEST.get(study)) is None or kept.key != key:
        winner = candidate_of(study, members, trust)
        runs = study.experiment.problem.test(winner, cross_check=cross_check)
        scored = [result for result in results.values() if result.score is not None]
        found = Verdict(
            winner=members[0].id,
            n_members=len(members),
            phases=runs.phases,
            stresses=runs.stresses,
            backtrader_gap=runs.backtrader_gap,
            selection=SelectionBias.of(scored, results[members[0].id], runs.validation_sharpe),
        )
        kept = _LATEST[study] = _Kept(key, runs, found)
    # Other studies may have looked at these bars in the meantime.
    looks = _count_look(study, members, kept.runs)
    return kept.verdict if looks == 1 else attrs.evolve(kept.verdict, looks=looks)


def unsealings(study: StudyController) -> list[dict[str, Any]]:
    """Return each winner that this study, its replays or its folds have tried on the test bars."""
    with Store(study.root.folder) as store:
        return store.records(UNSEALING)


def is_judged(study: StudyController) -> bool:
    """Whether the present winner has had a verdict, so that another would reveal nothing."""
    return _name(study, members_of(study)) in map(_name_in, unsealings(study))


def _count_look(study: StudyController, members: list[Segment], runs: TestRuns) -> int:
    """Record the look, and return how many different winners have been tried on these bars.

    The user's record knows of other studies, and the study's own travels with its folder.
    """
    bars, name = runs.phases[0].bars, _name(study, members)
    record_look(bars, runs.identity)
    earlier = {_name_in(look): look.get("identity") for look in unsealings(study)}
    if name not in earlier:
        look = {"time": datetime.now(UTC).isoformat(timespec="seconds"), "study": name[0]}
        about = {"others": [each.id for each in members[1:]], "identity": runs.identity}
        with Store(study.root.folder) as store:
            store.add_record(UNSEALING, look | members[0].id._asdict() | about)
    own = {identity or other for other, identity in (earlier | {name: runs.identity}).items()}
    return len(own | winners_tried(bars))


def _name(study: StudyController, members: list[Segment]) -> tuple[Any, ...]:
    return study.folder.relative_to(study.root.folder).as_posix(), *(each.id for each in members)


def _name_in(look: dict[str, Any]) -> tuple[Any, ...]:
    return look["study"], (look["trial"], look["segment"]), *map(tuple, look.get("others", ()))
