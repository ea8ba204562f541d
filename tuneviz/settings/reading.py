"""What the user can say about a source that does not explain itself."""

import math
import re
import zoneinfo
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any

import attrs

from tuneviz.settings.fields import coerce, fields_of, setting

if TYPE_CHECKING:
    import pandas as pd

from tuneviz.errors import TunevizError, did_you_mean

PRICES = ("open", "high", "low", "close")
BAR_COLUMNS = (*PRICES, "volume")
MEANINGS = ("time", "clock", *BAR_COLUMNS, "adjusted_close", "symbol")

_UNITS = {"s": "s", "m": "min", "min": "min", "h": "h", "d": "D", "w": "W"}


def _one_of(*choices: str) -> Any:
    def check(value: str) -> None:
        if value not in choices:
            raise TunevizError(f"must be {' or '.join(map(repr, choices))}, not {value!r}.")

    return check


def _check_zone(name: str) -> None:
    try:
        zoneinfo.ZoneInfo(name)
    except KeyError, ValueError, OSError:
        hint = did_you_mean(name, zoneinfo.available_timezones())
        raise TunevizError(f"must be a zone such as 'Europe/Berlin', not {name!r}{hint}") from None


@attrs.frozen(kw_only=True)
class ReadingOptions:
    """The keywords of `read_bars`. The form and the command line are drawn from these fields."""

    resample: str | None = setting(None, "Bar size", "Merge into bars such as 5min, 1h or 1d.")
    symbol: str | None = setting(None, "Symbol", "Which one to take, if the file has several.")
    symbols: str | None = setting(
        None, "Symbols", "Several to trade as a basket, as in AAPL, MSFT; or `all`."
    )
    sheet: str | None = setting(
        None, "Sheet", "Which sheet of a workbook, or table of a JSON file."
    )
    columns: Any = setting(None, "Columns", 'Where to find them, as in `{"close": "Last"}`.')
    day_first: bool | None = setting(None, "Day first", "True if 03/04 is the third of April.")
    decimal: str | None = setting(
        None, "Decimal mark", "A point or a comma.", check=_one_of(".", ",")
    )
    duplicates: str | None = setting(
        None, "Repeated times", "Keep the `first` or the `last`.", check=_one_of("first", "last")
    )
    drop_bad_rows: bool = setting(False, "Drop bad rows", "Leave out rows that cannot be read.")
    adjust: bool = setting(True, "Adjust prices", "Take splits and dividends out of the prices.")
    splits: str | None = setting(
        None, "Splits", "New shares per old one, as in 2020-08-31=4; 1 for a real move."
    )
    timezone: str | None = setting(
        None, "Time zone", "The market's, such as America/New_York.", check=_check_zone
    )

    def __attrs_post_init__(self) -> None:
        for name in "day_first", "decimal", "duplicates", "drop_bad_rows", "adjust", "timezone":
            coerce(name, fields_of(ReadingOptions)[name], getattr(self, name))
        if not isinstance(self.columns, Mapping):
            raise TunevizError('`columns` must be a dictionary such as {"close": "Last"}.')
        for meaning in self.columns:
            if meaning not in MEANINGS:
                raise TunevizError(
                    f"The keys of `columns` are {', '.join(MEANINGS)}, not `{meaning}`"
                    + did_you_mean(str(meaning), MEANINGS)
                )
        self.coarser_size()
        self.split_ratios()

    def wanted_symbols(self) -> list[str] | None:
        """Return those that `symbols` lists, or None if it takes all."""
        listed: Any = self.symbols
        if listed in (None, "all"):
            return None
        listed = listed.split(",") if isinstance(listed, str) else listed
        if not isinstance(listed, Iterable):
            raise TunevizError(f'`symbols` must be a list of symbols or "all", not {listed!r}.')
        return [str(symbol).strip() for symbol in listed]

    def split_ratios(self) -> dict[datetime, float]:
        """Return the new shares for each old one, by the day that `splits` gives."""
        ratios = {}
        for split in str(self.splits).split(",") if self.splits else []:
            day, _, ratio = split.partition("=")
            new, _, old = ratio.partition(":")
            try:
                shares = float(new) / float(old or 1)
                ratios[datetime.strptime(day.strip(), "%Y-%m-%d")] = shares
            except ValueError, ZeroDivisionError:
                shares = 0
            if not 0 < shares < math.inf:
                raise TunevizError(
                    '`splits` must be dates and ratios such as "2020-08-31=4, 2021-08-02=1:8", '
                    f"not {self.splits!r}."
                )
        return ratios

    def coarser_size(self) -> "pd.Timedelta | None":
        """Return the bar size that `resample` asks for."""
        import pandas as pd

        if self.resample is None:
            return None
        size = re.fullmatch(r"([1-9]\d{0,3})? ?(s|m|min|h|H|d|D|w|W)", str(self.resample))
        if not size:
            raise TunevizError(
                f'`resample` must be a bar size such as "5min", "1h", "1d" or "1w", '
                f"not {self.resample!r}."
            )
        return pd.Timedelta(int(size[1] or 1), _UNITS[size[2].lower()])
