"""What a list of actions does to an account."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tuneviz.envs.devices import importing_tensorflow
from tuneviz.envs.trading.actions import CHOICES, NO_DECISION
from tuneviz.errors import TunevizError
from tuneviz.market.basket import symbols_of
from tuneviz.market.reading import read_bars
from tuneviz.market.usual_costs import usual_costs
from tuneviz.settings.env import AccountTerms, ActionKind, Trading, check_account_terms
from tuneviz.settings.fields import coerce, fields_of


def simulate(
    bars: Any,
    actions: Any,
    engine: str = "compiled",
    *,
    kind: ActionKind = "orders",
    no_trade_band: float = Trading().no_trade_band,
    **account: Unpack[AccountTerms],
) -> pd.DataFrame:
    """Return the ledger for one action a bar, chosen at each close.

    Args:
        bars: Anything that `read_bars` takes.
        actions: Names or numbers of the actions, or shares from -1 to 1. NaN decides nothing.
            For a basket, a DataFrame or a dict with those of each symbol, or an array of
            `[bar, asset]`.
        engine: "compiled" or "backtrader". They agree.
        kind: As `env.actions`: "orders" are hold, buy, sell and close; "positions" are flat,
            long and short; and "sized" are shares of the largest position.
        no_trade_band: As under `env`.
        account: Settings of the account, as under `env`, such as `start_cash` and `commission`.

    Example: `tv.simulate(bars, ["buy", "hold", "close", "hold"], order_size=10)`
    """
    if engine not in ("compiled", "backtrader"):
        raise TunevizError(f"`engine` must be 'compiled' or 'backtrader', not {engine!r}.")
    check_account_terms(account)
    bars, fields = read_bars(bars), fields_of(Trading)
    given = {
        **account,
        **usual_costs(bars, account),
        "actions": kind,
        "no_trade_band": no_trade_band,
    }
    env = Trading(**{name: coerce(name, fields[name], value) for name, value in given.items()})
    if conflicts := env.conflicting_rules():
        raise TunevizError("\n".join(conflicts))
    each = [_action_codes(own, CHOICES[kind]) for own in _by_asset(actions, symbols_of(bars))]
    for count in {*map(len, each)} - {len(bars)}:
        raise TunevizError(f"There are {count} actions for {len(bars)} bars; give one a bar.")
    codes = np.column_stack(each)
    # Imported here, so that neither engine waits for the other's library.
    if engine == "backtrader":
        from tuneviz.envs.trading import backtrader_bridge

        return backtrader_bridge.replay(bars, codes, env)
    with importing_tensorflow():
        from tuneviz.envs.trading.replay import replay
    return replay(bars, codes, env)


def _by_asset(actions: Any, symbols: tuple[str, ...]) -> list[Any]:
    if not symbols:
        return [actions]
    with suppress(ValueError, TypeError):
        table = pd.DataFrame(actions)
        if table.columns.equals(pd.RangeIndex(len(symbols))):
            table.columns = symbols
        if sorted(table.columns) == sorted(symbols):
            return [table[symbol] for symbol in symbols]
    raise TunevizError(f"Give one action a bar for each of {', '.join(symbols)}, as a DataFrame.")


def _action_codes(actions: Iterable[str | float], names: tuple[str, ...]) -> NDArray[np.float64]:
    listed = (
        actions if isinstance(actions, np.ndarray | pd.Series) else np.fromiter(actions, object)
    )
    places, distinct = pd.factorize(listed)
    codes: dict[Any, float] = {key: n for n, name in enumerate(names) for key in (n, name)}
    for action in distinct.tolist():
        is_share = not names and isinstance(action, int | float) and -1 <= action <= 1
        if not (is_share or action in codes):
            allowed = f"{', '.join(names)}, or 0 to {len(names) - 1}" if names else "-1 to 1"
            raise TunevizError(f"{action!r} is not an action; use {allowed}.")
    # pandas gives a missing value the place -1.
    return np.array([*(codes.get(each, each) for each in distinct.tolist()), NO_DECISION])[places]
