"""What trading costs, as the account charges it."""

from collections.abc import Callable
from typing import Any

import attrs

from tuneviz.settings.by_asset import numbers_in


@attrs.frozen
class Costs:
    """The attributes are those settings of `env`: each a number, or a dict of them by symbol."""

    commission: Any = 0.0
    spread: Any = 0.0
    slippage: Any = 0.0
    order_fee: Any = 0.0
    funding_long: Any = 0.0
    funding_short: Any = 0.0

    def __str__(self) -> str:
        def yearly(rate: float) -> str:
            return f"{100 * rate:.3g}%"

        texts = (
            _spelled(self.commission, basis_points, "commission"),
            _spelled(self.spread, basis_points, "spread"),
            _spelled(self.slippage, basis_points, "slippage"),
            _spelled(self.order_fee, "{:g}".format, "an order"),
            _spelled(self.funding_long, yearly, "a year on longs"),
            _spelled(self.funding_short, yearly, "a year on shorts"),
        )
        return ", ".join(filter(None, texts)) or "no costs"


def _spelled(cost: Any, spell: Callable[[float], str], what: str) -> str:
    low, high = min(numbers_in(cost)), max(numbers_in(cost))
    span = spell(low) if low == high else f"{spell(low)} to {spell(high)}"
    return f"{span} {what}" if low or high else ""


def basis_points(fraction: float) -> str:
    return f"{float(f'{1e4 * fraction:.3g}'):g} bp"
