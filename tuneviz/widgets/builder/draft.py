"""What the forms hold: an experiment that may not be valid yet."""

import itertools
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import attrs
import pandas as pd

from tuneviz.api import Experiment
from tuneviz.errors import TunevizError
from tuneviz.market.reading import read_bars
from tuneviz.problems import problem_class
from tuneviz.search.methods import METHODS
from tuneviz.settings.distributions import Choice
from tuneviz.settings.evaluation import Evaluation
from tuneviz.settings.fields import Field, coerce, fields_of, setting
from tuneviz.settings.periods import Periods
from tuneviz.settings.presets import IMPLIED, default_search
from tuneviz.settings.reading import ReadingOptions
from tuneviz.settings.resources import Resources
from tuneviz.settings.space import SettingsError, Space
from tuneviz.study.process import machine
from tuneviz.widgets.components.typed_text import Unreadable

_USUAL = attrs.fields(Experiment)

DEMO: dict[str, Any] = {"data": "sample:trends", "steps": 122_880, "segment_steps": 5120}
"""The sample is mostly learned within one usual segment, so shorter ones show the climb."""


@attrs.frozen
class Budget:
    steps: int = setting(
        _USUAL.steps.default, "Steps per trial", "How long each trial trains.", low=1
    )
    segment_steps: int = setting(
        _USUAL.segment_steps.default, "Steps per segment",
        "Training from one score to the next, and so between PBT's rounds.", low=1,
    )  # fmt: skip
    seed: int = setting(_USUAL.seed.default, "Seed", "The same seed gives the same study.", low=0)


_CLASSES: dict[str, type] = {
    "reading": ReadingOptions,
    "budget": Budget,
    "resources": Resources,
    **METHODS,
}


