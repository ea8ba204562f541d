"""From any source to clean bars."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from contextlib import suppress
from functools import partial
from typing import Any

import attrs
import pandas as pd

from tuneviz.errors import TunevizError
from tuneviz.market.basket import assets_of, fields_in, has_bar, is_basket, symbols_of
from tuneviz.market.reading import resampling
from tuneviz.market.reading.adjustment import KEPT_JUMP, adjust
from tuneviz.market.reading.advice import FixableError
from tuneviz.market.reading.alignment import aligned, check_count
from tuneviz.market.reading.description import RECORD, record_of, summarise_names
from tuneviz.market.reading.files import Unpacker, find_files
from tuneviz.market.reading.frames import is_clean, table_from_frame
from tuneviz.market.reading.rows import read_rows
from tuneviz.market.reading.series import put_in_order
from tuneviz.market.reading.symbols import tables_by_symbol
from tuneviz.market.reading.table import RawTable, choose
from tuneviz.market.reading.times import DayOrderError
from tuneviz.market.reading.zones import OFFSET, to_market_time, to_true_time
from tuneviz.market.samples import load_sample
from tuneviz.market.usual_costs import OWN_COSTS
from tuneviz.settings.reading import ReadingOptions

_FRAME = "The DataFrame"
Tables = Callable[[ReadingOptions], Iterator[RawTable]]
"""Gives one asset's tables, unread."""


class _EmptyError(TunevizError):
    pass


def read_bars(
    source: Any,
    *,
    columns: Mapping[str, str | int | None] | None = None,
    symbol: str | None = None,
    symbols: str | Iterable[str] | None = None,
    sheet: str | None = None,
    day_first: bool | None = None,
    decimal: str | None = None,
    duplicates: str | None = None,
    drop_bad_rows: bool = False,
    adjust: bool = True,
    splits: str | None = None,
    timezone: str | None = None,
    resample: str | None = None,
) -> pd.DataFrame:
    """Read price bars. Options are needed only when an error asks for one.

    Args:
        source: A path, folder or glob, a list of those, a DataFrame, or "sample:NAME". A dict of
            those, by symbol, is a basket.
        columns: The name, or position from 0, of any of `time`, `clock`, `open`, `high`, `low`,
            `close`, `volume`, `adjusted_close` and `symbol`. None says that there is none.
        symbol: The instrument to take from a source that has several.
        symbols: The instruments to take as a basket, or "all", from a long table, a wide one, or
            a file for each.
        sheet: The sheet to take from a workbook that has several.
        day_first: Whether 01/02/2024 is in February.
        decimal: The decimal mark, "." or ",".
        duplicates: Keep the "first" or "last" of different bars that share a time.
        drop_bad_rows: Leave out damaged rows instead of stopping at them.
        adjust: Take splits and dividends out of the prices. False keeps every jump.
        splits: New shares for each old one, by date, as in "2020-08-31=4". 1 is a real move.
        timezone: The market's zone, such as "America/New_York", for times in UTC or another zone.
        resample: A coarser bar size, such as "5min", "1h", "1d" or "1w".

    Returns:
        Float columns open, high, low, close and volume, then any other numeric ones, on an
        ascending index of unique times on the market's own clock. If that is known to differ from
        UTC, `utc_offset` has the hours. `spread`, if any, is ask minus bid in units of price.
        A basket's columns have a second level, the symbol, and are NaN where an asset has no bar.

    Example: `tv.read_bars("EURUSD.csv", resample="1h")`
    """
    given: dict[str, Any] = {name: value for name, value in locals().items() if name != "source"}
    given |= {name: str(given[name]) for name in ("symbol", "sheet") if given[name] is not None}
    given["columns"] = columns or {}
    if isinstance(symbols, Iterable) and not isinstance(symbols, str):
        given["symbols"] = tuple(symbols)
    options = ReadingOptions(**given)
    source = _loaded(source)
    if is_basket(source) and options == ReadingOptions(columns={}) and _is_clean_basket(source):
        return source.set_axis(source.index.as_unit("us"))
    if is_basket(source) or isinstance(source, Mapping) or options.symbols is not None:
        return _read_basket(source, options)
    return _read_asset(partial(_tables, source), options)


