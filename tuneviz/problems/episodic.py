"""Agents that are scored by their episodes' rewards: on the toy MDP, or in Gymnasium."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from tuneviz.errors import TunevizError
from tuneviz.problems.agent_problem import AgentProblem
from tuneviz.problems.problem import Code
from tuneviz.settings.env import Gymnasium
from tuneviz.settings.presets import options
from tuneviz.settings.schema import AGENT

if TYPE_CHECKING:
    from tuneviz.learning.training import Task

ONLY_FOR_TRADING = ("evaluation.folds", "evaluation.max_drawdown", "evaluation.max_turnover")


class ToyProblem(AgentProblem):
    subject = "the toy problem"
    roles: ClassVar[tuple[str, ...]] = ("network",)
    score_label = "Mean episode reward"

    @classmethod
    def claims(cls, settings: Mapping[str, Any], code: Code) -> bool:
        return settings.get("env.kind") == "toy_mdp"

    @classmethod
    def completed(
        cls, settings: Mapping[str, Any], code: Code, *, searches: bool
    ) -> dict[str, Any]:
        for name in ONLY_FOR_TRADING:
            if settings.get(name, usual := AGENT.fields[name].default) != usual:
                raise TunevizError(f"`{name}` is only for trading, not for {cls.subject}.")
        if isinstance(settings.get("evaluation.metric"), tuple):
            raise TunevizError(f"`evaluation.metric` cannot be a list on {cls.subject}.")
        return super().completed(settings, code, searches=searches)

    def make_task(self) -> "Task":
        from tuneviz.learning.episodic_task import EpisodicTask

        return EpisodicTask(self.code.get("make_env"))


class GymnasiumProblem(ToyProblem):
    subject = "Gymnasium"
    roles = ("make_env", "network")
    trains_together = False
    seconds_per_env_step = 3e-5

    @classmethod
    def claims(cls, settings: Mapping[str, Any], code: Code) -> bool:
        return "make_env" in code or settings.get("env.kind") == "gymnasium"

    @classmethod
    def completed(
        cls, settings: Mapping[str, Any], code: Code, *, searches: bool
    ) -> dict[str, Any]:
        settings = {"env.kind": "gymnasium"} | super().completed(settings, code, searches=searches)
        if settings["env.kind"] != "gymnasium":
            raise TunevizError("`make_env` needs `env.kind` to be 'gymnasium', or left out.")
        return settings

    def check(self) -> None:
        from tuneviz.envs.gymnasium.spaces import count_actions, flat_env

        for env in {settings.env for settings in self.extremes()}:
            assert isinstance(env, Gymnasium)
            with flat_env(self.code.get("make_env", env.id)) as made:
                is_joint = isinstance(count_actions(space := made.action_space), tuple)
            if is_joint and "dqn" in options(
                self.space.constants | self.space.searched, "trainer.kind"
            ):
                raise TunevizError(
                    f"`trainer.kind` 'dqn' needs Discrete actions, and this environment has "
                    f"{space}; use 'ppo' or 'a2c'."
                )
