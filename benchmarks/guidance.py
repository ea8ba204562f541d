"""Whether guidance and Unreal's side tasks help A2C to earn a planted edge.

    python benchmarks/guidance.py [--first-seed N] [--seeds N]

Each aid trains one agent on the same bars, with the same seed, as the plain learner. The figure is
the share of the limit that it earns on fresh bars, as in `edge.py`.
"""

import argparse
import os

import markets
import pandas as pd
from calibration import scratch_study
from edge import drawn, informed

import tuneviz as tv
from tuneviz.cluster.environment import worker_environment
from tuneviz.cluster.scratch import compile_cache

STEPS, N_FRESH = 640_000, 150_000
PLAIN = {"trainer.kind": "a2c", "trainer.opt_learn_rate": 1e-3, "trainer.model_gamma": 0.8}
AIDS = {
    "none": {},
    "guidance": {"trainer.guided_lambda": 1},
    "fading guidance": {"trainer.guided_lambda": 1, "trainer.guided_decay_steps": STEPS // 2},
    "value replay": {"trainer.use_value_replay": True},
    "reward prediction": {"trainer.use_reward_prediction": True},
}


def shares(market, seed):
    bars, returns, ideal, periods = drawn(market, seed, N_FRESH)
    limit, _ = informed(ideal, returns, periods, market)
    own, found = bars[: market.n_bars], {}
    for name, aid in AIDS.items():
        settings = PLAIN | aid | {"env.commission": market.commission}
        experiment = tv.Experiment(own, settings, tv.Random(1), STEPS, STEPS // 5, seed)
        with scratch_study(experiment) as study:
            run = study.best().backtest(bars, start=bars.index[market.n_bars])
        found[name] = run.sharpe / run.bars_per_year**0.5 / limit
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    os.environ.update(worker_environment(compile_cache(), has_gpu=False))
    found = {}
    for seed in range(options.first_seed, options.first_seed + options.seeds):
        for place, (name, market) in enumerate(markets.FIVE.items()):
            found[name, seed] = shares(market, 100 * seed + place)
            print(name, seed, *(f"{x:.3f}" for x in found[name, seed].values()), flush=True)
    runs = pd.DataFrame.from_dict(found, orient="index")
    table, gained = runs.groupby(level=0, sort=False).mean(), runs.sub(runs["none"], axis=0)
    table.loc["mean"], table.loc["gain over none"] = runs.mean(), gained.mean()
    table.loc["its standard error"] = gained.sem()
    print(table.round(2).to_string())


if __name__ == "__main__":
    main()
