"""A driver that is started ahead of time, so that a study finds Ray and TensorFlow ready."""

import os
import threading

import attrs

from tuneviz.study.driver_process import DriverProcess
from tuneviz.study.sizing import (
    MAX_STANDBY_WORKERS,
    WORKER_BYTES,
    Resources,
    default_workers,
    free_bytes,
)

IDLE_SECONDS = 600.0

_lock = threading.RLock()
_standby: tuple[DriverProcess, threading.Timer] | None = None


def warm_up(workers: int | None = None) -> None:
    """Return at once; the next study on this many local workers starts sooner.

    The workers leave after `IDLE_SECONDS` without another call, or when this process ends.
    None start if memory is short, as it can be while another study runs.
    """
    global _standby
    resources = _explicit(Resources.of({"workers": workers}))
    with _lock:
        if not (driver := take(resources)):
            # Half a worker's worth is for the driver and Ray.
            n_workers = min(resources.workers or 1, MAX_STANDBY_WORKERS)
            if free_bytes() < (n_workers + 0.5) * WORKER_BYTES:
                return
            driver = DriverProcess(resources, standby=True)
        timer = threading.Timer(IDLE_SECONDS, let_go)
        timer.daemon = True
        timer.start()
        _standby = driver, timer


def take(resources: Resources | None) -> DriverProcess | None:
    """Hand over the waiting driver if it suits; dismiss one that does not, to free its memory."""
    global _standby
    with _lock:
        if _standby is None:
            return None
        (driver, timer), _standby = _standby, None
        timer.cancel()
    suits = resources is not None and driver.resources == _explicit(resources)
    if suits and driver.is_alive and driver.environment == dict(os.environ):
        return driver
    driver.dismiss()
    return None


def let_go() -> None:
    take(None)


def _explicit(resources: Resources) -> Resources:
    return attrs.evolve(resources, workers=resources.workers or default_workers())
