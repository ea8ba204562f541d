"""Between values and the text that people type for them."""

import ast
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, get_origin

from tuneviz.errors import TunevizError
from tuneviz.settings.distributions import plain
from tuneviz.settings.fields import Field
from tuneviz.study.spec.source import literal

MAX_CHARACTERS = 10_000
_UNITS = {"": 0, "%": -2, "bp": -4, "bps": -4, "k": 3, "m": 6, "bn": 9}
"""The power of ten that each stands for."""
_WORDS = {"none": None, "true": True, "false": False}
_NUMBER = re.compile(r"([+-]?)([\d.,]*\d[.]?)(e[+-]?\d{1,3})? ?(%|bps?|k|m|bn)?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_OUTSIDE_BRACKETS = r"(?![^\[\](){}]*[\])}])"


def parse(field: Field, text: str) -> Any:
    """Read text as a value of the field; no text is its default.

    Text that makes no such value stands for itself, and the field's own check then refuses it.

    Example: `parse(field, "2 bp") == parse(field, "0,02%") == 0.0002`
    """
    if not (text := _trimmed(text)):
        return field.default
    words = _WORDS | ({"yes": True, "no": False} if bool in field.types else {})
    words |= {str(choice).lower(): choice for choice in field.choices}
    if text.lower() in words:
        return words[text.lower()]
    if field.by_asset and ":" in text:
        pairs = (each.rpartition(":") for each in re.split(r";|,\s", text.strip("{}")))
        return {name.strip(" '\""): parse(field, value) for name, _, value in pairs}
    if {int, float, Any} & set(field.types) and (number := _number(field, text)) is not None:
        return number
    if tuple[str, ...] in field.types:
        names = tuple(each for each in re.split(r"[\s,;\[\]\"']+", text) if each)
        return names[0] if len(names) == 1 else names
    if any(get_origin(kind) is tuple for kind in field.types):
        return _items(field, text)
    return text if str in field.types else _literal(text)


def parse_checked(field: Field, text: str) -> Any:
    """As `parse`, but raise under the field's label unless the value suits the field."""
    try:
        return field.coerce(parse(field, text))
    except TunevizError as error:
        raise TunevizError(f"“{field.label}” {error}") from None


def parse_choices(field: Field, text: str) -> tuple[Any, ...]:
    """Read values that are separated by commas or semicolons."""
    text = _trimmed(text)
    if re.search("['\"]", text) and isinstance(quoted := _literal(f"[{text}]"), tuple):
        return quoted
    pieces = [each for each in re.split(rf"(?:;|,\s|,$){_OUTSIDE_BRACKETS}", text) if each.strip()]
    return tuple(value for each in pieces for value in _choices(field, each, len(pieces) == 1))


def spell(field: Field, value: Any) -> str:
    """Undo `parse`."""
    if value is None:
        return "" if field.default is None else "None"
    if isinstance(value, Mapping) and field.by_asset:
        return ", ".join(f"{name}: {spell(field, each)}" for name, each in value.items())
    is_bare = isinstance(value, str) and not re.search("[,;]", value)
    if isinstance(value, str) and (str in field.types or is_bare) and parse(field, value) == value:
        return value
    text = literal(value)
    # A fourth decimal settles that the point is no thousands mark.
    return f"{text}0" if _THOUSANDS.fullmatch(text.lstrip("-")) and _is_large(field) else text


def spell_choices(field: Field, values: Sequence[Any]) -> str:
    """Undo `parse_choices`."""
    texts = [spell(field, each) or "None" for each in values]
    words = (text for each, text in zip(values, texts, strict=True) if isinstance(each, str))
    needs_quotes = any(re.search(r"[^\w .:+-]", text) for text in words)
    return ", ".join(map(literal, values) if needs_quotes else texts)


def _trimmed(text: str) -> str:
    if len(text) > MAX_CHARACTERS:
        raise TunevizError(f"takes at most {MAX_CHARACTERS:,} characters.")
    return text.strip()


def _literal(text: str) -> Any:
    try:
        return plain(ast.literal_eval(text))
    except ValueError, TypeError, SyntaxError, MemoryError, RecursionError:
        return text


def _number(field: Field, text: str) -> Any:
    tidy = re.sub(r"(?<=\d)[\s_'](?=\d{3}(?!\d))", "", text.lower().replace("\N{MINUS SIGN}", "-"))
    if not (match := _NUMBER.fullmatch(tidy)):
        return None
    sign, digits, exponent, unit = match.groups("")
    power = _UNITS[unit] + (2 if _UNITS[unit] < 0 and "(%)" in field.label else 0)

    def read(written: str) -> Any:
        value = Decimal(f"{sign}{written}{exponent}").scaleb(power)
        is_count = float not in field.types and (int in field.types or written.isdigit())
        return int(value) if is_count and value == value.to_integral_value() else float(value)

    readings = {}
    if len(re.findall("[.,]", digits)) < 2:
        readings["decimal"] = read(digits.replace(",", "."))
    if grouped := _THOUSANDS.fullmatch(digits):
        readings["thousands"] = read(digits.replace(grouped[1], "").replace(",", "."))
    if len(readings) < 2:
        return next(iter(readings.values()), None)
    if unit and "." in digits:
        return readings["decimal"]
    return _likelier(field, text, **readings)


def _is_large(field: Field) -> bool:
    """Whether its values are counts, or are usually in the thousands."""
    is_count = not {float, Any} & set(field.types)
    return is_count or (isinstance(field.default, int | float) and field.default >= 1000)


def _likelier(field: Field, text: str, decimal: Any, thousands: Any) -> Any:
    """Choose between the readings of text such as 100.000 or 1,500."""
    if _is_large(field):
        return thousands
    if not field.low <= thousands <= field.high or ("." in text and decimal % 1):
        return decimal
    raise TunevizError(f"could be {decimal:g} or {thousands:.0f}; write one of those.")


def _items(field: Field, text: str) -> Any:
    is_bracketed = text[0] + text[-1] in ("[]", "()")
    parts = re.split(r"[\s,;]+", (text[1:-1] if is_bracketed else text).strip())
    items = tuple(_literal(part) for part in parts if part)
    return items if all(isinstance(item, int | float) for item in items) else text


def _choices(field: Field, text: str, is_alone: bool) -> list[Any]:
    """Read text whose commas, having no space after them, may be part of a number."""
    parts = re.split(rf",{_OUTSIDE_BRACKETS}", text := text.strip())
    several = [parse(field, part) for part in parts if part.strip()]
    one = None
    if len(parts) > 1 and {int, float, Any} & set(field.types):
        one = _number(field, text)
    if one is None or not _suits(field, one):
        return several
    has_padding = any(re.match(r"0\d", part) for part in parts)
    if not is_alone or has_padding:
        return [one]
    raise TunevizError(
        f"could be the one number {one:g}, or the choices {' and '.join(parts)}; "
        f"write {one:g} or {', '.join(parts)}."
    )


def _suits(field: Field, value: Any) -> bool:
    with suppress(TunevizError):
        field.coerce(value)
        return True
    return False
