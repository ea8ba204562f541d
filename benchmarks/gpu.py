"""Training speed of a population as one program, on a GPU if there is one.

    python benchmarks/gpu.py                 with TensorFlow, on this machine
    python benchmarks/gpu.py export FOLDER   write the programs as StableHLO, with a CPU's results
    python benchmarks/gpu.py replay FOLDER   run those with JAX, on a machine without TensorFlow

Only training is timed, with its arguments sent and its results fetched. Evaluation is not.
"""

import os
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from harness import show

WORK = {
    "direct": {},
    "ppo": {"trainer.kind": "ppo", "env.observation": "returns", "env.actions": "orders"},
}
POPULATIONS = 1, 8, 256
STEPS, CHECKED_STEPS = 128_000, 2_560
"""A member's segment. Results are compared after a short one, since training amplifies rounding."""


def members(work, count, steps):
    import tuneviz as tv
    from tuneviz.learning.training import prepare
    from tuneviz.search.events import Segment, SegmentId

    experiment = tv.Experiment("sample:trends", WORK[work], tv.Random(1))
    bars = experiment.load_bars()
    problem = experiment.at_usual_costs(bars).problem.on_bars(bars)
    segments = [
        Segment(id=SegmentId(n, 0), point={"trainer.opt_learn_rate": rate}, steps=steps, seed=n)
        for n, rate in enumerate(np.geomspace(1e-3, 1e-2, count))
    ]
    return [prepare(problem.task, steps, problem.job(each, None))[1] for each in segments]


def timed(run):
    """Return the results of three calls, and the seconds of the quickest."""
    results, seconds = [], []
    for _ in range(3):
        started = time.perf_counter()
        results.append(run())
        seconds.append(time.perf_counter() - started)
    return results, min(seconds)


def with_tensorflow():
    from tuneviz.cluster.environment import worker_environment
    from tuneviz.envs.devices import worker_device

    os.environ.update(worker_environment(None, has_gpu=True))
    print(device := worker_device())
    from tuneviz.learning.population import run_together

    for work in WORK:
        for count in POPULATIONS[: 2 if device == "CPU" else None]:
            _, seconds = timed(partial(run_together, members(work, count, STEPS)))
            show(f"{work}, {count} members", count * STEPS / seconds, "steps/s")


def export(folder):
    import tensorflow as tf

    from tuneviz.cluster.environment import GPU_XLA_FLAGS
    from tuneviz.learning.population import batch_of

    folder.mkdir(exist_ok=True)
    (folder / "flags").write_text(GPU_XLA_FLAGS)
    for work in WORK:
        for count in POPULATIONS:
            short, long = (members(work, count, steps) for steps in (CHECKED_STEPS, STEPS))
            program, *arguments = batch_of(long)
            compiled = tf.function(program.function, jit_compile=True, autograph=False)
            tensors = tf.nest.map_structure(tf.convert_to_tensor, arguments)
            text = compiled.experimental_get_compiler_ir(*tensors)(stage="stablehlo")
            (folder / f"{work}-{count}.mlir").write_text(text)
            # XLA leaves empty arguments out.
            flat, brief = (
                [each for each in map(np.asarray, tf.nest.flatten(nest)) if each.size]
                for nest in (arguments, batch_of(short)[1:])
            )
            # The two lengths differ in little, and the bars are large.
            np.savez_compressed(
                folder / f"{work}-{count}.npz",
                *flat,
                **{f"short_{n}": e for n, e in enumerate(brief) if not np.array_equal(e, flat[n])},
                expected=[member.run()[0].weights for member in short[:8]],
            )


def replay(folder):
    flags = (folder / "flags").read_text()
    os.environ["XLA_FLAGS"] = f"{flags} {os.environ.get('XLA_FLAGS', '')}"
    os.environ["NVIDIA_TF32_OVERRIDE"] = "0"
    import jax
    import jax.extend

    jax.config.update("jax_enable_x64", True)
    print((device := jax.devices()[0]).device_kind)
    for work in WORK:
        for count in POPULATIONS:
            if (path := folder / f"{work}-{count}.mlir").exists():
                started = time.perf_counter()
                program = jax.extend.backend.get_backend().compile_and_load(
                    path.read_text(), [device]
                )
                compiling = time.perf_counter() - started
                speed, note = replayed(program, dict(np.load(path.with_suffix(".npz"))))
                show(f"{work}, {count} members", speed, f"{note}; compiled in {compiling:.0f} s")


def replayed(program, stored):
    import jax

    def weights(arguments):
        return jax.device_get(program.execute(jax.device_put(arguments)))[0]

    long = [array for name, array in stored.items() if name.startswith("arr_")]
    short = [stored.get(f"short_{n}", array) for n, array in enumerate(long)]
    gap = np.abs(weights(short)[: len(stored["expected"])] - stored["expected"]).max()
    (first, *others), seconds = timed(lambda: weights(long))
    repeats = all(np.array_equal(first, each) for each in others)
    note = f"steps/s; weights within {gap:.0e} of a CPU's; repeats exactly: {repeats}"
    return len(first) * STEPS / seconds, note


if __name__ == "__main__":
    if sys.argv[1:]:
        {"export": export, "replay": replay}[sys.argv[1]](Path(sys.argv[2]))
    else:
        with_tensorflow()
