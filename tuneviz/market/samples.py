"""Bars that need no download."""

from collections.abc import Callable
from itertools import count
from pathlib import Path
from string import ascii_uppercase

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tuneviz.errors import TunevizError, did_you_mean
from tuneviz.market.basket import joined
from tuneviz.market.usual_costs import OWN_COSTS

N_BARS = 100_000
VOLATILITY = 5e-4
"""The standard deviation of the noise in each bar's log return."""


def made_up_bars(log_close: NDArray[np.float64], rng: np.random.Generator) -> pd.DataFrame:
    """Return minute bars around these closes. Trading them costs 1 bp a fill."""
    close = 100 * np.exp(log_close)
    opening = np.concatenate([close[:1], close[:-1]])
    above, below = np.abs(rng.normal(0, VOLATILITY / 4, (2, len(close))))
    bars = pd.DataFrame(
        {
            "open": opening,
            "high": np.maximum(opening, close) * (1 + above),
            "low": np.minimum(opening, close) * (1 - below),
            "close": close,
            "volume": rng.integers(50, 150, len(close)).astype(float),
        },
        index=pd.date_range("2020-01-06", periods=len(close), freq="min", name="time", unit="us"),
    )
    bars.attrs[OWN_COSTS] = {"commission": 1e-4, "spread": 0.0}
    return bars


def sine(n_bars: int = N_BARS, period: int = 256) -> pd.DataFrame:
    """A clean wave, on which any working learner profits."""
    wave = 0.01 * np.sin(2 * np.pi * np.arange(n_bars) / period)
    return made_up_bars(wave, np.random.default_rng(0))


def trends(
    n_bars: int = N_BARS, *, strength: float = 0.12, drift: float = 0.0, seed: int = 0
) -> pd.DataFrame:
    """Noise with a planted edge: a hidden trend that reverses every 200 bars on average.

    `strength` is the trend per bar, and `drift` a steady rise per bar, both as shares of the
    noise's standard deviation. With no strength this is a random walk.
    """
    rng = np.random.default_rng(seed)
    direction = np.cumprod(np.where(rng.random(n_bars) < 1 / 200, -1, 1))
    returns = VOLATILITY * (rng.normal(size=n_bars) + strength * direction + drift)
    return made_up_bars(np.cumsum(returns), rng)


def basket(
    n_assets: int = 4, n_bars: int = 30_000, *, pull: float = 0.01, seed: int = 0
) -> pd.DataFrame:
    """Assets that share one random walk, each with a spread from it that keeps reverting.

    `pull` is the share of a spread that fades in each bar. With none, all are random walks.
    """
    rng = np.random.default_rng(seed)
    common = 2 * rng.normal(size=(n_bars, 1)).cumsum(axis=0)
    spreads = rng.normal(size=(n_bars, n_assets))
    for row in range(1, n_bars):
        spreads[row] += (1 - pull) * spreads[row - 1]
    paths = VOLATILITY * (common + spreads)
    names = ascii_uppercase if n_assets <= len(ascii_uppercase) else map("S{}".format, count(1))
    assets = {name: made_up_bars(path, rng) for name, path in zip(names, paths.T, strict=False)}
    bars = joined(assets)
    bars.attrs = assets.popitem()[1].attrs
    return bars


def _stock() -> pd.DataFrame:
    path = Path(__file__).parent / "sample_data" / "stock.csv.gz"
    return pd.read_csv(path, index_col="time", parse_dates=True).astype(float)


SAMPLES: dict[str, tuple[str, Callable[[], pd.DataFrame]]] = {
    "trends": ("Minute bars of noise with a planted, learnable edge", trends),
    "sine": ("Minute bars of a clean wave", sine),
    "random_walk": ("Minute bars with no edge at all", lambda: trends(strength=0, seed=1)),
    "basket": ("Minute bars of four assets, with an edge only between them", basket),
    "stock": ("Real daily bars of one stock", _stock),
}
"""The description and the maker of each sample, by name."""


def load_sample(name: str) -> pd.DataFrame:
    if name not in SAMPLES:
        raise TunevizError(
            f"The samples are {', '.join(SAMPLES)}, not `{name}`{did_you_mean(name, SAMPLES)}"
        )
    return SAMPLES[name][1]()
