"""Training speed through `Experiment.start`, with evaluation, beside the peers on one core.

    python benchmarks/training.py [BARS]

Both sides are timed by the clock once warm; waiting.py times the start. They take turns, and each
figure is the median of three rounds.
"""

import statistics
import sys
import time

import peers
from harness import apart, finished_study, show

import tuneviz as tv

N_ROUNDS = 3
LSTM = {"policy.kind": "lstm", "trainer.num_epochs": 1}
# The rollout's pass and four epochs, whose backward passes skip the gradient of the inputs.
FORWARD_FLOP = 2 * (32 * 64 + 64 * 64 + 64 * 5)
FLOP_PER_STEP = FORWARD_FLOP + 4 * (3 * FORWARD_FLOP - 2 * 32 * 64)


def keras_copy(shape, settings):
    from keras import Input, Sequential, layers

    return Sequential([Input(shape), layers.Dense(64, "tanh"), layers.Dense(64, "tanh")])


def our_steps_per_second(bars, settings, workers=1, **code):
    method = tv.Random(trials=5 * workers)
    experiment = tv.Experiment(bars, peers.SAME_WORK | settings, method, **code)
    results, _ = finished_study(experiment, workers=workers)
    warm = results.loc[results.index[results["compile_seconds"] > 0].max() :]
    first, last = warm.iloc[0], warm.iloc[-1]
    return (last["total_steps"] - first["total_steps"]) / (last["seconds"] - first["seconds"])


def peak_flop_per_second():
    import tensorflow as tf

    matrix = tf.random.normal([1536, 1536])
    products = tf.matmul, tf.function(tf.matmul, jit_compile=True)
    seconds = []
    for multiply in products * 6:
        started = time.perf_counter()
        multiply(matrix, matrix).numpy()
        seconds.append(time.perf_counter() - started)
    return 2 * 1536**3 / min(seconds)


def compare(label, bars, settings, rivals):
    rounds = [
        [apart(our_steps_per_second, bars, settings)]
        + [apart(peers.steps_per_second, *rival, bars) for rival in rivals.values()]
        for _ in range(N_ROUNDS)
    ]
    ours, *others = map(statistics.median, zip(*rounds, strict=True))
    show(f"{label}: tuneviz", ours, "steps/s")
    for rival, theirs in zip(rivals, others, strict=True):
        show(f"{label}: {rival}", theirs, f"steps/s; tuneviz is {ours / theirs:.1f} times this")
    return ours


def main():
    bars = tv.read_bars(sys.argv[1:] or "sample:trends")
    rivals = {
        "Stable-Baselines3 on gym-anytrading": ("ppo", peers.anytrading),
        "SBX on gym-anytrading": ("sbx", peers.anytrading),
        "Stable-Baselines3 on tuneviz's environment": ("ppo", peers.our_environment),
    }
    one = compare("PPO", bars, {}, rivals)
    peak = apart(peak_flop_per_second)
    show(
        "PPO: share of the core's peak, %",
        100 * one * FLOP_PER_STEP / peak,
        f"of {peak:.3g} FLOP/s",
    )
    two = statistics.median(
        apart(our_steps_per_second, bars, {}, workers=2, cores=2) for _ in range(N_ROUNDS)
    )
    show("PPO: tuneviz on two workers", two, f"steps/s; {two / one:.2f} times one worker")
    copy = {"policy.hidden_layers": ()}
    shares = [
        apart(our_steps_per_second, bars, copy, network=keras_copy)
        / apart(our_steps_per_second, bars, {})
        for _ in range(N_ROUNDS)
    ]
    show("PPO: a Keras copy of the network", statistics.median(shares), "of our own speed")
    compare("LSTM 64", bars, LSTM, {"RecurrentPPO": ("recurrent", peers.anytrading)})
    compare("DQN", bars, {"trainer.kind": "dqn"}, {"Stable-Baselines3": ("dqn", peers.anytrading)})


if __name__ == "__main__":
    main()
