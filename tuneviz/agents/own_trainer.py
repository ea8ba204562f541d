"""Segments of a trainer that the user wrote."""

import pickle
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import cloudpickle
import numpy as np

from tuneviz.agents.job import Job, Outcome, State
from tuneviz.errors import TunevizError
from tuneviz.search.events import Segment

HOOKS = {
    "apply": "settings",
    "train": "steps, rng",
    "evaluate": "",
    "get_state": "",
    "set_state": "state",
}
_PICKLED = "__pickled__"


def check_hooks(trainer: Any) -> None:
    missing = [
        f"{hook}({', '.join(filter(None, ['self', arguments]))})"
        for hook, arguments in HOOKS.items()
        if not callable(getattr(trainer, hook, None))
    ]
    if missing:
        name = getattr(trainer, "__name__", type(trainer).__name__)
        raise TunevizError(f"The trainer `{name}` lacks these hooks: {', '.join(missing)}.")


def run_own_trainer(
    job: Job, segment: Segment, state: State | None, opponents: Sequence[State]
) -> Outcome:
    def build(state: State | None) -> Any:
        assert job.trainer is not None
        trainer = job.trainer()
        check_hooks(trainer)
        if state is not None:
            trainer.set_state(_unpack(state))
        # After the state, so that nothing it holds can undo a mutation.
        trainer.apply(job.space.values(segment.point))
        return trainer

    rng = np.random.default_rng(segment.seed)
    trainer = build(state)
    reported = trainer.train(segment.steps, rng)
    trained = _pack(trainer.get_state())
    scores = trainer.evaluate()
    if scores is None:
        raise TunevizError("The trainer's `evaluate` must return a number or a list of numbers.")
    parts = np.asarray(scores, float)
    metrics = reported.items() if isinstance(reported, Mapping) else ()
    return Outcome(
        score=float(parts.mean()),
        parts=tuple(parts.ravel().tolist()) if parts.ndim else (),
        matches=tuple(_match_result(trainer.match(build(other), rng)) for other in opponents),
        metrics={str(name): float(value) for name, value in metrics if isinstance(value, Real)},
        state=trained,
    )


def _match_result(result: Any) -> float:
    if not (isinstance(result, Real | np.bool_) and 0 <= float(result) <= 1):
        raise TunevizError(
            f"The trainer's `match` returned {result!r}; use 1 for a win, 0.5 for a draw and 0 "
            "for a loss."
        )
    return float(result)


def _pack(state: Any) -> State:
    is_plain = isinstance(state, dict) and all(
        isinstance(name, str)
        and name.isidentifier()
        and type(array) is np.ndarray
        and array.dtype.kind in "biuf"
        for name, array in state.items()
    )
    if is_plain and state:
        return {name: array.copy() for name, array in state.items()}
    return {_PICKLED: np.frombuffer(cloudpickle.dumps(state), np.uint8)}


def _unpack(state: State) -> Any:
    if _PICKLED in state:
        return pickle.loads(state[_PICKLED].tobytes())
    # Arrays that came through Ray are read-only, and siblings may share them.
    return {name: array.copy() for name, array in state.items()}
