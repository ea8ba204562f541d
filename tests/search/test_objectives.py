"""Searches with several objectives, with limits, and from earlier settings."""

import numpy as np
import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

import tuneviz as tv
from tuneviz.cluster.tune.objects import new_searcher
from tuneviz.search.events import RULED_OUT, AddBudget, StopTrial
from tuneviz.search.fronts import best_first
from tuneviz.search.optuna.journal import optuna_study
from tuneviz.settings.schema import own_trainer
from tuneviz.settings.space import Space

RANGES = dict.fromkeys(["mix", "waste"], tv.Uniform(0, 1))


class TwoObjectives(Space):
    n_objectives = 2


@pytest.fixture
def space():
    return TwoObjectives(RANGES, own_trainer())


def trade_off(segment, _):
    """The front is every mix with no waste. Waste is mild for the first objective alone."""
    mix, waste = segment.point["mix"], segment.point["waste"]
    values = mix - waste / 10, 1 - mix - waste
    return None, {"score": values[0], "replicates": (values,)}


def area_dominated(study):
    values = np.array([each.values for each in study.results.values()])
    return np.mean([values[values[:, 0] >= x, 1].max(initial=0) for x in np.linspace(0, 1, 101)])


def test_fronts_come_in_order_and_the_crowded_come_last_in_each():
    values = {0: (0, 0), 1: (5, 5), 2: (0, 10), 3: (10, 0), 4: (1, 9), 5: (4, 4), 6: (0.5, 9.5)}
    assert best_first(values) == [3, 2, 1, 4, 6, 5, 0]
    assert best_first({2: (1.0,), 0: (1.0,), 1: (2.0,)}) == [1, 0, 2]


@pytest.mark.parametrize(
    "method",
    [tv.TPE(40, prune=False), tv.PBT(8), tv.PBT(8, exploration="perturb", asynchronous=True)],
)
def test_methods_find_more_of_the_front_than_random_draws(simulate, space, method):
    def mean_area(method):
        steps = 50 if method.copies_weights else 10
        options = {"train": trade_off, "steps": steps}
        studies = [simulate(method, space, seed=seed, **options).run() for seed in range(6)]
        return np.mean([area_dominated(each) for each in studies])

    assert mean_area(method) > mean_area(tv.Random(8 if method.copies_weights else 40))


def test_pbt_copies_only_from_a_better_front_whatever_the_timing(simulate, space):
    method = tv.PBT(8, smoothing=0)
    study = simulate(method, space, train=trade_off, jitter=1, workers=3).run(20).resume().run()
    assert study.segments == simulate(method, space, train=trade_off).run().segments
    assert all("on front" in each.reason for each in study.copies)
    pairs = [
        (study.results[each.id.trial, each.id.segment - 1], study.results[each.parent])
        for each in study.copies
    ]
    assert any(parent.score < own.score for own, parent in pairs)
    assert not any(min(np.subtract(own.values, parent.values)) >= 0 for own, parent in pairs)


def test_halving_keeps_both_ends_of_the_front(simulate, space, tmp_path):
    study = simulate(tv.TPE(12), space, train=trade_off, steps=30, folder=tmp_path).run()
    for objective in 0, 1:
        best = max(study.results.values(), key=lambda each: each.values[objective])
        assert study.ends[best.id.trial] == 30
    opened = optuna_study(space, study.segments, study.results, steps=30, live=())
    assert len(opened.directions) == 2
    assert len(opened.best_trials) > 1


def test_a_lengthened_trial_that_is_stopped_at_once_keeps_its_values(simulate, space, tmp_path):
    study = simulate(tv.TPE(3, prune=False), space, train=trade_off, folder=tmp_path).run()
    study.steer(AddBudget(steps=10)).steer(StopTrial(0)).run()
    storage = JournalStorage(JournalFileBackend(str(tmp_path / "optuna.log")))
    trials = optuna.load_study(study_name=None, storage=storage).trials
    (stopped,) = (each for each in trials if each.user_attrs["trial"] == 0)
    assert tuple(stopped.values) == study.results[0, 4].values


def test_optuna_is_shown_no_score_for_a_result_that_breaks_a_limit(simulate):
    def train(segment, _):
        is_over = segment.id in [(0, 0), (1, 4)]
        return None, {"score": 2 * RULED_OUT, "excess": 1.0} if is_over else {"score": 1.0}

    study = simulate(tv.Random(2), train=train).run()
    back, over = optuna_study(study.space, study.segments, study.results, steps=50, live=()).trials
    assert (back.state.name, back.value) == ("COMPLETE", 1)
    assert list(back.intermediate_values) == [20, 30, 40, 50]
    assert (over.state.name, over.value, over.user_attrs["ruled_out"]) == ("PRUNED", None, True)
    assert list(over.intermediate_values) == [10, 20, 30, 40]


def test_tunes_optuna_searcher_is_given_every_objective(space):
    assert new_searcher(tv.Tune(search_alg="optuna"), space, 0).metric == ["score", "score_2"]


@pytest.mark.parametrize(
    "method", [tv.PBT(selection="ttest"), tv.PBT(min_gap=1), tv.TPE(pruner="median")]
)
def test_options_that_compare_one_score_are_refused(space, method):
    with pytest.raises(tv.TunevizError, match=r"one (score|objective)"):
        method.check(space)


def test_a_broken_limit_is_named_and_does_not_linger_in_the_smoothed_score(simulate):
    def train(segment, _):
        if segment.id in [(0, 0), (1, 0)]:
            return None, {"score": RULED_OUT * (2 + segment.id.trial), "excess": 1.0}
        return None, {"score": float(segment.id.trial == 0)}

    study = simulate(tv.PBT(2), train=train).run()
    assert study.segments[1, 1].reason.endswith("it was ruled out by a limit.")
    assert study.segments[1, 2].reason.endswith("smoothed score of 0 against 1.")


@pytest.mark.parametrize("method", [tv.TPE(4), tv.TPE(4, sampler="qmc"), tv.PBT(2)])
def test_the_first_trial_has_the_earlier_settings(simulate, method):
    space = Space(RANGES, own_trainer(), earlier={"mix": 0.25})
    study = simulate(method, space).run()
    assert [n for n in study.ends if study.segments[n, 0].point["mix"] == 0.25] == [0]
