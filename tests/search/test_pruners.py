"""Optuna's pruners, and a study's trials as Optuna sees them."""

import optuna
import pytest
from optuna import pruners

import tuneviz as tv
from tuneviz.search.events import AddBudget, CloneTrial, StopTrial
from tuneviz.search.optuna.journal import optuna_study


def as_optuna(study, **arguments):
    arguments = {"steps": 50, "live": study.search.live_trials, "study_name": "x"} | arguments
    return optuna_study(study.space, study.segments, study.results, **arguments)


@pytest.mark.parametrize(
    "make",
    [
        lambda: pruners.MedianPruner(n_startup_trials=2, n_warmup_steps=2),
        lambda: pruners.SuccessiveHalvingPruner(1, 2),
        lambda: pruners.HyperbandPruner(max_resource=5, reduction_factor=2),
    ],
)
def test_a_pruner_stops_the_trials_that_it_would_stop_in_optuna(simulate, make):
    options = {"workers": 1, "parallel": 1}
    study = simulate(tv.TPE(16, sampler="random", pruner=make()), **options).run()
    whole = simulate(tv.TPE(16, sampler="random", prune=False), **options).run()

    def objective(trial):
        for segment in range(5):
            trial.report(score := whole.results[trial.number, segment].score, segment + 1)
            if segment < 4 and trial.should_prune():
                raise optuna.TrialPruned
        return score

    theirs = optuna.create_study(direction="maximize", pruner=make(), study_name="tuneviz")
    theirs.optimize(objective, 16)
    assert list(study.ends.values()) == [10 * each.last_step for each in theirs.trials]
    assert min(study.ends.values()) < max(study.ends.values()) == 50


def test_pruning_depends_on_neither_timing_nor_a_resume(simulate, failing):
    method = tv.TPE(14, pruner=pruners.MedianPruner(n_startup_trials=2))
    train = failing(lambda segment: segment.id == (4, 0))
    study = simulate(method, train=train, jitter=1).run(17).resume(5).run()
    assert study.segments == simulate(method, train=train).run().segments
    assert len(study.ends) == 14


def test_a_pruned_search_can_be_steered(simulate, tmp_path):
    study = simulate(tv.TPE(6, pruner="median"), folder=tmp_path).run(4)
    study.steer(StopTrial(0)).steer(CloneTrial(1)).run().steer(AddBudget(steps=10, trials=1))
    study.resume().run()
    assert len(study.ends) == 8
    assert study.ends[0] < 50
    assert study.ends[1] == 60


def test_the_sampler_sees_one_trial_with_a_curve_for_each_of_ours(simulate):
    study = simulate(tv.TPE(9), steps=100).run()
    seen = study.search._decider.proposer._study.trials
    assert [list(each.intermediate_values) for each in seen] == [
        list(range(10, end + 1, 10)) for end in study.ends.values()
    ]
    assert [each.state.name == "COMPLETE" for each in seen] == [
        end == 100 for end in study.ends.values()
    ]


@pytest.mark.parametrize("method", [tv.PBT(4), tv.TPE(8), tv.Random(4)])
def test_any_study_becomes_an_optuna_study(simulate, method):
    study = simulate(method).run(6)
    assert "RUNNING" in {each.state.name for each in as_optuna(study).trials}
    trials = as_optuna(study.run()).trials
    assert [each.user_attrs["trial"] for each in trials] == list(study.ends)
    for (number, end), trial in zip(study.ends.items(), trials, strict=True):
        scores = [
            result.score for id, result in sorted(study.results.items()) if id.trial == number
        ]
        assert list(trial.intermediate_values.values()) == scores
        assert (trial.value, trial.state.name) == (scores[-1], ["PRUNED", "COMPLETE"][end == 50])
        assert trial.params == study.segments[number, len(scores) - 1].point


def test_a_stored_optuna_study_is_never_overwritten(simulate, tmp_path):
    study, storage = simulate(tv.Random(2)).run(), f"sqlite:///{tmp_path}/optuna.db"
    as_optuna(study, storage=storage)
    with pytest.raises(tv.TunevizError, match="pass another `name`"):
        as_optuna(study, storage=storage)
    assert len(optuna.load_study(study_name="x", storage=storage).trials) == 2
