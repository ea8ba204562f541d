"""Environment variables, which are the only way to set much of Ray and TensorFlow."""

import os
import platform
import re
import secrets
import zlib
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from tuneviz.files import private_folder
from tuneviz.settings.resources import Resources

ONE_THREAD = dict.fromkeys(
    [
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "TF_NUM_INTRAOP_THREADS",
        "TF_NUM_INTEROP_THREADS",
    ],
    "1",
)

WIDE_VECTORS = "--xla_cpu_prefer_vector_width=512"
"""XLA would use half the width of a processor with AVX-512."""

WORKER_NICENESS = 5
"""Enough for the notebook and the driver to come first."""

_ANY_RAY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Under `uv run`, Ray would upload the working folder and start each worker through uv.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}

_LOCAL_RAY = {
    "RAY_AUTH_MODE": "token",
    # Despite its name, this keeps Ray on the loopback address on Linux too.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_ROTATION_MAX_BYTES": str(8 * 2**20),
    "RAY_ROTATION_BACKUP_COUNT": "1",
    "RAY_worker_niceness": str(WORKER_NICENESS),
    # Or Ray would keep a spare process for each CPU, beside the workers.
    "RAY_enable_worker_prestart": "0",
    # States travel inside calls, which is quicker than through the object store.
    "RAY_max_direct_call_object_size": str(4 * 2**20),
    # These feed a dashboard that is not there, and grow with every call.
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
}


REPEATABLE_GPU = {"NVIDIA_TF32_OVERRIDE": "0", "TF_DETERMINISTIC_OPS": "1"}
"""Full float32 and a fixed order of sums, so that a seed repeats its segment."""
GPU_XLA_FLAGS = "--xla_gpu_deterministic_ops=true"


def driver_environment(resources: Resources, *, early: bool = False) -> dict[str, str]:
    if resources.address:
        return ONE_THREAD | _ANY_RAY
    own = {"RAY_AUTH_TOKEN": secrets.token_hex(32)}
    if early:
        # Ray would start a process for each CPU, and the early worker leaves one of them idle.
        own["RAY_prestart_worker_first_driver"] = "0"
    return ONE_THREAD | _ANY_RAY | _LOCAL_RAY | own


def worker_environment(
    cache: Path | None, *, has_gpu: bool, is_ours: bool = True
) -> dict[str, str]:
    """What TensorFlow must find when it is imported. The paths are those of the worker's node.

    Unless the code that trains `is_ours`, how it uses a GPU is left to it.
    """
    # Unquoted, the flag would end at a space in the path.
    folder = str(cache or "").replace("\\", "\\\\").replace('"', '\\"')
    flags = (
        f'--tf_xla_persistent_cache_directory="{folder}" '
        f"--tf_xla_persistent_cache_prefix=tf{version('tensorflow')}-{_processor()}"
    )
    on_cpu = {
        "CUDA_VISIBLE_DEVICES": "-1",
        "XLA_FLAGS": f"{WIDE_VECTORS} {os.environ.get('XLA_FLAGS', '')}".strip(),
    }
    on_gpu = REPEATABLE_GPU | {
        "XLA_FLAGS": f"{GPU_XLA_FLAGS} {os.environ.get('XLA_FLAGS', '')}".strip()
    }
    return (
        ONE_THREAD
        | (on_cpu if not has_gpu else on_gpu if is_ours else {})
        | {
            "KERAS_HOME": str(private_folder() / "keras"),
            "CUDA_CACHE_PATH": str(private_folder() / "cuda"),
            "TF_CPP_MIN_LOG_LEVEL": "2",
            "TF_FORCE_GPU_ALLOW_GROWTH": "true",
            "TF_XLA_FLAGS": f"{flags} {os.environ.get('TF_XLA_FLAGS', '')}".strip(),
        }
    )


def _processor() -> str:
    """Machines that share a home folder must not load code that another processor compiled."""
    about = platform.node()
    with suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        about = next((line for line in lines if re.match("flags|Features", line)), about)
    return f"{zlib.crc32(about.encode()):x}"
