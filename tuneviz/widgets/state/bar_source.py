"""The draft's bars, read once for each state of their files."""

import os
from collections.abc import Mapping
from typing import Any

import pandas as pd

from tuneviz.errors import TunevizError
from tuneviz.market.features import with_features
from tuneviz.market.reading import read_bars
from tuneviz.market.reading.files import find_files


class BarSource:
    """Data with its options and its features, as an `Experiment` takes them."""

    def __init__(self, data: Any, options: Mapping[str, Any], features: Mapping[str, Any]) -> None:
        self._data, self._options, self._features = data, dict(options), features
        self._stamp = _stamp(data)
        self._outcome: pd.DataFrame | TunevizError | None = None

    @property
    def is_stale(self) -> bool:
        """Whether a file has changed, come or gone since it was read."""
        return _stamp(self._data) != self._stamp

    def bars(self) -> pd.DataFrame:
        if self._outcome is None:
            try:
                if self._data is None:
                    raise TunevizError("Choose a sample or a file of bars.")
                bars = read_bars(self._data, **self._options)
                self._outcome = with_features(bars, self._features)
            except TunevizError as error:
                self._outcome = error
        if isinstance(self._outcome, TunevizError):
            raise self._outcome.with_traceback(None)
        return self._outcome


def _stamp(data: Any) -> Any:
    if isinstance(data, Mapping | list | tuple):
        return [_stamp(each) for each in (data.values() if isinstance(data, Mapping) else data)]
    if not isinstance(data, str | os.PathLike):
        return None
    try:
        statuses = {file: file.stat() for file in find_files(data)}
    except TunevizError, OSError:
        return None
    return {file: (each.st_mtime_ns, each.st_size) for file, each in statuses.items()}
