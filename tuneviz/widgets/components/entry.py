"""What is typed in one row of a form."""

from typing import Any

import attrs

from tuneviz.errors import TunevizError
from tuneviz.settings.distributions import Choice, Distribution
from tuneviz.settings.fields import Field
from tuneviz.widgets.components.search_modes import (
    CHOICES,
    FIXED,
    LOG_RANGE,
    RANGE,
    mode_of,
    range_for,
    suggestion,
)
from tuneviz.widgets.components.typed_text import parse, parse_choices, spell, spell_choices

PARTS = {FIXED: ("value",), RANGE: ("from", "to"), LOG_RANGE: ("from", "to"), CHOICES: ("choices",)}
"""The texts that each mode reads."""


@attrs.frozen
class Unreadable:
    """Typed text that makes no value."""

    problem: str
    """Reads on from the setting's name."""


@attrs.frozen
class Entry:
    """It keeps the texts of every mode, so that a change of mode loses none."""

    mode: str
    texts: dict[str, str]

    @staticmethod
    def of(field: Field, value: Any) -> "Entry":
        if isinstance(value, Choice):
            texts = [spell_choices(field, value.values)]
        else:
            ends = value.bounds_or_choices() if isinstance(value, Distribution) else [value]
            texts = [spell(field, end) for end in ends]
        return Entry(mode := mode_of(value), dict(zip(PARTS[mode], texts, strict=True)))

    def value(self, field: Field) -> Any:
        texts = [self.texts.get(part, "") for part in PARTS[self.mode]]
        try:
            if self.mode == FIXED:
                return parse(field, *texts)
            if self.mode == CHOICES:
                return Choice(parse_choices(field, *texts))
            ends = [parse(field, text) if text.strip() else None for text in texts]
            for text, end in zip(texts, ends, strict=True):
                if isinstance(end, bool) or not isinstance(end, int | float):
                    typed = f", not {text.strip()!r}" if text.strip() else ""
                    raise TunevizError(f"needs a number at each end of its range{typed}.")
            return range_for(field, self.mode, *ends)
        except TunevizError as error:
            return Unreadable(str(error))

    def with_text(self, part: str, text: str) -> "Entry":
        return Entry(self.mode, self.texts | {part: text})

    def in_mode(self, field: Field, mode: str) -> "Entry":
        """Switch modes. One that has no text yet gets a suggestion, so that one click is enough."""
        now = self.value(field)
        try:
            is_sound = not isinstance(now, Unreadable | Distribution) or (
                isinstance(now, Distribution) and not now.problem()
            )
            suggested = suggestion(field, mode, now if is_sound else field.default)
        except TunevizError:
            suggested = suggestion(field, mode, field.default)
        return Entry(mode, Entry.of(field, suggested).texts | self.texts)
