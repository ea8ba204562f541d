"""Features that keep up with bars as they arrive, and agree with those of a whole file."""

import queue
import threading
import weakref
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from tuneviz.errors import TunevizError
from tuneviz.evidence.performance import Floats
from tuneviz.market.features import compute, is_indicator
from tuneviz.settings.reading import BAR_COLUMNS


class RecentBars:
    """The last `kept` bars or more, or all of them. Adding one takes constant time."""

    def __init__(self, kept: int | None) -> None:
        self.count = 0
        self._kept = kept
        self._names: list[str] = []
        self._times = np.zeros(0, "datetime64[us]")
        self._values = np.zeros((0, 0))
        self._held = 0

    @property
    def times(self) -> Any:
        return self._times[: self._held]

    def extend(self, times: Any, columns: Mapping[Any, Any]) -> None:
        if self.count and times[0] <= self.times[-1]:
            raise TunevizError(
                f"The bar at {pd.Timestamp(times[0])} is not after the last one, at "
                f"{pd.Timestamp(self.times[-1])}. Give each bar once, in order."
            )
        if not self.count:
            self._names, self._values = list(columns), np.zeros((len(columns), 0))
        if self._held + len(times) > len(self._times):
            self._make_room(len(times))
        rows = slice(self._held, self._held + len(times))
        self._times[rows] = times
        for values, name in zip(self._values, self._names, strict=True):
            values[rows] = columns.get(name, np.nan)
        self._held, self.count = rows.stop, self.count + len(times)

    def frame(self, last: int | None = None, columns: pd.Index | None = None) -> pd.DataFrame:
        rows = slice(max(self._held - (last or self._held), 0), self._held)
        index = pd.DatetimeIndex(self._times[rows], name="time", copy=False)
        return pd.DataFrame(
            self._values[:, rows].T, index, self._names if columns is None else columns, copy=False
        )

    def _make_room(self, more: int) -> None:
        rows = slice(max(self._held - (self._kept or self._held), 0), self._held)
        self._held = rows.stop - rows.start
        spare = self._held + more
        self._times = np.pad(self._times[rows], (0, spare))
        self._values = np.pad(self._values[:, rows], ((0, 0), (0, spare)))


class Follower:
    """One feature. As in training, a hole keeps the value before it."""

    needs_all_bars = False

    def __init__(self, name: str, feature: Any) -> None:
        self.name, self.feature = name, feature

    def check(self, columns: Mapping[str, Any]) -> None:
        """Raise if the feature cannot do with such bars, before anything has taken them in."""

    def see(self, times: Any, columns: Mapping[str, Any]) -> None:
        """Take in more bars."""

    def latest(self, bars: RecentBars) -> Floats:
        """Return the last value of each output, or NaN if it has had none."""
        raise NotImplementedError


class AssetFeatures:
    """All of one asset's features."""

    def __init__(self, features: Mapping[str, Any]) -> None:
        self._followers = [_follower(name, how) for name, how in features.items()]
        self._bars = RecentBars(None if any(f.needs_all_bars for f in self._followers) else 1)
        self.has_worked = False

    @property
    def count(self) -> int:
        return self._bars.count

    def check(self, columns: Mapping[str, Any]) -> None:
        for each in self._followers:
            each.check(columns)

    def see(self, times: Any, columns: Mapping[str, Any]) -> None:
        if self._followers and len(times):
            self._bars.extend(times, columns)
            for each in self._followers:
                each.see(times, columns)

    def latest(self) -> Floats | float:
        """Return the last value of each output, or NaN before the first bar."""
        if not self.count:
            return np.nan
        values = np.concatenate([each.latest(self._bars) for each in self._followers])
        self.has_worked |= not np.isnan(values).any()
        return values


def _follower(name: str, feature: Any) -> Follower:
    kind = (
        _Column if isinstance(feature, str) else _Indicator if is_indicator(feature) else _Function
    )
    return kind(name, feature)


class _Column(Follower):
    _value = np.nan

    def check(self, columns: Mapping[str, Any]) -> None:
        if self.feature not in columns:
            raise TunevizError(
                f"The bar has no `{self.feature}`, which the agent uses as a feature."
            )

    def see(self, times: Any, columns: Mapping[str, Any]) -> None:
        values = np.append(self._value, columns[self.feature])
        self._value = _last_known(values[:, None])[0]

    def latest(self, bars: RecentBars) -> Floats:
        return np.array([self._value])


class _Function(Follower):
    """Nothing tells how far back a function looks, so only all of the bars give its true value."""

    needs_all_bars = True

    def latest(self, bars: RecentBars) -> Floats:
        return _last_known(compute(self.name, self.feature, bars.frame()).to_numpy())


class _Indicator(Follower):
    """Runs in a Cerebro of its own, on a thread that waits for each bar."""

    def __init__(self, name: str, feature: Any) -> None:
        super().__init__(name, feature)
        self._bars: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._unanswered = 0
        self._answer: Any = None
        self._known: Any = np.nan
        arguments = feature, self._bars, self._answers
        threading.Thread(target=_run_indicator, args=arguments, daemon=True).start()
        weakref.finalize(self, self._bars.put, None)

    def see(self, times: Any, columns: Mapping[str, Any]) -> None:
        for bar in zip(
            pd.DatetimeIndex(times), *(columns[name] for name in BAR_COLUMNS), strict=True
        ):
            self._bars.put(bar)
            self._unanswered += 1

    def latest(self, bars: RecentBars) -> Floats:
        while self._unanswered and not isinstance(self._answer, Exception):
            self._answer = self._answers.get()
            self._unanswered -= 1
            if not isinstance(self._answer, Exception):
                self._known = np.where(np.isfinite(self._answer), self._answer, self._known)
        if isinstance(self._answer, Exception):
            raise TunevizError(f"The feature `{self.name}` failed: {self._answer!r}")
        return self._known


def _run_indicator(indicator: Any, bars: queue.SimpleQueue, answers: queue.SimpleQueue) -> None:
    import backtrader as bt

    from tuneviz.market.feed import indicator_values

    # This feed asks its table for nothing but tuples, so a queue can stand in for one.
    table = SimpleNamespace(itertuples=lambda: iter(bars.get, None))
    try:
        indicator_values(
            indicator, bt.feeds.PandasDirectData(dataname=table, openinterest=-1), answers.put
        )
    except Exception as error:
        answers.put(error)


def _last_known(values: Floats) -> Floats:
    from_the_end = np.isnan(values[::-1]).argmin(axis=0)
    return values[-1 - from_the_end, np.arange(values.shape[1])]
