"""What a list of actions does to an account."""

from collections.abc import Iterable
from importlib import import_module
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tuneviz.envs.actions import ACTIONS
from tuneviz.errors import TunevizError, did_you_mean
from tuneviz.market.reading import read_bars
from tuneviz.settings.env import Broker, Trading
from tuneviz.settings.fields import fields_of
from tuneviz.settings.schema import coerce

# Named rather than imported, so that the backtrader engine does not wait for TensorFlow.
_ENGINES = {"compiled": "tuneviz.envs.replay", "backtrader": "tuneviz.envs.backtrader_bridge"}


def simulate(
    bars: Any, actions: Iterable[str | int], engine: str = "compiled", **settings: Any
) -> pd.DataFrame:
    """Return cash, value and position at each close, for one action a bar and no endings.

    Args:
        bars: Anything that `read_bars` takes.
        actions: "hold", "buy", "sell" or "close", or their numbers 0 to 3, chosen at each close.
        engine: "compiled" or "backtrader". They agree.
        settings: `start_cash`, `commission`, `slippage`, `leverage`, `order_size`,
            `order_fraction` and `fill_delay`, as under `env`.
    """
    if engine not in _ENGINES:
        raise TunevizError(f"`engine` must be 'compiled' or 'backtrader', not {engine!r}.")
    known = {name: fields_of(Trading)[name] for name in [*attrs.fields_dict(Broker), "fill_delay"]}
    for name in settings.keys() - known.keys():
        raise TunevizError(f"`{name}` is not a setting of the account{did_you_mean(name, known)}")
    typed = {name: coerce(name, known[name], value) for name, value in settings.items()}
    fill_delay = typed.pop("fill_delay", known["fill_delay"].default)
    bars, codes = read_bars(bars), _action_codes(actions)
    if len(codes) != len(bars):
        raise TunevizError(f"There are {len(codes)} actions for {len(bars)} bars; give one a bar.")
    ledger: pd.DataFrame = import_module(_ENGINES[engine]).replay(
        bars, codes, Broker(**typed), fill_delay
    )
    return ledger


def _action_codes(actions: Iterable[str | int]) -> NDArray[np.intp]:
    places, distinct = pd.factorize(
        actions if isinstance(actions, np.ndarray | pd.Series) else np.fromiter(actions, object),
        use_na_sentinel=False,
    )
    codes: dict[Any, int] = {key: n for n, name in enumerate(ACTIONS) for key in (n, name)}
    for action in distinct.tolist():
        if action not in codes:
            raise TunevizError(f"{action!r} is not an action; use {', '.join(ACTIONS)}, or 0 to 3.")
    return np.array([codes[action] for action in distinct.tolist()], np.intp)[places]