def _loaded(source: Any) -> Any:
    is_sample = isinstance(source, str) and source.startswith("sample:")
    return load_sample(source.removeprefix("sample:")) if is_sample else source


def _read_basket(source: Any, options: ReadingOptions) -> pd.DataFrame:
    if options.symbol and options.symbols is not None:
        raise TunevizError("Give `symbol` for one asset or `symbols` for several, not both.")
    wanted = [options.symbol] if options.symbol else options.wanted_symbols()
    options, kept = attrs.evolve(options, symbol=None, symbols=None), {}
    if is_basket(source):
        kept = source.attrs
        source = {s: bars.dropna(axis=1, how="all") for s, bars in assets_of(source).items()}
    readers: dict[str, Tables]
    if isinstance(source, Mapping):
        check_count(len(source))
        readers = {str(s): partial(_tables, _loaded(each)) for s, each in source.items()}
    else:
        found = tables_by_symbol(_tables(source, options))
        readers = {symbol: partial(_afresh, parts) for symbol, parts in found.items()}
    if wanted is not None:
        chosen = (choose("The source", "symbol", list(readers), symbol) for symbol in wanted)
        readers = {symbol: readers[symbol] for symbol in chosen}
    check_count(len(readers))
    if "" in readers:
        raise TunevizError("Each asset of a basket needs a symbol, and one is empty.")
    if options.splits and len(readers) > 1:
        raise TunevizError("`splits` are one asset's. Read it by itself, and pass a dict of bars.")
    assets = _read_assets(readers, options, are_named=bool(wanted) or isinstance(source, Mapping))
    first, *others = assets.values()
    bars = aligned(assets) if others else first
    if empty := [symbol for symbol in readers if symbol not in assets]:
        bars.attrs[RECORD]["repairs"].append(f"left out, with no bars: {summarise_names(empty)}")
    if OWN_COSTS in first.attrs and all(
        b.attrs.get(OWN_COSTS) == first.attrs[OWN_COSTS] for b in others
    ):
        bars.attrs[OWN_COSTS] = first.attrs[OWN_COSTS]
    bars.attrs |= kept
    return bars


def _read_assets(
    readers: Mapping[str, Tables], options: ReadingOptions, *, are_named: bool
) -> dict[str, pd.DataFrame]:
    """A download that failed leaves a symbol's columns empty, which matters only if it is named."""
    assets, faults = {}, []
    for symbol, tables in readers.items():
        try:
            assets[symbol] = _read_asset(tables, options)
        except TunevizError as error:
            faults.append(symbol)
            if are_named or not isinstance(error, _EmptyError) or len(faults) == len(readers):
                raise TunevizError(f"{symbol}: {error}") from None
    return assets


def _is_clean_basket(bars: pd.DataFrame) -> bool:
    """Such a one is taken as it stands, so a slice keeps the assets that have no bar in it."""
    return bool(
        bars.index.is_monotonic_increasing
        and bars.index.is_unique
        and len(bars) > 1
        and bars.columns.equals(pd.MultiIndex.from_product([fields_in(bars), symbols_of(bars)]))
        and has_bar(bars).any(axis=1).all()
        and all(map(is_clean, assets_of(bars).values()))
    )


def _afresh(parts: list[RawTable], options: ReadingOptions) -> Iterator[RawTable]:
    return (attrs.evolve(part.part(), options=options) for part in parts)


def _read_asset(tables: Tables, options: ReadingOptions) -> pd.DataFrame:
    try:
        return _read(tables, options)
    except FixableError as error:
        # The traceback holds the table's cells, which the second reading needs room for.
        fault = error.with_traceback(None)
    works = fault.works(partial(_read, tables), options)
    raise TunevizError(f"{fault} {fault.advice}" if works else str(fault))


