"""Scores over repeats: the interquartile mean with a bootstrap interval (Agarwal et al. 2021)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

N_RESAMPLES = 5000
BATCH_VALUES = 1_000_000


def iqm(scores: ArrayLike) -> float:
    """Return the mean of the scores without their highest and their lowest quarter."""
    return float(_iqm_of_rows(np.ravel(scores)))


def iqm_interval(scores: ArrayLike) -> tuple[float, float]:
    """Return a 95% percentile interval from resampling runs; NaN for fewer than two runs.

    Scores shaped `[run, task]` are resampled within each task.
    """
    runs = np.asarray(scores, dtype=float)
    if len(runs) < 2:
        return np.nan, np.nan
    runs = runs.reshape(len(runs), -1)
    rng, batch = np.random.default_rng(0), max(1, BATCH_VALUES // runs.size)
    means = []
    for done in range(0, N_RESAMPLES, batch):
        picks = rng.integers(len(runs), size=(min(batch, N_RESAMPLES - done), *runs.shape))
        resampled = runs[picks, np.arange(runs.shape[1])]
        means.append(_iqm_of_rows(resampled.reshape(len(picks), -1)))
    low, high = np.percentile(np.concatenate(means), [2.5, 97.5])
    return float(low), float(high)


def summarise(results: pd.DataFrame, settings: Sequence[str]) -> pd.DataFrame:
    """Return a row for each combination of `settings`, from the last score of each trial.

    Only trials that have trained as far as the furthest in their row count among its `runs`.
    """
    names = [name for name in settings if name in results]
    last = results.sort_values(["trial", "segment"]).drop_duplicates("trial", keep="last")
    cells = last.groupby(names, dropna=False, sort=False) if names else [((), last)]
    rows = []
    for values, trials in cells:
        scored = trials[trials["score"].notna()]
        steps = scored["steps"].max()
        scores = scored.loc[scored["steps"] == steps, "score"]
        middle = iqm(scores) if len(scores) else np.nan
        failed = len(trials) - len(scored)
        rows.append([*values, steps, len(scores), failed, middle, *iqm_interval(scores)])
    return pd.DataFrame(rows, columns=[*names, "steps", "runs", "failed", "iqm", "low", "high"])


def _iqm_of_rows(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    count = scores.shape[-1]
    return np.sort(scores)[..., count // 4 : count - count // 4].mean(axis=-1)
