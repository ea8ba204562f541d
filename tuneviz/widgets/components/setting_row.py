"""One setting as a row of a form."""

import html
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets

from tuneviz.settings.distributions import Distribution
from tuneviz.settings.fields import Field
from tuneviz.widgets.components import parts
from tuneviz.widgets.components.entry import PARTS, Entry, Unreadable
from tuneviz.widgets.components.parts import Note, as_html, as_label, make, on_edit, show_if
from tuneviz.widgets.components.search_modes import FIXED, modes_for, options_of, spread_svg
from tuneviz.widgets.components.typed_text import spell


class SettingRow(ipywidgets.Box):
    """A label, help, the value or its distribution, and any problem with it.

    `on_change` gets each new entry, as typed: checking it is the caller's job.
    """

    def __init__(
        self, name: str, field: Field, on_change: Callable[[Entry], None], searchable: bool = False
    ) -> None:
        self.name, self.field, self._on_change = name, field, on_change
        self.entry = Entry.of(field, field.default)
        self._showing = False
        label = as_label(field.label)
        self._mode = make(
            ipywidgets.Dropdown,
            "tv-mode",
            description=f"{label}: how",
            options=modes_for(field) if searchable else [FIXED],
        )
        names = {True: "Yes", False: "No"}
        options = [(names.get(each, each), spell(field, each)) for each in options_of(field)]
        self._inputs = {
            "value": make(ipywidgets.Dropdown, description=label, options=options)
            if options
            else _text(label, spell(field, field.default) or "not set")
        }
        for part in ("from", "to", "choices") * searchable:
            self._inputs[part] = _text(f"{label}: {part}", part)
        self._picture = make(ipywidgets.HTML, "tv-spread")
        self._note = Note()
        inputs = parts.row(*self._inputs.values(), classes="tv-inputs")
        super().__init__(
            [
                make(ipywidgets.HTML, "tv-about", value=about_html(name, field, searchable)),
                parts.row(self._mode, inputs, self._picture, classes="tv-controls"),
                self._note,
            ],
            **parts.plain(ipywidgets.Box, "tv-setting"),
        )
        show_if(searchable, self._mode, self._picture)
        on_edit(self._mode, lambda: self._change(self.entry.in_mode(field, self._mode.value)))
        for part, control in self._inputs.items():
            on_edit(control, partial(self._read, part))

    def show(self, entry: Entry, problem: str = "") -> None:
        self.entry, self._showing = entry, True
        try:
            self._mode.value = entry.mode
            for part, control in self._inputs.items():
                show_if(part in PARTS[entry.mode], control)
                text = entry.texts.get(part, "")
                if isinstance(control, ipywidgets.Text) or text in dict(control.options).values():
                    control.value = text
        finally:
            self._showing = False
        value = entry.value(self.field)
        parts.set_class(self, "tv-searched", entry.mode != FIXED)
        self._picture.value = "" if problem else spread_svg(value)
        if problem:
            self._note.warn(problem)
        else:
            self._note.say(self._reading(value))

    def _reading(self, value: Any) -> str:
        """Say how the text was understood, unless that is plain to see."""
        if isinstance(value, Unreadable):
            return ""
        usual = Entry.of(self.field, value).texts
        if all(self.entry.texts.get(part, "").strip() in ("", usual[part]) for part in usual):
            return ""
        joint = " to " if isinstance(value, Distribution) else ""
        return f"Read as `{joint.join(usual.values()) or None}`."

    def _read(self, part: str) -> None:
        self._change(self.entry.with_text(part, self._inputs[part].value))

    def _change(self, entry: Entry) -> None:
        if not self._showing:
            self.show(entry)
            self._on_change(entry)


def _text(label: str, placeholder: str) -> ipywidgets.Text:
    return make(
        ipywidgets.Text, description=label, placeholder=placeholder, continuous_update=False
    )


def about_html(name: str, field: Field, searchable: bool) -> str:
    badges = [
        f'<span class="tv-badge" title="{meaning}">{badge}</span>'
        for badge, meaning, applies in [
            ("can mutate", "PBT can change it during training", searchable and field.mutable),
            ("BTGym", "BTGym has a parameter of this name", field.btgym),
        ]
        if applies
    ]
    code = f"<code>{html.escape(name)}</code>" if name.lower() != field.label.lower() else ""
    about = field.help
    if field.default is None:
        about = re.sub(r"\bNone (?=[a-z]+s\b)", "Left empty, it ", about)
    return (
        f'<div class="tv-name"><b>{html.escape(field.label)}</b> {code}</div>'
        f"<p>{as_html(about)} {' '.join(badges)}</p>"
    )
