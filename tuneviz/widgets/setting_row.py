"""One setting as a row of a form."""

import ast
import html
from collections import Counter
from collections.abc import Callable
from typing import Any

import attrs
import ipywidgets

from tuneviz.errors import TunevizError
from tuneviz.settings.distributions import Choice, Distribution, Int, LogUniform, Uniform, plain
from tuneviz.settings.fields import Field
from tuneviz.study.source import literal
from tuneviz.widgets import parts
from tuneviz.widgets.parts import Note, as_html, as_label, make, on_edit, show_if

FIXED, RANGE, LOG_RANGE, CHOICES = "Fixed", "Range", "Log range", "Choices"
N_BARS = 16


@attrs.frozen
class Unreadable:
    """Typed text that makes no value."""

    problem: str


def parse(text: str) -> Any:
    """Read a Python literal. Other text stands for itself, and no text for None."""
    try:
        return plain(ast.literal_eval(text.strip() or "None"))
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return text.strip()


def parse_choices(text: str) -> tuple[Any, ...]:
    listed = parse(f"[{text}]")
    return listed if isinstance(listed, tuple) else tuple(map(parse, text.split(",")))


def spell(value: Any) -> str:
    """Undo `parse`."""
    if isinstance(value, str) and parse(value) == value and "," not in value:
        return value
    return "" if value is None else literal(value)


class SettingRow(ipywidgets.Box):
    """A label, help, the value or its distribution, and any problem with it.

    `on_change` gets each new value, as typed: checking it is the caller's job.
    """

    def __init__(
        self, name: str, field: Field, on_change: Callable[[Any], None], searchable: bool = False
    ) -> None:
        self.name, self.field, self._on_change = name, field, on_change
        self._value: Any = Unreadable("")
        self._showing = False
        label = as_label(field.label)
        self._mode = make(
            ipywidgets.Dropdown,
            "tv-mode",
            description=f"{label}: how",
            options=self._modes(searchable),
        )
        self._options = field.choices or ((True, False) if field.type is bool else ())
        names = [{True: "Yes", False: "No"}.get(each, each) for each in self._options]
        self._one = (
            make(
                ipywidgets.Dropdown,
                description=label,
                options=list(zip(names, self._options, strict=True)),
            )
            if self._options
            else self._text(label, placeholder="None" if type(None) in field.types else "")
        )
        self._texts = {
            part: self._text(f"{label}: {part}", placeholder=part)
            for part in ("from", "to", "choices") * searchable
        }
        self._picture = make(ipywidgets.HTML, "tv-spread")
        self._problem = Note()
        inputs = parts.row(self._one, *self._texts.values(), classes="tv-inputs")
        super().__init__(
            [
                make(ipywidgets.HTML, "tv-about", value=_about(name, field, searchable)),
                parts.row(self._mode, inputs, self._picture, classes="tv-controls"),
                self._problem,
            ],
            **parts.plain(ipywidgets.Box, "tv-setting"),
        )
        show_if(searchable, self._mode, self._picture)
        on_edit(self._mode, self._change_mode)
        for control in self._one, *self._texts.values():
            on_edit(control, self._read)

    def show(self, value: Any, problem: str = "") -> None:
        self._problem.warn(problem)
        parts.set_class(self, "tv-searched", isinstance(value, Distribution))
        if repr(value) != repr(self._value) and not isinstance(value, Unreadable):
            self._value, self._showing = value, True
            try:
                self._fill(value)
            finally:
                self._showing = False
        self._picture.value = "" if problem else _spread(value)

    def _text(self, label: str, placeholder: str) -> ipywidgets.Text:
        return make(
            ipywidgets.Text, description=label, placeholder=placeholder, continuous_update=False
        )

    def _modes(self, searchable: bool) -> list[str]:
        if not searchable:
            return [FIXED]
        is_number = {int, float, Any} & set(self.field.types)
        return [FIXED, RANGE, LOG_RANGE, CHOICES] if is_number else [FIXED, CHOICES]

    def _fill(self, value: Any) -> None:
        mode = self._mode.value = _mode_of(value)
        if isinstance(value, Choice):
            self._texts["choices"].value = ", ".join(spell(v) or "None" for v in value.values)
        elif isinstance(value, Distribution):
            self._texts["from"].value, self._texts["to"].value = map(spell, value.landmarks())
        else:
            self._one.value = value if self._options else spell(value)
        show_if(mode == FIXED, self._one)
        for part, text in self._texts.items():
            show_if(mode == CHOICES if part == "choices" else mode in (RANGE, LOG_RANGE), text)

    def _change_mode(self) -> None:
        if not self._showing:
            value = self._suggestion(self._mode.value)
            self.show(value)
            self._on_change(value)

    def _suggestion(self, mode: str) -> Any:
        """Return a value to start from, so that one click gives a sensible search."""
        field, now = self.field, self._value
        search = now if isinstance(now, Distribution) else field.search
        usual = field.default if isinstance(now, Distribution | Unreadable) else now
        if mode == FIXED:
            return search.from_unit(0.5) if field.type is Any and search else usual
        if mode == CHOICES:
            if search and not isinstance(search, Choice):
                middle = search.from_unit(0.5)
                low, high = search.landmarks()
                return Choice(sorted({low, type(middle)(float(f"{middle:.2g}")), high}))
            return search or Choice(self._options or [usual])
        ends = search.landmarks() if search else [usual]
        numbers = [end for end in ends if isinstance(end, int | float)] or [1]
        low, high = min(numbers), max(numbers)
        if low == high:
            low, high = max(low / 2, field.low), min(high * 2 or 1, field.high)
        if mode == LOG_RANGE and low <= 0:
            low = 1 if self._is_whole(*numbers) else high / 100
        return self._range(
            mode, *(map(int, (low, high)) if self._is_whole(*numbers) else (low, high))
        )

    def _is_whole(self, *ends: Any) -> bool:
        if self.field.type is Any:
            return all(isinstance(end, int) for end in ends)
        return float not in self.field.types

    def _range(self, mode: str, low: Any, high: Any) -> Distribution:
        if self._is_whole(low, high):
            return Int(low, high, log=mode == LOG_RANGE)
        return (LogUniform if mode == LOG_RANGE else Uniform)(low, high)

    def _read(self) -> None:
        if self._showing:
            return
        mode = self._mode.value
        try:
            if mode == FIXED:
                as_typed = self._options or (
                    str in self.field.types and int not in self.field.types
                )
                self._value = self._one.value if as_typed else parse(self._one.value)
                self._value = None if self._value == "" else self._value
            elif mode == CHOICES:
                self._value = Choice(parse_choices(self._texts["choices"].value))
            else:
                ends = (parse(self._texts[part].value) for part in ("from", "to"))
                self._value = self._range(mode, *ends)
        except TunevizError as error:
            self._value = Unreadable(f"`{self.name}`: {error}")
        self._on_change(self._value)


