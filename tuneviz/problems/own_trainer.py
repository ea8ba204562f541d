"""A trainer that the user wrote."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from tuneviz.environ import PrivateValues
from tuneviz.errors import TunevizError
from tuneviz.problems.problem import Code, Problem
from tuneviz.search.events import Scorecard, Segment, State
from tuneviz.settings.distributions import plain
from tuneviz.settings.schema import Schema, own_trainer
from tuneviz.trust import STAMP, pickle_code, unpickle_code

HOOKS = {
    "apply": "settings",
    "train": "steps, rng",
    "evaluate": "",
    "get_state": "",
    "set_state": "state",
}
_PICKLED = "__pickled__"


class OwnTrainerProblem(Problem):
    subject = "your trainer"
    roles = ("trainer",)

    @classmethod
    def claims(cls, settings: Mapping[str, Any], code: Code) -> bool:
        return "trainer" in code

    @classmethod
    def schema(cls, code: Code) -> Schema:
        return own_trainer(tuple(getattr(code["trainer"], "immutable_settings", ())))

    def check(self) -> None:
        if isinstance(self.code["trainer"], type):
            _check_hooks(self.code["trainer"])

    def train_and_score(
        self, segment: Segment, state: State | None, opponents: Sequence[State]
    ) -> tuple[Scorecard, State]:
        import numpy as np

        def build(state: State | None) -> Any:
            trainer = self.code["trainer"]()
            _check_hooks(trainer)
            if state is not None:
                trainer.set_state(_unpack(state))
            # After the state, so that nothing it holds can undo a mutation.
            trainer.apply(self.space.values(segment.point))
            return trainer

        rng = np.random.default_rng(segment.seed)
        trainer = build(state)
        reported = trainer.train(segment.steps, rng)
        trained = _pack(trainer.get_state())
        if (scores := trainer.evaluate()) is None:
            raise TunevizError(
                "The trainer's `evaluate` must return a number or a list of numbers."
            )
        subscores = np.asarray(scores, float)
        return Scorecard(
            score=float(subscores.mean()),
            subscores=tuple(subscores.ravel().tolist()) if subscores.ndim else (),
            matches=tuple(_match_result(trainer.match(build(other), rng)) for other in opponents),
            metrics=_metrics(reported),
        ), trained


def _check_hooks(trainer: Any) -> None:
    missing = [
        f"{hook}({', '.join(filter(None, ['self', arguments]))})"
        for hook, arguments in HOOKS.items()
        if not callable(getattr(trainer, hook, None))
    ]
    if missing:
        name = getattr(trainer, "__name__", type(trainer).__name__)
        raise TunevizError(f"The trainer `{name}` lacks these hooks: {', '.join(missing)}.")


def _metrics(reported: Any) -> dict[str, float]:
    """Keep whatever is one number, in any library's array too."""
    return {
        str(name): float(value)
        for name, value in (reported.items() if isinstance(reported, Mapping) else ())
        if hasattr(value, "__float__")
        and not isinstance(plain(value), str | tuple | complex)
        and not tuple(getattr(value, "shape", ()))
    }


def _match_result(result: Any) -> float:
    if not (isinstance(plain(result), Real) and 0 <= float(result) <= 1):
        raise TunevizError(
            f"The trainer's `match` returned {result!r}; use 1 for a win, 0.5 for a draw and 0 "
            "for a loss."
        )
    return float(result)


def _pack(state: Any) -> State:
    import cloudpickle
    import numpy as np

    is_plain = isinstance(state, dict) and all(
        isinstance(name, str)
        and name.isidentifier()
        and type(array) is np.ndarray
        and array.dtype.kind in "biuf"
        for name, array in state.items()
    )
    if is_plain and state:
        return {name: array.copy() for name, array in state.items()}
    pickled = cloudpickle.dumps(state) + STAMP
    # Looking at each object is slow, so it is done only where there is something to find.
    if PrivateValues().are_in(pickled):
        pickled = pickle_code(state, "The trainer's state")
    return {_PICKLED: np.frombuffer(pickled, np.uint8)}


def _unpack(state: State) -> Any:
    if _PICKLED in state:
        return unpickle_code(state[_PICKLED].tobytes())
    # Arrays that came through Ray are read-only, and siblings may share them.
    return {name: array.copy() for name, array in state.items()}
