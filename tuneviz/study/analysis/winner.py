"""The checkpoints that make up a study's winner, and the agent that they form."""

from functools import partial

import attrs
import pandas as pd

from tuneviz.agent.agent import Agent
from tuneviz.agent.backtest import Backtest
from tuneviz.errors import TunevizError
from tuneviz.problems.problem import Candidate
from tuneviz.search.events import Segment
from tuneviz.search.methods import Replay
from tuneviz.study.controller import StudyController
from tuneviz.study.storage.retention import N_LEADERS
from tuneviz.study.storage.store import Store


def require_bars(study: StudyController, what: str) -> None:
    if not (problem := study.experiment.problem).has_verdict:
        raise TunevizError(
            f"{what} needs a trading agent or a strategy, and this study is on {problem.subject}. "
            "To tell its winner from luck, train it on fresh seeds with `study.replay()`."
        )


def require_agents(study: StudyController, what: str) -> None:
    if not (problem := study.experiment.problem).makes_agents:
        raise TunevizError(
            f"Only trading agents can be {what}, and this study is on {problem.subject}. "
            "`study.schedule()` gives the winner's settings, and `study.state(study.winner())` "
            "its arrays."
        )


def members_of(study: StudyController, trial: int | None = None) -> list[Segment]:
    """Return the segments that make up the winner, or the best one of a trial."""
    best, space = study.winner(trial), study.experiment.space
    with Store(study.folder) as store:
        # Others would move a point of the front away from the balance that it strikes.
        if trial is not None or space.n_objectives > 1 or store.chosen():
            return [store.segment(best)]
        ranked = study.ranking().scored_leaders()[:N_LEADERS]
        leaders = [(store.segment(id), score) for id, score in ranked]
    if not space.evaluation().holdout and isinstance(study.experiment.method, Replay):
        return [segment for segment, _ in leaders]
    return study.experiment.problem.committee(leaders)


def candidate_of(study: StudyController, members: list[Segment], trust: bool) -> Candidate:
    problem = study.experiment.problem.on_bars(bars := study.bars())
    parts = [problem.latest_fold(segment, study.state(segment.id)) for segment in members]
    return Candidate(
        [segment for segment, _ in parts],
        [state for _, states in parts for state in states],
        bars,
        partial(study.code, trust=trust),
    )


def best_agent(study: StudyController, trial: int | None, trust: bool) -> Agent:
    require_agents(study, "taken away")
    experiment, candidate = study.experiment, candidate_of(study, members_of(study, trial), trust)
    agent = experiment.problem.agent(candidate)
    # Earlier folds and earlier weights had a part in it too.
    first = candidate.bars.index[experiment.space.evaluation().periods(candidate.bars).train.start]
    earlier = map(pd.Timestamp, experiment.start_from.seen if experiment.start_from else ())
    times = [*agent.seen, first, *earlier]
    return attrs.evolve(agent, seen=(min(times), max(times)))


def validation_backtest(study: StudyController, trial: int | None, trust: bool) -> Backtest:
    require_bars(study, "A backtest")
    return study.experiment.problem.validate(candidate_of(study, members_of(study, trial), trust))
