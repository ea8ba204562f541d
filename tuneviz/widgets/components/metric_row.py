"""The score of a search: one metric, or several."""

from collections.abc import Callable

import ipywidgets

from tuneviz.settings.fields import Field
from tuneviz.settings.metrics import MAX_METRICS, METRICS
from tuneviz.widgets.components import parts
from tuneviz.widgets.components.entry import Entry
from tuneviz.widgets.components.parts import Note, make, on_edit, show_if
from tuneviz.widgets.components.search_modes import FIXED
from tuneviz.widgets.components.setting_row import about_html

_NOTHING = "nothing else"


class MetricRow(ipywidgets.Box):
    """As `SettingRow`. Each metric that is picked brings a list for one more."""

    def __init__(self, name: str, field: Field, on_change: Callable[[Entry], None]) -> None:
        self.name, self.field, self._on_change = name, field, on_change
        self._showing, self._note = False, Note()
        labels = ["First", "Second", "Third", "Fourth"][:MAX_METRICS]
        self._lists = [make(ipywidgets.Dropdown, description=label) for label in labels]
        about = make(ipywidgets.HTML, "tv-about", value=about_html(name, field, False))
        super().__init__(
            [about, parts.row(*self._lists, classes="tv-metrics"), self._note],
            **parts.plain(ipywidgets.Box, "tv-setting"),
        )
        for each in self._lists:
            on_edit(each, self._read)

    def show(self, entry: Entry, problem: str = "") -> None:
        value = entry.value(self.field)
        names = list(value) if isinstance(value, tuple) else [value]
        self._showing = True
        try:
            for place, each in enumerate(self._lists):
                # The user's own functions stay on offer once they have been seen.
                offered = [*[_NOTHING][:place], *METRICS, *each.options, *names]
                each.options = list(dict.fromkeys(offered))
                each.value = names[place] if place < len(names) else _NOTHING
                show_if(place <= len(names), each)
        finally:
            self._showing = False
        self._note.warn(problem)

    def _read(self) -> None:
        if not self._showing:
            names = dict.fromkeys(each.value for each in self._lists if each.value != _NOTHING)
            self._on_change(Entry(FIXED, {"value": ", ".join(names)}))
