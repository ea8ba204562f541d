"""The spellings of one date or time of day."""

import re
from datetime import date

SECOND_US = 10**6
DAY_US = 86_400 * SECOND_US
YEARS = range(1700, 2200)
# The day numbers that spreadsheets give to 1927 and to 2119.
SERIAL_DAYS = (10_000, 80_000)
SERIAL_OF_1970 = 25_569

_MONTHS = (  # noqa: SIM905
    "jan|ene|gen feb|fev|fév mar|mär|mrz apr|avr|abr may|mai|mag jun|juin|giu jul|juil|lug "
    "aug|aoû|ago sep|set oct|okt|out|ott nov dec|dez|déc|dic"
).split()
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-zéû]*\.?"
_YEAR = r"(?:\d{4}|\d\d)"
_DATE = "|".join(
    [
        r"\d{4}[-/.年] ?\d\d?[-/.月] ?\d\d?日?",
        rf"\d\d?[-/.] ?\d\d?[-/.] ?{_YEAR}",
        r"(?:1[89]|20)\d\d[01]\d[0-3]\d",
        rf"\d\d?(?:st|nd|rd|th|\.)?[-/ ]?{_MONTH}[-/, ]*{_YEAR}",
        rf"{_MONTH}[-/ ]\d\d?(?:st|nd|rd|th)?[-/, ]+{_YEAR}",
        rf"\d{{4}}[-/ ]{_MONTH}[-/ ]\d\d?",
        rf"\d{{4}}-\d\d$|{_MONTH}[- ]\d{{4}}$",
    ]
)
# A date, and whatever follows it. Both Python and Arrow read this pattern.
STAMP = (
    r"(?i)^[\s\"']*(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<date>{_DATE})[-T_,;\s]*(?P<clock>[^\"]*)\"?$"
)
_CLOCK = re.compile(
    r"(?:(?P<h>\d\d?)(?:[:.h](?P<m>\d\d)(?:[:.](?P<s>\d\d))?)?"
    r"|(?P<packed>\d{4}|\d{6}))"
    r"(?:(?:[.,: ]|(?<=\d{6}))(?P<fraction>\d{3,9}|(?<=\d\d:\d\d:\d\d.)\d\d?))?"
    r"(?:[-\s]?(?P<half>[ap])\.?m\.?)?"
    r"\s?(?:z|(?:utc|gmt)?\s?(?P<sign>[-+])(?P<zone_h>\d\d?):?(?P<zone_m>[0-5]\d)?)?"
    r"(?:\s?[(\[]?(?P<zone>[a-z]{2,4}|[a-z]+/[a-z_/]+)[)\]]?)?",
    re.IGNORECASE | re.ASCII,
)


def is_date(cell: str) -> bool:
    # Dates have 8 digits, or 12 or 14 with a time. Other runs of digits are Unix times.
    if (digits := re.match(r"\d{9,}", cell)) and len(digits[0]) not in (12, 14):
        return False
    stamp = re.match(STAMP, cell)
    return bool(stamp and clock_us(stamp["clock"]) is not None)


def is_clock(cell: str) -> bool:
    return clock_us(cell) is not None


def is_serial(cell: str) -> bool:
    """Tell whether a number could be a spreadsheet's day number."""
    days = re.fullmatch(r"(\d{5})([.,]\d+)?", cell)
    return bool(days and SERIAL_DAYS[0] < int(days[1]) < SERIAL_DAYS[1])


def is_numeric_time(cell: str) -> bool:
    """Tell whether a number could be a Unix time, a packed date or a day number."""
    large = r"-?(\d{8,}|\d{1,3}([.,\s]\d{3}){2,})([.,]\d+)?|\d([.,]\d+)?[eE]\+?(0?[789]|1\d)"
    return is_serial(cell) or bool(re.fullmatch(large, cell))


def needs_order(text: str) -> bool:
    """Tell whether a date's spelling leaves open which number is the day."""
    return bool(re.fullmatch(r"\d\d?\W+\d\d?\W+\d+", text))


def date_us(text: str, order: str) -> int | None:
    """Return microseconds since 1970, reading `01/02/03` in an order such as "dmy"."""
    parts = re.findall(r"\d+", text)
    name = re.search(_MONTH, text.lower())
    if name:
        month = next(n for n, month in enumerate(_MONTHS, 1) if re.match(month, name[0]))
        order = "ydm" if len(parts[0]) == 4 else "dym"
        parts = [*[*parts, "1"][:2], str(month)]
    elif len(parts) == 1:
        order, parts = "ymd", [text[:4], text[4:6], text[6:]]
    elif len(parts[0]) == 4:
        order, parts = "ymd", [*parts, "1"][:3]
    year, month, day = (int(parts[order.index(part)]) for part in "ymd")
    if len(parts[order.index("y")]) == 2:
        # Prices are history, so a two-digit year is the latest one that is not far ahead.
        year += 2000 if year + 2000 <= date.today().year + 1 else 1900
    try:
        return (date(year, month, day) - date(1970, 1, 1)).days * DAY_US if year in YEARS else None
    except ValueError:
        return None


def clock_us(text: str) -> int | None:
    """Return microseconds since midnight, less any offset from UTC."""
    if not (text := " ".join(text.strip('"').split())):
        return 0
    if not (clock := _CLOCK.fullmatch(text)):
        return None
    packed = clock["packed"]
    fields = (packed[:2], packed[2:4], packed[4:]) if packed else clock.group("h", "m", "s")
    hour, minute, second = (int(field or 0) for field in fields)
    if hour > (12 if clock["half"] else 24) or minute > 59 or second > 59:
        return None
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"].lower() == "p")
    if clock["sign"]:
        offset = 60 * int(clock["zone_h"]) + int(clock["zone_m"] or 0)
        minute -= offset if clock["sign"] == "+" else -offset
    fraction = int((clock["fraction"] or "").ljust(6, "0")[:6])
    return ((hour * 60 + minute) * 60 + second) * SECOND_US + fraction
