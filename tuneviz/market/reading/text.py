"""Split delimited text into a table, finding the header among titles or doing without one."""

import csv
import re
from statistics import mode

import chardetng_py
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import webencodings

from tuneviz.errors import TunevizError
from tuneviz.market.reading.cells import NUMERIC_TIME, STAMP, kind_of
from tuneviz.market.reading.names import TIME_MEANINGS, meaning_of, n_known
from tuneviz.market.reading.table import RawTable
from tuneviz.settings.reading import ReadingOptions

HEAD_BYTES = 2**17
HEAD_LINES = 200
# Commas and spaces also occur inside fields, so they come last.
DELIMITERS = "\t;|, "


class NoBarsError(TunevizError):
    def __init__(self, source: str) -> None:
        super().__init__(
            f"{source} holds no bars: none of its first {HEAD_LINES} lines has a date and a price, "
            "as `2024-01-31,101.5` has. Check that it is the file of prices."
        )


def decode(data: bytes) -> bytes:
    """Return the text as UTF-8, decoded as a browser would."""
    head = data[:HEAD_BYTES].rstrip(bytes(range(128, 256)))  # whole characters only
    label = chardetng_py.detect(head, allow_utf8=True).replace("cp874", "windows-874")
    return webencodings.decode(data, label)[0].encode()


def table_from_text(source: str, utf8: bytes, options: ReadingOptions) -> RawTable:
    head = _head(utf8)
    if 2 * sum(bool(re.fullmatch(rb'"([^"]|"")+"\s*', line)) for line in head) > len(head):
        # A spreadsheet held each line in one cell.
        utf8 = re.sub(rb'(?m)^"|"(?=\r?$)', b"", utf8).replace(b'""', b'"')
    delimiter = _delimiter(_head(utf8))
    if delimiter == " ":
        # Runs of spaces align the columns.
        utf8, delimiter = re.sub(rb"(?m)^\t|\t(?=\r?$)", b"", re.sub(rb" +", b"\t", utf8)), "\t"
    head = _head(utf8)
    rows = [_split(line.decode(errors="replace"), delimiter) for line in head]
    start, width, names, groups = _find_header(source, rows)
    body = pa.py_buffer(utf8)[sum(map(len, head[:start])) :]
    columns, n_fields = _read_columns(body, delimiter, width)
    lines = np.arange(len(columns[0])) + start + 1
    table = RawTable(source, options, names, columns, lines, groups=groups, n_fields=n_fields)
    # A quotation mark that is not closed hides the bars after it inside one cell.
    for cells in columns if b'"' in utf8 else []:
        row = pc.index(pc.match_substring_regex(cells, rf"[\r\n].*[{delimiter}]\d"), True).as_py()
        if row >= 0:
            raise TunevizError(
                f"{table.place(row)} opens a quotation mark and does not close it. Remove the mark."
            )
    return table


def _head(utf8: bytes) -> list[bytes]:
    return utf8[:HEAD_BYTES].splitlines(keepends=True)[:HEAD_LINES]


def _delimiter(head: list[bytes]) -> str:
    lines = [line.decode(errors="replace") for line in head[:: len(head) // 30 + 1]]
    n_bars = {mark: sum(_is_bar(_split(line, mark)) for line in lines) for mark in DELIMITERS}
    return next(mark for mark in DELIMITERS if 2 * n_bars[mark] >= max(n_bars.values()))


def _split(line: str, delimiter: str) -> list[str]:
    line = re.sub("[\r\n]", " ", line[:HEAD_BYTES].rstrip("\r\n"))
    rows = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for cell in next(rows, [])]


def _is_bar(row: list[str]) -> bool:
    figures = [cell for cell in row if re.search(r"\d", cell)]
    return len(figures) > 1 and "number" in map(kind_of, figures)


def _find_header(source: str, rows: list[list[str]]) -> tuple[int, int, list[str], list[str]]:
    """Return where the bars start, their width, and the names and groups of their columns."""
    bars = [number for number, row in enumerate(rows) if _is_bar(row)]
    timed = re.compile(f"{STAMP}|{NUMERIC_TIME}").fullmatch
    if not (bars and any(timed(c) or meaning_of(c) == "time" for row in rows for c in row)):
        raise NoBarsError(source)
    width = mode(len(rows[number]) for number in bars)
    # The header has the most known names, and is the lowest of equals. Titles can pass for bars.
    headers = [
        (n_known(row), number)
        for number, row in enumerate(rows[: bars[:3][-1]])
        if n_known(row) > 1 + (number in bars)
        or (len(_trimmed(row)) >= max(2, width - 1) and number < bars[0])
    ]
    if not headers:
        return bars[0], width, [""] * width, []
    header = max(headers)[1]
    names = _align(rows[header], next(rows[number] for number in bars if number > header))
    width = max(width, len(_trimmed(names)))
    # pandas writes the symbols of repeated `Close` columns on the next row or the one before.
    beside = rows[header + 1 : header + 2] + rows[max(header - 1, 0) : header]
    groups = (
        _padded(["", *row[1:]], width)
        for row in map(_trimmed, beside)
        if len(row) == len(_trimmed(names)) and all(row[1:]) and not _is_bar(row)
    )
    return header + 1, width, _padded(names, width), next(groups, [])


def _align(names: list[str], example: list[str]) -> list[str]:
    """Slide the names of a short header over the fields that they describe."""
    if (n_missing := len(_trimmed(example)) - len(_trimmed(names))) <= 0:
        return names
    date = next((i for i, cell in enumerate(example) if kind_of(cell) == "date"), 0)
    has_clock = "clock" in map(kind_of, example[date + 1 : date + 2])
    timed = [i for i, name in enumerate(names) if meaning_of(name) in TIME_MEANINGS or not name]
    if not timed:
        n_before = date + 1 + has_clock if meaning_of(names[0]) else date
        return [""] * min(n_missing, n_before) + names
    names = [""] * min(n_missing, date - timed[0]) + names
    if has_clock and len(timed) == 1:
        names.insert(date + 1, "")
    return names


def _read_columns(
    body: pa.Buffer, delimiter: str, width: int
) -> tuple[list[pa.ChunkedArray], np.ndarray | None]:
    """Return a row of text for every line, and the lines' field counts if they differ."""
    ragged: dict[int, list[str]] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number - 1] = _split(row.text, delimiter)
        return "skip"

    names = [str(column) for column in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(body),
        # Only a single thread knows its line numbers.
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    if not ragged:
        return table.columns, None
    n_fields = np.full(len(table) + len(ragged), width)
    n_fields[list(ragged)] = [max(min(len(r), width), len(_trimmed(r))) for r in ragged.values()]
    cells = zip(*(_padded(row, width) for row in ragged.values()), strict=True)
    table = pa.concat_tables([table, pa.table([list(column) for column in cells], names=names)])
    positions = np.append(np.delete(np.arange(len(table)), list(ragged)), list(ragged))
    return table.take(positions.argsort(kind="stable")).columns, n_fields


def _trimmed(row: list[str]) -> list[str]:
    return row[: max((i + 1 for i, cell in enumerate(row) if cell.strip()), default=0)]


def _padded(row: list[str], width: int) -> list[str]:
    return [*row, *[""] * width][:width]
