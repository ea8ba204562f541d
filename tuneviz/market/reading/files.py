"""Find a source's files and unpack them, within the size limit."""

import bz2
import glob
import gzip
import io
import json
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.dataset
import python_calamine

from tuneviz.errors import TunevizError
from tuneviz.market.reading.frames import frames_in_json, table_from_frame
from tuneviz.market.reading.table import RawTable, choose
from tuneviz.market.reading.text import NoBarsError, decode, table_from_text
from tuneviz.settings.reading import ReadingOptions

MAX_BYTES = 4 * 10**9
MAX_ROWS = 50_000_000
# Prices shrink about tenfold, so a larger ratio shows a runaway file long before MAX_BYTES does.
MAX_EXPANSION = 200
_ANY_EXPANSION_BYTES = 50 * 10**6

_CODECS: dict[bytes, Any] = {b"\x1f\x8b\x08": gzip, b"BZh": bz2, b"\xfd7z": lzma}
_COLUMNAR = {b"PAR1": pa.dataset.ParquetFileFormat(), b"ARRO": pa.dataset.IpcFileFormat()}
_ZIP, _OLD_WORKBOOK = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_DAMAGE = (OSError, EOFError, RuntimeError, ValueError, KeyError, TypeError, pa.ArrowException)
_BAD_PACKING = (lzma.LZMAError, python_calamine.CalamineError, zipfile.BadZipFile, zlib.error)


def find_files(source: Any) -> list[Path]:
    """Return the files that a path, folder or glob names."""
    if not isinstance(source, str | os.PathLike) or not str(source):
        raise TunevizError(
            'Bars come from a path, a glob, a list of paths, a DataFrame or "sample:NAME", '
            f"not from {source!r:.60}."
        )
    text = os.path.expanduser(source)  # noqa: PTH111 (Path's raises for an unknown user)
    if os.path.isfile(text):  # noqa: PTH113 (Path's raises for an overlong name)
        return [Path(text)]
    pattern = f"{glob.escape(text)}/*" if os.path.isdir(text) else text  # noqa: PTH112
    matches = map(Path, glob.glob(pattern, recursive=True))  # noqa: PTH207 (absolute patterns)
    if files := sorted(path for path in matches if path.is_file()):
        return files
    raise TunevizError(f"There is no file at {text:.200} (the current folder is {Path.cwd()}).")


def source_of(typed: list[str]) -> Any:
    """Return what `read_bars` takes for paths typed as arguments, or for SYMBOL=PATH pairs."""
    if len(typed) == 1:
        return typed[0]
    if not all("=" in each and not _exists(each) for each in typed):
        return typed
    # Either side may hold a "=" too, as Yahoo's EURUSD=X does.
    cuts = ([(t[:at], t[at + 1 :]) for at, mark in enumerate(t) if mark == "="] for t in typed)
    return dict(next((cut for cut in each if _exists(cut[1])), each[-1]) for each in cuts)


def _exists(source: str) -> bool:
    with suppress(TunevizError):
        return bool(find_files(source))
    return False


