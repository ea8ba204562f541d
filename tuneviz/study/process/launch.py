"""Starting, awaiting and stopping a study's driver."""

import time
from contextlib import suppress
from pathlib import Path

import attrs
import psutil

from tuneviz import environ
from tuneviz.errors import TunevizError
from tuneviz.settings.resources import Resources
from tuneviz.study.process import prewarm
from tuneviz.study.process.driver_process import DriverProcess, RunRequest
from tuneviz.study.process.machine import checked_resources, default_workers
from tuneviz.study.process.run_record import (
    DISK_FULL,
    Run,
    current_run,
    current_run_in_gate,
    gate,
    update_run,
    write_run,
)
from tuneviz.study.storage.connection import is_disk_full
from tuneviz.study.storage.folder import stored_experiment
from tuneviz.study.storage.store import Store
from tuneviz.trust import is_trusted, remember

POLL_SECONDS = 0.05
STOP_SECONDS = 10.0
"""How long a driver may ignore a request to stop before it is killed."""


def launch(store: Store, resources: Resources) -> None:
    if is_disk_full(store.folder):
        raise TunevizError(DISK_FULL)
    environ.needed_by({role: each for role, each in store.code().items() if role != "features"})
    request = RunRequest.for_study(store)
    early = prewarm.wants_early_worker(resources, stored_experiment(store).problem)
    with gate(store.folder):
        if (run := current_run_in_gate(store)).status == "running":
            raise TunevizError(f"The study in {store.folder} is running (process {run.pid}).")
        store.suit_disk()
        driver = prewarm.take(resources) or DriverProcess(resources, early=early)
        try:
            with store.transaction():
                write_run(store, Run.launched(store.folder, driver.pid))
                store.set_metadata(
                    resources=attrs.asdict(resources), phase="Starting Ray", devices=[]
                )
                if store.metadata("parallel") is None and (
                    resources.workers or not resources.address
                ):
                    store.set_metadata(parallel=resources.workers or default_workers())
        except BaseException:
            driver.dismiss()
            raise
        driver.give(request)
    if resources.address:
        remember(resources.address.encode())


def resources_to_resume(store: Store, asked: Resources) -> Resources:
    """What was asked for last time, except where the user asks for something else now."""
    stored = store.metadata("resources", {})
    if asked.address is not None:
        if stored.get("address") != (None if asked.address == "local" else asked.address):
            stored = {}
    elif (address := stored.get("address")) and not is_trusted(address.encode()):
        # Joining a cluster shows it the user's token, so a folder alone cannot pick one.
        raise TunevizError(
            f"This study last ran on the cluster at {address!r}, which you have not used. Pass "
            "that as `address` to join it, or address='local' to run here."
        )
    given = {name: value for name, value in attrs.asdict(asked).items() if value is not None}
    return checked_resources(Resources(**stored | given))


def wait(folder: Path, timeout: float | None = None) -> Run:
    """Return the run once it has ended, or as it is after `timeout` seconds."""
    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    while True:
        with Store(folder) as store:
            run = current_run(store)
        if run.status != "running" or time.monotonic() >= deadline:
            return run
        time.sleep(POLL_SECONDS)


def stop(folder: Path, *, wait_for_it: bool) -> None:
    with Store(folder) as store:
        if current_run(store).status != "running":
            return
        update_run(store, stop_asked=True)
    if not wait_for_it:
        return
    run = wait(folder, STOP_SECONDS)
    if run.stop_asked and (process := run.process()):
        with suppress(psutil.Error):
            process.kill()
        run = wait(folder, STOP_SECONDS)
    if run.stop_asked and run.status == "running":
        raise TunevizError(
            f"The driver (process {run.pid}) does not stop, and cannot be ended from here. It may "
            "belong to another user, container or machine."
        )
