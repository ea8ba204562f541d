"""A process that stays warm, and runs one segment at a time, or on a GPU one batch."""

import os
import shutil
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from importlib.metadata import version

import attrs

from tuneviz.cluster.environment import worker_environment
from tuneviz.cluster.messages import Assignment, WorkerReady, WorkerReply, WorkerSetup
from tuneviz.cluster.output import captured_output
from tuneviz.cluster.scratch import compile_cache, trim_cache
from tuneviz.envs.devices import worker_device
from tuneviz.errors import TunevizError
from tuneviz.problems import Problem
from tuneviz.search.events import Result, Segment, SegmentId, State
from tuneviz.study.spec.definition import ExperimentSpec
from tuneviz.study.storage.checkpoints import pack, unpack
from tuneviz.study.storage.own_code import load_code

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


class Worker:
    def __init__(self, *, is_actor: bool = True) -> None:
        self._is_actor = is_actor
        self._held: dict[SegmentId, State] = {}
        """The states that its latest batch ended with."""

    def prepare(self, *, tensorflow: bool, compile_default: bool, cached: bool) -> WorkerReady:
        gpus, node = [], None
        if self._is_actor:
            import ray

            gpus = [str(id) for id in ray.get_gpu_ids()]
            node = ray.get_runtime_context().get_node_id()
        self._cache = compile_cache() if cached else None
        os.environ.update(worker_environment(self._cache, has_gpu=bool(gpus), is_ours=tensorflow))
        device = worker_device() if tensorflow else None
        if compile_default:
            _compile_default_agent()
        return WorkerReady(versions=versions(), node=node, gpus=gpus, tensorflow_device=device)

    def set_up(self, setup: WorkerSetup) -> None:
        self._setup = setup

    def ping(self) -> None:
        """Sent before each segment. An answer shows that the worker was alive to receive it."""

    def run(self, assignments: Sequence[Assignment], keeps_states: bool) -> list[WorkerReply]:
        """Train the segments, as one program if there are several."""
        inputs = [
            [
                self._held[id] if packed is None else unpack(packed)
                for id, packed in zip(each.segment.inputs, each.states, strict=True)
            ]
            for each in assignments
        ]
        with captured_output() as output:
            outcomes = self._train([each.segment for each in assignments], inputs)
        if self._cache and any(result.suspect == "worker" for result, _ in outcomes):
            # If a damaged file was the cause, it would trouble every later study too.
            shutil.rmtree(self._cache, ignore_errors=True)
        elif self._cache and assignments[0].compiles:
            trim_cache(self._cache)
        self._held = {r.id: state for r, state in outcomes if keeps_states and state is not None}
        first, *others = (_reply(*outcome) for outcome in outcomes)
        return [attrs.evolve(first, output=output.getvalue()), *others]

    def time(self, segments: Sequence[Segment]) -> float | None:
        """Return the seconds that these fresh segments take once compiled; None if all fail."""
        for _ in "compiling", "compiled":
            started = time.perf_counter()
            with captured_output():
                outcomes = self._train(segments, [[] for _ in segments])
            if all(result.error for result, _ in outcomes):
                return None
        return time.perf_counter() - started

    def _train(
        self, segments: Sequence[Segment], inputs: Sequence[list[State]]
    ) -> list[tuple[Result, State | None]]:
        parents = [
            states.pop(0) if each.parent else None
            for each, states in zip(segments, inputs, strict=True)
        ]
        if len(segments) > 1:
            return self._problem.run_together(segments, parents)
        return [self._problem.run(segments[0], parents[0], inputs[0])]

    @cached_property
    def _problem(self) -> Problem:
        setup = self._setup
        os.environ.update(setup.environment)
        # On another machine the caller's folders need not exist.
        with suppress(OSError):
            os.chdir(setup.working_folder)
        if setup.code:
            sys.path += [entry for entry in setup.import_path if entry not in sys.path]
        return attrs.evolve(setup.problem, code=load_code(setup.code))


def _reply(result: Result, state: State | None) -> WorkerReply:
    try:
        return WorkerReply(result, None if state is None else pack(state))
    except ValueError as error:
        return WorkerReply(Result(id=result.id, error=f"The state cannot be saved: {error}"), None)


def _compile_default_agent() -> None:
    problem = (experiment := ExperimentSpec()).problem.on_bars(experiment.load_bars())
    problem.run(Segment(id=SegmentId(0, 0), point={}, steps=1, seed=0), None)
