"""The latest run of a study: who drives it, and whether they are still alive.

A lock that the driver holds is the authority. The system frees it however the driver ends, a
copy of the folder does not share it, and it cannot be fooled by a reused process id.
"""

from collections.abc import Generator
from contextlib import contextmanager
from os import W_OK, access
from pathlib import Path

import attrs
import psutil
from filelock import FileLock, Timeout

from tuneviz.study.storage.connection import is_disk_full
from tuneviz.study.storage.store import DATABASE, Store

KILLED = "The driver was killed, or the machine went down. No result is lost: resume the study."
MOVED = "The folder was moved before the study had ended. No result is lost: resume it."
DISK_FULL = "The disk is full. Free some space, then resume the study."


@attrs.frozen(kw_only=True)
class Run:
    status: str = "stopped"
    error: str | None = None
    pid: int | None = None
    born: float = 0
    """When that process was created, which tells it from a later one with its id."""
    inode: int = 0
    """Of the database, which tells the study from a copy of it."""
    folder: str | None = None
    """Where the study was when this run began."""
    locked: bool = False
    """Whether the driver has got as far as taking the lock."""
    stop_asked: bool = False

    @staticmethod
    def launched(folder: Path, pid: int) -> "Run":
        born = psutil.Process(pid).create_time()
        return Run(status="running", pid=pid, born=born, inode=_inode(folder), folder=str(folder))

    def process(self) -> psutil.Process | None:
        """The driver, if it is alive where this process can see it."""
        try:
            process = psutil.Process(self.pid) if self.pid else None
            if process and process.create_time() == self.born:
                return None if process.status() == psutil.STATUS_ZOMBIE else process
        except psutil.Error:
            pass
        return None


def read_run(store: Store) -> Run:
    return Run(**store.metadata("run", {}))


def write_run(store: Store, run: Run) -> None:
    store.set_metadata(run=attrs.asdict(run))


def update_run(store: Store, **changes: object) -> None:
    with store.transaction():
        write_run(store, attrs.evolve(read_run(store), **changes))  # type: ignore[arg-type]


def driver_lock(folder: Path) -> FileLock:
    return FileLock(folder / "driver.lock", thread_local=False)


@contextmanager
def gate(folder: Path) -> Generator[None]:
    """Hold this to try the driver's lock, so that a mere try never passes for a driver."""
    with FileLock(folder / "gate.lock").acquire(poll_interval=0.002):
        yield


def current_run(store: Store) -> Run:
    """The stored run, with a status of "running" for exactly as long as its driver lives."""
    if not access(store.folder, W_OK):
        run = read_run(store)
        return _with_status(store, run, alive=run.process() is not None)
    with gate(store.folder):
        return current_run_in_gate(store)


def current_run_in_gate(store: Store) -> Run:
    try:
        with driver_lock(store.folder).acquire(blocking=False):
            run = read_run(store)
    except Timeout:
        return _with_status(store, read_run(store), alive=True)
    is_starting = run.status == "running" and not run.locked and run.process() is not None
    return _with_status(store, run, alive=is_starting and run.inode == _inode(store.folder))


def _inode(folder: Path) -> int:
    return (folder / DATABASE).stat().st_ino


def _with_status(store: Store, run: Run, *, alive: bool) -> Run:
    if alive:
        return attrs.evolve(run, status="running")
    if run.status != "running":
        return attrs.evolve(run, pid=None)
    if run.stop_asked:
        return Run(status="stopped")
    if run.folder not in (None, str(store.folder)) and run.inode == _inode(store.folder):
        return Run(status="stopped", error=MOVED)
    if is_disk_full(store.folder):  # so the driver could not store why it left
        return Run(status="stopped", error=DISK_FULL)
    return Run(status="failed", error=KILLED)
