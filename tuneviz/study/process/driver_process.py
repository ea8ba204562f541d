"""A detached driver, as the process that starts it sees it."""

import json
import os
import site
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import attrs
import psutil

from tuneviz.settings.resources import Resources
from tuneviz.study.process import detach
from tuneviz.study.storage.store import Store
from tuneviz.trust import is_trusted, remember

LOG = "driver.log"


@attrs.frozen(kw_only=True)
class RunRequest:
    """Tells a driver which study to run. It travels through a pipe and is never stored."""

    folder: str
    working_folder: str
    import_path: list[str]
    """For what the user's code imports only when it runs."""

    @staticmethod
    def for_study(store: Store) -> "RunRequest":
        """The user's code finds its files and modules where it did when the study started."""
        working_folder = str(Path.cwd())
        import_path = [str(Path(entry).absolute()) for entry in sys.path]
        first = store.metadata("paths")
        if first is None and store.code():
            installed = [sys.prefix, sys.base_prefix, site.getusersitepackages()]
            own = [
                each for each in import_path if not any(map(Path(each).is_relative_to, installed))
            ]
            store.set_metadata(paths=(paths := [working_folder, *own]))
            remember(repr(paths).encode())
        # Someone else's study must not pick where code is imported from.
        elif first and is_trusted(repr(first).encode()) and Path(first[0]).is_dir():
            working_folder, import_path = first[0], first[1:] + import_path
        return RunRequest(
            folder=str(store.folder), working_folder=working_folder, import_path=import_path
        )


class DriverProcess:
    """It starts Ray at once, then waits for its request; if the pipe closes first, it leaves."""

    def __init__(self, resources: Resources, *, prewarm: bool = False, early: bool = False) -> None:
        self.resources = resources
        self.environment = dict(os.environ)
        request = json.dumps(
            {"resources": attrs.asdict(resources), "prewarm": prewarm, "early": early}
        )
        # -P keeps a file such as random.py in the working folder from shadowing a module.
        driver = [sys.executable, "-P", "-m", "tuneviz.cluster", request]
        self._launcher = subprocess.Popen(
            [sys.executable, "-I", "-S", detach.__file__, *driver],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        assert self._launcher.stdout
        with self._launcher.stdout as answer:
            self.pid = int(answer.readline())
        self._launcher.wait()
        self._process = psutil.Process(self.pid)

    @property
    def is_alive(self) -> bool:
        with suppress(psutil.Error):
            return self._process.is_running() and self._process.status() != psutil.STATUS_ZOMBIE
        return False

    def give(self, request: RunRequest) -> None:
        self._send(json.dumps(attrs.asdict(request)) + "\n")

    def dismiss(self) -> None:
        # A line, since closing is not enough while a forked child shares the pipe.
        self._send("\n")

    def _send(self, line: str) -> None:
        assert self._launcher.stdin
        with suppress(BrokenPipeError), self._launcher.stdin as pipe:
            pipe.write(line.encode())
