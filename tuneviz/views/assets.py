"""What an account held of each asset in a basket, and what each made."""

import altair as alt
import numpy as np
import pandas as pd

from tuneviz.evidence.account_history import AccountHistory
from tuneviz.views.figure import Figure, table
from tuneviz.views.theme import BLUE, GREEN, ORANGE, RED, WIDTH

MAX_ASSETS_DRAWN = 30
N_SPELLS = 120


def weights(test: AccountHistory) -> Figure:
    """Each asset's mean weight in equal spells of time."""
    symbols, times = _drawn(test), test.bars.index.to_numpy("datetime64[ms]").astype(np.int64)
    starts = np.unique(np.arange(N_SPELLS) * (len(times) - 1) // N_SPELLS)
    sums = np.add.reduceat(test.weights[symbols].to_numpy()[1:], starts)
    ends = np.append(starts[1:], len(times) - 1)
    means = sums / (ends - starts)[:, None]
    cells = pd.DataFrame(
        {
            "time": np.repeat(times[starts], len(symbols)),
            "end": np.repeat(times[ends], len(symbols)),
            "symbol": np.tile(symbols, len(starts)),
            "weight": means.ravel(),
        }
    )
    largest = float(np.abs(means).max()) or 1.0
    return Figure(_draw_weights, (len(symbols), largest, _left_out(test)), {"weights": cells})


def profits(test: AccountHistory) -> Figure:
    made = test.profits[_drawn(test)]
    rows = pd.DataFrame({"symbol": made.index, "profit": made.to_numpy()})
    return Figure(_draw_profits, (_left_out(test),), {"profits": rows})


def _drawn(test: AccountHistory) -> list[str]:
    largest = test.profits.abs().nlargest(MAX_ASSETS_DRAWN).index
    return [symbol for symbol in test.symbols if symbol in largest]


def _left_out(test: AccountHistory) -> str:
    if len(test.symbols) <= MAX_ASSETS_DRAWN:
        return ""
    return f"The {MAX_ASSETS_DRAWN} of {len(test.symbols):,} assets that made or lost the most."


def _draw_weights(n_assets: int, largest: float, subtitle: str) -> alt.LayerChart:
    axis = alt.Axis(grid=False, tickCount=7)
    # Fading to nothing, rather than to white, suits a dark page too.
    scale = alt.Scale(
        domain=[-largest, 0, largest], range=[ORANGE, "#8880", BLUE], interpolate="rgb"
    )
    cells = (
        table("weights")
        .mark_rect()
        .encode(
            alt.X("time:T", title=None, scale=alt.Scale(type="utc"), axis=axis),
            alt.Y("symbol:N", title=None, sort=None, axis=alt.Axis(grid=False)),
            alt.Color("weight:Q", title="Weight", scale=scale, legend=alt.Legend(format="+.0%")),
            x2="end:T",
            tooltip=["symbol:N", alt.Tooltip("weight:Q", format="+.1%")],
        )
    )
    return alt.layer(cells).properties(
        width=WIDTH,
        height=max(12 * n_assets, 120),
        title=alt.Title("Weights", subtitle=subtitle or alt.Undefined),
        description="Each asset's share of the account over time. Blue is long, orange is short, "
        "and a stronger colour is a larger position.",
    )


def _draw_profits(subtitle: str) -> alt.LayerChart:
    bars = table("profits").mark_bar(
        color=alt.ExprRef(f"datum.profit > 0 ? '{GREEN}' : '{RED}'"),
        size=alt.ExprRef("min(60, 0.8 * width / length(data('profits')))"),
    )
    return alt.layer(
        bars.encode(
            alt.X("symbol:N", title=None, sort="-y", axis=alt.Axis(grid=False, labelAngle=-45)),
            alt.Y("profit:Q", title="Profit after costs"),
            tooltip=["symbol:N", alt.Tooltip("profit:Q", format="+,.2f")],
        )
    ).properties(
        width=WIDTH,
        height=170,
        title=alt.Title("Profit by asset", subtitle=subtitle or alt.Undefined),
        description="What each asset made, in money. One that only hedges others may well lose.",
    )
