"""The settings in the forms, as they depend on the kinds of learner, network and problem."""

import itertools
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import attrs

from tuneviz.errors import TunevizError
from tuneviz.problems import problem_class
from tuneviz.settings.distributions import Choice
from tuneviz.settings.evaluation import STARTS
from tuneviz.settings.fields import Field
from tuneviz.settings.presets import IMPLIED, PRESETS, default_search
from tuneviz.settings.schema import Schema

LEARNER = "trainer.kind"
_FOLLOWERS = LEARNER, STARTS[1]
"""Left unsaid, these would follow other settings, so even their defaults are kept."""


@attrs.frozen
class GivenSettings:
    """Unlike a `Space`, the values may be at fault, or belong to a kind that is not chosen."""

    values: dict[str, Any]
    schema: Schema
    code: Mapping[str, Any]

    def in_effect(self) -> dict[str, Any]:
        """Return those that some chosen kind reads, and what they imply."""
        given, combinations = self.values, self._kind_combinations()
        read = {
            name: value
            for name, value in given.items()
            if any(self.schema.applies(name, given | kinds) for kinds in combinations)
        }
        return self._completed(read)

    def fields(self) -> dict[str, Field]:
        found: dict[str, Field] = {}
        for kinds in self._kind_combinations():
            found = self.schema.fields_in_use(kinds) | found
        for name in self.in_effect():
            if name not in found and (field := self.schema.field(name)):
                found[name] = field
        return found

    def without_implied(self) -> dict[str, Any]:
        """Leave out what goes without saying, so that it follows the other settings."""
        implied = self._completed({n: v for n, v in self.values.items() if n not in IMPLIED})
        return {n: v for n, v in self.values.items() if n not in IMPLIED or v != implied.get(n)}

    def with_value(self, name: str, value: Any, typed: Collection[str]) -> dict[str, Any]:
        """Return the values with this one. A default is left unsaid, so the code stays short."""
        rest = attrs.evolve(self, values={n: v for n, v in self.values.items() if n != name})
        given, learner = dict(rest.values), self.values.get(LEARNER)
        has_one_default = name in self.schema.fields and len(rest._kind_combinations()) == 1
        if name in _FOLLOWERS or not has_one_default or value != rest._usual(name):
            given[name] = value
        if learner == "direct" and not name.startswith("trainer."):
            # A choice such as an LSTM, or the toy problem, needs another learner.
            others = {n: v for n, v in given.items() if not n.startswith("trainer.")}
            given[LEARNER] = self._completed(others)[LEARNER]
        kinds = learner, given.get(LEARNER)
        if kinds[0] == kinds[1] or not all(each in self.schema.kinds("trainer") for each in kinds):
            return given
        old, new = (default_search(str(kind)) for kind in kinds)
        untouched = [n for n, usual in old.items() if given.get(n) == usual and n not in typed]
        if not untouched and not old.keys() & typed:
            return given
        # The old learner's usual ranges give way to the new one's, and no others do.
        kept = {n: v for n, v in given.items() if n not in untouched}
        return kept | {n: usual for n, usual in new.items() if n not in kept and n not in typed}

    def with_preset(self, name: str, typed: Mapping[str, Any]) -> dict[str, Any]:
        """A preset replaces the search, but nothing typed, nor the problem, costs or score."""
        kinds = PRESETS[name] | {"env.kind": self.values.get("env.kind")}
        preset = {n: v for n, v in PRESETS[name].items() if self.schema.applies(n, kinds)}
        of_presets = set(itertools.chain(*PRESETS.values()))
        kept = {
            each: value
            for each, value in self.values.items()
            if each.startswith(("env.", "evaluation.")) and each not in of_presets
        }
        return attrs.evolve(self, values=preset).without_implied() | kept | dict(typed)

    def _usual(self, name: str) -> Any:
        field = self.fields().get(name) or self.schema.fields[name]
        return self.in_effect().get(name, field.default)

    def _completed(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Add what an experiment would, such as the actions that suit the learner."""
        kind = problem_class(settings, self.code)
        with suppress(TunevizError):  # which building the experiment will report
            settings = kind.completed(settings, self.code, searches=False)
        return settings

    def _kind_combinations(self) -> list[dict[str, Any]]:
        chosen = {
            name: value.values if isinstance(value, Choice) and value.values else [value]
            for name, value in self.values.items()
            if name.endswith(".kind") and name in self.schema.fields
        }
        return [
            dict(zip(chosen, each, strict=True)) for each in itertools.product(*chosen.values())
        ]
