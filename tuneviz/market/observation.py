"""What an agent sees of the bars, scaled by figures taken from the training bars alone."""

from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tuneviz.market.basket import (
    asset_returns,
    by_asset,
    carried_forward,
    count_assets,
    has_bar,
    last_closes,
    symbols_of,
)
from tuneviz.market.features import feature_columns
from tuneviz.market.multi_scale import (
    CLIP,
    Floats,
    MultiScale,
    PerAsset,
    RunningInputs,
    Scales,
    log_returns,
    per_asset,
)
from tuneviz.market.relations import Relations, RelativeInputs
from tuneviz.settings.reading import PRICES

MA_PERIODS = (16, 32, 64, 128, 256)
MULTI_SCALE_WARM_UP = 16
MAX_GAIN = 10.0
"""On an input of a basket."""

Blocks = list[NDArray[np.floating]]
"""Inputs, as arrays of `[bar, asset, input]`."""


@attrs.frozen
class Scaling:
    volatility: PerAsset
    """The standard deviation of a bar's log return."""
    log_price: PerAsset
    """A typical log price; taking it off keeps float32 precise at any price level."""
    gradient_spreads: tuple[PerAsset, ...]
    feature_means: tuple[float, ...]
    feature_spreads: tuple[float, ...]
    drift: float = 0.0
    """The mean of a bar's return, over all assets."""
    scales: Scales | None = None
    symbols: tuple[str, ...] = ()
    """A basket's. The attributes that follow are a basket's too."""
    relations: Relations | None = None
    asset_gains: tuple[float, ...] = ()
    """On all inputs of each asset, so that a wilder one is held in smaller size."""
    input_gains: tuple[float, ...] = ()
    basket_volatility: float | None = None
    """That of a hedged basket, long or short an equal share of the account in each asset."""

    @property
    def n_assets(self) -> int:
        return len(self.symbols) or 1

    @property
    def n_inputs(self) -> int:
        """How many have no window."""
        fitted = (each.spreads for each in (self.scales, self.relations) if each)
        return sum(map(len, fitted)) + len(self.feature_means)

    def running_inputs(self) -> list[RunningInputs]:
        own = [MultiScale(self.scales)] if self.scales else []
        return [*own, *([RelativeInputs(self.relations)] if self.relations else [])]


def fit_scaling(train: pd.DataFrame, observation: str) -> Scaling:
    present, symbols = has_bar(train), symbols_of(train)
    features = pd.DataFrame({n: by_asset(train, n)[present] for n in feature_columns(train)})
    gradients = ma_gradients(train, relative=True) if observation == "ma_gradients" else np.zeros(0)
    volatility = _spread(log_returns(train))
    scaling = Scaling(
        volatility=volatility,
        log_price=per_asset(np.log(by_asset(train, "close")), "mean"),
        gradient_spreads=tuple(map(_spread, np.moveaxis(gradients, -1, 0))),
        feature_means=tuple(features.mean().tolist()),
        feature_spreads=tuple(spread if spread > 0 else 1.0 for spread in features.std().tolist()),
        drift=float(asset_returns(train)[present[1:]].mean()),
        scales=Scales.fit(train, volatility) if observation == "multi_scale" else None,
        symbols=symbols,
        relations=Relations.fit(train, volatility) if symbols and observation != "none" else None,
    )
    return _with_even_risks(scaling, train) if symbols else scaling


def _spread(values: Floats) -> Any:
    # A constant column has nothing to scale.
    spreads = np.asarray(per_asset(values, "std"))
    return np.where(spreads > 0, spreads, 1.0).tolist()


