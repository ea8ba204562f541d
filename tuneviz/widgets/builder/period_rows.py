"""Where each period starts: by a slider, or by a date."""

from functools import partial

import attrs
import ipywidgets

from tuneviz.errors import TunevizError
from tuneviz.settings.evaluation import STARTS, Evaluation
from tuneviz.settings.fields import fields_of
from tuneviz.widgets.components.entry import Entry
from tuneviz.widgets.components.parts import Note, make, on_edit, plain, row
from tuneviz.widgets.components.search_modes import FIXED
from tuneviz.widgets.state.draft import Draft


class PeriodRows(ipywidgets.Box):
    def __init__(self, draft: Draft) -> None:
        self._draft, self._showing = draft, False
        self._rows = {}
        for name in STARTS:
            label = fields_of(Evaluation)[name.removeprefix("evaluation.")].label
            slider = make(
                ipywidgets.FloatSlider,
                description=label,
                max=1,
                step=0.01,
                readout_format=".0%",
                continuous_update=False,
            )
            date = make(ipywidgets.Text, description=f"{label} on", continuous_update=False)
            self._rows[name] = slider, date, Note(classes="tv-date")
            on_edit(slider, partial(self._slide, name))
            on_edit(date, partial(self._type, name))
        rows = [row(*each) for each in self._rows.values()]
        super().__init__(rows, **plain(ipywidgets.Box, "tv-column tv-sliders"))

    def sync(self) -> None:
        draft, self._showing = self._draft, True
        try:
            times, periods = draft.bars().index, attrs.astuple(draft.periods())
        except TunevizError:
            times, periods = None, (None,) * len(STARTS)
        try:
            for (name, (slider, date, note)), rows in zip(self._rows.items(), periods, strict=True):
                value, ends = draft.get("settings", name), ["", ""]
                if rows and times is not None:
                    form = "%Y-%m-%d" if times.is_normalized else "%Y-%m-%d %H:%M"
                    ends = [f"{times[row]:{form}}" for row in (rows[0], rows[-1])]
                    slider.value = (
                        value
                        if isinstance(value, float) and name in draft.values["settings"]
                        else rows[0] / len(times)
                    )
                is_typed = ("settings", name) in draft.entries or isinstance(value, str)
                entry = draft.entry("settings", name, draft.field("settings", name))
                date.value = (
                    entry.texts["value"]
                    if is_typed and name in draft.values["settings"]
                    else ends[0]
                )
                if problem := draft.problem("settings", name):
                    note.warn(problem)
                else:
                    note.say(ends[1] and f"to {ends[1]}")
        finally:
            self._showing = False

    def _slide(self, name: str) -> None:
        if not self._showing:
            self._draft.entries.pop(("settings", name), None)
            self._draft.set("settings", name, round(self._rows[name][0].value, 4))

    def _type(self, name: str) -> None:
        if not self._showing:
            self._draft.enter("settings", name, Entry(FIXED, {"value": self._rows[name][1].value}))
