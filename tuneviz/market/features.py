"""The user's own inputs for the agent, computed once and checked for looking ahead."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tuneviz.errors import TunevizError, did_you_mean
from tuneviz.market.basket import assets_of, fields_in, joined, symbols_of
from tuneviz.market.leaks import foreseen_bars, leak_message

PREFIX = "feature:"
CHECKED_BARS = 3000
"""Look-ahead is sought in this many bars past a feature's warm-up."""


def with_features(bars: pd.DataFrame, features: Mapping[str, Any]) -> pd.DataFrame:
    """Return the bars with a `feature:NAME` column for each output of each feature.

    In a basket, a feature is computed for each asset, on that asset's own bars.
    """
    if not (features and symbols_of(bars)):
        return _with_own_features(bars, features)
    assets = {}
    for symbol, own in assets_of(bars).items():
        try:
            assets[symbol] = _with_own_features(own, features) if len(own) else own
        except TunevizError as error:
            raise TunevizError(f"{symbol}: {error}") from error
    basket = joined(assets)
    basket.attrs = bars.attrs
    return basket


def _with_own_features(bars: pd.DataFrame, features: Mapping[str, Any]) -> pd.DataFrame:
    columns: dict[str, pd.Series] = {}
    for name, feature in features.items():
        values = compute(name, feature, bars)
        if not isinstance(feature, str):
            _refuse_look_ahead(name, feature, bars, values)
        columns |= _named_columns(name, values)
        for _, output in values.items():
            if horizon := foreseen_bars(output, bars["close"]):
                raise TunevizError(f"The feature {leak_message(name, horizon)}")
    return bars.assign(**columns) if columns else bars


def feature_columns(bars: pd.DataFrame) -> list[str]:
    return [name for name in fields_in(bars) if name.startswith(PREFIX)]


def compute(name: str, feature: Any, bars: pd.DataFrame) -> pd.DataFrame:
    """Return the feature's outputs, a row for each bar, with NaN where it has no value."""
    if isinstance(feature, str):
        if feature not in bars:
            hint = did_you_mean(feature, bars.columns)
            raise TunevizError(f"The bars have no column `{feature}` to use as a feature{hint}")
        return bars[[feature]]
    try:
        # The copy keeps the function from editing our bars.
        output = _indicator(feature, bars) if is_indicator(feature) else feature(bars.copy())
        values = pd.DataFrame(output).astype(float)
    except Exception as error:
        raise TunevizError(f"The feature `{name}` failed: {error!r}") from error
    if isinstance(values.index, pd.DatetimeIndex) and values.index.is_unique:
        values = values.reindex(bars.index)
    elif len(values) == len(bars):
        values = values.set_axis(bars.index)
    else:
        raise TunevizError(f"The feature `{name}` gave {len(values)} rows for {len(bars)} bars.")
    return values.where(np.isfinite(values))


def _named_columns(name: str, values: pd.DataFrame) -> dict[str, pd.Series]:
    if values.empty or values.isna().all().any():
        raise TunevizError(f"The feature `{name}` has no value on any of the {len(values)} bars.")
    if values.shape[1] == 1:
        return {f"{PREFIX}{name}": values.iloc[:, 0]}
    return {f"{PREFIX}{name}.{output}": column for output, column in values.items()}


def _refuse_look_ahead(name: str, feature: Any, bars: pd.DataFrame, whole: pd.DataFrame) -> None:
    """A causal feature keeps its values when later bars are taken away."""
    warm_up = int(whole.notna().all(axis=1).to_numpy().argmax())
    stop = min(len(bars) - 1, warm_up + CHECKED_BARS)
    # Several cuts, since a peek at the next bar or hour can agree by chance at any one. A rare
    # signal shows only where it fires, so its extremes are cuts too.
    spread = np.geomspace(2, max(stop - warm_up, 2), 12).astype(int)
    checked = whole.iloc[warm_up : stop + 1].fillna(0).to_numpy()
    cuts = np.unique([*spread, *checked.argmax(axis=0) + 1, *checked.argmin(axis=0) + 1]) + warm_up
    for cut in cuts[cuts <= len(bars)]:
        try:
            early = compute(name, feature, bars.iloc[:cut])
        except TunevizError:
            # Some libraries refuse a short history, which is no fault.
            if cut < cuts[-1]:
                continue
            raise
        late = whole.iloc[:cut]
        tolerance = 1e-9 * np.nan_to_num(late.abs().max().to_numpy())
        same = early.shape == late.shape and np.allclose(early, late, 0, tolerance, equal_nan=True)
        if not same:
            raise TunevizError(
                f"The feature `{name}` looks ahead: its values up to {bars.index[cut - 1]} change "
                "when later bars are added. Use only past bars: no shift(-1), center=True or "
                "bfill, and no mean or std of the whole column (tuneviz scales features itself)."
            )


def is_indicator(feature: Any) -> bool:
    # By its ancestry, so that other features need not import backtrader.
    ancestry = getattr(getattr(feature, "func", feature), "__mro__", ())
    return any(base.__module__ == "backtrader.indicator" for base in ancestry)


def _indicator(indicator: Any, bars: pd.DataFrame) -> pd.DataFrame:
    from tuneviz.market.feed import bar_feed, indicator_values

    return pd.DataFrame(indicator_values(indicator, bar_feed(bars))).iloc[: len(bars)]
