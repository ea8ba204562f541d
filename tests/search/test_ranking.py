import random

import pandas as pd

from tuneviz.search.events import Scorecard
from tuneviz.search.ranking import Ranking, pareto_ranks

# Trial, segment, steps and two values; the best first.
ROWS = [(3, 0, 1, 2.0, 0.0), (4, 0, 1, 1.0, 5.0), (2, 1, 2, 1.0, 0.0), (0, 0, 1, 1.0, 0.0)]
ROWS += [(1, 0, 1, 1.0, 0.0), (2, 0, 1, 1.0, 0.0)]
LEADERS = [(3, 0), (4, 0), (2, 1), (0, 0), (1, 0)]


def test_the_order_of_arrival_never_matters_even_when_few_are_kept():
    for seed in range(20):
        ranking = Ranking(n_kept=3)
        for trial, segment, steps, *values in random.Random(seed).sample(ROWS, len(ROWS)):
            ranking.add((trial, segment), steps, tuple(values))
        assert ranking.leaders() == LEADERS[:3]


def test_a_table_of_results_ranks_the_same_way_without_its_failures():
    rows = [*ROWS, (5, 0, 9, None, None)]
    results = pd.DataFrame(rows, columns=["trial", "segment", "steps", "score", "score_2"])
    assert Ranking.of(results).leaders() == LEADERS


def test_values_are_means_over_replicates():
    assert Scorecard(score=2.0, replicates=((1.0, 10.0), (3.0, 30.0))).values == (2.0, 20.0)
    assert (Scorecard(score=1.0).values, Scorecard().values) == ((1.0,), ())


def test_pareto_ranks_count_the_fronts_above():
    assert pareto_ranks([(1, 1), (3, 0), (0, 3), (1, 0), (0, 0), (1, 1)]) == [0, 0, 0, 1, 2, 0]
