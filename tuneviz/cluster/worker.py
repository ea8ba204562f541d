"""The Tune trainable: a worker that stays warm, and runs one segment in each step."""

import os
import sys
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import attrs
import ray
from ray import tune

from tuneviz.agents import warming
from tuneviz.agents.runner import Runner
from tuneviz.cluster.environment import worker_environment
from tuneviz.cluster.messages import Assignment, Brief, Hello, Outcome
from tuneviz.cluster.scratch import compile_cache, trim_cache
from tuneviz.errors import TunevizError
from tuneviz.search.events import Result
from tuneviz.study.checkpoints import pack, unpack
from tuneviz.study.own_code import load_code

PACKAGES = "tuneviz-rl", "tensorflow", "numpy", "pandas"


def versions() -> dict[str, str]:
    return {package: version(package) for package in PACKAGES}


def check_versions(of_worker: dict[str, str]) -> None:
    for package, own in versions().items():
        if (theirs := of_worker[package]).split(".")[:2] != own.split(".")[:2]:
            raise TunevizError(
                f"A node of the cluster has {package} {theirs}, and this machine has {own}. "
                "Install the same version on both."
            )


class Worker(tune.Trainable):
    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> Any:
        return tune.PlacementGroupFactory([{"CPU": 1, "GPU": config["gpus"]}])

    def setup(self, config: dict[str, Any]) -> None:
        self._assignment: Assignment | None = None
        self._brief: Brief | None = None
        self._runner: Runner | None = None

    def brief(self, brief: Brief) -> None:
        self._brief = brief

    def assign(self, assignment: Assignment) -> None:
        self._assignment = assignment

    def step(self) -> dict[str, Any]:
        """Run the assigned segment; the first step has none, and gets the process ready."""
        assignment, self._assignment = self._assignment, None
        try:
            return {"message": self._run(assignment) if assignment else self._get_ready()}
        except TunevizError as error:
            return {"message": error}

    def _get_ready(self) -> Hello:
        gpus = [str(id) for id in ray.get_gpu_ids()]
        os.environ.update(worker_environment(has_gpu=bool(gpus)))
        device = None
        if self.config["tensorflow"]:
            warming.import_agents()
            if self.config["compile"]:
                warming.compile_default_agent()
            device = warming.device()
        node = ray.get_runtime_context().get_node_id()
        return Hello(versions=versions(), node=node, gpus=gpus, tensorflow_device=device)

    def _run(self, assignment: Assignment) -> Outcome:
        self._runner = self._runner or self._new_runner()
        segment, states = assignment.segment, [unpack(each) for each in assignment.states]
        parent = states.pop(0) if segment.parent else None
        result, state = self._runner.run(segment, parent, states)
        if assignment.compiles:
            trim_cache(compile_cache())
        try:
            return Outcome(result, None if state is None else pack(state))
        except ValueError as error:
            return Outcome(Result(id=segment.id, error=f"The state cannot be saved: {error}"), None)

    def _new_runner(self) -> Runner:
        assert self._brief
        # On another machine the caller's folders need not exist.
        with suppress(OSError):
            os.chdir(self._brief.working_folder)
        if self._brief.code:
            sys.path += [entry for entry in self._brief.import_path if entry not in sys.path]
        return Runner(attrs.evolve(self._brief.job, **load_code(self._brief.code)))
