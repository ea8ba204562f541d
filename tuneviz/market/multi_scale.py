"""Trend, volatility, range, volume and the clock, over spans from one bar to thousands.

Each input is built from exponential means that start at their usual level. So they are causal,
need next to no warm-up, and can be carried on from one bar to the next. Arrays are
`[bar, asset]`.
"""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tuneviz.market.basket import by_asset, carried_forward, count_assets, has_bar, last_closes
from tuneviz.market.calendar import DAY, bar_size

Floats = NDArray[np.float64]
PerAsset = float | list[float]
"""A figure of one asset, or of each in a basket."""

TREND_SPANS = (1, 4, 16, 64, 256, 1024, 4096)
VOLATILITY_SPANS = (16, 256, 4096)
MEMORY_BARS = 40 * max(TREND_SPANS + VOLATILITY_SPANS)
"""A bar that lies further back weighs less in any mean than float64's rounding."""
DAY_HARMONICS, WEEK_HARMONICS = 4, 2
MIN_REPEATS = 12
"""A span or a cycle is left out unless the training bars hold it this many times."""
CONDITIONED_SPANS = (4, 16, 64, 256)
"""These trends are also multiplied by each state of the market, since edges come and go."""
CLIP = 5.0
"""Inputs stop at this many standard deviations, so that one crash cannot swamp a network."""
CHUNK_BARS = 30_000
"""Long series are worked through in chunks that fit the processor's cache.

With a power of two, a chunk's rows would compete for the same cache lines, at thrice the time.
"""


def per_asset(values: Floats, statistic: str, *, unknown: float | None = None) -> PerAsset:
    """Return the "mean" or "std" of each asset's values, leaving out NaN.

    An asset with few or none, such as a late listing, gets `unknown` or else the others' median.
    """
    columns = pd.DataFrame(values)
    found = columns.agg(statistic)
    if len(found) == 1:
        return float(found.iloc[0])
    found = found.where(columns.count() >= min(MIN_REPEATS, columns.count().max()))
    return list(map(float, found.fillna(found.median() if unknown is None else unknown)))


def log_returns(bars: pd.DataFrame) -> Floats:
    """Return each bar's from the asset's last one, or NaN if it has no bar or none before."""
    returns = np.diff(np.log(last_closes(bars)), axis=0, prepend=np.nan)
    return np.where(has_bar(bars), returns, np.nan)


@attrs.frozen
class Scales:
    """What is fitted to the training bars."""

    volatility: PerAsset
    usual: tuple[PerAsset, ...]
    """The mean size of a move, the mean range and the mean volume."""
    longest_span: int
    n_day_harmonics: int
    n_week_harmonics: int
    means: tuple[float, ...] = ()
    """Of all assets together. Each one's own would tell a network where its price is heading."""
    spreads: tuple[float, ...] = ()

    @staticmethod
    def fit(train: pd.DataFrame, volatility: PerAsset) -> "Scales":
        size, n_days = bar_size(train.index), (train.index[-1] - train.index[0]) / DAY
        usual = (
            per_asset(np.abs(log_returns(train)), "mean"),
            per_asset(np.log(by_asset(train, "high") / by_asset(train, "low")), "mean"),
            per_asset(by_asset(train, "volume"), "mean", unknown=0),
        )
        scales = Scales(
            volatility,
            usual,
            longest_span=len(train) // MIN_REPEATS,
            n_day_harmonics=int(DAY / size) // 2 if n_days >= MIN_REPEATS else 0,
            n_week_harmonics=int(7 * DAY / size) // 2 if n_days >= 7 * MIN_REPEATS else 0,
        )
        running, moments, counts = MultiScale(scales), [], []
        for chunk in _chunks(train):
            present = has_bar(chunk)
            inputs = (np.broadcast_to(x, present.shape)[present] for x in running.unscaled(chunk))
            moments.append([(each.mean(), each.var()) for each in inputs])
            counts.append(present.sum())
        chunk_means, within = np.moveaxis(np.array(moments), -1, 0)
        means = np.average(chunk_means, axis=0, weights=counts)
        spreads = np.sqrt(np.average(within + (chunk_means - means) ** 2, axis=0, weights=counts))
        return attrs.evolve(
            scales,
            means=tuple(means.tolist()),
            # An input that never moved in training stays at 0.
            spreads=tuple(np.where(spreads > 1e-9, spreads, 0.0).tolist()),
        )


