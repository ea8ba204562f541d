"""Many members' training as one program, so that a GPU launches each operation once for all.

The learners are written for one member. `tf.vectorized_map` gives every tensor a leading member
axis, and settings become vectors.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tuneviz.envs.protocol import Params
from tuneviz.learning.loops import vectorisable
from tuneviz.learning.optimiser import Metrics, Model
from tuneviz.learning.programs import KEPT_PROGRAMS, Program

LOOP_COUNTS = ("n_updates", "n_steps", "rollout_length", "num_epochs", "skip_frame")
"""Members of one batch must agree on these."""


class Training(NamedTuple):
    """One member's call of a training program."""

    program: Program
    params: Params
    hyper: Params
    model: Model

    def run(self) -> tuple[Model, Metrics]:
        return self.program(self.params, self.hyper, self.model)


def run_together(members: Sequence[Training]) -> list[tuple[Model, Metrics]]:
    """Return what each member's `run` would, in as few calls as their programs and bars allow."""
    batches: dict[Hashable, list[int]] = defaultdict(list)
    for place, member in enumerate(members):
        shared = tf.nest.flatten(_split(member)[0])
        key = member.program, *(each.ref() if tf.is_tensor(each) else each for each in shared)
        batches[key].append(place)
    trained: dict[int, Any] = {}
    for places in batches.values():
        program, shared, own = batch_of([members[place] for place in places])
        outputs = tf.nest.map_structure(np.asarray, program(shared, own))
        for row, place in enumerate(places):
            trained[place] = tf.nest.map_structure(lambda rows: rows[row], outputs)  # noqa: B023
    return [trained[place] for place in range(len(members))]


def batch_of(members: Sequence[Training]) -> tuple[Program, Any, Any]:
    """Return the program and its two arguments: what the members share, and the rest, stacked."""
    # A few sizes serve every batch, since each size compiles anew.
    padded = [*members, *[members[0]] * ((1 << (len(members) - 1).bit_length()) - len(members))]
    own = tf.nest.map_structure(lambda *rows: np.stack(rows), *(_split(each)[1] for each in padded))
    return _vectorised(members[0].program), _split(members[0])[0], own


def _split(member: Training) -> tuple[tuple[Params, Params], tuple[Params, Params, Model]]:
    """The bars are tensors already, and are shared rather than copied."""
    both = member.params, member.hyper
    params, hyper = (
        {n: v for n, v in d.items() if n in LOOP_COUNTS or tf.is_tensor(v)} for d in both
    )
    own_params = {name: value for name, value in member.params.items() if name not in params}
    own_hyper = {name: value for name, value in member.hyper.items() if name not in hyper}
    return (params, hyper), (own_params, own_hyper, member.model)


@lru_cache(KEPT_PROGRAMS)
def _vectorised(alone: Program) -> Program:
    def train(shared: tuple[Params, Params], members: Any) -> Any:
        with vectorisable():
            return tf.vectorized_map(
                lambda own: alone.function(shared[0] | own[0], shared[1] | own[1], own[2]), members
            )

    return Program(train, compiled=True)
