"""How a member's settings change when it copies another."""

import math
from collections.abc import Callable
from typing import Any

from numpy.random import Generator

from tuneviz.search.events import Change
from tuneviz.search.methods import PBT
from tuneviz.search.trials import value_in_use
from tuneviz.settings.distributions import Choice, Distribution, Int, Uniform
from tuneviz.settings.space import Point, Space

MAX_TRIES = 50
NEAREST_DISCOUNT_SHARE = 0.01
"""Where a range of discounts reaches 1, its log scale ends at this share of the range."""


def offspring(
    space: Space,
    method: PBT,
    own: Point,
    parent: Point,
    progress: float,
    rng: Generator,
    propose: Callable[[Point], Point] | None = None,
) -> tuple[Point, tuple[Change, ...]]:
    """Return the valid point of a member that takes its parent's weights, and what changed.

    `progress` runs from 0 to 1 over the study. `propose` completes a point from the settings
    that must stay, and is used by 'bayes' exploration.
    """
    step = method.first_step + progress * (method.last_step - method.first_step)
    for _ in range(MAX_TRIES):
        start = crossover(space, own, parent, method.inheritance_chance, rng)
        names = [
            name
            for name in space.searched
            if name in start and space.is_mutable(name) and rng.random() < method.mutation_chance
        ]
        if propose and names:
            point = start | propose({n: value for n, value in start.items() if n not in names})
            operations = dict.fromkeys(names, "bayes")
            for name in names if method.was_set("resample_chance") else ():
                if rng.random() < method.resample_chance:
                    point[name], operations[name] = space.searched[name].sample(rng), "resample"
        else:
            point, operations = dict(start), {}
            for name in names:
                point[name], operations[name] = _mutate(space, method, name, start[name], step, rng)
        if space.problem(point) is None:
            break
    else:
        point, start, operations = parent, parent, {}
    return point, changes_between(space, own, start, point, operations)


def crossover(space: Space, own: Point, parent: Point, chance: float, rng: Generator) -> Point:
    """Take each mutable setting from the parent by its own coin, and the others always."""
    return {
        name: own[name] if name in own and space.is_mutable(name) and rng.random() >= chance else v
        for name, v in parent.items()
    }


def perturb(
    distribution: Uniform | Int,
    value: float,
    sign: int,
    step: float,
    *,
    factor: float | None = None,
    discount: bool = False,
) -> Any:
    """Multiply or divide by `factor`, or else move `step` of the way across the range.

    Across the range means by ratios where it is positive, and by differences where it is not.
    A discount's distance from 1 is what moves.
    """
    low, high = distribution.bounds_or_choices()
    value = distribution.nearest(value)
    if discount:
        nearest = 1 - high or (1 - low) * NEAREST_DISCOUNT_SHARE
        ratio = factor or ((1 - low) / nearest) ** step
        moved = 1 - max(1 - value, nearest) * ratio**-sign
    elif factor or low > 0:
        moved = value * (factor or (high / low) ** step) ** sign
    else:
        moved = value + sign * step * (high - low)
    if isinstance(distribution, Int) and abs(moved - value) < distribution.step:
        moved = value + math.copysign(distribution.step, moved - value or sign)
    return distribution.nearest(moved)


def add_noise(distribution: Uniform | Int, value: float, shift: float) -> Any:
    """Move by `shift`, a share of the range on its own scale; an integer moves at least a step."""
    value = distribution.nearest(value)
    moved = distribution.from_unit(distribution.to_unit(value) + shift)  # type: ignore[arg-type]
    if isinstance(distribution, Int) and moved == value:
        return distribution.nearest(value + math.copysign(distribution.step, shift))
    return moved


def next_choice(choice: Choice, value: Any, rng: Generator) -> Any:
    """Step to a neighbour among numbers; among other values, jump to any other."""
    options = [each for each in choice.values if each != value]
    if choice.ordered and value in choice:
        ordered = sorted(choice.values)
        place = ordered.index(value)
        options = ordered[max(place - 1, 0) : place] + ordered[place + 1 : place + 2]
    return options[rng.integers(len(options))] if options else value


def _mutate(
    space: Space, method: PBT, name: str, value: Any, step: float, rng: Generator
) -> tuple[Any, str]:
    distribution = space.searched[name]
    if (
        method.exploration == "resample"
        or rng.random() < method.resample_chance
        or not _can_move(distribution, value)
    ):
        return distribution.sample(rng), "resample"
    if isinstance(distribution, Choice):
        return next_choice(distribution, value, rng), "perturb"
    if method.exploration == "noise":
        return add_noise(distribution, value, float(rng.normal(0, step))), "noise"
    sign = 1 if rng.random() < 0.5 else -1
    discount = space.field(name).discount
    moved = perturb(distribution, value, sign, step, factor=method.factor, discount=discount)
    return moved, "perturb"


def _can_move(distribution: Distribution, value: Any) -> bool:
    # An edit by hand can put None or text where a range of numbers is searched.
    return isinstance(distribution, Choice) or isinstance(value, int | float)


def changes_between(
    space: Space, own: Point, start: Point, point: Point, operations: dict[str, str]
) -> tuple[Change, ...]:
    """Say how a trial got from its `own` point, by way of the `start` that it copied, to this."""
    changes = []
    for name, new in point.items():
        old = value_in_use(space, name, own)
        if new != start[name]:
            changes.append(Change(name, old, new, operations[name], start[name]))
        elif new != old:
            changes.append(Change(name, old, new, "inherit", new))
    return tuple(changes)
