"""All that a worker needs to run any segment of one study."""

from collections.abc import Callable, Mapping
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tuneviz.errors import TunevizError
from tuneviz.market.splits import Periods
from tuneviz.settings.evaluation import Evaluation
from tuneviz.settings.space import Space

State = Mapping[str, NDArray[np.generic]]
"""What one segment hands to the next: plain arrays by name."""


@attrs.frozen(kw_only=True, eq=False)
class Job:
    space: Space
    steps: int
    """The length of a trial, over which the learning rate decays by default."""
    bars: pd.DataFrame | None = None
    """The bars before the test period, with a column for each feature. Workers get no others."""
    n_bars: int = 0
    """The count of all bars, by which the periods are cut."""
    reward: Callable[..., Any] | None = None
    make_env: Callable[[], Any] | None = None
    strategy: type | None = None
    trainer: Callable[[], Any] | None = None

    def periods(self, evaluation: Evaluation) -> Periods:
        periods = evaluation.periods(self.n_bars)
        if self.bars is None or periods.validation.stop > len(self.bars):
            raise TunevizError("Validation cannot reach into the study's sealed test period.")
        return periods


@attrs.frozen(kw_only=True, eq=False)
class Outcome:
    """What training and evaluating gave; the attributes mean what those of `Result` do."""

    score: float
    parts: tuple[float, ...] = ()
    matches: tuple[float, ...] = ()
    metrics: dict[str, float] = attrs.Factory(dict)
    state: State = attrs.Factory(dict)
