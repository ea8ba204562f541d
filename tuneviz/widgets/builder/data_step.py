"""The first step: which bars, and how they are split."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ipywidgets

from tuneviz.errors import TunevizError
from tuneviz.market.reading import describe_bars
from tuneviz.market.samples import SAMPLES
from tuneviz.settings.env import Broker
from tuneviz.settings.fields import Field
from tuneviz.widgets.builder.basket_row import BasketRow, basket_files
from tuneviz.widgets.builder.form import Form
from tuneviz.widgets.builder.nearby_files import bar_files
from tuneviz.widgets.builder.period_rows import PeriodRows
from tuneviz.widgets.builder.upload import Upload
from tuneviz.widgets.components.parts import Note, card, column, make, on_edit, plain, row, show_if
from tuneviz.widgets.live_chart import LiveChart
from tuneviz.widgets.state.draft import Draft

if TYPE_CHECKING:
    from tuneviz.views.figure import Figure

_GIVEN, _BASKET = "The data passed from Python", "A basket, with a file for each asset"
ON_DATA_STEP = ("env.commission", "env.spread")
"""The settings that belong with the bars."""


class DataStep(ipywidgets.Box):
    def __init__(self, draft: Draft) -> None:
        self._draft, self._showing = draft, False
        self._given: Any = None
        self._described: tuple[Any, str] = None, ""
        self._files = bar_files()
        self._source = make(ipywidgets.Dropdown, "tv-wide", description="Bars")
        self._path = make(
            ipywidgets.Text,
            "tv-wide",
            description="or a path",
            placeholder="data/EURUSD_*.csv",
            continuous_update=False,
        )
        self._summary, self._upload_note = Note(classes="tv-aligned"), Note()
        self._more = make(ipywidgets.Checkbox, description="Options for reading", indent=False)
        self._several = make(ipywidgets.Checkbox, description="Several assets", indent=False)
        self._options, self._basket = Form(draft), BasketRow(draft)
        self._chart = LiveChart(self._figure)
        self._periods = PeriodRows(draft)
        self._costs, self._costs_note = Form(draft, is_brief=True), Note()
        self._split = card(
            "Periods",
            self._chart,
            self._periods,
            hint="Agents learn, then compete, and then the test judges.",
        )
        upload = Upload(self._use_upload, self._upload_note)
        source = card(
            "Prices and costs",
            row(self._source, self._path, upload),
            self._upload_note,
            self._summary,
            column(row(self._several, self._more), self._basket, self._options),
            column(self._costs, self._costs_note, classes="tv-costs"),
        )
        super().__init__([source, self._split], **plain(ipywidgets.Box, "tv-column"))
        on_edit(self._source, lambda: self._choose(self._source.value))
        on_edit(self._path, lambda: self._choose(self._path.value.strip()))
        on_edit(self._more, self.sync)
        on_edit(self._several, self.sync)

    def sync(self) -> None:
        draft, self._showing = self._draft, True
        try:
            self._show_source()
        finally:
            self._showing = False
        self._basket.show(self._files)
        show_if(self._adds_assets, self._basket)
        self._options.show("reading", self._is_offered)
        self._costs.show(
            "settings",
            lambda name, _: (
                name in ON_DATA_STEP and draft.needs_bars and not draft.is_searched(name)
            ),
        )
        self._costs_note.say(self._costs_text())
        if draft.needs_bars:
            self._periods.sync()
        description = self._description()
        if problem := draft.problem("data"):
            self._summary.warn(problem)
        else:
            self._summary.say(description if draft.needs_bars else "This problem needs no bars.")
        show_if(description, self._split)
        if description:
            self._chart.refresh()

    def list_files(self) -> None:
        if (files := bar_files()) != self._files:
            self._files = files
            self.sync()

    @property
    def _adds_assets(self) -> bool:
        return bool(self._several.value or basket_files(self._draft.data))

    def _is_offered(self, name: str, _: Field) -> bool:
        draft = self._draft
        return (
            self._more.value
            or (name == "symbols" and self._several.value and not basket_files(draft.data))
            or name in draft.values["reading"]
            or ("reading", name) in draft.problems
            or f"`{name}=" in draft.problems.get(("data", ""), "")
        )

    def _costs_text(self) -> str:
        if not (self._draft.experiment and self._draft.needs_bars):
            return ""
        evaluation = self._draft.experiment.at_usual_costs(self._draft.bars()).space.evaluation()
        return f"Scored at {evaluation.overlay(Broker()).costs}. Type yours as 0.02% or 2 bp."

    def _description(self) -> str:
        try:
            bars = self._draft.bars() if self._draft.needs_bars else None
        except TunevizError:
            bars = None
        if bars is not self._described[0]:
            self._described = bars, "" if bars is None else describe_bars(bars)
        return self._described[1]

    def _show_source(self) -> None:
        data = self._draft.data
        other = _BASKET if basket_files(data) else _GIVEN
        name = os.fspath(data) if isinstance(data, str | os.PathLike) else other
        if name == _GIVEN:
            self._given = data
        options = {f"sample:{key}": f"Sample: {about}" for key, (about, _) in SAMPLES.items()}
        options |= {file: file for file in self._files}
        if self._given is not None:
            options[_GIVEN] = _GIVEN
        options.setdefault(name, name)
        self._source.options = [(label, value) for value, label in options.items()]
        self._source.value = name
        if self._path.value.strip() != name:
            self._path.value = ""

    def _choose(self, name: str) -> None:
        if name and not self._showing:
            self._draft.set_data(self._given if name == _GIVEN else name)

    def _use_upload(self, path: Path) -> None:
        self.list_files()
        (self._basket.add if self._adds_assets else self._choose)(str(path))

    def _figure(self) -> "Figure":
        # Altair takes a second to import, which the rest of the page need not wait for.
        from tuneviz.views.prices import prices

        try:
            periods = self._draft.periods()
        except TunevizError:
            periods = None
        return prices(self._draft.bars(), periods)
