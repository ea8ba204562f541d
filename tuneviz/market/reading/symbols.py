"""Dealing the rows or the columns of a table out to its symbols."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import PurePath

import pandas as pd

from tuneviz.errors import TunevizError
from tuneviz.market.reading.cells import distinct
from tuneviz.market.reading.layout import ROW_NUMBERS, Layout
from tuneviz.market.reading.names import TIME_MEANINGS, is_bare, meaning_of
from tuneviz.market.reading.table import RawTable

_CLOSES = ("close", "last", "price", "adjusted_close")
_SIDES = {"bid", "ask", "mid"}
_FIELD = r"(?:adj(?:usted)?[\W_]*)?(?:open|high|low|close|last|price|volume)"
_SYMBOL_AND_FIELD = (
    rf"(?P<symbol>.+?)[\W_]+(?P<field>{_FIELD})",
    rf"(?P<field>{_FIELD})[\W_]+(?P<symbol>.+)",
)


def tables_by_symbol(tables: Iterable[RawTable]) -> dict[str, list[RawTable]]:
    """Return each symbol's part of each table. A file that names none is called by its own name."""
    found = defaultdict(list)
    for table in tables:
        parts = (
            {} if table.clean is not None else _two_levels(table) or _long(table) or _wide(table)
        )
        name = re.sub(r"(\.[a-z][a-z\d]{1,6})+$|\.CSV$|\.TXT$", "", PurePath(table.source).name)
        for symbol, part in (parts or {name: table}).items():
            found[symbol].append(part)
    return found


def _two_levels(table: RawTable) -> dict[str, RawTable]:
    owners = dict(enumerate(table.groups))
    symbols = {group for c, group in owners.items() if group and table.meanings[c] in _CLOSES}
    return _by_owner(table, {c: g for c, g in owners.items() if g in symbols}, table.names)


def _long(table: RawTable) -> dict[str, RawTable]:
    tried = table.part()
    # Whatever else is unclear is reported when a symbol's own part is read.
    with suppress(TunevizError):
        Layout(tried)
    if (column := tried.found.get("symbol")) is None:
        return {}
    texts, codes = distinct(table.columns[column])
    symbols = pd.Series(texts.to_numpy(zero_copy_only=False)[codes])
    needed = [table.columns[tried.found[each]] for each in tried.found.keys() & {"time", "close"}]
    for row in symbols.index[symbols == ""]:
        if all(re.search(r"\d", str(cells[row])) for cells in needed):
            raise TunevizError(f"{table.place(row)} has a bar but no symbol. Fill that in.")
    return {
        symbol: table.part(rows)
        for symbol, rows in symbols.groupby(symbols, sort=False).indices.items()
        if symbol not in ("", table.names[column])
    }


def _wide(table: RawTable) -> dict[str, RawTable]:
    """Read columns such as `AAPL close`, or else a column of closes under each symbol."""
    names, owners = list(table.names), {}
    for column, name in enumerate(table.names):
        matches = (
            re.fullmatch(pattern, name.strip(), re.IGNORECASE) for pattern in _SYMBOL_AND_FIELD
        )
        if not is_bare(name) and (match := next(filter(None, matches), None)):
            owners[column], names[column] = match["symbol"], match["field"]
    # A symbol may look like a field's initial, as C, T and V do.
    spelled_out = [meaning_of(name) for name in table.names if len(name) > 3 and is_bare(name)]
    if {*spelled_out} & {*_CLOSES} or {"open", "high", "low"} <= {*table.meanings}:
        priced = {owners[c].lower() for c in owners if meaning_of(names[c]) in _CLOSES}
        is_each_named = len(priced) > 1 and not {*spelled_out} & {*_CLOSES} and not priced & _SIDES
        return _by_owner(table, owners, names) if is_each_named else {}
    if not owners:
        # The first column is the time or a row's number, unless it is named and the dates follow.
        first = int("date" not in table.kinds[1:] or table.names[0] in ROW_NUMBERS)
        for column, name in enumerate(table.names[first:], first):
            is_time = len(name) > 3 and table.meanings[column] in TIME_MEANINGS
            if name and table.kinds[column] in ("number", "missing") and not is_time:
                owners[column], names[column] = name, "close"
    return _by_owner(table, owners, names) if len({*owners.values()}) > 1 else {}


def _by_owner(table: RawTable, owners: dict[int, str], names: Sequence[str]) -> dict[str, RawTable]:
    """Give each symbol its own columns, and those that belong to none."""
    shared = [column for column in range(len(names)) if column not in owners]
    own = defaultdict(list)
    for column, symbol in owners.items():
        own[symbol].append(column)
    return {
        symbol: table.part(names={column: names[column] for column in sorted(shared + columns)})
        for symbol, columns in own.items()
    }