class RunningInputs:
    """Turns bars into inputs. Each call carries on from the bars of the last."""

    def __init__(
        self,
        volatility: PerAsset,
        longest_span: int,
        centres: Sequence[float] = (),
        spreads: Sequence[float] = (),
    ) -> None:
        self._volatility, self._longest_span = np.asarray(volatility), longest_span
        self._centres, self._spreads = centres, spreads
        self._last_close = np.full(self._volatility.size, np.nan)
        self._means: dict[tuple[str, int], Floats] = {}

    def unscaled(self, bars: pd.DataFrame) -> Iterator[Floats]:
        raise NotImplementedError

    def inputs(self, bars: pd.DataFrame) -> NDArray[np.float16]:
        """Return `[bar, asset, input]`, standardised. Half precision keeps long series small."""
        inputs = np.empty((len(bars), count_assets(bars), len(self._spreads)), np.float16)
        for place, chunk in enumerate(_chunks(bars)):
            block = np.zeros((len(self._spreads), len(chunk), inputs.shape[1]), np.float16)
            columns = zip(block, self.unscaled(chunk), self._centres, self._spreads, strict=True)
            for scaled, values, centre, spread in columns:
                if spread:
                    scaled[:] = np.clip((values - centre) / spread, -CLIP, CLIP)
            inputs[place * CHUNK_BARS :][: len(chunk)] = np.moveaxis(block, 0, -1)
        return inputs

    def returns_and_moves(self, bars: pd.DataFrame) -> tuple[Floats, Floats]:
        """Return log returns, NaN without a bar; and the same in volatilities, 0 without one."""
        close = carried_forward(np.vstack([self._last_close, by_asset(bars, "close")]))
        self._last_close = close[-1]
        returns = np.nan_to_num(np.diff(np.log(close), axis=0), copy=False)
        moves = np.clip(returns / self._volatility, -2 * CLIP, 2 * CLIP)
        return np.where(has_bar(bars), returns, np.nan), moves

    def mean(self, name: str, values: Floats, span: int) -> Floats:
        """Return an exponential mean, in which NaN counts as 0."""
        if span > self._longest_span:
            return np.zeros_like(values)
        carried = np.vstack([self._means.get((name, span), np.zeros(values.shape[1])), values])
        carried[np.isnan(carried)] = 0
        if span == 1:
            return carried[1:]
        if len(values) < values.shape[1]:
            # pandas takes a column at a time, which is slow for a few new bars of many assets.
            for row in range(1, len(carried)):
                carried[row] = (1 - 1 / span) * carried[row - 1] + carried[row] / span
        else:
            carried = pd.DataFrame(carried).ewm(alpha=1 / span, adjust=False).mean().to_numpy()
        self._means[name, span] = carried[-1].copy()
        return carried[1:]


class MultiScale(RunningInputs):
    """What each asset's own bars show."""

    def __init__(self, scales: Scales) -> None:
        super().__init__(scales.volatility, scales.longest_span, scales.means, scales.spreads)
        self._scales = scales

    def unscaled(self, bars: pd.DataFrame) -> Iterator[Floats]:
        high, low, close, volume = (by_asset(bars, n) for n in ("high", "low", "close", "volume"))
        scales, (usual_move, usual_range, usual_volume) = self._scales, self._scales.usual
        returns, moves = self.returns_and_moves(bars)

        trends = {span: self.mean("trend", moves, span) for span in TREND_SPANS}
        yield from trends.values()
        volatility = {
            span: self._level("volatility", np.abs(returns), usual_move, span)
            for span in VOLATILITY_SPANS
        }
        yield from volatility.values()

        yield self._level("range", np.log(high / low), usual_range, 4)
        # Where a bar closes within its range shows who pushed last.
        pressure = np.log(close * close / (high * low)) / self._volatility
        yield from (self.mean("pressure", pressure, span) for span in (1, 16))

        short, long = (self._level("volume", volume, usual_volume, span) for span in (4, 256))
        yield (busy := short - long)
        yield self.mean("flow", moves * busy, 16)

        days = (bars.index - pd.Timestamp(0)).to_numpy()[:, None] / DAY.to_timedelta64()
        daily = list(_harmonics(days, DAY_HARMONICS, scales.n_day_harmonics))
        yield from daily
        yield from _harmonics(days / 7, WEEK_HARMONICS, scales.n_week_harmonics)

        stormy = self._level("volatility", np.abs(returns), usual_move, 64)
        for state in stormy, busy, *daily[:2]:
            yield from (trends[span] * state for span in CONDITIONED_SPANS)

    def _level(self, name: str, sizes: Floats, usual: PerAsset, span: int) -> Floats:
        """Return the log of a mean of ratios to the usual level, with a floor for idle spells."""
        excess = sizes / np.where(usual, usual, np.nan) - 1
        return np.log1p(0.95 * self.mean(name, excess, span))


def _chunks(bars: pd.DataFrame) -> Iterator[pd.DataFrame]:
    return (bars.iloc[start : start + CHUNK_BARS] for start in range(0, len(bars), CHUNK_BARS))


def _harmonics(cycles: Floats, count: int, n_used: int) -> Iterator[Floats]:
    angle = (2 * np.pi * (cycles % 1)).astype(np.float32)
    for harmonic in range(1, count + 1):
        for wave in np.sin, np.cos:
            yield wave(harmonic * angle).astype(float) if harmonic <= n_used else 0 * cycles
