"""What the forms hold: an experiment that may not be valid yet."""

import threading
from collections.abc import Callable, Generator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import attrs
import pandas as pd

from tuneviz.api import Experiment
from tuneviz.errors import TunevizError
from tuneviz.market.basket import is_basket
from tuneviz.problems import Problem, problem_class
from tuneviz.problems.warm_start import WarmStart
from tuneviz.search.methods import METHODS
from tuneviz.settings.evaluation import STARTS
from tuneviz.settings.fields import Field, fields_of
from tuneviz.settings.periods import Periods
from tuneviz.settings.resources import Resources
from tuneviz.settings.space import SettingsError, Space
from tuneviz.study.spec.file import AbsentCode
from tuneviz.widgets.components.entry import Entry, Unreadable
from tuneviz.widgets.components.labels import in_labels
from tuneviz.widgets.components.search_modes import FIXED, options_of
from tuneviz.widgets.state import checks
from tuneviz.widgets.state.bar_source import BarSource
from tuneviz.widgets.state.checks import Key, Problems
from tuneviz.widgets.state.given_settings import GivenSettings
from tuneviz.widgets.state.sections import DEMO, GIVEN_AGENT, SECTIONS, Budget


class Draft:
    """Values are kept by section, and checked after every change.

    The sections are "settings" and those of `SECTIONS`.
    `experiment` is None while there are `problems`, which are keyed by section and name.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        """Where its studies go."""
        self.lock = threading.RLock()
        """Held for each change, since clicks and changed files arrive on different threads."""
        self.listeners: list[Callable[[], None]] = []
        self.on_reading: Callable[[], None] = lambda: None
        """Called before bars are read, which can take long."""
        self.values: dict[str, dict[str, Any]] = {name: {} for name in ("settings", *SECTIONS)}
        self.entries: dict[Key, Entry] = {}
        """What was typed for some of the values."""
        self.experiment: Experiment | None = None
        self.problems: Problems = {}
        self._source: BarSource | None = None
        self._warm_start: tuple[str, WarmStart | None] = "", None
        self._n_open_changes = 0

    @contextmanager
    def changing(self, *, data: bool = False) -> Generator[None]:
        """Check the draft and tell its listeners, once the outermost such block ends."""
        with self.lock:
            self._n_open_changes += 1
            try:
                yield
            finally:
                self._n_open_changes -= 1
                if data:
                    self._source = None
            if not self._n_open_changes:
                self.problems, self.experiment = self._checked()
                for listener in self.listeners:
                    listener()

    def load(self, experiment: Experiment, origin: Path | None = None) -> None:
        """Fill the forms. `origin` is the study or the file that the experiment came from."""
        if experiment.method.kind not in METHODS:
            raise TunevizError(f"The app runs {', '.join(METHODS)}, not {experiment.method.kind}.")
        with self.changing(data=True):
            self.base, self.origin = experiment, origin
            """`base` supplies what forms cannot hold, such as the user's own code."""
            self.schema = experiment.space.schema
            self.data, self.method = experiment.data, experiment.method.kind
            self.entries = {key: e for key, e in self.entries.items() if key[0] == "resources"}
            self.values |= {
                "settings": self._given(experiment.settings).without_implied(),
                "reading": dict(experiment.data_options),
                "start": {"start_from": _source_of(experiment)} if experiment.start_from else {},
                "budget": {name: getattr(experiment, name) for name in fields_of(Budget)},
                self.method: attrs.asdict(experiment.method, recurse=False),
            }

    def set_data(self, data: Any) -> None:
        """Change the data. Other bars get the usual budget, if the demo's was left as it was."""
        with self.changing(data=True):
            budget = self.values["budget"]
            held = {"data": self.data if isinstance(self.data, str) else None, **budget}
            if all(held.get(name) == value for name, value in DEMO.items()):
                del budget["steps"], budget["segment_steps"]
            self.data = data

    def follow_files(self) -> bool:
        """Read the bars again if their files have changed, and return whether they had."""
        if not (self._source and self._source.is_stale):
            return False
        with self.changing(data=True):
            return True

    def set_method(self, kind: str) -> None:
        with self.changing():
            self.method = kind

    def set_settings(self, settings: dict[str, Any]) -> None:
        with self.changing():
            self.values["settings"] = self._given(settings).without_implied()

    def with_preset(self, name: str) -> dict[str, Any]:
        typed = {each: self.get("settings", each) for each in self.typed_settings()}
        return self._given().with_preset(name, typed)

    def set(self, section: str, name: str, value: Any) -> None:
        """Store a value, or forget it if it is the default."""
        with self.changing(data=section == "reading"):
            if section == "settings":
                self.values[section] = self._given().with_value(name, value, self.typed_settings())
            elif value == self.fields(section)[name].default:
                self.values[section].pop(name, None)
            else:
                self.values[section][name] = value

    def enter(self, section: str, name: str, entry: Entry) -> None:
        """Store what was typed, and the value that it makes."""
        with self.changing():
            self.entries[section, name] = entry
            if (
                entry.mode == FIXED
                and not entry.texts["value"].strip()
                and name in self.schema.fields
            ):
                self.values[section].pop(name, None)
            else:
                self.set(section, name, entry.value(self.field(section, name)))

    def entry(self, section: str, name: str, field: Field) -> Entry:
        """Return the value as it was typed, or else as it is usually spelled."""
        typed = self.entries.get((section, name))
        value = self.get(section, name, field)
        if typed and typed.value(field) == value:
            return typed
        spelled = Entry.of(field, value)
        return Entry(spelled.mode, (typed.texts if typed else {}) | spelled.texts)

    def typed_settings(self) -> list[str]:
        """Return the names of the settings whose values were typed, and not picked or implied."""
        return [
            name
            for (section, name), entry in self.entries.items()
            if section == "settings" and not name.endswith(".kind")
            if entry.value(field := self.field(section, name)) == self.get(section, name, field)
            if entry.mode != FIXED or (entry.texts.get("value") and not options_of(field))
        ]

    def field(self, section: str, name: str) -> Field:
        """Return a field, even one that waits for another kind."""
        field = self.fields(section).get(name) or self.schema.field(name)
        assert field, name
        return field

    def problem(self, section: str, name: str = "") -> str:
        """Return what is wrong there, in the labels that are on screen."""
        text = self.problems.get((section, name))
        return self.in_labels(text) if text else ""

    def in_labels(self, text: str) -> str:
        fields = dict(self.schema.fields)
        for each in "reading", "resources", "start", "budget", self.method, "settings":
            fields |= self.fields(each)
        return in_labels(text, fields)

    def get(self, section: str, name: str, field: Field | None = None) -> Any:
        if name in self.values[section]:
            return self.values[section][name]
        implied = self.settings() if section == "settings" else {}
        return implied.get(name, (field or self.field(section, name)).default)

    def fields(self, section: str) -> dict[str, Field]:
        return self._given().fields() if section == "settings" else fields_of(SECTIONS[section])

    def settings(self) -> dict[str, Any]:
        """Return the settings that some chosen kind reads. The rest wait for theirs."""
        return self._given().in_effect()

    def is_searched(self, name: str) -> bool:
        return self.entry("settings", name, self.field("settings", name)).mode != FIXED

    def options(self) -> list[str]:
        """Return the method's options that have an effect. The rest wait for theirs."""
        method = METHODS[self.method]()
        for name, value in self.values[self.method].items():
            with suppress(TunevizError):  # which the check of that value will report
                if not isinstance(value, Unreadable):
                    method = attrs.evolve(method, **{name: value})
        return [name for name in self.fields(self.method) if method.applies(name)]

    def resources(self) -> dict[str, Any]:
        fields = fields_of(Resources)
        return {n: fields[n].coerce(value) for n, value in self.values["resources"].items()}

    @property
    def problem_class(self) -> type[Problem]:
        return problem_class(self.values["settings"], self.base.code)

    @property
    def needs_bars(self) -> bool:
        return self.problem_class.needs_bars

    @property
    def is_basket(self) -> bool:
        with suppress(TunevizError):
            return self.needs_bars and is_basket(self.bars())
        return False

    @property
    def lacks_code(self) -> bool:
        """Whether it stands in for a study's own code, which is loaded only to start."""
        code = [*self.base.code.values(), *self.base.features.values()]
        metrics = self.base.space.evaluation().metrics
        return (
            any(isinstance(each, AbsentCode) for each in code)
            or any(metric.is_own and metric.name not in self.base.metrics for metric in metrics)
            or any(each is None for each in self.base.method.own_code.values())
        )

    def bars(self) -> pd.DataFrame:
        if self._source is None:
            self.on_reading()
            features = {} if self.lacks_code else self.base.features
            self._source = BarSource(self.data, self.values["reading"], features)
        return self._source.bars()

    def periods(self) -> Periods:
        names = *STARTS, "evaluation.gap", "evaluation.folds"
        given = {name: value for name, value in self.values["settings"].items() if name in names}
        if any(isinstance(value, Unreadable) for value in given.values()):
            raise TunevizError("The periods cannot be read.")
        return Space(given, self.schema).evaluation().periods(self.bars())

    def _given(self, values: Mapping[str, Any] | None = None) -> GivenSettings:
        values = self.values["settings"] if values is None else values
        return GivenSettings(dict(values), self.schema, self.base.code)

    def _checked(self) -> tuple[Problems, Experiment | None]:
        settings, problems = self.settings(), checks.folder_problems(self.folder)
        sections = self.method, "budget", "start", "resources", "reading"
        for section in sections:
            problems |= checks.value_problems(
                section, self._in_effect(section), self.fields(section)
            )
        problems |= checks.value_problems("settings", settings, {})
        try:
            readable = {n: v for n, v in settings.items() if ("settings", n) not in problems}
            Space(readable, self.schema, self.base.constraints)
        except SettingsError as error:
            problems = {("settings", n): text for n, text in error.problems.items()} | problems
        keys = [(each, name) for each in (*sections, "settings") for name in self.fields(each)]
        bars, experiment, place = None, None, ("data", "")
        try:
            if self.needs_bars and not any(each == "reading" for each, _ in problems):
                bars = self.bars()
            if not problems:
                if bars is not None:
                    self.periods()
                place = "start", "start_from"
                start = self._start_from()
                place = "method", ""
                experiment = self._build(start)
                problems = checks.pointless(experiment.method, settings)
            if experiment and not (problems or self.lacks_code):
                place = "data", ""
                checks.check_on_bars(experiment, bars)
        except TunevizError as error:
            problems |= checks.filed(error, keys, place)
        return problems, None if problems else experiment

    def _in_effect(self, section: str) -> dict[str, Any]:
        names = self.options() if section == self.method else self.values[section]
        return {name: value for name, value in self.values[section].items() if name in names}

    def _start_from(self) -> WarmStart | None:
        """Read the earlier weights, once for each folder that is typed."""
        if not (folder := self.get("start", "start_from")) or not self.problem_class.makes_agents:
            return None
        if folder == _source_of(self.base):
            return self.base.start_from
        if folder != self._warm_start[0]:
            self._warm_start = folder, Experiment(start_from=folder).start_from
        return self._warm_start[1]

    def _build(self, start: WarmStart | None) -> Experiment:
        return attrs.evolve(
            self.base,
            start_from=start,
            data=self.data,
            data_options=dict(self.values["reading"]),
            settings=self.settings(),
            method=METHODS[self.method](**self._in_effect(self.method)),
            **attrs.asdict(Budget(**self.values["budget"])),
        )


def _source_of(experiment: Experiment) -> str | None:
    return (experiment.start_from.source or GIVEN_AGENT) if experiment.start_from else None
