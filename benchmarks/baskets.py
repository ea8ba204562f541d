"""Baskets: the edge earned between assets, false alarms, time and memory, and training speed.

    python benchmarks/baskets.py edge [--first-seed N] [--seeds N] [--only MARKET]
    python benchmarks/baskets.py alarms [--first-seed N] [--only MARKET]
    python benchmarks/baskets.py scale
    python benchmarks/baskets.py speed

The edge is the winner's Sharpe ratio on fresh bars, as a share of the limit: that of a trader who
knows the law and each spread's true level, with the best of several no-trade bands.
"""

import argparse
import os
import resource
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from calibration import scratch_study
from harness import apart, show
from markets import decayed

import tuneviz as tv
from tuneviz.cluster.environment import worker_environment
from tuneviz.cluster.scratch import compile_cache
from tuneviz.market.basket import joined
from tuneviz.market.samples import made_up_bars
from tuneviz.search.events import Segment, SegmentId

BANDS = (0.0, 0.05, 0.1, 0.2, 0.35, 0.5, 0.8)
FIFTEEN_YEARS = 15 * 252


class Basket(NamedTuple):
    """Each price is a common random walk, and a spread of its own that reverts by `pull` a bar."""

    n_assets: int
    pull: float
    n_bars: int = FIFTEEN_YEARS
    size: str = "B"
    volatility: float = 0.008
    commission: float = 5e-4
    shape: str = "alike"
    """Or "unlike" betas and volatilities; a "pair" among random walks; or "rising"."""

    def draw(self, seed, n_fresh=0):
        """Return the bars, their returns, and the informed trader's ideal weights."""
        rng, n = np.random.default_rng(seed), self.n_bars + n_fresh
        betas, sizes = np.ones((2, self.n_assets))
        if self.shape == "unlike":
            betas, sizes = rng.uniform(0.5, 1.5, (2, self.n_assets))
        shocks = sizes * rng.normal(size=(n, self.n_assets))
        spreads = np.column_stack([decayed(each, 1 - self.pull) for each in shocks.T])
        moves = np.diff(spreads, axis=0, prepend=0)
        ideal = -(
            spreads - np.outer(spreads @ (betas / sizes**2), betas) / sum(betas**2 / sizes**2)
        )
        ideal /= sizes**2
        if self.shape == "pair":
            moves = np.column_stack([shocks[:, 0], shocks[:, 0] + moves[:, 1] / 2, shocks[:, 2:]])
            ideal = np.outer(spreads[:, 1], np.pad([1, -1], (0, self.n_assets - 2)))
        drifts = rng.uniform(0, 0.16, self.n_assets) * (self.shape == "rising")
        returns = self.volatility * (1.5 * betas * rng.normal(size=(n, 1)) + moves + drifts)
        times = pd.date_range("1900-01-01", periods=n, freq=self.size, name="time", unit="us")
        paths = np.cumsum(np.log1p(returns), axis=0).T
        bars = joined({f"S{a}": made_up_bars(p, rng).set_axis(times) for a, p in enumerate(paths)})
        return bars, returns, ideal


MINUTES = {"size": "min", "volatility": 5e-4, "commission": 1e-4}
PLANTED = {
    "two, minutes": Basket(2, 0.01, 100_000, **MINUTES),
    "two, one of them the walk": Basket(2, 0.02, 100_000, shape="pair", **MINUTES),
    "five unlike, hours": Basket(5, 0.01, 20_000, "h", 0.003, 2e-4, "unlike"),
    "thirty, days": Basket(30, 0.01),
    "thirty unlike, days": Basket(30, 0.03, shape="unlike"),
    "a pair among ten, days": Basket(10, 0.1, shape="pair"),
}
NO_EDGE = {
    "thirty random walks": Basket(30, 0),
    "thirty rising walks, at no cost": Basket(30, 0, commission=0, shape="rising"),
}


def limit(ideal, returns, commission):
    bands = np.array(BANDS)[:, None] * ideal.std(axis=0)
    held, gains = 0 * bands, []
    for wanted, moved in zip(ideal[:-1], returns[1:], strict=True):
        held, before = np.clip(held, wanted - bands, wanted + bands), held
        gains.append(held @ moved - commission * np.abs(held - before).sum(axis=1))
    return (np.mean(gains, axis=0) / np.std(gains, axis=0)).max()


def experiment_on(market, bars, seed, **arguments):
    settings = {"env.commission": market.commission}
    return tv.Experiment(bars[: market.n_bars], settings, seed=seed, **arguments)


def earned(market, seed):
    bars, returns, ideal = market.draw(seed, min(4 * market.n_bars, 150_000))
    with scratch_study(experiment_on(market, bars, seed)) as study:
        found = study.verdict(cross_check=False).edge
        fresh = study.best().backtest(bars, start=bars.index[market.n_bars])
    best = limit(ideal[market.n_bars :], returns[market.n_bars :], market.commission)
    return {
        "share": fresh.sharpe / fresh.bars_per_year**0.5 / best,
        "limit, a bar": best,
        "called an edge": found,
        "gross": fresh.weights.abs().sum(axis=1).mean(),
        "net": np.abs(fresh.shares_held).mean(),
    }


def edge(options):
    for place, (name, market) in enumerate(PLANTED.items()):
        if options.only not in (None, name):
            continue
        seeds = range(options.first_seed, options.first_seed + options.seeds)
        runs = pd.DataFrame(earned(market, 100 * seed + place) for seed in seeds)
        others = ", ".join(f"{what} {x:.3g}" for what, x in runs.mean().iloc[1:].items())
        show(name, runs["share"].mean(), f"(lowest {runs['share'].min():.2f}); {others}")


