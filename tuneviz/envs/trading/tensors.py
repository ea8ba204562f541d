"""Bars laid out as tensors, and the settings as the simulator's params."""

import attrs
import numpy as np
import pandas as pd
import tensorflow as tf
from numpy.typing import NDArray

from tuneviz.envs.devices import on_cpu
from tuneviz.envs.protocol import Params
from tuneviz.envs.trading.account import broker_terms, quotes_of
from tuneviz.envs.trading.episodes import Episodes
from tuneviz.envs.trading.rewards import Reward
from tuneviz.envs.trading.simulator import TradingSimulator
from tuneviz.market.observation import Blocks, Scaling, fitted_gains, latest_inputs, window_columns
from tuneviz.settings.env import Trading

MIN_ROWS = 2**17
N_TRAINING_SPANS = 4096
"""Episodes are drawn afresh for each segment, this many at a time."""


@attrs.frozen(eq=False)
class MarketTensors:
    """`prices` is `quotes_of`, and the others are `[bar, asset, input]`."""

    scaling: Scaling
    prices: tf.Tensor
    columns: tf.Tensor
    features: tf.Tensor

    @classmethod
    @on_cpu()
    def of(cls, bars: pd.DataFrame, env: Trading, scaling: Scaling) -> "MarketTensors":
        """Depends on `env` only through `view_of`."""
        # A few lengths serve all data, so that programs compiled for one file suit the next.
        n_rows = 1 << (max(len(bars), MIN_ROWS // scaling.n_assets) - 1).bit_length()

        def padded(blocks: Blocks, dtype: type) -> tf.Tensor:
            shape = n_rows, blocks[0].shape[1], sum(block.shape[2] for block in blocks)
            rows: NDArray[np.floating] = np.zeros(shape, dtype)
            np.concatenate(blocks, axis=2, out=rows[: len(bars)], casting="same_kind")
            np.copyto(rows, 0, where=np.isnan(rows))
            return tf.constant(rows)

        columns = window_columns(bars, env.observation, scaling, fitted=env.state_ext_scale is None)
        return cls(
            scaling,
            padded([quotes_of(bars, exits=env.has_exits)], np.float64),
            padded([columns], np.float32),
            padded(latest_inputs(bars, scaling), feature_dtype(scaling)),
        )

    def simulator(self, env: Trading, window: int, reward: Reward) -> TradingSimulator:
        """`window` may exceed `time_dim`; the spare rows read as zero."""
        columns, (_, n_assets, n_features) = env.window_columns, self.features.shape
        return TradingSimulator(
            env.observation,
            window if columns else 0,
            columns,
            n_features,
            reward,
            env.actions,
            n_assets,
            env.has_exits,
        )

    def params(self, env: Trading, window: int, spans: NDArray[np.intp], gamma: float) -> Params:
        """`spans` holds the first and last row of each episode that may be played."""
        assert env.skip_frame is not None
        scaling = self.scaling
        gains = np.zeros((scaling.n_assets, window, env.window_columns), np.float32)
        gains[:, -env.time_dim :] = (
            env.state_ext_scale or fitted_gains(env.observation, env.time_dim, scaling)[:, None]
        )
        steps_late, bars_late = divmod(env.fill_delay - 1, env.skip_frame)
        target = np.inf if env.target_call is None else 1 + env.target_call / 100
        return broker_terms(env, scaling.symbols) | {
            "prices": self.prices,
            "columns": self.columns,
            "features": self.features,
            "gains": gains,
            "spans": spans.astype(np.int32),
            "skip_frame": np.int32(env.skip_frame),
            "steps_late": np.int32(steps_late),
            "bars_late": np.int32(bars_late),
            "lowest_share": np.float64(1 - env.drawdown_call / 100),
            "target_value": np.float64(env.start_cash * target),
            "step_volatility": np.multiply(scaling.volatility, env.skip_frame**0.5),
            "step_drift": np.float64(scaling.drift * env.skip_frame),
            "state_int_scale": np.float64(env.state_int_scale),
            "reward_scale": np.float64(env.reward_scale),
            "gamma": np.float64(gamma),
        }


def view_of(env: Trading) -> Trading:
    """Return settings that are equal wherever `MarketTensors.of` gives the same tensors."""
    return Trading(
        observation=env.observation,
        state_ext_scale=env.state_ext_scale and 1.0,
        flat_by="24:00" if env.has_exits else None,
    )


def feature_dtype(scaling: Scaling) -> type:
    return np.float16 if scaling.scales else np.float32


def training_spans(episodes: Episodes, env: Trading, rng: np.random.Generator) -> NDArray[np.intp]:
    starts = episodes.draw(env, N_TRAINING_SPANS, rng)
    return np.column_stack([starts, starts + episodes.n_bars])
