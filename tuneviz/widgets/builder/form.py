"""Rows for some of a draft's values."""

from collections.abc import Callable
from functools import partial

import ipywidgets

from tuneviz.settings.fields import Field
from tuneviz.widgets.components.entry import Entry
from tuneviz.widgets.components.metric_row import MetricRow
from tuneviz.widgets.components.parts import close_tree, plain
from tuneviz.widgets.components.setting_row import SettingRow
from tuneviz.widgets.state.draft import Draft


class Form(ipywidgets.Box):
    """Makes each row when it is first shown, since there can be dozens."""

    def __init__(self, draft: Draft, *, is_brief: bool = False) -> None:
        """A brief one has no help, and searches nothing."""
        super().__init__(
            **plain(ipywidgets.Box, "tv-row tv-brief" if is_brief else "tv-column tv-form")
        )
        self._is_brief = is_brief
        self._draft, self._section = draft, ""
        self._rows: list[SettingRow | MetricRow] = []

    def show(self, section: str, wanted: Callable[[str, Field], bool] = lambda *_: True) -> None:
        draft = self._draft
        made = {(row.name, row.field): row for row in self._rows}
        rows = [
            made.pop((name, field)) if (name, field) in made else self._row(section, name, field)
            for name, field in sorted(
                draft.fields(section).items(), key=lambda item: not item[1].common
            )
            if wanted(name, field)
        ]
        self._section = section
        for row in rows:
            row.show(draft.entry(section, row.name, row.field), draft.problem(section, row.name))
        self.children = self._rows = rows
        for row in made.values():
            close_tree(row)

    def _row(self, section: str, name: str, field: Field) -> SettingRow | MetricRow:
        if name == "evaluation.metric" and name in self._draft.schema.fields:
            return MetricRow(name, field, partial(self._set, name))
        is_scoring = name in self._draft.schema.fields and name.startswith(
            ("evaluation.", "env.kind")
        )
        return SettingRow(
            name,
            field,
            partial(self._set, name),
            searchable=section == "settings" and not (is_scoring or self._is_brief),
        )

    def _set(self, name: str, entry: Entry) -> None:
        self._draft.enter(self._section, name, entry)
