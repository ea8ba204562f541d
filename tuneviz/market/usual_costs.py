"""What an ordinary retail trader pays, where the user does not say. docs/trading.md has sources."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from tuneviz.market.basket import assets_of
from tuneviz.market.calendar import market_kind

OWN_COSTS = "costs"
"""The key in a DataFrame's `attrs` under which a sample carries its costs."""
USUAL = {
    "crypto": {"commission": 1e-3, "spread": 0.0},
    "forex": {"commission": 0.0, "spread": 1e-4},
    "stocks": {"commission": 0.0, "spread": 1e-3},
}


def usual_costs(bars: pd.DataFrame, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the commission and the spread, keeping whichever is `given` and not None.

    Where the assets of a basket differ, a cost is a dict by symbol.
    """
    given = {name: given[name] for name in ("commission", "spread") if given.get(name) is not None}
    own = {"commission": 0.0, "spread": 0.0} if given else bars.attrs.get(OWN_COSTS)
    each = {}
    for symbol, asset in assets_of(bars).items():
        times = asset.index if len(asset) > 1 else bars.index
        each[symbol] = dict(own or USUAL[market_kind(times)])
        if "spread" in asset and (quoted := (asset["spread"] / asset["close"]).mean()) > 0:
            each[symbol]["spread"] = float(f"{quoted:.3g}")
    costs: dict[str, Any] = {}
    for name in "commission", "spread":
        by_symbol = {symbol: float(cost[name]) for symbol, cost in each.items()}
        costs[name] = by_symbol if len({*by_symbol.values()}) > 1 else by_symbol.popitem()[1]
    return costs | given
