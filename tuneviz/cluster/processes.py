"""A worker's process, as the driver calls it: a Ray actor, or the early worker."""

from concurrent.futures import Future
from typing import Any

import ray

from tuneviz.cluster.early_worker import EarlyWorker, WorkerLostError
from tuneviz.cluster.worker import Worker
from tuneviz.errors import TunevizError

_ACTOR_CLASS = ray.remote(Worker)


class ActorWorker:
    def __init__(self, *, cpus: int, gpus: float, **preparation: bool) -> None:
        self._actor = _ACTOR_CLASS.options(num_cpus=cpus, num_gpus=gpus).remote()
        self.prepared = self.call("prepare", **preparation)

    def call(self, name: str, *arguments: Any, **options: Any) -> Future[Any]:
        return getattr(self._actor, name).remote(*arguments, **options).future()

    def kill(self) -> None:
        ray.kill(self._actor)


Process = ActorWorker | EarlyWorker


def answer_of(call: Future[Any], timeout: float | None = None) -> Any:
    """Return what a call gave. Raise `WorkerLostError`, unless its error is one for the user."""
    try:
        return call.result(timeout)
    except ray.exceptions.RayError as error:
        if isinstance(cause := getattr(error, "cause", None), TunevizError):
            raise cause from error
        raise WorkerLostError(str(error).strip().splitlines()[-1][:300]) from error
