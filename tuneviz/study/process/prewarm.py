"""A driver that is started ahead of time, so that a study finds Ray and TensorFlow ready."""

import os
import threading
from collections.abc import Generator
from contextlib import contextmanager

from tuneviz.problems.problem import Problem
from tuneviz.settings.resources import Resources
from tuneviz.study.process.driver_process import DriverProcess
from tuneviz.study.process.machine import (
    MAX_PREWARMED_WORKERS,
    WORKER_BYTES,
    checked_resources,
    default_workers,
    free_bytes,
)

IDLE_SECONDS = 600.0

_lock = threading.RLock()
_prewarmed: tuple[DriverProcess, threading.Timer] | None = None


def warm_up(workers: int | None = None) -> None:
    """Return at once; the next study on this many local workers starts sooner.

    The workers leave after `IDLE_SECONDS` without another call, or when this process ends.
    None start if memory is short, as it can be while another study runs.
    """
    resources = checked_resources(Resources(workers))
    with _lock:
        if not (driver := take(resources)):
            # Half a worker's worth is for the driver and Ray.
            n_workers = min(workers or default_workers(), MAX_PREWARMED_WORKERS)
            if free_bytes() < (n_workers + 0.5) * WORKER_BYTES:
                return
            driver = DriverProcess(resources, prewarm=True)
        _keep(driver)


def wants_early_worker(resources: Resources, problem: Problem) -> bool:
    return resources.is_on_cpus_here and problem.uses_tensorflow


@contextmanager
def head_start(resources: Resources, problem: Problem) -> Generator[None]:
    """Have Ray and TensorFlow load while this block reads the bars and launches their study."""
    with _lock:
        if is_started := wants_early_worker(resources, problem) and not _prewarmed:
            _keep(DriverProcess(resources, early=True))
    try:
        yield
    finally:
        if is_started:
            let_go()


def take(resources: Resources | None) -> DriverProcess | None:
    """Hand over the waiting driver if it suits; dismiss one that does not, to free its memory."""
    global _prewarmed
    with _lock:
        if _prewarmed is None:
            return None
        (driver, timer), _prewarmed = _prewarmed, None
        timer.cancel()
    if driver.resources == resources and driver.is_alive and driver.environment == dict(os.environ):
        return driver
    driver.dismiss()
    return None


def let_go() -> None:
    take(None)


def _keep(driver: DriverProcess) -> None:
    global _prewarmed
    timer = threading.Timer(IDLE_SECONDS, let_go)
    timer.daemon = True
    timer.start()
    _prewarmed = driver, timer
