"""Settings of the problem: the trading simulator, the toy MDP or a Gymnasium environment."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Literal, TypedDict

import attrs

from tuneviz.errors import TunevizError, did_you_mean
from tuneviz.settings.by_asset import ByAsset, numbers_in
from tuneviz.settings.costs import Costs
from tuneviz.settings.distributions import Choice, Int, LogUniform, Uniform
from tuneviz.settings.fields import setting

MAX_FILL_DELAY = 10
ActionKind = Literal["orders", "positions", "sized"]
OneOrEach = float | Mapping[str, float]
EXITS = ("stop_loss", "take_profit", "flat_by")
"""The rules that can close a position between decisions."""


def _check_duration(value: int | str) -> None:
    if isinstance(value, int):
        return
    import pandas as pd

    try:
        # pandas would read a bare number as nanoseconds.
        valid = any(map(str.isalpha, value)) and pd.Timedelta(value) > pd.Timedelta(0)
    except ValueError:
        valid = False
    if not valid:
        raise TunevizError(f"must be a count of bars or a time like '1D 6h', not {value!r}.")


def _check_clock(text: str) -> None:
    if not re.fullmatch(r"([01]?\d|2[0-3]):[0-5]\d|24:00", text):
        raise TunevizError(f"must be a time of day such as '16:00', not {text!r}.")


def _check_weekdays(days: tuple[int, ...]) -> None:
    if not days:
        raise TunevizError("needs at least one day.")


class AccountTerms(TypedDict, total=False):
    """The settings of `env` that a backtest or a simulation takes as keywords."""

    start_cash: float
    leverage: float
    order_size: OneOrEach | None
    order_fraction: float
    commission: OneOrEach
    spread: OneOrEach
    slippage: OneOrEach
    order_fee: OneOrEach
    funding_long: OneOrEach
    funding_short: OneOrEach
    fill_delay: int
    max_weight: OneOrEach | None
    max_gross: float | None
    max_net: float | None
    long_only: bool
    lot_size: OneOrEach | None
    stop_loss: OneOrEach | None
    take_profit: OneOrEach | None
    flat_by: str | None


def check_account_terms(names: Iterable[str]) -> None:
    for name in set(names) - (known := AccountTerms.__annotations__).keys():
        raise TunevizError(f"`{name}` is not a setting of the account{did_you_mean(name, known)}")


@attrs.frozen(kw_only=True)
class Broker:
    """The account, which is all that an ordinary backtrader strategy needs."""

    start_cash: float = setting(
        10_000.0, "Starting cash", "The opening balance of each episode.",
        positive=True, mutable=True, btgym=True,
    )  # fmt: skip
    commission: float | ByAsset | None = setting(
        None, "Commission",
        "The fee on each fill, as a fraction of its value. None takes the market's usual one, or "
        "0 if you give a spread.",
        low=0, high=0.5, mutable=True, common=True, btgym=True, search=LogUniform(1e-5, 1e-3),
    )  # fmt: skip
    spread: float | ByAsset | None = setting(
        None, "Spread",
        "Ask less bid, as a fraction of the price; each fill pays half. None takes the file's, or "
        "else the market's usual one, or 0 if you give a commission.",
        low=0, high=0.5, mutable=True, common=True, search=LogUniform(1e-5, 1e-3),
    )  # fmt: skip
    slippage: float | ByAsset = setting(
        0.0, "Slippage", "The fraction by which each fill is worse, beyond the spread.",
        low=0, high=0.5, mutable=True, btgym=True, search=Uniform(0, 5e-4),
    )  # fmt: skip
    order_fee: float | ByAsset = setting(
        0.0, "Fee per order", "Money paid on each order. One that reverses a position pays twice.",
        low=0, mutable=True,
    )  # fmt: skip
    funding_long: float | ByAsset = setting(
        0.0, "Funding of longs",
        "A yearly fraction of a long position's opening value, paid as each date begins.",
        low=-1, high=10, mutable=True,
    )  # fmt: skip
    funding_short: float | ByAsset = setting(
        0.0, "Funding of shorts", "The same for a short position.", low=-1, high=10, mutable=True
    )
    leverage: float = setting(
        1.0, "Leverage", "The value that can be held for each unit of cash.",
        low=1, high=1000, mutable=True, btgym=True, search=Uniform(1, 10),
    )  # fmt: skip
    order_size: float | ByAsset | None = setting(
        None, "Order size", "Units in each buy or sell. None sizes it by `order_fraction`.",
        positive=True, mutable=True, btgym=True,
    )  # fmt: skip
    order_fraction: float = setting(
        0.9, "Order share",
        "Without `order_size`, the share of the account's value in each buy or sell. "
        "It is also the largest position of 'positions' and 'sized' actions. The assets of a "
        "basket share it equally.",
        positive=True, high=1000, mutable=True, search=Uniform(0.2, 0.95),
    )  # fmt: skip

    @property
    def costs(self) -> Costs:
        return Costs(**{name: getattr(self, name) or 0.0 for name in attrs.fields_dict(Costs)})

    def conflicts(self) -> list[str]:
        cost = self.order_fraction * (1 / self.leverage + min(numbers_in(self.costs.commission)))
        if self.order_size is None and cost >= 1:
            return [
                f"`env.order_fraction` of {self.order_fraction:g} is more than the account can "
                f"pay for at `env.leverage` {self.leverage:g}, so every order would be refused."
            ]
        return []


@attrs.frozen(kw_only=True)
class Trading(Broker):
    """One asset or a basket, and an account that trades it."""

    kind: ClassVar = "trading"

    actions: ActionKind = setting(
        "orders", "Actions",
        "What the agent decides: BTGym's hold, buy, sell or close; to be flat, long or short; or "
        "what share of the largest position to hold. An experiment picks what suits its learner.",
        common=True,
    )  # fmt: skip
    no_trade_band: float = setting(
        0.02, "No-trade band",
        "A 'sized' action makes no order smaller than this share of the largest position.",
        low=0, high=1, mutable=True, search=LogUniform(0.005, 0.3),
    )  # fmt: skip
    max_weight: float | ByAsset | None = setting(
        None, "Largest weight",
        "The share of the account in one asset's largest position, or in each of its orders. "
        "None takes an equal part of `order_fraction`.",
        positive=True, high=1000, mutable=True, search=LogUniform(0.02, 0.5),
    )  # fmt: skip
    max_gross: float | None = setting(
        None, "Gross exposure",
        "The most that longs and shorts may add up to, as a share of the account. None takes "
        "`order_fraction`. It needs 'sized' actions.",
        positive=True, high=1000, mutable=True, search=Uniform(0.2, 0.95),
    )  # fmt: skip
    max_net: float | None = setting(
        None, "Net exposure",
        "The most by which longs and shorts may differ, as a share of the account; 0 is market "
        "neutral. It needs 'sized' actions.",
        low=0, high=1000, mutable=True, search=Uniform(0, 0.9),
    )  # fmt: skip
    long_only: bool = setting(
        False, "Long only", "Never sell short.", mutable=True, search=Choice([False, True])
    )
    lot_size: float | ByAsset | None = setting(
        None, "Lot size", "Positions are whole multiples of this many units; 1 is whole shares.",
        positive=True, mutable=True, search=Choice([1.0, 10.0, 100.0]),
    )  # fmt: skip
    stop_loss: float | ByAsset | None = setting(
        None, "Stop-loss",
        "Close a position once the price is this fraction worse than its mean entry.",
        positive=True, high=0.99, mutable=True, search=LogUniform(0.002, 0.1),
    )  # fmt: skip
    take_profit: float | ByAsset | None = setting(
        None, "Take-profit",
        "Close a position once the price is this fraction better than its mean entry.",
        positive=True, high=100, mutable=True, search=LogUniform(0.002, 0.1),
    )  # fmt: skip
    flat_by: str | None = setting(
        None, "Flat by",
        "The end of the session, such as '16:00'. Positions are closed as the bar that ends then "
        "opens, and none is opened before the next date.",
        mutable=True, check=_check_clock, search=Choice(["15:00", "16:00"]),
    )  # fmt: skip
    skip_frame: int | None = setting(
        None, "Bars per decision",
        "Bars from one decision to the next. None takes one for every 2,000 training bars, "
        "from 1 to 10, or to 5 for 'sized' actions.",
        low=1, high=10_000, mutable=True, common=True, btgym=True, search=Int(1, 20, log=True),
    )  # fmt: skip
    fill_delay: int = setting(
        1, "Fill delay", "An order fills at the open this many bars later. BTGym's timing is 2.",
        low=1, high=MAX_FILL_DELAY, mutable=True, search=Int(1, 3),
    )  # fmt: skip
    drawdown_call: float = setting(
        10.0, "Drawdown limit (%)",
        "A training episode ends at the first decision this far below its peak value.",
        positive=True, high=100, mutable=True, btgym=True, search=Uniform(2, 30),
    )  # fmt: skip
    target_call: float | None = setting(
        None, "Profit target (%)",
        "A training episode ends at the first decision this far above its starting cash.",
        positive=True, mutable=True, btgym=True, search=Uniform(2, 30),
    )  # fmt: skip
    episode_duration: int | str | None = setting(
        None, "Episode length",
        "A count of bars, or a time such as '23h55min'. None takes 128 decisions, "
        "or half of the training bars if that is less.",
        low=1, mutable=True, btgym=True, check=_check_duration, search=Int(200, 2000, log=True),
    )  # fmt: skip
    start_weekdays: tuple[int, ...] = setting(
        (0, 1, 2, 3, 4, 5, 6), "Start days", "Days on which an episode may start; Monday is 0.",
        low=0, high=6, mutable=True, btgym=True, check=_check_weekdays,
    )  # fmt: skip
    start_00: bool = setting(
        False, "Start at midnight", "Start each episode on the first bar of a day.",
        mutable=True, btgym=True,
    )  # fmt: skip
    time_gap: int | str | None = setting(
        None, "Missing time allowed",
        "The most time without bars that an episode may span, such as '6h' to avoid weekends.",
        low=0, mutable=True, btgym=True, check=_check_duration,
    )  # fmt: skip
    b_alpha: float = setting(
        1.0, "Bias to recent bars",
        "Episode starts follow Beta(b_alpha, b_beta); above 1 favours recent bars.",
        positive=True, mutable=True, btgym=True, search=Uniform(1, 5),
    )  # fmt: skip
    b_beta: float = setting(
        1.0, "Bias to old bars", "Above 1 favours old bars.",
        positive=True, mutable=True, btgym=True,
    )  # fmt: skip
    observation: Literal["returns", "multi_scale", "raw", "ma_gradients", "none"] = setting(
        "returns", "Observation",
        "A window of each bar's return; trend, volatility, range, volume and the clock over many "
        "spans, which an experiment picks unless it names a window; a window of prices; BTGym's "
        "moving-average gradients; or nothing but the account and your own features.",
        common=True,
    )  # fmt: skip
    time_dim: int = setting(
        30, "Window (bars)", "Bars in each observation.",
        low=1, high=1022, common=True, btgym=True, search=Int(4, 62, log=True),
    )  # fmt: skip
    state_ext_scale: float | tuple[float, ...] | None = setting(
        None, "Price gain",
        "The gain on the window: one number, or one for each of its columns. "
        "None fits it to the training bars.",
        positive=True, mutable=True, btgym=True, search=LogUniform(500, 10_000),
    )  # fmt: skip
    state_int_scale: float = setting(
        1.0, "Account gain", "The gain on the exposure and open profit that the agent sees.",
        low=0, mutable=True, btgym=True, search=LogUniform(0.3, 3),
    )  # fmt: skip
    reward: Literal["profit", "shaped", "differential_sharpe"] = setting(
        "profit", "Reward",
        "Profit after costs; realised profit plus a potential on open profit, discounted by "
        "`model_gamma`; or the differential Sharpe ratio. Scores never use it.",
        common=True,
    )  # fmt: skip
    reward_scale: float = setting(
        1.0, "Reward scale", "At 1, a typical move with one order held earns about 0.1.",
        positive=True, mutable=True, btgym=True, search=LogUniform(0.1, 10),
    )  # fmt: skip

    @property
    def window_columns(self) -> int:
        return {"returns": 1, "raw": 4, "ma_gradients": 5}.get(self.observation, 0)

    @property
    def has_exits(self) -> bool:
        return any(getattr(self, name) is not None for name in EXITS)

    def conflicting_rules(self) -> list[str]:
        found = []
        for name in "max_gross", "max_net":
            if getattr(self, name) is not None and self.actions != "sized":
                found.append(f"`env.{name}` scales weights, so `env.actions` must be 'sized'.")
        if self.max_weight is not None and self.order_size is not None:
            found.append("`env.max_weight` and `env.order_size` both size a position; give one.")
        if self.long_only and self.max_net == 0:
            found.append("`env.max_net` of 0 leaves nothing to hold under `env.long_only`.")
        return found

    def conflicts(self) -> list[str]:
        found = super().conflicts() + self.conflicting_rules()
        gains = self.state_ext_scale
        if isinstance(gains, tuple) and len(gains) != self.window_columns:
            found.append(
                f"`env.state_ext_scale` has {len(gains)} gains, but the '{self.observation}' "
                f"observation has {self.window_columns} columns."
            )
        return found


def _episodic_reward_scale() -> Any:
    return setting(
        0.03, "Reward scale",
        "Multiplies the reward in training, never in the score. The default keeps the values of "
        "a reward of 1 a step small enough for a shared network.",
        positive=True, mutable=True, search=LogUniform(0.003, 1),
    )  # fmt: skip


@attrs.frozen(kw_only=True)
class ToyMdp:
    """A generated problem with a known optimum, whose difficulties can be set one at a time."""

    kind: ClassVar = "toy_mdp"

    states: int = setting(8, "States", "How many states there are.", low=2, high=256)
    actions: int = setting(
        8, "Actions", "From each state, each action leads to a different one.", low=2, high=256
    )
    terminal_state_density: float = setting(
        0.25, "Terminal states", "The share of states that end the episode.",
        low=0, high=1, mutable=True,
    )  # fmt: skip
    sequence_length: int = setting(
        1, "Sequence length", "Reward needs a particular run of this many different states.",
        low=1, high=8, common=True, search=Int(1, 3),
    )  # fmt: skip
    reward_density: float = setting(
        0.25, "Reward density", "The share of possible runs that pay; at least one does.",
        low=0, high=1, mutable=True, common=True, search=Choice([0.25, 0.5, 0.75]),
    )  # fmt: skip
    delay: int = setting(
        0, "Reward delay", "Reward arrives this many steps late.",
        low=0, high=64, common=True, search=Int(0, 4),
    )  # fmt: skip
    transition_noise: float = setting(
        0.0, "Transition noise", "The chance of landing on some other state.",
        low=0, high=1, mutable=True, search=Uniform(0, 0.25),
    )  # fmt: skip
    reward_noise: float = setting(
        0.0, "Reward noise", "The standard deviation of Gaussian noise added to each reward.",
        low=0, mutable=True, search=Uniform(0, 1),
    )  # fmt: skip
    reward_scale: float = _episodic_reward_scale()
    horizon: int = setting(
        100, "Horizon", "The most steps in an episode.", low=1, high=100_000, mutable=True
    )
    seed: int = setting(0, "Problem seed", "Picks the transitions and the paying runs.", low=0)

    @property
    def live_states(self) -> int:
        return self.states - int(self.terminal_state_density * self.states)

    def conflicts(self) -> list[str]:
        found = []
        if self.actions > self.states:
            found.append("`env.actions` cannot exceed `env.states`.")
        if self.sequence_length > self.live_states:
            found.append(
                f"`env.sequence_length` cannot exceed the {self.live_states} states "
                "that `env.terminal_state_density` leaves."
            )
        if self.states**self.sequence_length > 2**20:
            found.append("`env.states` to the power `env.sequence_length` cannot pass a million.")
        return found


@attrs.frozen(kw_only=True)
class Gymnasium:
    """Any Gymnasium environment with Discrete, MultiDiscrete or Box actions."""

    kind: ClassVar = "gymnasium"

    id: str = setting(
        "CartPole-v1", "Environment", "Its Gymnasium id. An experiment's `make_env` replaces it.",
        common=True,
    )  # fmt: skip
    reward_scale: float = _episodic_reward_scale()

    def conflicts(self) -> list[str]:
        # Gymnasium imports the module that such an id names, and settings must never run code.
        if ":" in self.id:
            return ["`env.id` cannot name a module; pass a function as `make_env` instead."]
        return []


Env = Trading | ToyMdp | Gymnasium