def _with_even_risks(scaling: Scaling, train: pd.DataFrame) -> Scaling:
    """Scale each input so that holding every asset in proportion to it is equally risky.

    What all assets share, such as the clock, is one bet, and what sets them apart is many. Scaled
    so, a weight means as much risk, and needs as much evidence, on whichever input it lies.
    """
    volatility = np.asarray(scaling.volatility)
    # The floor keeps one pegged price from taking all of the account.
    asset_gains = 1 / np.maximum(volatility, np.median(volatility) / MAX_GAIN)
    asset_gains /= np.sqrt(np.mean(asset_gains**2))
    returns = asset_returns(train) * asset_gains / len(volatility)
    blocks = [np.moveaxis(block, -1, 0) for block in latest_inputs(train, scaling)]
    risks = [np.array([np.nansum(x[:-1] * returns, axis=1).std() for x in b]) for b in blocks]
    unhedged = float(np.sqrt(np.sum(returns.var(axis=0)))) or 1.0
    hedged = risks[-2][0] if scaling.relations else unhedged
    unit, every = max(float(hedged), unhedged / MAX_GAIN), np.concatenate(risks)
    return attrs.evolve(
        scaling,
        asset_gains=tuple(asset_gains.tolist()),
        input_gains=tuple((unit / np.maximum(every, unit / MAX_GAIN)).tolist()),
        basket_volatility=unit,
    )


def ma_gradients(bars: pd.DataFrame, *, relative: bool) -> Floats:
    """Return BTGym's differences across five moving averages, `[bar, asset, 5]`, NaN at first."""
    close = last_closes(bars)
    averages = np.stack([pd.DataFrame(close).rolling(n).mean() for n in MA_PERIODS], axis=-1)
    gradients = np.gradient(averages, axis=-1)
    return gradients / close[..., None] if relative else gradients


def window_columns(
    bars: pd.DataFrame, observation: str, scaling: Scaling, *, fitted: bool
) -> Floats:
    """Return what the window slides over, `[bar, asset, column]`, before its gain."""
    if observation == "returns":
        return log_returns(bars)[..., None]
    if observation == "raw":
        present, close = has_bar(bars), last_closes(bars)
        prices = [np.where(present, by_asset(bars, name), close) for name in PRICES]
        return np.moveaxis(np.log(prices) - scaling.log_price, 0, -1)
    if observation == "ma_gradients":
        # BTGym's gains apply to prices; fitted ones must outlast a change of price level.
        return ma_gradients(bars, relative=fitted)
    return np.zeros((len(bars), count_assets(bars), 0))


def fitted_gains(observation: str, time_dim: int, scaling: Scaling) -> Floats:
    """Return `[asset, column]`, with one column if all have the same."""
    if observation == "ma_gradients":
        return 1 / np.atleast_2d(np.transpose(scaling.gradient_spreads))
    bars_spanned = time_dim if observation == "raw" else 1
    return 1 / (np.reshape(scaling.volatility, (-1, 1)) * np.sqrt(bars_spanned))


def scaled_features(values: Floats, scaling: Scaling) -> Floats:
    """Standardise the user's features, `[..., feature]`."""
    return np.clip((values - scaling.feature_means) / scaling.feature_spreads, -CLIP, CLIP)


def latest_inputs(bars: pd.DataFrame, scaling: Scaling) -> Blocks:
    """Return the inputs that have no window. A hole in a feature keeps the value before it."""
    features = np.zeros((len(bars), scaling.n_assets, len(names := feature_columns(bars))))
    for place, name in enumerate(names):
        features[..., place] = carried_forward(by_asset(bars, name))
    blocks = [each.inputs(bars) for each in scaling.running_inputs()]
    return with_gains([*blocks, scaled_features(features, scaling)], scaling)


def with_gains(blocks: Blocks, scaling: Scaling) -> Blocks:
    if not scaling.input_gains:
        return blocks
    ends = np.cumsum([block.shape[-1] for block in blocks])[:-1]
    gains = np.split(np.outer(scaling.asset_gains, scaling.input_gains), ends, axis=1)
    return [b * gain.astype(b.dtype) for b, gain in zip(blocks, gains, strict=True)]


def warm_up_bars(bars: pd.DataFrame, observation: str, time_dim: int) -> int:
    """Return the first row at which the whole observation is known, of any asset."""
    first_column = {"returns": 1, "raw": 0, "ma_gradients": max(MA_PERIODS) - 1}.get(observation)
    window = 0 if first_column is None else first_column + time_dim - 1
    if observation == "multi_scale":
        window = MULTI_SCALE_WARM_UP
    known = [~np.isnan(by_asset(bars, name)).all(axis=1) for name in feature_columns(bars)]
    return max([window, *(int(rows.argmax()) if rows.any() else len(bars) for rows in known)])
