"""An agent that is given one bar at a time."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from tuneviz.agent.features import AssetFeatures, RecentBars
from tuneviz.agent.trained import TrainedPolicy
from tuneviz.envs.devices import importing_tensorflow
from tuneviz.envs.trading.actions import BUY, CLOSE, HOLD, NO_DECISION, ORDERS, SELL
from tuneviz.errors import TunevizError, did_you_mean
from tuneviz.evidence.performance import Floats
from tuneviz.market.basket import assets_of, by_asset, carried_forward, shown_by_symbol
from tuneviz.market.observation import Blocks, scaled_features, warm_up_bars, with_gains
from tuneviz.settings.reading import BAR_COLUMNS

BARS_TO_TELL_SIZE = 12


class Trader:
    """Makes the trades of `Agent.backtest`, without seeing a bar before its time.

    For a basket, each attribute is a dict by symbol, and so is what `act` returns.
    """

    order: Any
    """The units that the last action buys, or sells if negative."""
    position: Any
    """The units held at the last decision, before its order."""
    decision: Any
    """The last action as `simulate` takes it under the agent's `env.actions`, or NaN for none."""
    stop_price: Any
    """Where to place a stop for the next bar, on the units that stay held; or NaN for none."""
    target_price: Any
    """The same for a limit order that takes the profit."""

    def __init__(self, agent: TrainedPolicy, history: pd.DataFrame | None = None) -> None:
        env, self._symbols = agent.env, agent.symbols or ("",)
        assert env.skip_frame is not None
        self._agent, self._zeros = agent, np.zeros(len(self._symbols))
        self._rest()
        self.position = self._shown(self._zeros)
        self.stop_price = self.target_price = self.decision
        self._running = agent.scaling.running_inputs()
        self._last_inputs: Blocks = []
        self._n_unscaled = 0
        """The latest bars that `_running` has yet to take in."""
        self._window_bars = warm_up_bars(pd.DataFrame(), env.observation, env.time_dim) + 1
        self._n_latest = max(self._window_bars, env.skip_frame + 1, BARS_TO_TELL_SIZE)
        self._features = {symbol: AssetFeatures(agent.features) for symbol in self._symbols}
        self._bars, self._last_close = RecentBars(self._n_latest), self._zeros + np.nan
        names = [BAR_COLUMNS, agent.symbols]
        self._columns = (
            pd.MultiIndex.from_product(names) if agent.symbols else pd.Index(BAR_COLUMNS)
        )
        with importing_tensorflow():
            from tuneviz.agent.engine import Decisions
        self._decisions = Decisions(agent)
        self._bars_to_wait = 0
        self._knows_size = False
        if history is not None:
            own = {s: (b.index.to_numpy(), dict(b.items())) for s, b in assets_of(history).items()}
            values = np.stack([by_asset(history, name) for name in BAR_COLUMNS])
            self._see(history.index.to_numpy(), values, own)

    def act(self, bar: Any, holding: tuple[Any, Any, float] | None = None) -> Any:
        """Return 'hold', 'buy', 'sell' or 'close' for the bar that has just ended.

        Args:
            bar: A row of `read_bars`, from `iloc`, `iterrows` or `itertuples`; or a dict of
                `time`, the prices, and any column that a feature needs. For a basket, a row from
                `iloc` or `iterrows`; or a dict of `time` and of such a dict for each symbol that
                has a bar.
            holding: The real account's position, its mean entry price, and its value. For a basket
                the first two are dicts by symbol. Without it the agent takes its orders to have
                been filled as in a backtest.
        """
        real, (time, assets) = self._holding(holding), self._assets_in(bar)
        times, absent = np.array([time]), dict.fromkeys(BAR_COLUMNS, np.nan)
        values = [[[assets.get(s, absent)[name] for s in self._symbols]] for name in BAR_COLUMNS]
        own = {s: (times, {name: [x] for name, x in each.items()}) for s, each in assets.items()}
        self._see(times, np.array(values), own)
        self._rest()
        env, outcome = self._agent.env, None
        assert env.skip_frame is not None
        if self._bars_to_wait:
            if env.has_exits:
                outcome = self._decisions.look(
                    self._frame(self._n_latest), real, self._bars_to_wait
                )
            self._bars_to_wait -= 1
        elif (features := self._latest_features()) is not None:
            scaling = self._agent.scaling
            blocks = [*self._running_inputs(), scaled_features(features[None], scaling)]
            inputs = np.concatenate(with_gains(blocks, scaling), axis=-1)
            outcome = self._decisions.decide(self._frame(self._n_latest), inputs, real)
            self._bars_to_wait = env.skip_frame - 1
        if outcome is None:
            return self._shown(np.full(len(self._symbols), ORDERS[HOLD]))
        *shown, is_late = outcome
        self.decision, self.order, self.position, self.stop_price, self.target_price = map(
            self._shown, shown
        )
        each = zip(outcome.decision, outcome.order, outcome.position, is_late, strict=True)
        return self._shown(np.array([ORDERS[self._action(*own)] for own in each]))

    def _action(self, decision: float, order: float, position: float, is_late: bool) -> int:
        env = self._agent.env
        # A policy may say 'buy' for as long as it wants to be long, and count on being refused.
        # Whether a later fill will be refused is not known yet.
        is_own = env.actions == "orders" and not (is_late or math.isnan(decision))
        if is_own and (order or env.fill_delay > 1):
            return int(decision)
        if not order:
            return HOLD
        return CLOSE if order == -position else BUY if order > 0 else SELL

    def _rest(self) -> None:
        self.order, self.decision = map(self._shown, (self._zeros, self._zeros + NO_DECISION))

    def _shown(self, by_asset: Any) -> Any:
        return shown_by_symbol(by_asset, self._agent.symbols)

    def _frame(self, last: int) -> pd.DataFrame:
        return self._bars.frame(last, self._columns)

    def _running_inputs(self) -> Blocks:
        """Return them on the latest bar."""
        if self._running and self._n_unscaled:
            bars = self._frame(self._n_unscaled)
            self._last_inputs = [each.inputs(bars)[-1:] for each in self._running]
        self._n_unscaled = 0
        return self._last_inputs

    def _see(self, times: Any, values: Floats, own: Mapping[str, Any]) -> None:
        """`values` is `[price or volume, bar, asset]`, and `own` each asset's times and columns."""
        for symbol, (_, columns) in own.items():
            self._features[symbol].check(columns)
        if not self._knows_size and self._bars.count + len(times) >= BARS_TO_TELL_SIZE:
            self._agent.check_bar_size(pd.DatetimeIndex(np.append(self._bars.times, times)))
            self._knows_size = True
        # Only the latest bars are kept, and an asset's last close may lie before them.
        close = values[BAR_COLUMNS.index("close")]
        close[:] = carried_forward(np.vstack([self._last_close, close]))[1:]
        self._bars.extend(times, dict(enumerate(values.swapaxes(1, 2).reshape(-1, len(times)))))
        self._last_close = close[-1]
        self._n_unscaled += len(times)
        # For the same reason, no bar may wait for longer than a decision does.
        if self._n_unscaled >= self._n_latest:
            self._running_inputs()
        for symbol, bars in own.items():
            self._features[symbol].see(*bars)

    def _latest_features(self) -> Floats | None:
        """Return `[asset, feature]`, or None while the agent's view is not yet full."""
        if self._bars.count < self._window_bars:
            return None
        values = np.full((len(self._symbols), len(self._agent.feature_columns)), np.nan)
        for row, features in zip(values, self._features.values(), strict=True):
            try:
                row[:] = features.latest()
            except TunevizError:
                # A function may well fail on fewer bars than its first value takes.
                if features.has_worked or features.count > self._agent.warm_up:
                    raise
        return None if np.isnan(values).all(axis=0).any() else values

    def _assets_in(self, bar: Any) -> tuple[np.datetime64, dict[str, dict[str, float]]]:
        if not self._agent.symbols:
            time, values = _fields(bar)
            return time, {"": values}
        if isinstance(bar, pd.Series) and bar.index.nlevels == 2:
            nested: dict[str, Any] = {"time": bar.name}
            for (field, symbol), value in bar.items():
                nested.setdefault(symbol, {})[field] = value
            bar = {
                s: own
                for s, own in nested.items()
                if s == "time" or (s in self._features and own["close"] > 0)
            }
        if not (isinstance(bar, Mapping) and "time" in bar and len(bar) > 1):
            raise TunevizError(
                "A basket's bar is a row from `iloc` or `iterrows`, or a dict such as "
                f"{{'time': ..., {self._symbols[0]!r}: {{'close': ...}}}}; not {bar!r:.200}."
            )
        assets = {}
        for symbol in bar.keys() - {"time"}:
            self._check_symbol(symbol)
            own = (
                bar[symbol]
                if isinstance(bar[symbol], Mapping | pd.Series)
                else {"close": bar[symbol]}
            )
            time, assets[symbol] = _fields({**own, "time": bar["time"]})
        return time, assets

    def _holding(self, holding: Any) -> Floats:
        if holding is None:
            return np.full((3, len(self._symbols)), np.nan)
        parts = list(holding) if isinstance(holding, tuple | list) else []
        if not self._agent.symbols:
            parts[:2] = [{"": each} for each in parts[:2]]
        if len(parts) == 3 and all(isinstance(each, Mapping) for each in parts[:2]):
            for symbol in (*parts[0], *parts[1]):
                self._check_symbol(symbol)
            rows = [[each.get(s, 0) for s in self._symbols] for each in parts[:2]]
            rows.append(parts[2:] * len(self._symbols))
            if all(isinstance(x, Real) and math.isfinite(x) for row in rows for x in row):
                return np.array(rows, float)
        kinds = "two dicts by symbol and a number" if self._agent.symbols else "three numbers"
        raise TunevizError(
            f"`holding` is {kinds}, (position, entry price, value), not {holding!r}."
        )

    def _check_symbol(self, symbol: Any) -> None:
        if symbol not in self._features:
            hint = did_you_mean(str(symbol), self._symbols)
            raise TunevizError(f"The agent does not trade `{symbol}`{hint}")


def _fields(bar: Any) -> tuple[np.datetime64, dict[str, float]]:
    try:
        named = bar._asdict() if hasattr(bar, "_asdict") else dict(bar)
        time = named.pop("time", named.pop("Index", getattr(bar, "name", None)))
        stamp = pd.NaT if isinstance(time, Real) else pd.Timestamp(time)
    except TypeError, ValueError:
        stamp = pd.NaT
    if stamp is pd.NaT:
        raise TunevizError(
            f"A bar is a row of `read_bars`, or a dict with `time` and `close`; not {bar!r}."
        )
    values = {str(name).lower(): float(v) for name, v in named.items() if isinstance(v, Real)}
    close = values.get("close", math.nan)
    values = {"open": close, "high": close, "low": close, "close": close, "volume": 0.0} | values
    if not all(0 < values[name] < math.inf for name in ("open", "high", "low", "close")):
        raise TunevizError(f"The bar at {stamp} needs prices above 0, and has {named}.")
    return stamp.tz_localize(None).to_datetime64(), values
