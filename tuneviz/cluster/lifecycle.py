"""A driver's life: taking a study over, watching for a stop, and exiting."""

import errno
import json
import os
import sqlite3
import sys
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import attrs

from tuneviz.cluster.cleanup import start_cleanup, sweep
from tuneviz.cluster.scratch import new_session_folder
from tuneviz.environ import PrivateValues
from tuneviz.errors import TunevizError
from tuneviz.study.process.driver_process import LOG, RunRequest
from tuneviz.study.process.run_record import (
    DISK_FULL,
    driver_lock,
    gate,
    read_run,
    update_run,
    write_run,
)
from tuneviz.study.storage.connection import is_disk_full
from tuneviz.study.storage.store import Store

POLL_SECONDS = 0.05
RESERVE = "reserve"
RESERVE_BYTES = 256 * 1024
"""Given back when the disk fills, so that the reason for stopping can still be stored."""


class DriverLifecycle:
    """Ray starts before the driver is told which study to run, so a second thread waits for that
    request. The same thread then polls the study for a stop."""

    def __init__(self) -> None:
        if sys.platform != "win32" and os.getsid(0) != os.getpid():
            # Leaving ends every process of the session, which must therefore be the driver's own.
            raise SystemExit("The driver is started by tuneviz, not by hand.")
        self.request: RunRequest | None = None
        self.started = time.monotonic()
        self.has_request = threading.Event()
        self._store: Store | None = None
        self._scratch: Path | None = None
        self._leaving = threading.Lock()
        threading.Thread(target=self._watch, daemon=True).start()

    def scratch_folder(self) -> Path:
        """Make a temporary folder that goes when the driver does."""
        with self._leaving:
            self._scratch, self._scratch_lock = new_session_folder()
            self._cleanup = start_cleanup(self._scratch)
        return self._scratch

    @property
    def scratch(self) -> Path:
        assert self._scratch
        return self._scratch

    def fail(self, error: BaseException) -> NoReturn:
        # Even a failure to start Ray belongs in the study, so the request is awaited; if it is
        # slow to come then this is a prewarmed driver, which is better replaced.
        self.has_request.wait(5)
        hide = PrivateValues().hide
        with suppress(OSError):
            print(hide("".join(traceback.format_exception(error))), file=sys.stderr, flush=True)
        if _is_for_lack_of_space(error):
            self.leave("stopped", DISK_FULL)
        if isinstance(error, TunevizError):
            self.leave("failed", str(error))
        cause = hide(f"{type(error).__name__}: {error}")
        self.leave("failed", f"The driver failed with {cause}; {LOG} in the folder has more.")

    def leave(self, status: str | None = None, error: str | None = None) -> NoReturn:
        """End from any thread. The store is safe at every moment, so nothing needs unwinding."""
        self._leaving.acquire()
        try:
            if self._store:
                # Whatever is at the folder's path now may be another study.
                self._store.check_in_place()
                self._sign_off(self._store.folder, status, error)
        finally:
            if self._scratch:
                sweep(self._scratch, spare=self._cleanup.pid)
                self._cleanup.kill()
                self._cleanup.wait()
            os._exit(0)

    def _watch(self) -> None:
        try:
            if not (line := sys.stdin.readline().strip()):
                self.leave()
            request = RunRequest(**json.loads(line))
            self.started = time.monotonic()
            if is_disk_full(Path(request.folder)):  # Readers see that, and say why it stopped.
                self.leave()
            # Never closed, so that no other file can take over its inode.
            store = Store(Path(request.folder))
            self._take_charge(store, request)
            while not read_run(store).stop_asked:
                store.check_in_place()
                time.sleep(POLL_SECONDS)
            self.leave("stopped")
        except Exception as error:
            self.has_request.set()
            self.fail(error)

    def _take_charge(self, store: Store, request: RunRequest) -> None:
        self._lock = driver_lock(store.folder)
        with gate(store.folder):
            if read_run(store).pid != _launched_pid():
                self.leave()
            self._lock.acquire(blocking=False)
        self.request, self._store = request, store
        update_run(store, locked=True)
        # Unlinked first, since writing through a link would overwrite its target.
        for name in LOG, RESERVE:
            (store.folder / name).unlink(missing_ok=True)
        (store.folder / RESERVE).write_bytes(os.urandom(RESERVE_BYTES))
        with (store.folder / LOG).open("ab") as log:
            for stream in sys.stdout, sys.stderr:
                os.dup2(log.fileno(), stream.fileno())
        self.has_request.set()

    @staticmethod
    def _sign_off(folder: Path, status: str | None, error: str | None) -> None:
        (folder / RESERVE).unlink(missing_ok=True)
        with Store(folder) as store, store.transaction():
            if status and (run := read_run(store)).status == "running":
                write_run(store, attrs.evolve(run, status=status, error=error))


def _launched_pid() -> int:
    # On Windows, the python.exe of a virtual environment starts the real one as its child.
    return (
        os.getppid() if sys.platform == "win32" and sys.prefix != sys.base_prefix else os.getpid()
    )


def _is_for_lack_of_space(error: BaseException | None) -> bool:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return True
    if getattr(error, "sqlite_errorcode", None) in (
        sqlite3.SQLITE_FULL,
        sqlite3.SQLITE_IOERR_SHMSIZE,
    ):
        return True
    return error is not None and _is_for_lack_of_space(error.__cause__)
