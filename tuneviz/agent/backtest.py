"""An account's history that can draw itself."""

from typing import TYPE_CHECKING

from tuneviz.evidence.account_history import AccountHistory

if TYPE_CHECKING:
    import altair as alt


class Backtest(AccountHistory):
    """What a trader did over some bars. Returns, drawdowns and costs are in percent.

    Get one from `Agent.backtest`. In a notebook it shows its chart.

    Example: `agent.backtest("sample:stock").trades`
    """

    def chart(self) -> "alt.VConcatChart":
        """Draw equity, drawdown, and the trades or a basket's weights and profits.

        Example: `backtest.chart().save("run.png")`
        """
        from tuneviz.views.performance import backtest_chart

        return backtest_chart(self)

    def _repr_html_(self) -> str:
        from tuneviz.views.report import backtest_html

        return backtest_html(self)
