"""What could have been had on the same bars with no skill."""

import attrs
import numpy as np
import pandas as pd

from tuneviz.envs.trading.account import Quote, broker_terms, fill_price, new_ledger, quotes_of
from tuneviz.evidence.account_history import AccountHistory
from tuneviz.evidence.performance import Floats

N_SHIFTS = 199
N_BAND_POINTS = 200


def buy_and_hold(test: AccountHistory) -> AccountHistory:
    """Put all of the cash into the market at the first open, at the same costs.

    A basket's assets get equal shares, each at its own first open, and are never rebalanced.
    """
    bars, terms = test.bars, broker_terms(test.broker, test.symbols)
    quote, is_traded = Quote(*quotes_of(bars).swapaxes(0, 1)), terms["max_weight"] > 0
    cash = (test.equity.iloc[0] or test.broker.start_cash) * is_traded / is_traded.sum()
    held = np.logical_or.accumulate((quote.open > 0) & (np.arange(len(bars)) > 0)[:, None])
    first = held.argmax(axis=0), np.arange(held.shape[1])
    opening = np.where(held[-1], quote.open[first], 1)
    price = fill_price(opening, 1, terms["slip"])
    units = np.maximum(cash - terms["order_fee"], 0) / (price * (1 + terms["commission"]))
    days = held * (quote.day - quote.day[first])
    funding = units * price * terms["funding_long"] * days / 365
    left = np.where(held, -funding, cash)
    books = {
        "cash": left,
        "value": (value := left + held * units * quote.close),
        "position": held * units,
        "costs": held * (cash - units * opening) + funding,
        "traded": held * units * opening,
        "refused": 0 * left,
    }
    return attrs.evolve(test, ledger=new_ledger(bars, books, value - cash))


@attrs.frozen(eq=False)
class RandomTrading:
    """The account's own positions and costs, moved round to other times in the period.

    So each copy has its exposure, turnover and holding times, and none of its timing.
    """

    total_returns: Floats
    median: AccountHistory
    """The copy with the middle return. Only its value follows the market at the moved times."""
    band: pd.DataFrame
    """The 5th and 95th percentiles of the copies' return so far, as `low` and `high`."""

    @staticmethod
    def like(test: AccountHistory) -> "RandomTrading":
        market, held = test.asset_returns, test.weights_held
        costs, n_returns = test.of_account(test.added("costs")), len(market)

        def growth(shift: int) -> Floats:
            gains = np.einsum("ba,ba->b", np.roll(held, shift, axis=0), market)
            return np.maximum(1 + gains - np.roll(costs, shift), 0)

        # A copy that is moved back only a little would act on bars that it cannot have seen.
        shifts = np.linspace(0.1 * n_returns, 0.9 * n_returns, N_SHIFTS).astype(int)
        rows = np.unique(np.linspace(0, n_returns, N_BAND_POINTS).astype(int))
        paths = np.array([_compounded(np.multiply.reduceat(growth(s), rows[:-1])) for s in shifts])
        totals = 100 * (paths[:, -1] - 1)
        middle = _compounded(growth(shifts[np.argsort(totals)[N_SHIFTS // 2]]))
        low, high = 100 * (np.percentile(paths, [5, 95], axis=0) - 1)
        return RandomTrading(
            totals,
            attrs.evolve(test, ledger=test.ledger.assign(value=test.equity.iloc[0] * middle)),
            pd.DataFrame({"low": low, "high": high}, test.bars.index[rows]),
        )


def _compounded(growth: Floats) -> Floats:
    return np.append(1, np.cumprod(growth))
