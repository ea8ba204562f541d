"""What the user can say about a source that does not explain itself."""

import re
from collections.abc import Mapping

import attrs
import pandas as pd

from tuneviz.errors import TunevizError, did_you_mean

PRICES = ("open", "high", "low", "close")
BAR_COLUMNS = (*PRICES, "volume")
MEANINGS = ("time", "clock", *BAR_COLUMNS, "adjusted_close", "symbol")

_CHOICES = {
    "day_first": (None, True, False),
    "decimal": (None, ".", ","),
    "duplicates": (None, "first", "last"),
    "drop_bad_rows": (True, False),
    "adjust": (True, False),
}
_UNITS = {"s": "s", "m": "min", "min": "min", "h": "h", "d": "D", "w": "W"}


@attrs.frozen(kw_only=True)
class Options:
    """The keyword arguments of `read_bars`, which documents them."""

    columns: Mapping[str, str | int | None] = attrs.field(factory=dict)
    symbol: str | None = attrs.field(default=None, converter=attrs.converters.optional(str))
    sheet: str | None = attrs.field(default=None, converter=attrs.converters.optional(str))
    day_first: bool | None = None
    decimal: str | None = None
    duplicates: str | None = None
    drop_bad_rows: bool = False
    adjust: bool = True
    resample: str | None = None

    def __attrs_post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                allowed = " or ".join(repr(choice) for choice in choices if choice is not None)
                raise TunevizError(f"`{name}` must be {allowed}, not {value!r}.")
        if not isinstance(self.columns, Mapping):
            raise TunevizError('`columns` must be a dictionary such as {"close": "Last"}.')
        for meaning in self.columns:
            if meaning not in MEANINGS:
                raise TunevizError(
                    f"The keys of `columns` are {', '.join(MEANINGS)}, not `{meaning}`"
                    + did_you_mean(str(meaning), MEANINGS)
                )
        self.coarser_size()

    def coarser_size(self) -> pd.Timedelta | None:
        """Return the bar size that `resample` asks for."""
        if self.resample is None:
            return None
        size = re.fullmatch(r"([1-9]\d{0,3})? ?(s|m|min|h|H|d|D|w|W)", str(self.resample))
        if not size:
            raise TunevizError(
                f'`resample` must be a bar size such as "5min", "1h", "1d" or "1w", '
                f"not {self.resample!r}."
            )
        return pd.Timedelta(int(size[1] or 1), _UNITS[size[2].lower()])
