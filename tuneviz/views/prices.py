"""The bars, with the three periods shaded."""

from itertools import pairwise

import altair as alt
import attrs
import numpy as np
import pandas as pd

from tuneviz.market.basket import by_asset, symbols_of
from tuneviz.settings.periods import Periods
from tuneviz.views.figure import Figure, table
from tuneviz.views.theme import BLUE, GREEN, ORANGE, WIDTH

N_BUCKETS = 600
MAX_LINES = 10
_PERIODS = {"Training": BLUE, "Validation": ORANGE, "Test (sealed)": GREEN}


def prices(bars: pd.DataFrame, periods: Periods | None) -> Figure:
    """A basket's assets each start at 100, and only the first few are drawn."""
    # Vega draws on a UTC scale, so the bars' own clock is passed off as UTC.
    times = pd.DatetimeIndex(bars.index).tz_localize(None).as_unit("ms").asi8
    symbols, lines = symbols_of(bars), []
    for symbol, close in zip(symbols[:MAX_LINES] or [""], by_asset(bars, "close").T, strict=False):
        rows = np.flatnonzero(~np.isnan(close))
        rows = (
            rows[_extremes(close[rows], N_BUCKETS // 3 if symbols else N_BUCKETS)]
            if len(rows)
            else rows
        )
        line = pd.DataFrame({"time": times[rows], "close": close[rows]})
        lines.append(
            line.assign(close=100 * line["close"] / close[np.isnan(close).argmin()], symbol=symbol)
            if symbols
            else line
        )
    shaded = [
        (name, times[rows.start], times[rows.stop - 1], f"{name}\n{len(rows):,} bars")
        for name, rows in zip(_PERIODS, attrs.astuple(periods) if periods else (), strict=False)
        if rows
    ]
    tables = {
        "prices": pd.concat(lines, ignore_index=True),
        "periods": pd.DataFrame(shaded, columns=["period", "time", "end", "text"]),
    }
    return Figure(_draw, (len(symbols),), tables)


def _extremes(close: np.ndarray, n_buckets: int) -> list[int]:
    """The extremes of each bucket draw the same line as all of its bars would."""
    edges = np.unique(np.linspace(0, len(close), n_buckets + 1).astype(int))
    picks = np.argmin, np.argmax
    return sorted({a + pick(close[a:b]) for a, b in pairwise(edges) for pick in picks})


def _draw(n_assets: int) -> alt.LayerChart:
    x = alt.X(
        "time:T", title="Time", scale=alt.Scale(type="utc"), axis=alt.Axis(grid=False, tickCount=8)
    )
    colour = alt.Color(
        "period:N",
        scale=alt.Scale(domain=list(_PERIODS), range=list(_PERIODS.values())),
        legend=None,
    )
    title = "Price, from 100" if n_assets else "Closing price"
    y = alt.Y("close:Q", title=title, scale=alt.Scale(zero=False))
    lines = table("prices").mark_line(style="ink", strokeWidth=1).encode(x, y)
    if n_assets:
        shown = f"First {MAX_LINES} of {n_assets:,}" if n_assets > MAX_LINES else None
        # The periods' names are above the chart.
        legend = alt.Legend(title=shown, orient="bottom", columns=5)
        lines = lines.encode(alt.Color("symbol:N", legend=legend, sort=None), tooltip="symbol:N")
    layers = alt.layer(
        table("periods").mark_rect(opacity=0.14).encode(x, colour, x2="end:T"),
        lines,
        table("periods")
        .mark_text(align="left", dx=2, y=-20, fontWeight=600, lineBreak="\n")
        .encode(x, text="text:N"),
    )
    return layers.resolve_scale(color="independent").properties(
        width=WIDTH,
        height=270,
        description="Closing prices. Agents learn on the first period and are chosen on the "
        "second. The third is kept for the verdict.",
    )
