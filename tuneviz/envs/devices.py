"""Importing TensorFlow, and asking what it computes on."""

import gc
import os
import sys
from collections.abc import Generator
from contextlib import contextmanager
from typing import Any

_POLITE = {
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_ENABLE_ONEDNN_OPTS": "0",
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
}
"""Keeps TensorFlow from filling the notebook with notices, and from claiming the workers' GPU."""
_KERAS_HOOK = "keras.src.optimizers"
"""TensorFlow imports all of Keras for this module, and carries on if it cannot."""


@contextmanager
def importing_tensorflow() -> Generator[None]:
    """Import TensorFlow into the user's process in this block; it leaves no variable behind."""
    added = {name: value for name, value in _POLITE.items() if name not in os.environ}
    os.environ.update(added)
    try:
        # Devices are set up now, while the variables are in the environment.
        _tensorflow().config.list_logical_devices()
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


@contextmanager
def on_cpu() -> Generator[None]:
    """For all but training. One account's steps come in turn, so a GPU would only slow them."""
    import tensorflow as tf

    with tf.device("/CPU:0"):
        yield


def worker_device() -> str:
    """Import TensorFlow into a worker; return "CPU", or the name of the GPU that it will use."""
    tf = _tensorflow()
    gc.freeze()
    # Tracing makes millions of objects, and the collector would scan them again and again.
    gc.set_threshold(100_000)
    if not (gpus := tf.config.list_physical_devices("GPU")):
        return "CPU"
    return str(tf.config.experimental.get_device_details(gpus[0]).get("device_name", "GPU"))


def _tensorflow() -> Any:
    """Import it without Keras, and without scanning again and again what is never garbage."""
    was_collecting = gc.isenabled()
    gc.disable()
    sys.modules.setdefault(_KERAS_HOOK, None)  # type: ignore[arg-type]
    try:
        import tensorflow as tf
    finally:
        if sys.modules.get(_KERAS_HOOK) is None:
            sys.modules.pop(_KERAS_HOOK, None)
        if was_collecting:
            gc.enable()
    return tf
