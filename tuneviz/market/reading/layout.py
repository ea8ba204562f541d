"""Decide which column holds what, from names, contents and the user's `columns`."""

import re
from collections import Counter
from itertools import pairwise
from numbers import Integral

import pyarrow as pa
import pyarrow.compute as pc

from tuneviz.errors import TunevizError, did_you_mean
from tuneviz.market.reading.advice import AmbiguityError
from tuneviz.market.reading.cells import NUMERIC_TIME
from tuneviz.market.reading.names import TIME_MEANINGS, is_bare, words_of
from tuneviz.market.reading.table import RawTable, choose
from tuneviz.settings.reading import BAR_COLUMNS, PRICES

ROW_NUMBERS = ("", "Unnamed: 0", "index")
"""The names that pandas writes above them."""
_STAND_INS = {
    "close": ("last", "price", "adjusted_close", "quote"),
    "volume": ("quantity", "adjusted_volume"),
}
_COUNT = r"\d+([.,'\s]\d{3})*([.,]0+)?|[\d.,]+[kKMB]"
_DATE_PARTS = {"year": "", "month": "-", "day": "-", "hour": " ", "minute": ":", "second": ":"}


class Layout:
    """Fills in the table's `found`. `extras` has the other numeric columns, by plain name."""

    def __init__(self, table: RawTable) -> None:
        self._table, self._words = table, [words_of(name) for name in table.names]
        self._wanted = set(words_of(table.options.symbol or ""))
        self._own, found = self._columns_of_symbol(), table.found
        chosen = table.options.columns
        found.update({key: self._locate(name) for key, name in chosen.items() if name is not None})
        finders = {"time": self._time, "clock": self._clock, "symbol": self._symbol}
        for meaning in (*finders, "close", "open", "high", "low", "volume", "adjusted_close"):
            if meaning not in chosen:
                column = finders[meaning]() if meaning in finders else self._by_name(meaning)
                found.update({} if column is None else {meaning: column})
            if "time" not in found:
                raise self._unclear("no column holds dates or times", "time")
        if not found.keys() & PRICES:
            self._take_by_position()
        if "close" not in found:
            raise self._unclear("no column is named as the close", "close")
        if table.options.symbol and self._names_symbol(found["close"]):
            table.symbols = [table.options.symbol]
        self.extras = self._extras()

    def _free(self, *kinds: str) -> list[int]:
        taken, table = set(self._table.found.values()), self._table
        return [c for c in self._own if c not in taken and (not kinds or table.kinds[c] in kinds)]

    def _locate(self, column: object) -> int:
        names = self._table.names
        if isinstance(column, Integral) and 0 <= int(column) < len(names):
            return int(column)
        for same in (str.strip, words_of):
            for position in self._own:
                if names[position] and same(names[position]) == same(str(column)):
                    return position
        raise TunevizError(
            f"{self._table.source} has columns 0 to {len(names) - 1} and none called `{column}`"
            + did_you_mean(str(column), names)
        )

    def _columns_of_symbol(self) -> list[int]:
        """Return the columns, less those that a two-level header gives to other symbols."""
        table = self._table
        groups = table.groups or [""] * len(table.names)
        symbols = {g for g, m in zip(groups, table.meanings, strict=True) if g and m == "close"}
        if symbols:
            table.symbols = [choose(table.source, "symbol", sorted(symbols), table.options.symbol)]
        return [i for i, group in enumerate(groups) if group not in symbols - {*table.symbols}]

    def _time(self) -> int | None:
        """Prefer a column that is named as a time, then the finest, then text to numbers."""
        table, figures, ranks = self._table, self._free("number"), {}
        for column in self._free("date", "number"):
            meaning, written = table.meanings[column], table.kinds[column] == "date"
            # A volume can look like a time. yfinance writes "Price" above its dates.
            unnamed = column == 0 if meaning == "price" else not meaning and column in figures[:2]
            unnamed = unnamed and (column == 0 or self._is_only_time(column))
            if written or ((unnamed or meaning in TIME_MEANINGS) and self._is_timed(column)):
                # Day numbers come last, because 050000 may as well be a time of day.
                sure = written or (bool(meaning) and table.mostly(column, r"\S{8}.*"))
                n_distinct = len(set(table.samples[column])) if meaning and sure else 0
                is_date = self._words[column] == ["date"]
                ranks[column] = (meaning == "time", sure, n_distinct, written, is_date)
        best = max(ranks, key=ranks.__getitem__, default=None)
        places = {" ".join(words): column for column, words in enumerate(self._words)}
        if {"year", "month", "day"} <= places.keys() and (best is None or not ranks[best][1]):
            return self._join_date({part: places[part] for part in _DATE_PARTS if part in places})
        # Dates that nothing here can read are still the time, so that the error names them.
        named = (column for column in self._free("text") if table.meanings[column] == "time")
        return next(named, None) if best is None else best

    def _is_only_time(self, column: int) -> bool:
        """Tell whether no name claims the time, and a column's numbers mostly run one way."""
        cells = [(len(cell), cell) for cell in self._table.samples[column]]
        n_rises = sum(earlier <= later for earlier, later in pairwise(cells))
        return "time" not in self._table.meanings and not 0.1 < n_rises / len(cells) < 0.8

    def _is_timed(self, column: int) -> bool:
        short = r"|(\d{1,3}\D?)?\d{3}([.,]0+)?" if self._words[column] == ["date"] else ""
        return self._table.mostly(column, NUMERIC_TIME + short)

    def _join_date(self, parts: dict[str, int]) -> int:
        """Put the whole date in the year's place. The other parts stay as extra columns."""
        table, pieces = self._table, []
        for part, place in parts.items():
            pieces += [_DATE_PARTS[part], table.columns[place].cast(pa.string())]
            table.meanings[place] = None
        year = parts["year"]
        table.columns[year], table.kinds[year] = pc.binary_join_element_wise(*pieces, ""), "date"
        return year

    def _clock(self) -> int | None:
        """Find the time of day for dates that have none."""
        table, time = self._table, self._table.found["time"]
        if table.mostly(time, r"-?\d{9}.*|.*[eE]\+.*|.*(?<![\d:+-])(?!0?0:00)\d\d?:\d\d.*"):
            return None
        for column in self._free("clock", "number"):
            other = {"day", "high", "low", "since"} & set(self._words[column])
            named = table.meanings[column] == "time" and not other
            beside = abs(column - time) == 1 and not table.meanings[column]
            if table.kinds[column] == "clock" and (named or beside):
                return column
            # Without a name, digits beside the date are a time if some begin with a zero.
            padded = any(re.fullmatch(r"0\d{3}(\d\d)?", cell) for cell in table.samples[column])
            packed = named or (beside and padded and not table.names[column])
            if packed and table.mostly(column, r"\d{1,6}([.,]0)?|0[.,]\d+|\d\d?\.\d\d"):
                return column
        return None

    def _symbol(self) -> int | None:
        table, texts = self._table, self._free("text")
        holding = [c for c in texts if table.options.symbol in table.samples[c]]
        unnamed = [c for c in texts if not table.names[c] and table.mostly(c, r"[^\W\d].*")]
        named = [c for c in self._free() if table.meanings[c] in ("symbol", "name")]
        named = [c for c in named if c in texts or table.mostly(c, r"\d+")]
        named.sort(key=lambda c: (table.meanings[c] != "symbol", not is_bare(table.names[c])))
        return next(iter(holding + named + unnamed), None)

    def _by_name(self, meaning: str) -> int | None:
        table, close = self._table, self._table.found.get("close")
        stand_ins = [meaning, *_STAND_INS.get(meaning, ())]
        # Adjusted opens, highs and lows only go with an adjusted close.
        if close is not None and table.meanings[close] == "adjusted_close":
            stand_ins.append(f"adjusted_{meaning}")

        def rank(column: int) -> tuple[int, ...]:
            name, words = table.names[column].lower(), self._words[column]
            return (
                bool(re.search("[1-9]", "".join(table.samples[column]))),
                -stand_ins.index(str(table.meanings[column])),
                words == [meaning],
                self._names_symbol(column),
                is_bare(table.names[column]),
                *(name.startswith(side) or side in words for side in ("mid", "bid")),
                # A volume in the asset comes before one in the currency that it is priced in.
                meaning == "volume" and not {"quote", "usd", "usdt", "eur"} & set(words),
            )

        ranks = {c: rank(c) for c in self._free() if table.meanings[c] in stand_ins}
        top = max(ranks.values(), default=None)
        best = [column for column in ranks if ranks[column] == top]
        if len(best) > 1 and meaning != "volume":
            labels = " and ".join(map(table.label, best[:3]))
            raise self._unclear(f"{labels} could each be the {meaning}", meaning)
        return next(iter(best), None)

    def _take_by_position(self) -> None:
        table = self._table
        # Unreadable numbers keep their place, or the volume could pass for the price.
        broken = [column for column in self._free("text") if table.mostly(column, r"\d.*")]
        numeric = sorted(self._numeric() + broken)
        after = [column for column in numeric if column > table.found["time"]]
        numeric = after if len(after) >= len(PRICES) else numeric
        if "symbol" not in table.found:
            numeric = list(filter(self._names_symbol, numeric)) or numeric
        table.by_position = len(numeric) >= len(PRICES)
        meanings = BAR_COLUMNS if table.by_position else ("close",) * (len(numeric) == 1)
        # Under names that are not understood, a turnover or a change could pass for the volume.
        named = len(numeric) > 4 and table.names[numeric[4]]
        if named and (len(self._numeric()) > 5 or not table.mostly(numeric[4], _COUNT)):
            meanings = PRICES
        for meaning, column in zip(meanings, numeric, strict=False):
            if meaning not in table.options.columns:
                table.found.setdefault(meaning, column)

    def _numeric(self) -> list[int]:
        """Return the free columns of numbers, other than times and row numbers."""
        table = self._table
        counts_rows = table.names[0] in ROW_NUMBERS and table.mostly(0, r"\d+")
        return [
            column
            for column in self._free("number")
            if not (table.meanings[column] in TIME_MEANINGS and self._is_timed(column))
            and not (column == 0 and counts_rows)
        ]

    def _extras(self) -> dict[str, int]:
        extras: dict[str, int] = {}
        copies: Counter[str] = Counter()
        # A sparse column, such as dividends, may have nothing in the sample.
        for column in sorted(self._numeric() + self._free("missing")):
            stem = name = "_".join(self._words[column]) or f"column_{column}"
            while name in extras or name in ("time", "adjusted_close", *BAR_COLUMNS):
                copies[stem] += 1
                name = f"{stem}_{copies[stem] + 1}"
            # Adjusted columns reveal later splits and dividends.
            if not str(self._table.meanings[column]).startswith("adjusted"):
                extras[name] = column
        return extras

    def _names_symbol(self, column: int) -> bool:
        return bool(self._wanted) and self._wanted <= set(self._words[column])

    def _unclear(self, problem: str, meaning: str) -> AmbiguityError:
        table = self._table
        known = ", ".join(map(table.label, range(min(len(table.names), 12)))) or "none"
        return AmbiguityError(
            f"{table.source}: {problem}. Its columns are {known}. If one is the {meaning}, give "
            f'its name, or its position from 0, in `columns={{"{meaning}": ...}}`.'
        )
