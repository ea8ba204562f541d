"""What one trial does with its money."""

import altair as alt
import numpy as np
import pandas as pd

from tuneviz.evidence.account_history import AccountHistory
from tuneviz.evidence.baselines import buy_and_hold
from tuneviz.evidence.verdict import holding_name
from tuneviz.views.figure import Figure, table, zoom
from tuneviz.views.performance import AGENT, equity, what_it_held
from tuneviz.views.theme import GREEN, RED, WIDTH

MAX_BARS = 1500
"""More cannot be told apart, so the chart shows the end of a longer period."""


def behaviour_figures(run: AccountHistory) -> dict[str, Figure]:
    """Its equity beside holding, and what it held."""
    held = what_it_held(run) if run.symbols else {"positions": positions(run)}
    return {"equity": equity({AGENT: run, holding_name(run): buy_and_hold(run)}), **held}


def positions(run: AccountHistory) -> Figure:
    """The price, shaded by the share of the account that is long or short."""
    bars, held = run.bars[-MAX_BARS:], run.shares_held[1 - MAX_BARS :]
    times = bars.index.to_numpy("datetime64[ms]").astype(np.int64)
    spells = pd.DataFrame({"time": times[:-1], "end": times[1:], "share": held.round(2)})
    spells = spells.groupby((spells.share.diff() != 0).cumsum()).agg(
        {"time": "first", "end": "last", "share": "first"}
    )
    spells = spells[spells.share != 0]
    tables = {
        "prices": pd.DataFrame({"time": times, "close": bars["close"].to_numpy()}),
        "spells": spells.assign(
            side=np.where(spells.share > 0, "Long", "Short"),
            strength=spells.share.abs() / spells.share.abs().max(),
        ),
    }
    part = f", last {len(bars):,} of {len(run.bars):,} bars" if len(bars) < len(run.bars) else ""
    return Figure(_draw, (f"Positions on the price{part}",), tables)


def _draw(title: str) -> alt.LayerChart:
    x = alt.X("time:T", title=None, scale=alt.Scale(type="utc"), axis=alt.Axis(grid=False))
    side = alt.Color(
        "side:N",
        title=None,
        scale=alt.Scale(domain=["Long", "Short"], range=[GREEN, RED]),
        legend=alt.Legend(symbolOpacity=0.6),
    )
    return alt.layer(
        table("spells")
        .mark_rect()
        .encode(
            x,
            side,
            alt.Opacity("strength:Q", scale=alt.Scale(domain=[0, 1], range=[0.04, 0.4])).legend(
                None
            ),
            x2="end:T",
            tooltip=[alt.Tooltip("share:Q", title="Share of the account", format="+.0%")],
        ),
        table("prices")
        .mark_line(style="ink", strokeWidth=1)
        .encode(x, alt.Y("close:Q", title="Price", scale=alt.Scale(zero=False)))
        .add_params(zoom()),
    ).properties(
        width=WIDTH,
        height=260,
        title=title,
        description="The price, shaded green while long and red while short; stronger is larger.",
    )
