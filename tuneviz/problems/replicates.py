"""A trial on several folds and seeds: one state that holds them all, and one score."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from tuneviz.search.events import Scorecard, State

FOLD_FIGURES = ("validation_return", "validation_sharpe", "trades")


def replicate_seed(seed: int, place: int) -> int:
    return int(np.random.default_rng([seed, place]).integers(2**31)) if place else seed


def stacked(states: Sequence[State]) -> State:
    """Give every array a first axis of replicates: fold by fold, and within each by seed."""
    return {name: np.stack([state[name] for state in states]) for name in states[0]}


def unstacked(state: State, count: int) -> list[State]:
    return [{name: array[place] for name, array in state.items()} for place in range(count)]


def combined(cards: Sequence[Scorecard], n_folds: int) -> Scorecard:
    """Score the mean. A limit must hold in every replicate."""
    n_seeds = len(cards) // n_folds
    metrics = {}
    for name in cards[0].metrics:
        figures = [card.metrics[name] for card in cards]
        metrics[name] = sum(figures) if name.endswith("_seconds") else fmean(figures)
    for name, factor in ("n_returns", n_folds), ("steps_per_second", 1 / len(cards)):
        if name in metrics:
            metrics[name] *= factor
    scores = [card.values[0] for card in cards]
    metrics |= {"score_low": min(scores), "score_high": max(scores)}
    for fold in range(n_folds if n_folds > 1 else 0):
        own = cards[fold * n_seeds : (fold + 1) * n_seeds]
        metrics[f"fold_{fold}_score"] = fmean(card.values[0] for card in own)
        for name in FOLD_FIGURES:
            metrics[f"fold_{fold}_{name}"] = fmean(card.metrics[name] for card in own)
    pieces = np.reshape([card.subscores for card in cards], [n_folds, n_seeds, -1]).mean(axis=1)
    return Scorecard(
        score=fmean(scores),
        replicates=tuple(card.values for card in cards),
        # The folds' blocks follow each other in time, and merge into as many as one fold has.
        subscores=tuple(pieces.reshape(-1, n_folds).sum(axis=1).tolist()),
        metrics=metrics,
        excess=max(card.excess for card in cards),
    )
