"""An experiment as a Trainable that trains in Tune's own actors, for a Tuner of the user's."""

import json
import math
import os
import zlib
from pathlib import Path
from typing import Any

import ray
from ray import tune

from tuneviz.cluster.environment import worker_environment
from tuneviz.cluster.scratch import compile_cache
from tuneviz.errors import TunevizError, did_you_mean
from tuneviz.problems import Problem
from tuneviz.search.events import Result, Segment, SegmentId, State
from tuneviz.search.methods.tune import METRIC, SEGMENTS, STEPS
from tuneviz.search.ranking import value_column
from tuneviz.search.seeds import Purpose, seed_at
from tuneviz.search.tune import point_of
from tuneviz.settings.space import Point
from tuneviz.study.spec.definition import ExperimentSpec
from tuneviz.study.storage.checkpoints import pack, unpack

STATE_FILE, PROGRESS_FILE = "state.npz", "progress.json"


def trainable_of(experiment: ExperimentSpec) -> Any:
    experiment = experiment.at_usual_costs(bars := experiment.load_bars())
    (problem := experiment.problem.on_bars(bars)).check()
    # The bars go through Ray's object store, since a class may carry little.
    return tune.with_parameters(
        ExperimentTrainable,
        problem=problem,
        steps=experiment.trial_steps,
        segment_steps=experiment.segment_steps,
        seed=experiment.seed,
    )


def tune_result(segment: Segment, result: Result, segment_steps: int) -> dict[str, Any]:
    """Return a segment's figures under Tune's names. A failure's score is NaN."""
    clocks = {SEGMENTS: math.ceil(segment.end_steps / segment_steps), STEPS: segment.end_steps}
    values = {value_column(place): value for place, value in enumerate(result.values)}
    # A user's trainer can give a metric any name, one of Tune's too.
    return {"metrics": result.metrics, METRIC: math.nan} | values | clocks


class ExperimentTrainable(tune.Trainable):
    """One iteration is one segment. A trial is done when its weights have had all their steps."""

    def setup(self, config: dict[str, Any], **experiment: Any) -> None:
        self._problem: Problem = experiment["problem"]
        self._steps, self._segment_steps = experiment["steps"], experiment["segment_steps"]
        self._seed = experiment["seed"]
        os.environ.update(worker_environment(compile_cache(), has_gpu=bool(ray.get_gpu_ids())))
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._point = self._point_of(new_config)
        self._state: State | None = None
        self._steps_done = 0
        return True

    def step(self) -> dict[str, Any]:
        if problem := self._problem.space.problem(self._point):
            raise TunevizError(problem)
        trial = zlib.crc32(self.trial_id.encode())
        segment = Segment(
            id=SegmentId(trial, self.iteration),
            point=self._point,
            # A copy of a finished trial trains for one more segment.
            steps=min(self._segment_steps, max(self._steps - self._steps_done, 0) or self._steps),
            seed=seed_at(self._seed, Purpose.TRAIN, trial, self.iteration),
            start_steps=self._steps_done,
        )
        result, state = self._problem.run(segment, self._state)
        if result.error is not None:
            raise TunevizError(result.error)
        self._state, self._steps_done = state, segment.end_steps
        about = {"settings": self._point, "done": segment.end_steps >= self._steps}
        return tune_result(segment, result, self._segment_steps) | about

    def save_checkpoint(self, checkpoint_dir: str) -> None:
        if self._state is not None:
            Path(checkpoint_dir, STATE_FILE).write_bytes(pack(self._state))
        progress = {"steps": self._steps_done, "settings": self._point}
        Path(checkpoint_dir, PROGRESS_FILE).write_text(json.dumps(progress))

    def load_checkpoint(self, checkpoint: str) -> None:
        space, file = self._problem.space, Path(checkpoint, STATE_FILE)
        progress = json.loads(Path(checkpoint, PROGRESS_FILE).read_text())
        self._state = unpack(file.read_bytes()) if file.exists() else None
        self._steps_done = progress["steps"]
        # The config decides all else, so that a mutation takes effect.
        fixed = {n: value for n, value in progress["settings"].items() if not space.is_mutable(n)}
        point = self._point | space.coerce(fixed)
        if space.problem(point) and self._state is not None:
            point = space.coerce(progress["settings"])  # The mutation broke a constraint.
        self._point = point

    def _point_of(self, config: dict[str, Any]) -> Point:
        space = self._problem.space
        for name in config:
            if name not in space.searched:
                raise TunevizError(
                    f"`{name}` is in Tune's config, but the experiment does not search it"
                    + did_you_mean(name, space.searched)
                )
        if missing := [name for name in space.searched if name not in config]:
            raise TunevizError(
                f"Tune's config lacks `{missing[0]}`; pass param_space=experiment.param_space()."
            )
        return point_of(space, config)