def _read(tables: Tables, options: ReadingOptions) -> pd.DataFrame:
    parts, bars = _read_parts(tables(options))
    record = _record(parts, options)
    name, repairs = summarise_names(record["sources"]) or _FRAME, record["repairs"]
    _require_enough(bars, name, repairs)
    zone = options.timezone
    if record["timezone"] and zone in (None, record["timezone"]):
        bars = put_in_order(bars, parts, repairs)
    else:
        # Bars that were read before have no column of offsets if all were 0.
        bars = bars.assign(**{OFFSET: 0.0}) if record["timezone"] and OFFSET not in bars else bars
        bars = put_in_order(to_true_time(bars, zone), parts, repairs)
        bars = to_market_time(bars, zone, repairs)
        if OFFSET in bars and not bars[OFFSET].any():
            bars, zone = bars.drop(columns=OFFSET), zone or "UTC"
        record["timezone"] = zone or ("the source's offsets" if OFFSET in bars else None)
    _require_enough(bars, name, repairs)
    bars = adjust(bars, options, repairs)
    if size := options.coarser_size():
        bars = resampling.resample(bars, size, {OFFSET: "first", KEPT_JUMP: "max"}, repairs)
        _require_enough(bars, name, repairs)
    bars.attrs = bars.attrs | {RECORD: record}
    return bars


def _record(parts: list[RawTable], options: ReadingOptions) -> dict[str, Any]:
    """Say how the parts were read. Bars that were read before keep what was said then."""
    first, sources, symbol = parts[0], [part.source for part in parts], options.symbol
    if len(parts) == 1 and first.clean is not None:
        record = record_of(first.clean)
        return record | {"sources": record["sources"] or [s for s in sources if s != _FRAME]}
    symbols = {symbol.casefold(): symbol for part in parts for symbol in part.symbols}
    if symbols or symbol:
        symbol = choose(summarise_names(sources), "symbol", list(symbols.values()), symbol)
    repairs = [f"{p.source}: " * (len(parts) > 1) + repair for p in parts for repair in p.repairs]
    columns = {meaning: first.label(column) for meaning, column in first.found.items()}
    if first.date_order:
        columns["time"] += f" ({first.date_order})"
    record = {"sources": sources, "symbol": symbol, "columns": columns, "repairs": repairs}
    return record | {"timezone": None}


def _tables(source: Any, options: ReadingOptions) -> Iterator[RawTable]:
    paths = []
    for each in source if isinstance(source, list | tuple) and source else [source]:
        if isinstance(each, pd.DataFrame | pd.Series):
            _require_enough(each, _FRAME, [])
            yield table_from_frame(_FRAME, each.to_frame() if each.ndim == 1 else each, options)
        else:
            paths += find_files(each)
    yield from Unpacker(options).tables(paths)


def _read_parts(tables: Iterator[RawTable]) -> tuple[list[RawTable], pd.DataFrame]:
    """Read each table, letting those that show the order of day and month settle the others."""
    parts, frames = [], {}
    for number, table in enumerate(tables):
        parts.append(table)
        with suppress(DayOrderError):
            frames[number] = read_rows(table)
    orders = {part.date_order for part in parts} & {"day first", "month first"}
    for number, part in enumerate(parts):
        if number not in frames:
            day_first = "day first" in orders if len(orders) == 1 else None
            part.options, part.found = attrs.evolve(part.options, day_first=day_first), {}
            frames[number] = read_rows(part)
    return parts, pd.concat(frames[number] for number in sorted(frames))


def _require_enough(bars: Sized, source: str, repairs: list[str]) -> None:
    if len(bars) < 2:
        after = f" ({'; '.join(repairs[-3:])})" if repairs else ""
        kind = TunevizError if len(bars) else _EmptyError
        raise kind(f"{source} gives too few bars: {len(bars)}{after}. It takes 2 or more.")