class Unpacker:
    """Turns files into tables, and counts all that they hold against one limit."""

    def __init__(self, options: ReadingOptions) -> None:
        self._options = options
        self._n_bytes = self._n_rows = 0

    def tables(self, paths: list[Path]) -> Iterator[RawTable]:
        self._check("The source", sum(path.stat().st_size for path in paths))
        for path in paths:
            try:
                # As a list, so that the file's bytes are let go of before its cells are read.
                yield from list(self._tables(path.name, path.read_bytes(), depth=0))
            except _DAMAGE + _BAD_PACKING as error:
                raise TunevizError(
                    f"{path.name} cannot be read ({error!s:.200}). Download or save it again."
                ) from error

    def _tables(self, name: str, data: bytes, depth: int) -> Iterator[RawTable]:
        if depth > 2:
            raise TunevizError(f"{name} is inside too many archives. Unpack it first.")
        if codec := _CODECS.get(data[:3]):
            stream, content = codec.open(packed := io.BytesIO(data)), io.BytesIO()
            while content.write(stream.read(2**24)):
                self._check(name, content.tell(), packed.tell())
            yield from self._tables(name, content.getvalue(), depth + 1)
        elif data.startswith(_ZIP):
            yield from self._archive(name, data, depth)
        elif data.startswith(_OLD_WORKBOOK):
            yield self._workbook(name, data)
        elif columnar := _COLUMNAR.get(data[:4]):
            file = columnar.make_fragment(pa.py_buffer(data))
            n_rows = file.count_rows()
            self._count(name, max(len(data), 8 * n_rows * len(file.physical_schema)), n_rows)
            yield table_from_frame(name, file.to_table().to_pandas(), self._options)
        elif re.match(rb'\s*(\{\s*"|\[\s*[\[{])', utf8 := decode(data)):
            yield self._json(name, utf8)
        else:
            yield self._text(name, utf8)

    def _json(self, name: str, utf8: bytes) -> RawTable:
        self._count(name, len(utf8), max(utf8.count(b"["), utf8.count(b"{")))
        # JSON Lines has an object on each line.
        listed, n_breaks = re.subn(rb"\} *\r?\n\s*\{", b"},{", utf8)
        frames = frames_in_json(json.loads(b"[%b]" % listed if n_breaks else utf8))
        tables = {key: table_from_frame(name, f, self._options) for key, f in frames if len(f) > 1}
        tables = {key: table for key, table in tables.items() if "number" in table.kinds}
        if not tables:
            start = " ".join(utf8[:200].decode(errors="ignore").split())
            raise TunevizError(f"{name} holds no table of bars. It begins: {start}")
        return tables[choose(name, "sheet", list(tables), self._options.sheet)]

    def _text(self, name: str, utf8: bytes) -> RawTable:
        self._count(name, len(utf8), utf8.count(b"\n") or utf8.count(b"\r"))
        return table_from_text(name, utf8, self._options)

    def _archive(self, name: str, data: bytes, depth: int) -> Iterator[RawTable]:
        archive = zipfile.ZipFile(io.BytesIO(data))
        self._check(name, sum(member.file_size for member in archive.infolist()), len(data))
        if _WORKBOOK_PARTS & set(archive.namelist()):
            yield self._workbook(name, data)
            return
        members = [m for m in archive.infolist() if m.file_size and "__MACOSX" not in m.filename]
        # Vendors put reports and licences beside the data.
        members = [m for m in members if ".csv" in m.filename.lower()] or members
        if not members:
            raise NoBarsError(name)
        for member in sorted(members, key=lambda member: member.filename):
            content = archive.open(member).read(member.file_size)
            yield from self._tables(f"{name}/{member.filename}", content, depth + 1)

    def _workbook(self, name: str, data: bytes) -> RawTable:
        book, tables = python_calamine.load_workbook(io.BytesIO(data)), {}
        wanted, sheets = self._options.sheet, book.sheet_names
        for sheet in [choose(name, "sheet", sheets, wanted)] if wanted else sheets:
            cells = book.get_sheet_by_name(sheet, load_merged_cells=False)
            rows = cells.to_python(skip_empty_area=False, preserve_errors=True)
            text = "\n".join("\t".join(" ".join(str(cell).split()) for cell in row) for row in rows)
            with suppress(NoBarsError):
                tables[sheet] = self._text(name, re.sub(r"(?m)\.0(?=\t|$)", "", text).encode())
        if not tables:
            raise NoBarsError(name)
        return tables[choose(name, "sheet", list(tables), wanted)]

    def _count(self, name: str, n_bytes: int, n_rows: int) -> None:
        self._n_bytes += n_bytes
        self._n_rows += n_rows
        self._check(name, 0)

    def _check(self, name: str, n_bytes: int, packed_bytes: int = MAX_BYTES) -> None:
        if self._n_bytes + n_bytes > MAX_BYTES or self._n_rows > MAX_ROWS:
            raise TunevizError(
                f"{name} is past the limit of {MAX_BYTES / 1e9:g} GB or {MAX_ROWS:,} rows, "
                "unpacked and in all. Use a shorter period or coarser bars."
            )
        if n_bytes > max(_ANY_EXPANSION_BYTES, MAX_EXPANSION * packed_bytes):
            raise TunevizError(
                f"{name} expands past the limit of {MAX_EXPANSION} times its size, which prices "
                "do not. If it does hold bars, unpack it first."
            )
