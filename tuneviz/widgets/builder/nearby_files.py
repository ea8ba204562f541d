"""The files near the notebook that the app offers."""

import itertools
import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from tuneviz.study.storage.store import DATABASE

MAX_ENTRIES = 5000
MAX_OFFERED = 200
HEAD_BYTES = 8192
_TEXT = {".csv", ".tsv", ".txt", ".json"}
_PACKED = {".parquet", ".feather", ".xlsx", ".xls", ".zip", ".gz"}
_NOT_THE_USERS = {DATABASE, "agent.json", "pyvenv.cfg", "package.json"}
"""A folder that holds one of these belongs to a program."""
_TIME = re.compile(
    r"\d{2,4}[-/.]\d\d?[-/.]\d{2,4}|(?<![\d.])(\d{6}|\d{8,19})\b|[^\W\d_]{3}\.?[ ,/-]+\d{2}"
    r"|(\b19|\b20|')\d\d\b"
)
_ROW_OF_NUMBERS = re.compile(r"\d[\"']?[\s,;|]+(\"[\w. ]+\" ?: ?)?[\"'$]?\d")


def bar_files() -> list[str]:
    """Return files that may hold bars, up to two folders below the notebook."""
    return _offered(path for path in _files() if _may_hold_bars(path))


def experiment_files() -> list[str]:
    """Return YAML files that look like experiments."""
    return _offered(
        path
        for path in _files()
        if path.suffix.lower() in (".yaml", ".yml")
        and re.search(r"^(settings|method|data) ?:", _head(path), re.MULTILINE)
    )


def _offered(paths: Iterator[Path]) -> list[str]:
    return sorted(map(str, itertools.islice(paths, MAX_OFFERED)))


def _files() -> Iterator[Path]:
    n_entries = 0
    for folder, subfolders, files in os.walk("."):
        depth = len(Path(folder).parts)
        is_foreign = depth > 0 and not _NOT_THE_USERS.isdisjoint(files)
        is_last = depth >= 2 or is_foreign
        subfolders[:] = [name for name in subfolders if not (is_last or name.startswith("."))]
        if not is_foreign:
            yield from (Path(folder, name) for name in files[: MAX_ENTRIES - n_entries])
        if (n_entries := n_entries + len(files) + len(subfolders)) >= MAX_ENTRIES:
            return


def _may_hold_bars(path: Path) -> bool:
    if path.name.startswith(".") or re.fullmatch(r"results(-\d+)?\.(csv|parquet)", path.name):
        return False
    if (suffix := path.suffix.lower()) not in _TEXT:
        return suffix in _PACKED and not path.name.endswith(".tar.gz")
    head = _head(path)
    return len(_TIME.findall(head)) > 1 and len(_ROW_OF_NUMBERS.findall(head)) > 1


def _head(path: Path) -> str:
    try:
        status = path.stat()
        return _read(path.absolute(), status.st_mtime_ns) if status.st_size else ""
    except OSError:
        return ""


@lru_cache(MAX_ENTRIES)
def _read(path: Path, _modified: int) -> str:
    with path.open("rb") as file:
        # Without its zero bytes, UTF-16 shows its digits too.
        return file.read(HEAD_BYTES).replace(b"\0", b"").decode(errors="ignore")
