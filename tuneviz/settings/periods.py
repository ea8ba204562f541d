"""Training, validation and test periods, in that order in time."""

from datetime import datetime
from itertools import pairwise
from typing import Any

import attrs

from tuneviz.errors import TunevizError

MIN_PERIOD_BARS = 20


@attrs.frozen
class Periods:
    """The rows of the bars in each period."""

    train: range
    validation: range
    test: range


def check_start(start: float | str) -> None:
    if isinstance(start, str):
        try:
            datetime.fromisoformat(start)
        except ValueError:
            raise TunevizError(
                f"must be a share such as 0.8 or a date such as '2019-05-01', not {start!r}."
            ) from None


def row_at(start: float | str, times: Any, n_bars: int) -> int:
    """Return the row at a share of all bars, or the first at a date. `times` may end there."""
    if isinstance(start, str):
        return int(
            times.searchsorted(datetime.fromisoformat(start).replace(tzinfo=None, microsecond=0))
        )
    return round(start * n_bars)


def split(n_bars: int, train: int, validation: int, test: int, gap: int | None) -> Periods:
    """Cut at these rows. Each gap comes off the end of the earlier period."""
    gap = min(n_bars // 100, 1000) if gap is None else gap
    periods = Periods(
        range(train, validation - gap), range(validation, test - gap), range(test, n_bars)
    )
    for name, rows in attrs.asdict(periods).items():
        if len(rows) < MIN_PERIOD_BARS:
            raise TunevizError(
                f"The {name} period would have {len(rows)} of the {n_bars} bars, but needs at "
                f"least {MIN_PERIOD_BARS}. Bring more bars, or move `evaluation.validation_start` "
                "or `evaluation.test_start`."
            )
    return periods


def walk_forward(periods: Periods, n_folds: int, *, rolling: bool) -> list[Periods]:
    """Share out validation among folds. Each trains up to a gap before its own part.

    Unless `rolling`, training keeps its start. A fold's `test` is all that lies after it.
    """
    train, validation = periods.train, periods.validation
    if n_folds > (most := len(validation) // MIN_PERIOD_BARS):
        raise TunevizError(
            f"`evaluation.folds` must be from 1 to {most} on these bars, since each takes at least "
            f"{MIN_PERIOD_BARS}; not {n_folds}."
        )
    shifts = [len(validation) * fold // n_folds for fold in range(n_folds + 1)]
    return [
        Periods(
            range(train.start + shift * rolling, train.stop + shift),
            validation[shift:next_shift],
            range(periods.test.start - len(validation) + next_shift, periods.test.stop),
        )
        for shift, next_shift in pairwise(shifts)
    ]
