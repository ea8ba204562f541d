"""What lies outside a study: Ray's files while it runs, and the compile cache."""

import os
import shutil
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import platformdirs
from filelock import FileLock

from tuneviz.errors import TunevizError
from tuneviz.files import private_folder

MAX_CACHE_BYTES = 256 * 2**20
MAX_TEMP_PATH = 8
"""Ray's sockets lie about 95 characters below it, and a socket's path can have 103 on macOS."""


def new_session_folder() -> tuple[Path, FileLock]:
    """Return a folder for Ray, and a lock that marks it as in use while this process lives."""
    parent = _short_private_folder()
    _remove_abandoned(parent)
    folder = Path(tempfile.mkdtemp(prefix="r", dir=parent))
    lock = FileLock(folder / "in-use.lock", thread_local=False)
    lock.acquire()
    return folder, lock


def compile_cache() -> Path:
    """It outlives a reboot where it can. TensorFlow creates the folder when it first needs it."""
    with suppress(OSError, TunevizError):
        (lasting := platformdirs.user_cache_path()).mkdir(parents=True, exist_ok=True)
        if os.access(folder := private_folder(str(lasting)), os.W_OK):
            return folder / "xla"
    return private_folder() / "xla"


def trim_cache(folder: Path, max_bytes: int = MAX_CACHE_BYTES) -> None:
    """Delete the files that were used longest ago, until the rest fit."""
    # Other workers trim too, so any file can vanish at any moment.
    with suppress(OSError):
        files = [(file.stat(), file) for file in folder.iterdir()]
        for status, file in sorted(
            files, key=lambda each: -max(each[0].st_atime, each[0].st_mtime)
        ):
            if (max_bytes := max_bytes - status.st_size) < 0:
                file.unlink(missing_ok=True)


def _short_private_folder() -> Path:
    if sys.platform == "win32":
        return private_folder()
    places = [tempfile.gettempdir(), "/tmp", "/var/tmp", "/dev/shm"]
    for place in places:
        if len(os.fsencode(place)) <= MAX_TEMP_PATH and os.access(place, os.W_OK):
            return private_folder(place)
    raise TunevizError(
        f"Ray needs a writable folder whose path has at most {MAX_TEMP_PATH} characters, and none "
        f"of {', '.join(dict.fromkeys(places))} is one. Set TMPDIR to such a folder."
    )


def _remove_abandoned(parent: Path) -> None:
    """Clear what a power cut, or the end of a container, left no time to clear."""
    for lock in parent.glob("r*/in-use.lock"):
        with suppress(OSError):
            if time.time() - lock.parent.stat().st_mtime > 60:
                with FileLock(lock).acquire(blocking=False):
                    shutil.rmtree(lock.parent, ignore_errors=True)
