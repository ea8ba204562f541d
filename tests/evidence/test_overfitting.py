import numpy as np
import pytest

from tuneviz.evidence import overfitting
from tuneviz.evidence.overfitting import deflated_sharpe, luckiest_sharpe, overfitting_probability
from tuneviz.evidence.selection_bias import SelectionBias
from tuneviz.search.events import Result, SegmentId


@pytest.mark.parametrize(
    ("n_trials", "skew", "kurtosis", "luckiest", "deflated"),
    [
        (100, -3, 10, 0.113172, 0.900397),
        (46, -3, 10, 0.100362, 0.950502),
        (88, 0, 3, 0.111146, 0.950491),
    ],
)
def test_deflated_sharpe_matches_published_example(n_trials, skew, kurtosis, luckiest, deflated):
    threshold = luckiest_sharpe(n_trials, variance=0.5 / 250)
    assert threshold == pytest.approx(luckiest, abs=1e-6)
    found = deflated_sharpe(2.5 / 250**0.5, threshold, 1250, skew, kurtosis)
    assert found == pytest.approx(deflated, abs=1e-6)


def test_a_single_trial_gives_the_probabilistic_sharpe_ratio():
    found = deflated_sharpe(1.585 / 12**0.5, luckiest_sharpe(1, 0.3), 24, -2.448, 10.164)
    assert found == pytest.approx(0.913234, abs=1e-6)


def test_overfitting_probability_matches_the_worked_example():
    returns = np.array([[9, 1, 4, 0], [7, 2, 3, 0], [-8, 3, 6, 0], [-6, 5, 1, 0]], float)
    assert overfitting_probability(returns) == pytest.approx(1 / 3)


def test_noise_overfits_half_the_time_and_a_steady_leader_never():
    noise = np.random.default_rng(0).normal(size=(200, 8, 20))
    assert np.mean([overfitting_probability(each) for each in noise]) == pytest.approx(
        0.5, abs=0.04
    )
    assert overfitting_probability(noise[0] + 10 * (np.arange(20) == 3)) == 0


def test_copies_of_the_leader_share_its_rank():
    leader = np.random.default_rng(0).uniform(1, 2, (16, 1))
    assert overfitting_probability(np.hstack([leader] * 7 + [0 * leader])) == 0


def test_a_sample_of_the_splits_stands_in_when_candidates_are_many(monkeypatch):
    returns = np.random.default_rng(1).normal(size=(16, 100))
    exact = overfitting_probability(returns)
    monkeypatch.setattr(overfitting, "MAX_COMPARISONS", 200_000)
    assert overfitting_probability(returns) == pytest.approx(exact, abs=0.03)


def result(annual, steps_per_year=250, parts=(0.0,) * 16):
    metrics = {"validation_sharpe": annual, "sharpe_per_step": annual / steps_per_year**0.5}
    metrics |= {"n_returns": 1250, "skew": -3, "kurtosis": 10}
    return Result(id=SegmentId(0, 0), score=annual, subscores=parts, metrics=metrics)


def test_every_checkpoint_counts_whatever_its_decision_interval():
    others = np.random.default_rng(0).normal(size=100)
    others *= 0.5**0.5 / others.std(ddof=1)
    selection = SelectionBias.of([result(each, 25) for each in others], result(2.5))
    assert round(selection.deflated_sharpe, 4) == 0.9004


def test_checkpoints_that_never_trade_have_neither_figure():
    selection = SelectionBias.of([result(0.0)] * 3, result(0.0))
    assert (selection.deflated_sharpe, selection.overfitting_probability) == (None, None)
