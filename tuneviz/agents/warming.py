"""Getting a worker's process ready for its first segment."""

import gc
import sys
from importlib import import_module

from tuneviz.agents.job import Job
from tuneviz.agents.runner import Runner
from tuneviz.market.samples import trends
from tuneviz.search.events import Segment, SegmentId
from tuneviz.settings.space import Space

_KERAS_HOOK = "keras.src.optimizers"
"""TensorFlow loads all of Keras for this module, and carries on if it cannot. Agents need none."""


def import_agents() -> None:
    """Import TensorFlow and the agents, in about two thirds of the usual time."""
    sys.modules.setdefault(_KERAS_HOOK, None)  # type: ignore[arg-type]
    # What imports make is never garbage, and scanning it again and again is slow.
    gc.disable()
    try:
        import_module("tuneviz.agents.training")
    finally:
        gc.freeze()
        gc.enable()
        if sys.modules[_KERAS_HOOK] is None:
            del sys.modules[_KERAS_HOOK]


def compile_default_agent() -> None:
    """Compile it for bars of the usual length."""
    bars, space = trends(), Space({})
    seen = bars.iloc[: space.evaluation().periods(len(bars)).test.start]
    job = Job(space=space, steps=1, bars=seen, n_bars=len(bars))
    Runner(job).run(Segment(id=SegmentId(0, 0), point={}, steps=1, seed=0), None)


def device() -> str:
    """Return "CPU", or the name of the GPU that TensorFlow will use."""
    import tensorflow as tf

    gpus = tf.config.list_physical_devices("GPU")
    if not gpus:
        return "CPU"
    return str(tf.config.experimental.get_device_details(gpus[0]).get("device_name", "GPU"))
