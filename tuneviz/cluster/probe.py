"""Choosing between the CPUs and a GPU, by timing a study's first segments on each."""

import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import attrs

from tuneviz.cluster.early_worker import WorkerLostError
from tuneviz.cluster.processes import Process, answer_of
from tuneviz.search.events import Segment

MAX_STEPS = 128_000
MAX_SECONDS = 120
"""For each device, with its compiling."""
SHORT_STUDY_SECONDS = 30
"""A study that the CPUs finish in this time would be over before a GPU had compiled it."""


class DeviceChoice(NamedTuple):
    uses_gpus: bool
    reason: str


def choose_device(
    cpu: Process,
    start_gpu: Callable[[], Process],
    segments: Sequence[Segment],
    *,
    cpu_workers: int,
    planned_steps: int,
) -> DeviceChoice:
    """Time one segment on a CPU worker, and all of them together on a GPU.

    Args:
        cpu: A worker that has been told the study, as has the one that `start_gpu` returns.
        segments: Those that the method would train side by side.
    """
    fresh = [
        attrs.evolve(each, parent=None, opponents=(), steps=min(each.steps, MAX_STEPS))
        for each in segments
    ]
    steps = sum(each.steps for each in fresh)
    try:
        seconds = answer_of(cpu.call("time", fresh[:1]), MAX_SECONDS)
    except WorkerLostError, TimeoutError:
        seconds = None
    # If the CPU gave no time, a GPU that works cannot do worse.
    cpu_speed = steps / (seconds * math.ceil(len(fresh) / cpu_workers)) if seconds else 0
    whole = planned_steps / cpu_speed if cpu_speed else math.inf
    if whole < SHORT_STUDY_SECONDS:
        return _cpus(f"they need about {whole:.0f} s, which a GPU would spend on compiling")
    gpu, limit = start_gpu(), min(whole / 2, MAX_SECONDS)
    deadline = time.monotonic() + limit
    try:
        if answer_of(gpu.prepared, limit).tensorflow_device == "CPU":
            return _cpus("TensorFlow cannot use the GPU")
        seconds = answer_of(gpu.call("time", fresh), max(0, deadline - time.monotonic()))
    except TimeoutError:
        return _cpus(f"the GPU had not trained the first segments after {limit:.0f} s")
    except WorkerLostError:
        seconds = None
    finally:
        gpu.kill()
    if not seconds:
        return _cpus("the first segments failed on the GPU")
    speeds = f"{steps / seconds:,.0f} steps a second on a GPU, and {cpu_speed:,.0f} on the CPUs"
    if steps / seconds <= cpu_speed:
        return _cpus(f"the first segments ran at {speeds}")
    return DeviceChoice(True, f"Training on GPUs: the first segments ran at {speeds}.")


def _cpus(why: str) -> DeviceChoice:
    return DeviceChoice(False, f"Training on CPUs: {why}. Pass `gpus_per_worker` to use a GPU.")
