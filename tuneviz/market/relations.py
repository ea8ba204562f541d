"""What an agent sees of an asset beside the others: its trend against the basket and a partner."""

from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tuneviz.market.basket import has_bar
from tuneviz.market.multi_scale import (
    MIN_REPEATS,
    TREND_SPANS,
    Floats,
    PerAsset,
    RunningInputs,
)

BASKET_SPANS = (1, 4, 16, 64)
PARTNER_SPANS = (4, 16, 64, 256, 1024)
N_STRETCHES = 100
"""Hedges are fitted to returns over this fraction of training, in which a spread has faded."""
PARTNER_CLOSENESS = 0.6
"""Partners' correlation leaves at most this share of the distance to 1 that others' does."""
PRESENCE_SPAN = 8
MAX_POOLED = 6
"""Each spread repeats a span afresh, so a basket supports longer ones: up to this many times."""


@attrs.frozen
class Relations:
    """What is fitted to a basket's training bars."""

    volatility: PerAsset
    longest_span: int
    loadings: list[float]
    """How far each asset moves with the basket, in its own volatility."""
    partners: list[int]
    """The place of each asset's partner, or its own if it has none."""
    pair_loadings: list[float]
    spreads: tuple[float, ...] = ()

    @staticmethod
    def fit(train: pd.DataFrame, volatility: PerAsset) -> "Relations":
        present, n_assets = has_bar(train), len(np.atleast_1d(volatility))
        moves = RunningInputs(volatility, 0).returns_and_moves(train)[1]
        stretch, path = max(len(train) // N_STRETCHES, 1), moves.cumsum(axis=0)
        long_moves = path[stretch:] - path[:-stretch]
        listed = (
            np.logical_or.accumulate(present)[:-stretch]
            & np.logical_or.accumulate(present[::-1])[::-1][stretch:]
        )
        is_known = listed.sum(axis=0) > MIN_REPEATS * stretch
        long_moves = np.where(listed & is_known, long_moves, 0)

        sizes = np.sqrt(_share((long_moves**2).sum(axis=0), listed.sum(axis=0)))
        standard = _share(long_moves, sizes)
        direction = np.linalg.eigh(standard.T @ standard)[1][:, -1]
        factor = standard @ direction * np.copysign(1, direction.sum())
        loadings = _share(factor @ long_moves, factor**2 @ listed)
        loadings[~is_known] = np.median(loadings[is_known]) if is_known.any() else 1
        loadings = _share(loadings, np.sqrt(np.mean(loadings**2)))

        partners, sides = _partners(moves * is_known)
        relations = Relations(
            volatility,
            len(train) * min(n_assets - 1, MAX_POOLED) // MIN_REPEATS,
            loadings.tolist(),
            partners.tolist(),
            (sizes * np.where(partners < np.arange(n_assets), sides, 1)).tolist(),
        )
        # Each input is 0 for the assets that it does not concern, and has no mean by design.
        inputs = RelativeInputs(relations).unscaled(train)
        spreads = (float(np.sqrt(_share((x**2).sum(), np.count_nonzero(x)))) for x in inputs)
        return attrs.evolve(relations, spreads=tuple(s if s > 1e-9 else 0.0 for s in spreads))


class RelativeInputs(RunningInputs):
    """Its first inputs are the trends that are left once the basket's is taken out.

    Positions in proportion to any of them cancel in what the assets have in common.
    """

    def __init__(self, relations: Relations) -> None:
        spreads = relations.spreads
        super().__init__(relations.volatility, relations.longest_span, (0,) * len(spreads), spreads)
        self._relations = relations

    def unscaled(self, bars: pd.DataFrame) -> Iterator[Floats]:
        moves, relations = self.returns_and_moves(bars)[1], self._relations
        trends = {span: self.mean("trend", moves, span) for span in TREND_SPANS}
        # A holiday changes nothing, and an asset that is listed or delisted fades in or out.
        span = min(PRESENCE_SPAN, self._longest_span)
        weight = np.minimum(2 * self.mean("presence", has_bar(bars).astype(float), span), 1)
        weight[weight < 0.1] = 0
        loadings = np.array(relations.loadings)
        parts = _share(weight * loadings, (weight @ loadings**2)[:, None])
        common = {s: loadings * (parts * t).sum(axis=1, keepdims=True) for s, t in trends.items()}
        yield from (weight * (trends[span] - common[span]) for span in TREND_SPANS)
        yield from (weight * common[span] for span in BASKET_SPANS)

        partners, own = np.array(relations.partners), np.array(relations.pair_loadings)
        other, both = own[partners], weight * weight[:, partners]
        for span in PARTNER_SPANS:
            spread = other * trends[span] - own * trends[span][:, partners]
            yield both * spread * _share(other, own**2 + other**2)


def _partners(moves: Floats) -> tuple[NDArray[np.intp], Floats]:
    """Pair assets that are each other's closest by far. Return their correlations' signs too."""
    standard = _share(moves, np.linalg.norm(moves, axis=0))
    correlations, places = standard.T @ standard, np.arange(moves.shape[1])
    distances = 1 - np.abs(correlations)
    np.fill_diagonal(distances, np.nan)
    nearest = np.nanargmin(distances, axis=1)
    is_close = distances[places, nearest] < PARTNER_CLOSENESS * np.nanmedian(distances, axis=1)
    is_paired = (nearest[nearest] == places) & is_close & is_close[nearest]
    return np.where(is_paired, nearest, places), np.sign(correlations[places, nearest])


def _share(part: Floats | float, whole: Any) -> Floats:
    """Divide, with 0 where there is no whole."""
    return part / np.where(whole > 0, whole, np.inf)
