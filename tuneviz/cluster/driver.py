"""The process that owns Ray and runs one study."""

import os
import threading
from importlib import import_module
from typing import NoReturn

from tuneviz.cluster.environment import driver_environment
from tuneviz.cluster.shift import Shift
from tuneviz.study.sizing import Resources


def drive(resources: Resources, *, standby: bool) -> NoReturn:
    shift = Shift()
    try:
        scratch = shift.scratch_folder()
        # Ray reads much of its configuration when it is imported.
        os.environ.update(driver_environment(resources))
        from tuneviz.cluster.session import connect

        # Starting Ray is mostly waiting, and Tune will need this.
        threading.Thread(target=import_module, args=["pandas"]).start()
        connect(resources, scratch)
        from tuneviz.cluster.pool import run_pool

        run_pool(shift, resources, scratch, standby=standby)
    except (SystemExit, KeyboardInterrupt):  # Ray turns SIGTERM into SystemExit
        shift.leave("stopped")
    except Exception as error:
        shift.fail(error)
    shift.leave()
