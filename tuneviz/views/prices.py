"""The bars, with the three periods shaded."""

from itertools import pairwise

import altair as alt
import attrs
import numpy as np
import pandas as pd

from tuneviz.settings.periods import Periods
from tuneviz.views.figure import Figure, table
from tuneviz.views.theme import BLUE, GREEN, ORANGE, WIDTH

N_BUCKETS = 600
_PERIODS = {"Training": BLUE, "Validation": ORANGE, "Test (sealed)": GREEN}


def prices(bars: pd.DataFrame, periods: Periods | None) -> Figure:
    # Vega draws on a UTC scale, so the bars' own clock is passed off as UTC.
    times = pd.DatetimeIndex(bars.index).tz_localize(None).as_unit("ms").asi8
    close = bars["close"].to_numpy()
    edges = np.unique(np.linspace(0, len(close), N_BUCKETS + 1).astype(int))
    # The extremes of each bucket draw the same line as all of its bars would.
    kept = sorted(
        {
            start + pick(close[start:stop])
            for start, stop in pairwise(edges)
            for pick in (np.argmin, np.argmax)
        }
    )
    shaded = [
        (name, times[rows.start], times[rows.stop - 1], f"{name}\n{len(rows):,} bars")
        for name, rows in zip(_PERIODS, attrs.astuple(periods) if periods else (), strict=False)
        if rows
    ]
    tables = {
        "prices": pd.DataFrame({"time": times[kept], "close": close[kept]}),
        "periods": pd.DataFrame(shaded, columns=["period", "time", "end", "text"]),
    }
    return Figure(_draw, (), tables)


def _draw() -> alt.LayerChart:
    x = alt.X(
        "time:T", title="Time", scale=alt.Scale(type="utc"), axis=alt.Axis(grid=False, tickCount=8)
    )
    colour = alt.Color(
        "period:N",
        scale=alt.Scale(domain=list(_PERIODS), range=list(_PERIODS.values())),
        legend=None,
    )
    return alt.layer(
        table("periods").mark_rect(opacity=0.14).encode(x, colour, x2="end:T"),
        table("prices")
        .mark_line(style="ink", strokeWidth=1)
        .encode(x, alt.Y("close:Q", title="Closing price", scale=alt.Scale(zero=False))),
        table("periods")
        .mark_text(align="left", dx=2, y=-20, fontWeight=600, lineBreak="\n")
        .encode(x, text="text:N"),
    ).properties(width=WIDTH, height=270, description="Closing prices and the three periods")