def _mode_of(value: Any) -> str:
    if isinstance(value, Choice):
        return CHOICES
    if isinstance(value, LogUniform) or (isinstance(value, Int) and value.log):
        return LOG_RANGE
    return RANGE if isinstance(value, Distribution) else FIXED


def _about(name: str, field: Field, searchable: bool) -> str:
    badges = [
        f'<span class="tv-badge" title="{meaning}">{badge}</span>'
        for badge, meaning, applies in [
            ("can mutate", "PBT can change it during training", searchable and field.mutable),
            ("BTGym", "BTGym has a parameter of this name", field.btgym),
        ]
        if applies
    ]
    code = f"<code>{html.escape(name)}</code>" if name != field.label else ""
    return (
        f"<b>{html.escape(field.label)}</b> {code} {' '.join(badges)}<p>{as_html(field.help)}</p>"
    )


def _spread(value: Any) -> str:
    """Draw how often each part of the range comes up, from its low end to its high end."""
    if not isinstance(value, Distribution) or value.problem():
        return ""
    if isinstance(value, Choice):
        heights = [1.0] * min(len(value.values), N_BARS)
    else:
        low, high = value.landmarks()
        n_bars = min((high - low) // value.step + 1, N_BARS) if isinstance(value, Int) else N_BARS
        draws = (value.from_unit((n + 0.5) / 480) for n in range(480))
        counts = Counter(min(int((x - low) / (high - low) * n_bars), n_bars - 1) for x in draws)
        heights = [(counts[bar] / max(counts.values())) ** 0.5 for bar in range(int(n_bars))]
    width = 64 / len(heights)
    bars = "".join(
        f'<rect x="{(n + 0.5) * width - min(width * 0.4, 3):.1f}" y="{20 - 20 * height:.1f}" '
        f'width="{min(width * 0.8, 6):.1f}" height="{20 * height:.1f}"/>'
        for n, height in enumerate(heights)
    )
    label = html.escape(f"Drawn from {value}")
    return f'<svg viewBox="0 0 64 20" role="img"><title>{label}</title>{bars}</svg>'