class Draft:
    """Values are kept by section, and checked after every change.

    The sections are "settings", "reading", "budget", "resources" and each kind of method.
    `experiment` is None while there are `problems`, which are keyed by section and name.
    """

    def __init__(self, experiment: Experiment) -> None:
        self.listeners: list[Callable[[], None]] = []
        self.values: dict[str, dict[str, Any]] = {name: {} for name in ("resources", *METHODS)}
        self.experiment: Experiment | None = None
        self.problems: dict[tuple[str, str], str] = {}
        self.load(experiment)

    def load(self, experiment: Experiment) -> None:
        if experiment.method.kind not in METHODS:
            raise TunevizError(f"The app runs {', '.join(METHODS)}, not {experiment.method.kind}.")
        self.base = experiment
        """Supplies what forms cannot hold, such as the user's own code."""
        self.schema = experiment.space.schema
        self.method = experiment.method.kind
        self.values |= {
            "settings": self._without_implied(experiment.settings),
            "reading": dict(experiment.data_options),
            "budget": {name: getattr(experiment, name) for name in fields_of(Budget)},
            self.method: attrs.asdict(experiment.method, recurse=False),
        }
        self._use(experiment.data)

    def set_data(self, data: Any) -> None:
        """Change the data. Other bars get the usual budget, if the demo's was left as it was."""
        budget = self.values["budget"]
        is_demo = (
            isinstance(self.data, str) and DEMO.items() <= {"data": self.data, **budget}.items()
        )
        if is_demo:
            del budget["steps"], budget["segment_steps"]
        self._use(data)

    def _use(self, data: Any) -> None:
        self.data = data
        self._bars: pd.DataFrame | TunevizError | None = None
        self._changed()

    def set_method(self, kind: str) -> None:
        self.method = kind
        self._changed()

    def set_settings(self, settings: dict[str, Any]) -> None:
        self.values["settings"] = self._without_implied(settings)
        self._changed()

    def set(self, section: str, name: str, value: Any) -> None:
        """Store a value; a setting's default is left unsaid, so that the code stays short."""
        if section == "settings":
            self._set_setting(name, value)
        elif value == self.fields(section)[name].default:
            self.values[section].pop(name, None)
        else:
            self.values[section][name] = value
        if section == "reading":
            self._bars = None
        self._changed()

    def get(self, section: str, name: str) -> Any:
        values = self.settings() if section == "settings" else {}
        return (values | self.values[section]).get(name, self.fields(section)[name].default)

    def fields(self, section: str) -> dict[str, Field]:
        if section != "settings":
            return fields_of(_CLASSES[section])
        found: dict[str, Field] = {}
        for kinds in self._kind_combinations():
            found = self.schema.fields_in_use(kinds) | found
        for name in self.settings():
            if name not in found and (field := self.schema.field(name)):
                found[name] = field
        return found

    def settings(self) -> dict[str, Any]:
        """Return the settings that some chosen kind reads. The rest wait for theirs."""
        given, combinations = self.values["settings"], self._kind_combinations()
        read = {
            name: value
            for name, value in given.items()
            if any(self.schema.applies(name, given | kinds) for kinds in combinations)
        }
        return self._completed(read)

    def resources(self) -> dict[str, Any]:
        fields = fields_of(Resources)
        return {n: fields[n].coerce(value) for n, value in self.values["resources"].items()}

    @property
    def needs_bars(self) -> bool:
        return problem_class(self.values["settings"], self.base.code).needs_bars

    def bars(self) -> pd.DataFrame:
        """Read the data, once for each change to it or to its options."""
        if self._bars is None:
            try:
                if self.data is None:
                    raise TunevizError("Choose a sample or a file of bars.")
                self._bars = read_bars(self.data, **self.values["reading"])
            except TunevizError as error:
                self._bars = error
        if isinstance(self._bars, TunevizError):
            raise self._bars
        return self._bars

    def periods(self) -> Periods:
        names = "train_start", "validation_start", "test_start", "gap"
        fields = fields_of(Evaluation)
        values = {n: fields[n].coerce(self.get("settings", f"evaluation.{n}")) for n in names}
        return Evaluation(**values).periods(self.bars())

    def _set_setting(self, name: str, value: Any) -> None:
        given, learner = self.values["settings"], self.values["settings"].get("trainer.kind")
        given.pop(name, None)
        has_one_default = name in self.schema.fields and len(self._kind_combinations()) == 1
        if name == "trainer.kind" or not has_one_default or value != self.get("settings", name):
            given[name] = value
        if learner == "direct" and not name.startswith("trainer."):
            # A choice such as an LSTM, or the toy problem, needs another learner.
            others = {n: v for n, v in given.items() if not n.startswith("trainer.")}
            given["trainer.kind"] = self._completed(others)["trainer.kind"]
        kinds = learner, self.values["settings"].get("trainer.kind")
        if kinds[0] != kinds[1] and all(kind in self.schema.kinds("trainer") for kind in kinds):
            old, new = (default_search(str(kind)) for kind in kinds)
            if all(given.get(each) == usual for each, usual in old.items()):
                self.values["settings"] = {n: v for n, v in given.items() if n not in old} | new

    def _completed(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Add what an experiment would, such as the actions that suit the learner."""
        kind = problem_class(settings, code := self.base.code)
        with suppress(TunevizError):  # which building the experiment will report
            settings = kind.completed(settings, code, searches=False)
        return settings

    def _without_implied(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Leave out what goes without saying, so that it follows the other settings."""
        implied = self._completed({n: v for n, v in settings.items() if n not in IMPLIED})
        return {n: v for n, v in settings.items() if n not in IMPLIED or v != implied.get(n)}

    def _kind_combinations(self) -> list[dict[str, Any]]:
        chosen = {
            name: value.values if isinstance(value, Choice) and value.values else [value]
            for name, value in self.values["settings"].items()
            if name.endswith(".kind") and name in self.schema.fields
        }
        return [
            dict(zip(chosen, each, strict=True)) for each in itertools.product(*chosen.values())
        ]

    def _changed(self) -> None:
        self.problems, self.experiment = self._field_problems(), None
        try:
            if self.needs_bars:
                self.bars()
                if not self.problems:
                    self.periods()
        except TunevizError as error:
            self.problems["data", ""] = str(error)
        try:
            self.experiment = None if self.problems else self._build()
        except TunevizError as error:
            self.problems["method", ""] = str(error)
        for listener in self.listeners:
            listener()

    def _field_problems(self) -> dict[tuple[str, str], str]:
        problems, settings = {}, self.settings()
        for name, value in list(settings.items()):
            if isinstance(value, Unreadable):
                problems["settings", name] = settings.pop(name).problem
        try:
            Space(settings, self.schema, self.base.constraints)
        except SettingsError as error:
            problems |= {("settings", name): text for name, text in error.problems.items()}
        for section in self.method, "budget", "resources":
            for name, value in self.values[section].items():
                try:
                    if (field := self.fields(section)[name]).type is not Any:
                        coerce(name, field, value)
                    if section == "resources":
                        machine.checked_resources(Resources(**{name: value}))
                except TunevizError as error:
                    problems[section, name] = str(error)
        return problems

    def _build(self) -> Experiment:
        return attrs.evolve(
            self.base,
            data=self.data,
            data_options=dict(self.values["reading"]),
            settings=self.settings(),
            method=METHODS[self.method](**self.values[self.method]),
            **attrs.asdict(Budget(**self.values["budget"])),
        )
