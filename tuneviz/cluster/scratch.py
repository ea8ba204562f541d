"""The user's private temporary folder: Ray's files while it runs, and the compile cache."""

import os
import shutil
import stat
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from tuneviz.errors import TunevizError

MAX_CACHE_BYTES = 256 * 2**20
MAX_TEMP_PATH = 8
"""Ray's sockets lie about 95 characters below it, and a socket's path can have 103 on macOS."""


def private_folder() -> Path:
    temp = Path(tempfile.gettempdir())
    if sys.platform == "win32":  # where the temporary folder is already the user's own
        (folder := temp / "tuneviz").mkdir(exist_ok=True)
        return folder
    return _private_in(temp)


def new_session_folder() -> tuple[Path, FileLock]:
    """Return a folder for Ray, and a lock that marks it as in use while this process lives."""
    parent = private_folder()
    if sys.platform != "win32" and len(str(parent.parent)) > MAX_TEMP_PATH:
        parent = _private_in(Path("/tmp"))
    _remove_abandoned(parent)
    folder = Path(tempfile.mkdtemp(prefix="r", dir=parent))
    lock = FileLock(folder / "in-use.lock", thread_local=False)
    lock.acquire()
    return folder, lock


def compile_cache() -> Path:
    (folder := private_folder() / "xla").mkdir(exist_ok=True)
    return folder


def trim_cache(folder: Path, max_bytes: int = MAX_CACHE_BYTES) -> None:
    """Delete the files that were used longest ago, until the rest fit."""
    # Other workers trim too, so any file can vanish at any moment.
    with suppress(FileNotFoundError):
        files = [(file.stat(), file) for file in folder.iterdir()]
        for status, file in sorted(
            files, key=lambda each: -max(each[0].st_atime, each[0].st_mtime)
        ):
            if (max_bytes := max_bytes - status.st_size) < 0:
                file.unlink(missing_ok=True)


def _private_in(temp: Path) -> Path:
    (folder := temp / f"tuneviz-{os.getuid()}").mkdir(mode=0o700, exist_ok=True)
    # Compiled programs are loaded from here, so nobody else may be able to write to it.
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise TunevizError(f"{folder} is not private to you. Delete it, and start again.")
    return folder


def _remove_abandoned(parent: Path) -> None:
    """Clear what a power cut, or the end of a container, left no time to clear."""
    for lock in parent.glob("r*/in-use.lock"):
        with suppress(OSError):
            if time.time() - lock.parent.stat().st_mtime > 60:
                with FileLock(lock).acquire(blocking=False):
                    shutil.rmtree(lock.parent, ignore_errors=True)
