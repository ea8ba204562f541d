"""The process that owns Ray and runs one study."""

import os
import threading
from importlib import import_module
from typing import NoReturn

from tuneviz.cluster.early_worker import EarlyWorker
from tuneviz.cluster.environment import driver_environment
from tuneviz.cluster.lifecycle import DriverLifecycle
from tuneviz.settings.resources import Resources


def drive(resources: Resources, *, prewarm: bool, early: bool) -> NoReturn:
    """With `early`, one worker starts now and imports TensorFlow, without waiting for Ray."""
    lifecycle = DriverLifecycle()
    try:
        scratch = lifecycle.scratch_folder()
        # Ray reads much of its configuration when it is imported.
        os.environ.update(driver_environment(resources, early=early))
        early_worker = EarlyWorker() if early else None
        from tuneviz.cluster.session import connect

        # Starting Ray is mostly waiting, and the study will need this.
        threading.Thread(target=import_module, args=["pandas"]).start()
        connect(resources, scratch)
        from tuneviz.cluster.pool import WorkerPool

        WorkerPool(lifecycle, resources, early_worker).run(prewarm=prewarm)
    except SystemExit, KeyboardInterrupt:  # Ray turns SIGTERM into SystemExit
        lifecycle.leave("stopped")
    except Exception as error:
        lifecycle.fail(error)
    lifecycle.leave()
