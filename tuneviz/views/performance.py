"""An account over time, and a verdict's evidence."""

from collections.abc import Mapping

import altair as alt
import numpy as np
import pandas as pd

from tuneviz.evidence.account_history import AccountHistory
from tuneviz.evidence.baselines import buy_and_hold
from tuneviz.evidence.verdict import BASKET, FLAT, HOLDING, RANDOM, WINNER, Judgement, holding_name
from tuneviz.views.assets import profits, weights
from tuneviz.views.figure import Figure, table, while_empty
from tuneviz.views.prices import prices
from tuneviz.views.theme import BLUE, GREEN, GREY, ORANGE, RED, WIDTH
from tuneviz.views.wording import counted

MAX_TRADES_DRAWN = 60
N_BINS = 60
AGENT = "Agent"
_COLOURS = {WINNER: BLUE, AGENT: BLUE, HOLDING: ORANGE, BASKET: ORANGE, RANDOM: GREY, FLAT: GREEN}


def verdict_figures(verdict: Judgement) -> dict[str, Figure]:
    random = verdict.random_trading
    test = verdict.backtest
    accounts = {WINNER: test, holding_name(test): verdict.buy_and_hold, RANDOM: random.median}
    return {
        "equity": equity(accounts, random.band),
        "drawdown": drawdown(accounts),
        **what_it_held(test),
        "validation": validation_against_test(verdict),
    }


def verdict_chart(verdict: Judgement) -> alt.VConcatChart:
    return _stacked(*verdict_figures(verdict).values())


def backtest_chart(test: AccountHistory) -> alt.VConcatChart:
    accounts = {AGENT: test, holding_name(test): buy_and_hold(test)}
    return _stacked(equity(accounts), drawdown(accounts), *what_it_held(test).values())


def what_it_held(test: AccountHistory) -> dict[str, Figure]:
    if test.symbols:
        return {"weights": weights(test), "profits": profits(test)}
    return {"trades": trades(test)}


def equity(accounts: Mapping[str, AccountHistory], band: pd.DataFrame | None = None) -> Figure:
    """`band` is what random trading mostly stays within."""
    gains = {name: 100 * (a.equity / a.equity.iloc[0] - 1) for name, a in accounts.items()}
    tables = {"equity": _lines(gains)}
    if band is not None:
        tables["band"] = band.assign(time=_milliseconds(band.index))
    return Figure(_draw_equity, (tuple(accounts), band is not None), tables)


def drawdown(accounts: Mapping[str, AccountHistory]) -> Figure:
    falls = {name: 100 * (a.equity / a.equity.cummax() - 1) for name, a in accounts.items()}
    return Figure(_draw_drawdown, (tuple(accounts),), {"drawdown": _lines(falls)})


def trades(test: AccountHistory) -> Figure:
    shown, bars = test.trades.tail(MAX_TRADES_DRAWN), test.bars
    title = counted(len(shown), "trade")
    if len(shown) < len(test.trades):
        title = f"The last {len(shown)} of {len(test.trades):,} trades"
        bars = bars.loc[shown["entry_time"].iloc[0] :]
    marks = pd.DataFrame(
        {
            "side": shown["side"].str.capitalize(),
            "outcome": np.where(shown["profit"] > 0, "Profit", "Loss"),
            "time": _milliseconds(shown["entry_time"]),
            "end": _milliseconds(shown["exit_time"].fillna(bars.index[-1])),
            "close": shown["entry_price"],
            "exit": shown["exit_price"].fillna(bars["close"].iloc[-1]),
            "profit": shown["profit"],
        }
    )
    return Figure(_draw_trades, (title,), {"prices": _thinned(bars["close"]), "trades": marks})


def validation_against_test(verdict: Judgement) -> Figure:
    selection, (low, high) = verdict.selection, verdict.sharpe_interval
    drawn = np.append(selection.sharpes, [low, high, selection.luckiest_sharpe])
    counts, edges = np.histogram(selection.sharpes, np.histogram_bin_edges(drawn, N_BINS))
    bins = pd.DataFrame({"sharpe": edges[:-1], "end": edges[1:], "count": counts})
    marks = pd.DataFrame(
        [
            ("Best by luck alone", selection.luckiest_sharpe, np.nan, np.nan, GREY),
            ("Winner on validation", selection.winner_sharpe, np.nan, np.nan, ORANGE),
            ("Winner on test (95% interval)", verdict.test_sharpe, low, high, BLUE),
        ],
        columns=["what", "sharpe", "low", "high", "colour"],
    )
    arguments = tuple(marks["what"]), tuple(marks["colour"]), verdict.n_checkpoints
    return Figure(_draw_validation, arguments, {"bins": bins[counts > 0], "marks": marks})


def _draw_equity(names: tuple[str, ...], has_band: bool) -> alt.LayerChart:
    y = alt.Y("close:Q", title="Return after costs (%)")
    band = table("band").mark_area(color=GREY, opacity=0.18).encode(_time(), y2="high:Q")
    flat = alt.Chart(alt.InlineData(values=[{"name": FLAT, "close": 0}])).mark_rule()
    colour, about = _colour((*names, FLAT)), "The band holds 90% of random trading."
    return alt.layer(
        *([band.encode(y=alt.Y("low:Q", title="Return after costs (%)"))] if has_band else []),
        flat.encode(y, colour),
        _account_lines("equity", names).encode(y, colour),
    ).properties(
        width=WIDTH,
        height=260,
        title=alt.Title("Equity", subtitle=about if has_band else alt.Undefined),
        description=(
            "The account's return so far, after costs, beside what takes no skill. "
            "An edge climbs steadily above the others."
        ),
    )


