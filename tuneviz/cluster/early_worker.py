"""A worker that is a plain child process, so that it imports TensorFlow while Ray is starting.

Run as a program, it answers the calls that arrive on its standard input.
"""

import os
import pickle
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import cloudpickle

from tuneviz.cluster.environment import WORKER_NICENESS
from tuneviz.errors import TunevizError


class WorkerLostError(Exception):
    """The process has died, or a call has failed in it."""


class EarlyWorker:
    """It gets ready at once. Calls run in order, as an actor's do."""

    def __init__(self) -> None:
        command = [sys.executable, "-P", "-m", __name__]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._thread = ThreadPoolExecutor(1)
        self.prepared = self.call("prepare", tensorflow=True, compile_default=False, cached=True)

    def call(self, name: str, *arguments: Any, **options: Any) -> Future[Any]:
        return self._thread.submit(self._exchange, (name, arguments, options))

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def _exchange(self, call: object) -> Any:
        assert self._process.stdin
        assert self._process.stdout
        try:
            cloudpickle.dump(call, self._process.stdin)
            self._process.stdin.flush()
            answer = pickle.load(self._process.stdout)
        except OSError, EOFError, pickle.UnpicklingError:
            raise WorkerLostError(f"Its process ended with {self._process.wait()}.") from None
        if isinstance(answer, Exception):
            raise answer
        return answer


def _serve() -> None:
    # What the user's code prints or reads must not mix with the calls.
    calls, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if hasattr(os, "nice"):
        os.nice(WORKER_NICENESS)
    from tuneviz.cluster.worker import Worker

    worker = Worker(is_actor=False)
    while calls.peek(1):
        name, arguments, options = pickle.load(calls)
        try:
            answer = getattr(worker, name)(*arguments, **options)
        except TunevizError as error:
            answer = TunevizError(str(error))
        cloudpickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    _serve()