def alarms(options):
    for name, market in NO_EDGE.items():
        if options.only not in (None, name):
            continue
        n_edges = 0
        for seed in range(options.first_seed, options.first_seed + 20):
            with scratch_study(experiment_on(market, market.draw(seed)[0], seed)) as study:
                n_edges += study.verdict(cross_check=False).edge
        show(name, n_edges, "of 20 called an edge")


def whole_search(n_assets):
    """From `start` to the end of a real study on two workers, in seconds."""
    market = Basket(n_assets, 0.01)
    experiment = experiment_on(market, market.draw(0)[0], 0)
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        study = experiment.start(Path(folder, "study"), workers=2).wait()
        assert study.status == "finished", study.progress()
        return time.perf_counter() - started


def one_worker(n_assets):
    """A fifth of that search in this process, once compiled: CPU-seconds, and peak memory in MB."""
    bars = (market := Basket(n_assets, 0.01)).draw(0)[0]
    for arguments in {"method": tv.Random(1), "steps": 1}, {"steps": 256_000}:
        started = time.process_time()
        with scratch_study(experiment_on(market, bars, 0, **arguments)):
            seconds = time.process_time() - started
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def scale(_):
    show("30 assets: a default search, two cores", apart(whole_search, 30, cores=2), "s")
    for n_assets in 30, 100, 300:
        seconds, memory = apart(one_worker, n_assets)
        note = f"CPU-s, {seconds / n_assets:.3f} an asset; peak {memory:,.0f} MB"
        show(f"{n_assets} assets: a fifth of it, in one process", seconds, note)


def our_speed(n_assets, settings, steps):
    """Decisions on the whole basket in a CPU-second, after a warm-up and with no evaluation."""
    from unittest.mock import patch

    from tuneviz.search.events import Scorecard
    from tuneviz.settings.schema import agent_settings

    experiment = tv.Experiment(Basket(n_assets, 0.01).draw(0)[0], settings, tv.Random(1))
    runner = experiment.at_usual_costs(bars := experiment.load_bars()).problem.on_bars(bars)
    trainer = agent_settings(runner.space.constants).trainer
    with patch.object(runner.task, "evaluate", return_value=Scorecard(score=0.0)):
        for count in trainer.batch_steps, steps:
            started = time.process_time()
            result, _ = runner.run(Segment(id=SegmentId(0, 0), point={}, steps=count, seed=0), None)
            assert result.error is None, result.error
    return steps * trainer.n_episodes(n_assets) / trainer.num_envs / (time.process_time() - started)


def their_speed(n_assets, n_envs, steps):
    """Stable-Baselines3's PPO on the same inputs, with returns times weights for an account."""
    import gymnasium as gym
    import peers
    import stable_baselines3 as sb3
    import torch

    from tuneviz.market.observation import fit_scaling, latest_inputs

    bars, returns, _ = Basket(n_assets, 0.01).draw(0)
    inputs = np.concatenate(latest_inputs(bars, fit_scaling(bars, "multi_scale")), axis=-1)
    inputs = inputs.reshape(len(bars), -1).astype(np.float32)

    class Portfolio(gym.Env):
        action_space = gym.spaces.Box(-1, 1, (n_assets,))
        observation_space = gym.spaces.Box(-np.inf, np.inf, (inputs.shape[1] + n_assets,))

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.row = self.first = self.np_random.integers(len(bars) - 130)
            self.weights = np.zeros(n_assets, np.float32)
            return np.concatenate([inputs[self.row], self.weights]), {}

        def step(self, action):
            self.row, weights = self.row + 1, action / n_assets
            reward = weights @ returns[self.row] - 5e-4 * np.abs(weights - self.weights).sum()
            self.weights, is_over = weights, self.row == self.first + 128
            return np.concatenate([inputs[self.row], weights]), 100 * reward, False, is_over, {}

    torch.set_num_threads(1)
    env = sb3.common.vec_env.DummyVecEnv([Portfolio] * n_envs)
    model = peers.build("sb3", env) if n_envs > 1 else sb3.PPO("MlpPolicy", env)
    model.learn(2048)
    started, before = time.process_time(), model.num_timesteps
    model.learn(steps, reset_num_timesteps=False)
    return (model.num_timesteps - before) / (time.process_time() - started)


def speed(_):
    usual, tuned = apart(their_speed, 30, 1, 6144), apart(their_speed, 30, 64, 38_400)
    show("Stable-Baselines3's PPO, its defaults", usual, "steps/s")
    show("Stable-Baselines3's PPO, 64 environments and whole batches", tuned, "steps/s")
    dense = {"trainer.kind": "ppo", "policy.hidden_layers": [64, 64], "env.actions": "sized"}
    for label, (settings, steps) in {
        "tuneviz, its defaults": ({"trainer.kind": "direct"}, 5_120_000),
        "tuneviz's PPO, its defaults": ({"trainer.kind": "ppo"}, 1_280_000),
        "tuneviz's PPO, 64 x 64 on each asset": (dense, 640_000),
    }.items():
        ours = apart(our_speed, 30, settings, steps)
        show(label, ours, f"steps/s; {ours / usual:.0f} and {ours / tuned:.1f} times those")


def main():
    parts = {part.__name__: part for part in (edge, alarms, scale, speed)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", choices=[*parts, "all"], nargs="*", default="all")
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--only", choices=PLANTED | NO_EDGE, help="one market")
    options = parser.parse_args()
    os.environ.update(worker_environment(compile_cache(), has_gpu=False))
    for name in parts if "all" in options.parts else options.parts:
        parts[name](options)


if __name__ == "__main__":
    main()