def _draw_drawdown(names: tuple[str, ...]) -> alt.LayerChart:
    y = alt.Y("close:Q", title="Below the peak (%)")
    return alt.layer(_account_lines("drawdown", names).encode(y, _colour(names))).properties(
        width=WIDTH,
        height=150,
        title="Drawdown",
        description=(
            "How far each account stands below its own earlier peak. "
            "Shallow, short dips are easier to sit through."
        ),
    )


def _draw_trades(title: str) -> alt.LayerChart:
    y = alt.Y("close:Q", title="Price", scale=alt.Scale(zero=False))
    outcome = alt.Color(
        "outcome:N", title=None, scale=alt.Scale(domain=["Profit", "Loss"], range=[GREEN, RED])
    )
    side = alt.Shape(
        "side:N",
        title=None,
        scale=alt.Scale(domain=["Long", "Short"], range=["triangle-up", "triangle-down"]),
        legend=alt.Legend(symbolFillColor=GREY, symbolStrokeWidth=0),
    )
    tooltip = [
        alt.Tooltip("side:N", title="Side"),
        alt.Tooltip("close:Q", title="Entry", format=".6~g"),
        alt.Tooltip("exit:Q", title="Exit", format=".6~g"),
        alt.Tooltip("profit:Q", title="Profit", format="+,.2f"),
    ]
    marks = table("trades").encode(_time(), y, outcome, tooltip=tooltip)
    return alt.layer(
        table("prices").mark_line(style="ink", strokeWidth=1, opacity=0.45).encode(_time(), y),
        marks.mark_rule(strokeWidth=2).encode(x2="end:T", y2="exit:Q"),
        marks.mark_point(filled=True, size=70, opacity=1).encode(side),
        while_empty("trades", "No trades"),
    ).properties(
        width=WIDTH,
        height=260,
        title=title,
        description=(
            "Each trade runs from its entry, a triangle, to its exit. "
            "Green ones made money after costs, and red ones lost it."
        ),
    )


def _draw_validation(
    names: tuple[str, ...], colours: tuple[str, ...], count: int
) -> alt.LayerChart:
    def x(field: str) -> alt.X:
        axis = alt.Axis(grid=False, tickCount=10)
        return alt.X(f"{field}:Q", title="Sharpe ratio (annualised)", axis=axis)

    colour = alt.Color(
        "what:N",
        title=None,
        scale=alt.Scale(domain=list(names), range=list(colours)),
        legend=alt.Legend(symbolType="stroke", symbolOpacity=1, labelLimit=220),
    )
    marks = table("marks").encode(colour, tooltip=[alt.Tooltip("sharpe:Q", format=",.2f")])
    whole = "datum.value % 1 ? '' : format(datum.value, ',d')"
    counts = alt.Y("count:Q", title="Checkpoints", axis=alt.Axis(labelExpr=whole, tickCount=4))
    return alt.layer(
        marks.mark_rect(opacity=0.12).encode(x("low"), x2="high:Q"),
        table("bins")
        .mark_rect(color=GREY, opacity=0.6)
        .encode(x("sharpe"), counts, x2="end:Q", y2=alt.datum(0)),
        marks.mark_rule(strokeWidth=2.5).encode(x("sharpe")),
    ).properties(
        width=WIDTH,
        height=170,
        title=alt.Title(
            "Validation against test",
            subtitle=f"The bars count the validation ratios of {counted(count, 'checkpoint')}.",
        ),
        description=(
            "The winner was the best of many on validation, which flatters it. "
            "Its test result is the fair one."
        ),
    )


def _account_lines(name: str, accounts: tuple[str, ...]) -> alt.Chart:
    width = alt.ExprRef(f"datum.name === '{accounts[0]}' ? 1.8 : 1")
    return table(name).mark_line(strokeWidth=width, strokeJoin="round").encode(_time())


def _time() -> alt.X:
    axis = alt.Axis(grid=False, tickCount=7)
    return alt.X("time:T", title=None, scale=alt.Scale(type="utc"), axis=axis)


def _colour(names: tuple[str, ...]) -> alt.Color:
    scale = alt.Scale(domain=list(names), range=[_COLOURS[name] for name in names])
    return alt.Color("name:N", title=None, scale=scale, legend=alt.Legend(symbolType="stroke"))


def _lines(series: Mapping[str, pd.Series]) -> pd.DataFrame:
    return pd.concat([_thinned(values).assign(name=name) for name, values in series.items()])


def _thinned(values: pd.Series) -> pd.DataFrame:
    """Return `time` and `close`, with no more points than it takes to draw the same line."""
    return prices(values.to_frame("close"), None).tables["prices"]


def _milliseconds(times: pd.Index | pd.Series) -> np.ndarray:
    return times.to_numpy("datetime64[ms]").astype(np.int64)


def _stacked(*figures: Figure) -> alt.VConcatChart:
    def draw() -> alt.VConcatChart:
        charts = alt.vconcat(*(each.draw(*each.arguments) for each in figures), spacing=24)
        return charts.resolve_scale(color="independent", shape="independent")

    return Figure(
        draw, (), {n: rows for each in figures for n, rows in each.tables.items()}
    ).chart()
