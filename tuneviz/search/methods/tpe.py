"""The options of a search by Optuna."""

import math
from typing import Any, ClassVar, Literal

import attrs

from tuneviz.errors import TunevizError
from tuneviz.search.methods.base import (
    Method,
    check_sampler,
    documented,
    options_option,
    sampler_option,
    smoothing_option,
    trials_option,
)
from tuneviz.settings.fields import setting
from tuneviz.settings.space import Space


@documented("tv.TPE(trials=30)")
@attrs.frozen(repr=False)
class TPE(Method):
    """Optuna proposes settings from the results so far, and weak trials stop early."""

    kind: ClassVar[str] = "tpe"
    needs_ranges: ClassVar[bool] = True
    takes_objects: ClassVar = ("sampler", "pruner")

    trials: int = trials_option(30)
    prune: bool = setting(
        True, "Stop weak trials", "Whether trials that trail their peers stop early.", common=True
    )
    grace: float = setting(
        0.1, "Grace", "The share of its steps that every trial gets, in whole segments.",
        low=0, high=1,
    )  # fmt: skip
    reduction: int = setting(
        3, "Reduction",
        "At each comparison one trial in this many goes on, to this many times the steps.",
        low=2, high=100,
    )  # fmt: skip
    smoothing: float = smoothing_option(0.3)
    startup_trials: int | None = setting(
        None, "Start-up trials",
        "Results to gather at random first. None takes a quarter of the trials, at most 10.",
        low=1,
    )  # fmt: skip
    sampler: str = sampler_option()
    sampler_options: Any = options_option("Sampler")
    pruner: str | None = setting(
        None, "Pruner",
        "The Optuna pruner that stops weak trials: a name, such as 'median', or the object. Its "
        "steps are segments. None takes the successive halving of the options above.",
    )  # fmt: skip
    pruner_options: Any = options_option("Pruner")
    sampler_sees: Literal["trials", "rungs"] = setting(
        "trials", "The sampler sees",
        "Each trial once, with its curve, or each score at a comparison as a finished trial. "
        "Under 'rungs' the sampler also draws the start-up trials itself.",
    )  # fmt: skip

    @property
    def n_startup(self) -> int:
        return self.startup_trials or min(10, math.ceil(self.trials / 4))

    def check(self, space: Space) -> None:
        if self.startup_trials and self.startup_trials >= self.trials:
            raise TunevizError(
                f"With {self.startup_trials} `startup_trials`, all {self.trials} trials would be "
                "random; lower it, or use tv.Random()."
            )
        for name in self.was_set(*self._options()):
            if not self.applies(name):
                pruner = "with" if self.pruner else "without"
                raise TunevizError(f"`{name}` would have no effect {pruner} a `pruner`.")
        check_sampler(space, self.sampler, self.sampler_options)
        if self.pruner:
            from tuneviz.search.optuna_objects import check_pruner  # Optuna is slow to import.

            check_pruner(space, self.pruner, self.pruner_options)

    def applies(self, name: str) -> bool:
        if self.pruner:
            return name not in ("prune", "grace", "reduction", "smoothing", "sampler_sees")
        return name != "pruner_options"

    def n_trials(self, space: Space) -> int:
        return self.trials

    def rungs(self, steps: int, segment_steps: int) -> list[int]:
        """Return the steps at which trials are compared."""
        total = math.ceil(steps / segment_steps)
        rungs: list[int] = []
        segments = max(1, round(self.grace * total))
        halves = self.prune and not self.pruner
        # After the first comparison, one in the second half would save too little.
        while halves and segments < total and (not rungs or 2 * segments <= total):
            rungs.append(segments * segment_steps)
            segments *= self.reduction
        return rungs

    def survivors(self, n_trials: int) -> int:
        return math.ceil(n_trials / self.reduction)

    def planned_steps(self, space: Space, steps: int, segment_steps: int) -> int:
        total, n_trials, start = 0, self.trials, 0
        for end in *self.rungs(steps, segment_steps), steps:
            total += n_trials * (end - start)
            n_trials, start = self.survivors(n_trials), end
        return total
