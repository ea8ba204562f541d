"""tuneviz's own agents, trading one asset or a basket."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any

from tuneviz.envs.devices import importing_tensorflow
from tuneviz.envs.layout import Layout
from tuneviz.errors import TunevizError
from tuneviz.problems.account_checks import check_affordable, check_evaluation, check_session
from tuneviz.problems.agent_problem import AgentProblem
from tuneviz.problems.problem import Candidate, Code
from tuneviz.search.events import Segment
from tuneviz.settings.env import MAX_FILL_DELAY
from tuneviz.settings.presets import options, with_implied_trading
from tuneviz.settings.schema import AgentSettings, agent_settings
from tuneviz.settings.space import Point

if TYPE_CHECKING:
    from tuneviz.agent.agent import Agent
    from tuneviz.agent.backtest import Backtest
    from tuneviz.evidence.verdict import TestRuns
    from tuneviz.learning.training import Task

USUAL_COMMITTEE = 8
LEAST_SHARE_OF_BEST = 0.5


class TradingProblem(AgentProblem):
    subject = "tuneviz's trading agents"
    roles = ("features", "reward", "network", "metrics")
    needs_bars = has_verdict = makes_agents = True

    @classmethod
    def claims(cls, settings: Mapping[str, Any], code: Code) -> bool:
        return True

    @classmethod
    def completed(
        cls, settings: Mapping[str, Any], code: Code, *, searches: bool
    ) -> dict[str, Any]:
        found = super().completed(settings, code, searches=searches)
        if "reward" in code and "direct" in options(found, "trainer.kind"):
            raise TunevizError(
                "`trainer.kind` 'direct' takes no `reward`; use 'ppo', 'a2c' or 'dqn'."
            )
        return with_implied_trading(found)

    @property
    def score_label(self) -> str:
        return self.space.evaluation().score_label

    def layout(self, settings: AgentSettings) -> Layout:
        env = settings.trading
        return Layout(
            env.time_dim, env.window_columns, 46 if env.observation == "multi_scale" else 2
        )

    def check(self) -> None:
        from tuneviz.envs.trading.episodes import plan_episodes, with_skip_frame

        periods = self.periods
        envs = {settings.trading: None for settings in self.extremes()}
        for env in envs:
            plan_episodes(self.bars, with_skip_frame(env, periods.train), periods.train)
            check_session(env, self.bars)
        check_affordable(envs, self.bars, periods)
        check_evaluation(self)
        if self.start:
            self.start.check(self.bars, periods, has_network="network" in self.code)

    def cautions(self) -> list[str]:
        from tuneviz.envs.trading.episodes import with_skip_frame
        from tuneviz.evidence.rule import foregone

        if not (periods := self.periods).test:
            return []
        skips = (
            with_skip_frame(each.trading, periods.train).skip_frame for each in self.extremes()
        )
        found = [foregone(len(periods.test), min(filter(None, skips)))]
        validation = self.bars.iloc[periods.validation.start : periods.validation.stop]
        if n_seen := self.start and self.start.has_seen(validation):
            found.append(
                f"The weights in `start_from` were trained or chosen on {n_seen:,} of the "
                f"{len(validation):,} validation bars, which flatters the scores. The verdict is "
                "not affected."
            )
        return list(filter(None, found))

    def committee(self, leaders: Sequence[tuple[Segment, float]]) -> list[Segment]:
        """Members differ only in how they were trained, and are about as good as the best."""

        def acting(segment: Segment) -> tuple[Any, ...]:
            settings = self._settings(segment)
            return settings.trainer.kind, settings.policy, settings.evaluation.overlay(settings.env)

        (best, top), size = leaders[0], (evaluation := self.space.evaluation()).committee
        if size is None:
            size = 1 if hasattr(acting(best)[1], "lstm_layers") else USUAL_COMMITTEE
            size = max(size // evaluation.seeds, 1)
        peers = (s for s, score in leaders[1:] if score > LEAST_SHARE_OF_BEST * top > 0)
        return [best, *(each for each in peers if acting(each) == acting(best))][:size]

    def on_fold(self, point: Point, fold: Point) -> Point:
        from tuneviz.envs.trading.episodes import with_skip_frame

        # The default follows the length of training, which differs from fold to fold.
        env = with_skip_frame(agent_settings(self.space.values(point)).trading, self.periods.train)
        return point | fold | {"env.skip_frame": env.skip_frame}

    def make_task(self) -> "Task":
        from tuneviz.learning.trading_task import TradingTask

        return TradingTask(self.bars, self.n_bars, self.code.get("reward"))

    def agent(self, candidate: Candidate, *, for_new_bars: bool = True) -> "Agent":
        """The study's own bars hold their features already, so only new ones need that code."""
        import numpy as np

        from tuneviz.agent.agent import Agent

        (segment, *_), states, bars, load_code = candidate
        weights = np.array([state["weights"] for state in states], np.float32)
        values = self.space.resolved(segment.point)
        needs_reward = "reward" in self.code and agent_settings(values).policy.previous_reward
        features = self.code.get("features", {})
        if for_new_bars and not all(isinstance(each, str) for each in features.values()):
            features = load_code()["features"]
        return Agent.trained_on(
            bars,
            values,
            weights=weights if len(states) > 1 else weights[0],
            features=features,
            reward=load_code()["reward"] if needs_reward else None,
            network=load_code()["network"] if "network" in self.code else None,
            origin=segment.id._asdict()
            | {
                "steps": segment.end_steps,
                "committee": [list(each.id) for each in candidate.segments],
            },
        )

    def validate(self, candidate: Candidate) -> "Backtest":
        from tuneviz.agent.backtest import Backtest
        from tuneviz.evidence.rule import typical
        from tuneviz.market.calendar import bars_per_year

        with importing_tensorflow():
            from tuneviz.agent.engine import Backtester

        agent, bars = self.agent(candidate, for_new_bars=False), candidate.bars
        rows = agent.typed_settings.evaluation.periods(bars).validation
        traded, per_year = bars.iloc[rows.start : rows.stop], bars_per_year(bars.index)
        phases = Backtester(agent, bars, rows.start).phases(agent, rows)
        return typical([Backtest(traded, ledger, agent.env, per_year) for ledger, _ in phases])

    def test(self, winner: Candidate, *, cross_check: bool) -> "TestRuns":
        from tuneviz.agent.backtest import Backtest
        from tuneviz.envs.trading.backtrader_bridge import replay
        from tuneviz.evidence.rule import typical
        from tuneviz.evidence.verdict import TestRuns, cross_checked, higher_costs
        from tuneviz.market.calendar import bars_per_year

        with importing_tensorflow():
            from tuneviz.agent.engine import Backtester

        agent, bars = self.agent(winner, for_new_bars=False), winner.bars
        periods, per_year = agent.typed_settings.evaluation.periods(bars), bars_per_year(bars.index)
        backtester = Backtester(agent, bars, periods.validation.start)

        def run(rows: range, only: int | None = None, **terms: Any) -> dict[Backtest, Any]:
            """Return each phase's backtest with its actions."""
            varied = agent.with_account(**terms)
            return {
                Backtest(bars.iloc[rows.start : rows.stop], ledger, varied.env, per_year): actions
                for ledger, actions in backtester.phases(varied, rows, only)
            }

        phases, harsher = run(periods.test), higher_costs(env := agent.env)
        if env.fill_delay < MAX_FILL_DELAY:
            harsher["Winner, filled a bar later"] = {"fill_delay": env.fill_delay + 1}
        test, gap = typical(list(phases)), None
        # Each stress starts on the same bar as the run that it is compared with.
        place = list(phases).index(test)
        stresses = {
            name: stress
            for name, terms in harsher.items()
            for stress in run(periods.test, place, **terms)
        }
        if cross_check:
            first = slice(cross_checked(test))
            theirs = replay(test.bars[first], phases[test][first], env)
            gaps = (theirs - test.ledger[first])[["cash", "value"]].abs()
            gap = float((gaps.max(axis=1) / test.equity.cummax()).max())
        validation = fmean(each.sharpe for each in run(periods.validation))
        return TestRuns(agent.identity, list(phases), stresses, gap, validation)
