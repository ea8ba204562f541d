"""The interquartile mean over repeats."""

import numpy as np
import pandas as pd
import pytest

from tuneviz.search.summary import iqm, iqm_interval, summarise


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([[1, 2], [2, 2], [1, 1], [2, 1]], 1.5),
        ([[1, 1], [2, 2], [3, 3]], 2),
        ([1, 2, 3, 4, 5, 6, 7, 100], 4.5),
        ([1, 2, 3, 10, 100], 5),
        ([1, 2, 9], 4),
    ],
)
def test_the_iqm_matches_worked_examples(scores, expected):
    assert iqm(scores) == expected


def test_the_interval_covers_the_true_value_about_as_often_as_it_says():
    rng = np.random.default_rng(0)
    intervals = [iqm_interval(rng.normal(size=20)) for _ in range(200)]
    assert 0.89 <= np.mean([low < 0 < high for low, high in intervals]) <= 0.98


def test_runs_are_resampled_within_each_task():
    assert iqm_interval([[0, 10]] * 5) == (5, 5)


def test_a_cell_summarises_the_last_score_of_its_finished_trials():
    rows = [
        (0, 0, 10, 99, "a"), (0, 1, 20, 1, "a"), (1, 1, 20, 3, "a"),
        (2, 0, 10, 99, "a"),  # stopped early
        (3, 1, 20, 7, None), (4, 0, 10, np.nan, None),
        (5, 0, 10, np.nan, "c"),
    ]  # fmt: skip
    results = pd.DataFrame(rows, columns=["trial", "segment", "steps", "score", "kind"])
    expected = pd.DataFrame(
        [
            ("a", 20, 2, 0, 2, 1, 3),
            (np.nan, 20, 1, 1, 7, np.nan, np.nan),
            ("c", np.nan, 0, 1, np.nan, np.nan, np.nan),
        ],
        columns=["kind", "steps", "runs", "failed", "iqm", "low", "high"],
    )
    pd.testing.assert_frame_equal(summarise(results, ["kind"]), expected, check_dtype=False)
    assert summarise(results, [])["runs"].tolist() == [3]
    assert summarise(results.iloc[:0], ["kind"]).empty
