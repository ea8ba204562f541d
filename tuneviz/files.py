"""Writing safely: whole or not at all, and where no other user can."""

import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from tuneviz.errors import TunevizError


@contextmanager
def atomic_write(path: Path) -> Generator[Path]:
    """Yield a place for a draft, which replaces `path` only if the block succeeds."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=path.parent) as scratch:
            yield (draft := Path(scratch, path.name))
            if path.is_dir() and draft.is_dir():
                shutil.rmtree(path)
            draft.replace(path)
    except OSError as error:
        raise TunevizError(f"Cannot write {path}: {error.strerror}.") from error


def private_folder(within: str | None = None) -> Path:
    """Return this user's own folder, by default within the temporary one."""
    temp = Path(within or tempfile.gettempdir())
    if sys.platform == "win32":  # where the temporary folder is already the user's own
        (folder := temp / "tuneviz").mkdir(exist_ok=True)
        return folder
    (folder := temp / f"tuneviz-{os.getuid()}").mkdir(mode=0o700, exist_ok=True)
    # Compiled programs are loaded from here, so nobody else may be able to write to it.
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise TunevizError(f"{folder} is not private to you. Delete it, and start again.")
    return folder
