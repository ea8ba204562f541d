"""The options of population based training."""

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
)
from tuneviz.settings.fields import setting
from tuneviz.settings.space import Space

MAX_POPULATION = 1024
STEP_OPTIONS = ("factor", "first_step", "last_step")
SAMPLER_OPTIONS = ("sampler", "sampler_options")


def _share(default: float | None, label: str, help: str) -> Any:
    return setting(default, label, help, low=0, high=1)


@documented("tv.PBT(population=8)")
@attrs.frozen(repr=False)
class PBT(Method):
    """Population based training: weak members copy strong ones and vary their settings."""

    kind: ClassVar[str] = "pbt"
    needs_ranges: ClassVar[bool] = True
    copies_weights: ClassVar[bool] = True
    takes_objects: ClassVar = ("sampler",)

    population: int = setting(
        8, "Population", "Members that train side by side.",
        low=1, high=MAX_POPULATION, common=True,
    )  # fmt: skip
    selection: Literal["truncation", "ttest", "elo"] = setting(
        "truncation", "Selection",
        "Who copies whom: the worst copy the best, or a member copies a rival that beats it in "
        "Welch's t-test, or one with a clearly higher Elo rating.",
        common=True,
    )  # fmt: skip
    exploration: Literal["auto", "bayes", "perturb", "noise", "resample"] = setting(
        "auto", "Exploration",
        "How copied settings change: as Optuna proposes from past gains, by a factor, by added "
        "noise, or by a new draw. 'auto' takes 'bayes', but 'perturb' under Elo or if you set "
        "one of its options.",
        common=True,
    )  # fmt: skip
    fraction: float = setting(
        0.5, "Share replaced",
        "Under truncation, this share of the members, rounded up, copy one of as many leaders.",
        low=0, high=0.5,
    )  # fmt: skip
    starters: int | None = setting(
        None, "Starters",
        "Members in the first round, of which the best go on. None takes the population.",
        low=1, high=8 * MAX_POPULATION,
    )  # fmt: skip
    smoothing: float = smoothing_option(0.3)
    burn_in_steps: int = setting(
        0, "Burn-in (steps)", "No member copies another before it has trained this long.", low=0
    )
    ready_steps: int | None = setting(
        None, "Ready after (steps)",
        "Steps between a member's chances to copy, and after a copy before it can be a parent. "
        "None takes one segment, or two under Elo.",
        low=1,
    )  # fmt: skip
    min_gap: float = setting(
        0.0, "Minimum gap", "A member copies only one whose score leads by at least this.", low=0
    )
    significance: float = _share(0.05, "Significance", "The t-test's two-sided level.")
    elo_threshold: float = setting(
        0.47, "Elo threshold", "A member copies a rival if its chance of winning is below this.",
        low=0, high=0.5,
    )  # fmt: skip
    elo_k: float = setting(
        64.0, "Elo step",
        "The most that a round can move a rating; it is shared among the member's matches.",
        positive=True, high=800,
    )  # fmt: skip
    inheritance: float | None = _share(
        None, "Inheritance",
        "Each mutable setting's chance of coming from the parent. None takes 1, or 0.5 under Elo.",
    )  # fmt: skip
    mutation_chance: float = _share(
        1.0, "Mutation chance", "Each mutable setting's chance of being explored after a copy."
    )
    resample_chance: float = _share(
        0.1,
        "Resample chance",
        "The chance that a new draw replaces a perturbation or noise. If you set it, "
        "it replaces a sampler's proposals too.",
    )
    first_step: float = _share(
        0.2, "First step", "How far the first mutations move a setting, as a share of its range."
    )
    last_step: float = _share(0.05, "Last step", "The same for the last; steps shrink evenly.")
    factor: float | None = setting(
        None, "Factor",
        "Perturb by multiplying or dividing by this, such as 1.2. None follows the steps above.",
        low=1, high=1000,
    )  # fmt: skip
    sampler: str = sampler_option()
    asynchronous: bool = setting(
        False, "Asynchronous",
        "Judge each member as soon as its result arrives. The outcome then depends on timing.",
    )  # fmt: skip
    sampler_options: Any = options_option("Sampler")

    @property
    def is_bayesian(self) -> bool:
        if self.exploration != "auto":
            return self.exploration == "bayes"
        # Gains in score say little where matches decide.
        is_usual = not self.was_set(*STEP_OPTIONS, "resample_chance") and self.selection != "elo"
        return is_usual or bool(self.was_set(*SAMPLER_OPTIONS))

    @property
    def inheritance_chance(self) -> float:
        default = 0.5 if self.selection == "elo" else 1.0
        return default if self.inheritance is None else self.inheritance

    def check(self, space: Space) -> None:
        for name in self.was_set(*(STEP_OPTIONS if self.is_bayesian else SAMPLER_OPTIONS)):
            raise TunevizError(
                f"`{name}` would have no effect: a `sampler` proposes settings under 'bayes' "
                "exploration, and steps and factors belong to 'perturb' and 'noise'."
            )
        for name in self.was_set("selection", "min_gap") if space.n_objectives > 1 else ():
            raise TunevizError(
                f"`{name}` compares one score. With several objectives leave it out, and the "
                "members on the worst fronts copy those on the best."
            )
        if self.n_trials(space) < self.population:
            raise TunevizError(f"`starters` must be at least the population, {self.population}.")
        if self.asynchronous and self.n_trials(space) > self.population:
            raise TunevizError(
                "`starters` needs a first round, which `asynchronous` does not have."
            )
        check_sampler(space, self.sampler, self.sampler_options)

    def n_trials(self, space: Space) -> int:
        return self.starters or self.population

    def planned_steps(self, space: Space, steps: int, segment_steps: int) -> int:
        surplus = self.n_trials(space) - self.population
        return self.population * steps + surplus * min(steps, segment_steps)
