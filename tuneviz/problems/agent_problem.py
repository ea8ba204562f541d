"""What the problems that train tuneviz's own agents share."""

from abc import abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from statistics import fmean
from typing import TYPE_CHECKING, Any, ClassVar

from tuneviz.envs.layout import Layout
from tuneviz.errors import TunevizError
from tuneviz.learning.shapes import program_key, rollout_shape
from tuneviz.problems.problem import Code, Cost, Outcome, Problem, Run
from tuneviz.search.events import Scorecard, Segment, State
from tuneviz.settings.presets import default_search, options, with_implied_kinds
from tuneviz.settings.schema import AGENT, KERAS_AGENT, AgentSettings, Schema, agent_settings

if TYPE_CHECKING:
    from tuneviz.learning.training import Job, Task

SECONDS_PER_WEIGHT_PASS = 2e-11
BYTES_PER_WEIGHT = 12
"""A float32 and Adam's two moments."""


class AgentProblem(Problem):
    uses_tensorflow = trains_together = True
    seconds_per_env_step: ClassVar = 7e-7

    @abstractmethod
    def make_task(self) -> "Task":
        """Build the environments to train and score in."""

    def layout(self, settings: AgentSettings) -> Layout:
        """Return roughly what the network will see, for an estimate of its cost."""
        return Layout(0, 0, 8)

    @classmethod
    def schema(cls, code: Code) -> Schema:
        return KERAS_AGENT if "network" in code else AGENT

    @classmethod
    def completed(
        cls, settings: Mapping[str, Any], code: Code, *, searches: bool
    ) -> dict[str, Any]:
        found = with_implied_kinds(settings, may_be_direct=cls.needs_bars and "reward" not in code)
        if "network" in code:
            if {"conv", "stacked_lstm"} & {*options(found, "policy.kind")}:
                raise TunevizError(
                    "`network` takes the place of convolutions, so `policy.kind` must be 'mlp' or "
                    "'lstm'."
                )
            found.setdefault("policy.hidden_layers", ())
        if searches and (kind := found["trainer.kind"]) in AGENT.kinds("trainer"):
            given = {AGENT.unqualify(name)[0] for name in found}
            found |= {
                name: each for name, each in default_search(kind).items() if name not in given
            }
        return found

    @cached_property
    def task(self) -> "Task":
        return self.make_task()

    def train_and_score(
        self, segment: Segment, state: State | None, opponents: Sequence[State]
    ) -> tuple[Scorecard, State]:
        return self.train_together([(segment, state)])[0]

    def train_together(self, runs: Sequence[Run]) -> list[Outcome]:
        from tuneviz.learning.training import train_segments

        return train_segments(self.task, self.steps, [self.job(*run) for run in runs])

    def job(self, segment: Segment, state: State | None) -> "Job":
        from tuneviz.learning.training import Job

        if state is None and self.start:
            state = {"weights": self.start.weights(segment.id.trial)}
        shape = rollout_shape(self.space, self.space.resolved(segment.point))
        return Job(self._settings(segment), shape, segment, state)

    def score(self, segment: Segment, state: State) -> Scorecard:
        return self.task.evaluate(self._settings(segment), state["weights"])

    def _settings(self, segment: Segment) -> AgentSettings:
        values = self.space.values(segment.point)
        return agent_settings(values, self.code.get("network"), self.code.get("metrics"))

    def program_key(self, segment: Segment) -> Hashable:
        return program_key(self.space, segment.point)

    def extremes(self) -> list[AgentSettings]:
        return [agent_settings(values) for values in self.space.extremes()]

    def cost(self) -> Cost:
        from numpy.random import default_rng

        from tuneviz.learning.architecture import Architecture

        rng, seconds, sizes = default_rng(0), [], []
        for _ in range(5):
            settings = agent_settings(self.space.values(self.space.sample(rng)))
            layers = list(Architecture.of(settings.policy, self.layout(settings), 4).layers())
            products = sum(layer.n_weights * layer.n_places for layer in layers)
            seconds.append(products * settings.trainer.passes_per_step * SECONDS_PER_WEIGHT_PASS)
            sizes.append(sum(layer.n_weights for layer in layers) * BYTES_PER_WEIGHT)
        count = settings.evaluation.folds * settings.evaluation.seeds
        return Cost(count * (fmean(seconds) + self.seconds_per_env_step), count * fmean(sizes))
