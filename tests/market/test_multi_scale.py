import numpy as np
import pytest

import tuneviz as tv
from tuneviz.market.multi_scale import MultiScale
from tuneviz.market.observation import fit_scaling
from tuneviz.market.samples import trends

BARS = trends(20_000)


def inputs(bars):
    return MultiScale(fit_scaling(bars, "multi_scale").scales).inputs(bars)[:, 0].astype(float)


def test_bars_given_in_pieces_give_the_inputs_of_the_whole_so_none_looks_ahead():
    running = MultiScale(fit_scaling(BARS, "multi_scale").scales)
    pieces = [running.inputs(BARS[a:b]) for a, b in [(0, 1), (1, 700), (700, 703), (703, None)]]
    np.testing.assert_array_equal(np.vstack(pieces)[:, 0], inputs(BARS))


def test_the_size_of_a_chunk_changes_neither_the_fit_nor_the_inputs(monkeypatch):
    scales = fit_scaling(BARS, "multi_scale").scales
    whole = MultiScale(scales).inputs(BARS)
    monkeypatch.setattr("tuneviz.market.multi_scale.CHUNK_BARS", 3000)
    chunked = fit_scaling(BARS, "multi_scale").scales
    assert chunked.means + chunked.spreads == pytest.approx(scales.means + scales.spreads, 1e-12)
    np.testing.assert_array_equal(MultiScale(scales).inputs(BARS), whole)


def test_the_units_of_price_and_volume_change_nothing():
    np.testing.assert_allclose(inputs(BARS * 1e4), inputs(BARS), atol=5e-3)


@pytest.mark.parametrize(
    ("bars", "n_used"),
    [(BARS, 37), (tv.read_bars("sample:stock"), 24), (BARS.assign(volume=0.0), 31)],
    ids=["minutes", "days", "no volume"],
)
def test_inputs_that_the_bars_cannot_support_are_zero_and_the_rest_standardised(bars, n_used):
    spreads = inputs(bars).std(axis=0)
    assert np.count_nonzero(spreads) == n_used
    assert spreads[spreads > 0] == pytest.approx(1, abs=0.35)
