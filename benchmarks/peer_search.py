"""The search that a user would otherwise write: Optuna over Stable-Baselines3's PPO.

It gets tuneviz's inputs and simulator, with `positions` actions, and picks by validation.
"""

import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import pandas as pd
import peers

SEGMENT_STEPS, WORKER_STEPS = 128_000, 2_560_000
SKIP_FRAME = 10


def settings_for(market):
    return {
        "env.observation": "multi_scale",
        "env.actions": "positions",
        "env.commission": market.commission,
        "env.skip_frame": SKIP_FRAME,
    }


def search(bars, market, seed, workers):
    """Return each segment's `seconds` since the start, its `score` and its `weights`."""
    context, started = multiprocessing.get_context("spawn"), time.time()
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(workers, context) as pool:
        shared = bars[: market.n_bars], settings_for(market), seed, str(Path(folder, "journal"))
        shares = pool.map(partial(_worker, *shared, started), range(workers))
        return pd.DataFrame([row for rows in shares for row in rows])


def fresh_sharpe(weights, bars, periods, market):
    """Return the Sharpe ratio per bar on those after the study's."""
    import torch

    # The same training bars, so the same scaling; and the fresh bars as the test period.
    settings = settings_for(market) | {
        "evaluation.validation_start": periods.train.stop / len(bars),
        "evaluation.test_start": market.n_bars / len(bars),
    }
    model = peers.build("ppo", peers.our_environment(bars, settings))
    model.policy.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    judge = peers.Judge(bars, "test", 512, settings)
    return judge.sharpe_per_step(peers.their_policy(model)) / SKIP_FRAME**0.5


def _worker(bars, settings, seed, journal, started, worker):
    import optuna
    from optuna.storages.journal import JournalFileBackend, JournalStorage

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    env, rows = peers.our_environment(bars, settings), []
    validation = peers.Judge(bars, "validation", 64, settings)

    def objective(trial):
        model = peers.build(
            "ppo",
            env,
            1000 * seed + trial.number,
            learning_rate=trial.suggest_float("learning_rate", 1e-5, 1e-2, log=True),
            gamma=trial.suggest_float("gamma", 0.8, 0.999),
            ent_coef=trial.suggest_float("ent_coef", 1e-4, 0.1, log=True),
        )
        for segment in range(10):
            model.learn(SEGMENT_STEPS, reset_num_timesteps=False)
            score = validation.sharpe_per_step(peers.their_policy(model))
            weights = {
                name: array.numpy().copy() for name, array in model.policy.state_dict().items()
            }
            rows.append({"seconds": time.time() - started, "score": score, "weights": weights})
            trial.report(score, segment)
            if len(rows) * SEGMENT_STEPS >= WORKER_STEPS:
                trial.study.stop()
                break
            if trial.should_prune():
                raise optuna.TrialPruned
        return score

    optuna.create_study(
        storage=JournalStorage(JournalFileBackend(journal)),
        study_name="peer",
        load_if_exists=True,
        direction="maximize",
        sampler=optuna.samplers.TPESampler(n_startup_trials=4, seed=2 * seed + worker),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=2),
    ).optimize(objective)
    return rows
