"""A search space: constants, distributions and the constraints among them."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tuneviz.errors import TunevizError, did_you_mean
from tuneviz.settings.distributions import Choice, Distribution, Int, Uniform
from tuneviz.settings.evaluation import COSTS, STARTS, Evaluation
from tuneviz.settings.fields import Field, coerce
from tuneviz.settings.schema import AGENT, Schema

if TYPE_CHECKING:
    from numpy.random import Generator

Point = dict[str, Any]
"""The values that set one segment apart from the constants, by dotted name."""

Constraint = Callable[[Mapping[str, Any]], bool]

MAX_DRAWS = 2000


class SettingsError(TunevizError):
    """Every problem with some settings, each under the name of the setting at fault."""

    def __init__(self, problems: Mapping[str, str]) -> None:
        super().__init__(problems)
        self.problems = dict(problems)

    def __str__(self) -> str:
        return "\n".join(dict.fromkeys(self.problems.values()))


class Space:
    """Checked settings. Building one reports all of their problems together."""

    def __init__(
        self,
        settings: Mapping[str, Any],
        schema: Schema = AGENT,
        constraints: Sequence[Constraint] = (),
        earlier: Mapping[str, Any] | None = None,
    ) -> None:
        """`earlier` are settings that did well before, for the first trial to start from."""
        self.schema = schema
        self.constraints = tuple(constraints)
        self.constants: dict[str, Any] = {}
        self.searched: dict[str, Distribution] = {}
        problems = {}
        # Kinds come first, since they decide which of the other settings are drawn.
        for name in sorted(settings, key=lambda name: (not name.endswith(".kind"), name)):
            try:
                self._add(name, settings[name])
            except TunevizError as error:
                problems[name] = str(error)
        self._let_validation_follow()
        if not any(name.endswith(".kind") for name in problems):
            problems = self._unused() | self._conflicts() | problems
        if problems:
            raise SettingsError(problems)
        self._pin_evaluation_costs()
        self._earlier = earlier or {}

    def field(self, name: str) -> Field:
        # Two kinds of `env` can use one name for different things.
        own = self.schema.fields_in_use(self.constants) if name.startswith("env.") else {}
        if field := own.get(name) or self.schema.field(name):
            return field
        known = self.schema.fields
        # A bare `gamma` is nearer to `model_gamma` than to any dotted name.
        by_leaf = {field.name: dotted for dotted, field in reversed(known.items())}
        hint = did_you_mean(name, known if "." in name else by_leaf)
        for leaf, dotted in by_leaf.items():
            hint = hint.replace(f"`{leaf}`", f"`{dotted}`")
        raise TunevizError(f"`{name}` is not a setting{hint}")

    def is_mutable(self, name: str) -> bool:
        return self.field(name).mutable

    def applies(self, name: str, point: Mapping[str, Any]) -> bool:
        """Whether the setting has any effect under the kinds that the point picks."""
        return self.schema.applies(name, {**self.searched, **self.constants, **point})

    def values(self, point: Mapping[str, Any]) -> dict[str, Any]:
        """Return the constants and the point's values that apply, under their general names."""
        return self.schema.in_effect({**self.constants, **point})

    def resolved(self, point: Mapping[str, Any]) -> dict[str, Any]:
        """Return `values` with a default for every other setting."""
        values = self.values(point)
        return {n: f.default for n, f in self.schema.fields_in_use(values).items()} | values

    def defaults(self) -> dict[str, Any]:
        """Return the default of each setting that was not given, by kind where kinds differ."""
        given = {self.schema.unqualify(name)[0] for name in (*self.constants, *self.searched)}
        by_kind: dict[str, dict[str, Any]] = defaultdict(dict)
        for kinds in self._kind_combinations():
            fields = self.schema.fields_in_use(self.constants | kinds)
            for name in fields.keys() - given:
                group, _, leaf = name.partition(".")
                by_kind[name][f"{group}.{kinds.get(f'{group}.kind')}.{leaf}"] = fields[name].default
        found: dict[str, Any] = {}
        for name, values in sorted(by_kind.items()):
            found |= values if len(set(values.values())) > 1 else {name: values.popitem()[1]}
        return found

    def evaluation(self) -> Evaluation:
        prefix = "evaluation."
        given = {
            name: value
            for name, value in self.constants.items()
            if name.startswith(prefix) and name in self.schema.fields
        }
        return Evaluation(**{name.removeprefix(prefix): value for name, value in given.items()})

    @property
    def n_objectives(self) -> int:
        return len(self.evaluation().metrics)

    def coerce(self, point: Mapping[str, Any]) -> Point:
        """Give each value its declared type, as after JSON; raise if one is not allowed."""
        return {
            name: coerce(name, self.field(name), float(value))
            if isinstance(self.searched.get(name), Uniform) and type(value) is int
            else coerce(name, self.field(name), value)
            for name, value in point.items()
        }

    def problem(self, point: Mapping[str, Any]) -> str | None:
        """Return why the point cannot be trained, or None if it can."""
        try:
            self.schema.build(self.values(point))
        except TunevizError as error:
            return str(error)
        resolved = self.resolved(point) if self.constraints else {}
        for place, constraint in enumerate(self.constraints, 1):
            try:
                if not constraint(resolved):
                    return f"Constraint {place} does not hold."
            except Exception as error:
                raise TunevizError(f"Constraint {place} raised {error!r} on {point}.") from error
        return None

    def draw(self, choose: Callable[[str, Distribution], Any]) -> Point:
        """Build a point, perhaps an invalid one, by asking for each setting that applies."""
        point: Point = {}
        for name, distribution in self.searched.items():
            if self.applies(name, point):
                point[name] = choose(name, distribution)
        return point

    def sample(self, rng: "Generator") -> Point:
        """Draw a valid point."""
        problems = set()
        for _ in range(MAX_DRAWS):
            point = self.draw(lambda _, distribution: distribution.sample(rng))
            if not (problem := self.problem(point)):
                return point
            problems.add(problem)
        if len(problems) > 1:
            problem = f"{problem} None of {MAX_DRAWS:,} other draws was valid either."
        raise TunevizError(problem)

    def like_earlier(self, point: Point) -> Point:
        """Return the point with those earlier settings that are within its ranges."""
        known = {n: v for n, v in self._earlier.items() if n in point and v in self.searched[n]}
        return point | known if known and self.problem(point | known) is None else point

    def extremes(self) -> list[dict[str, Any]]:
        """Return the `values` of a draw, and of that draw with each `env` range at each end."""
        from numpy.random import default_rng

        point = self.sample(default_rng(0))
        moved = [
            point | {name: value}
            for name, distribution in self.searched.items()
            if name.startswith("env.")
            for value in distribution.bounds_or_choices()
        ]
        return [self.values(each) for each in (point, *moved) if self.problem(each) is None]

    def _add(self, name: str, value: Any) -> None:
        field = self.field(name)
        if not isinstance(value, Distribution):
            self.constants[name] = coerce(name, field, value)
            return
        if problem := value.problem():
            raise TunevizError(f"`{name}`: {value} {problem}.")
        if name in self.schema.fields and (name.startswith("evaluation.") or name == "env.kind"):
            raise TunevizError(f"`{name}` cannot be searched: all trials must be scored alike.")
        if isinstance(value, Uniform) and not {float, Any} & set(field.types):
            use = "Int or Choice" if int in field.types else "Choice"
            raise TunevizError(f"`{name}` cannot take fractions; search it with {use}.")
        typed = [coerce(name, field, value) for value in value.bounds_or_choices()]
        if isinstance(value, Int) and isinstance(typed[0], float):
            raise TunevizError(f"`{name}` takes fractions; search it with Uniform or Choice.")
        self.searched[name] = value.with_values(typed) if isinstance(value, Choice) else value

    def _kind_combinations(self) -> Iterator[Point]:
        names = [name for name in self.searched if name in self.schema.fields]
        kinds = {n: self.searched[n].bounds_or_choices() for n in names if n.endswith(".kind")}
        for combination in itertools.product(*kinds.values()):
            yield dict(zip(kinds, combination, strict=True))

    def _unused(self) -> dict[str, str]:
        problems = {}
        for name in [*self.constants, *self.searched]:
            if not any(self.applies(name, kinds) for kinds in self._kind_combinations()):
                group = name.split(".")[0]
                owners = [
                    kind
                    for kind in self.schema.kinds(group)
                    if self.schema.applies(name, {f"{group}.kind": kind})
                ]
                problems[name] = (
                    f"`{name}` would have no effect: it is read when `{group}.kind` is "
                    f"{' or '.join(map(repr, owners))}, unless that kind has its own value."
                )
        return problems

    def _conflicts(self) -> dict[str, str]:
        from numpy.random import default_rng

        try:
            if self.searched:
                self.sample(default_rng(0))
            elif problem := self.problem({}):
                raise TunevizError(problem)
        except TunevizError as error:
            lines = str(error).splitlines()
            return {line.split("`")[1] if "`" in line else "constraints": line for line in lines}
        return {}

    def _let_validation_follow(self) -> None:
        """The usual share suits neither folds nor periods that are given by date."""
        if STARTS[1] in self.schema.fields and (
            self.constants.get("evaluation.folds", 1) > 1
            or any(isinstance(self.constants.get(name), str) for name in STARTS)
        ):
            self.constants.setdefault(STARTS[1], None)

    def _pin_evaluation_costs(self) -> None:
        """Fix the score's costs now, so that neither a search nor steering can lower them."""
        if self.constants.get("env.kind", "trading") != "trading":
            return
        for cost in COSTS:
            training, scoring = f"env.{cost}", f"evaluation.{cost}"
            if training in self.schema.fields and self.constants.get(scoring) is None:
                names = training, f"env.trading.{cost}"
                given = [self.constants[name] for name in names if name in self.constants]
                ranges = [self.searched[name] for name in names if name in self.searched]
                ends = [end for distribution in ranges for end in distribution.bounds_or_choices()]
                usual = given or [self.schema.fields[training].default]
                if known := [value for value in (*ends, *usual) if value is not None]:
                    self.constants[scoring] = max(known)
