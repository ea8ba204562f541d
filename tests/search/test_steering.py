"""Commands to a study under way, or finished."""

import pytest

from tuneviz.search.events import AddBudget, Change, CloneTrial, EditTrial, StopTrial
from tuneviz.search.methods import PBT, TPE, Grid, Random
from tuneviz.settings.distributions import Choice
from tuneviz.settings.space import Space

POPULATIONS = [PBT(4), PBT(4, selection="elo"), PBT(4, asynchronous=True)]
every_method = pytest.mark.parametrize(
    "method", [Random(4), Grid(levels=2), TPE(4, prune=False), *POPULATIONS], ids=repr
)


@every_method
def test_a_stopped_trial_starts_nothing_more_and_the_rest_finish(simulate, method):
    study = simulate(method, workers=4).run(2).steer(StopTrial(1))
    before = set(study.segments)
    later = [each for id, each in study.run().segments.items() if id not in before]
    assert all(1 not in (each.id.trial, each.parent and each.parent.trial) for each in later)
    finishers = [0, 2, 3, 4] if isinstance(method, PBT) else [0, 2, 3]
    assert [trial for trial, steps in study.ends.items() if steps >= 40] == finishers


def test_a_round_does_not_wait_for_a_stopped_member(simulate):
    study = simulate(PBT(4), workers=4).run(3).steer(StopTrial(3))
    assert {0, 1, 2, 4} == {
        each.id.trial for each in [*study.segments.values(), *study.search.decide(4)]
        if each.start_steps == 10
    }  # fmt: skip


@every_method
def test_an_edit_takes_effect_in_the_next_segment_and_is_recorded(simulate, method):
    study = simulate(method).run(1).steer(EditTrial(0, {"shift": 5})).run()
    segment = study.segments[0, 1]
    assert repr(segment.point["shift"]) == "5.0"
    old = study.segments[0, 0].point["shift"]
    inherited = [each.inherited for each in segment.changes if each.setting == "shift"]
    assert Change("shift", old, 5.0, "edit", *inherited) in segment.changes


def test_an_edit_of_a_default_lasts(simulate):
    study = simulate(Random(1), Space({})).run(1)
    study.steer(EditTrial(0, {"trainer.model_beta": 0.5})).run()
    assert study.segments[0, 1].changes == (Change("trainer.model_beta", 0.01, 0.5, "edit", 0.01),)
    assert study.segments[0, 4].point == {"trainer.model_beta": 0.5}


@pytest.mark.parametrize("method", [Random(4), TPE(4, prune=False), PBT(4)], ids=repr)
def test_a_clone_starts_from_the_latest_weights_and_trains_to_the_end(simulate, method):
    study = simulate(method).run(6)
    latest = max(id for id in study.results if id.trial == 0)
    first = study.steer(CloneTrial(0, {"rate": 0.01})).run()
    (clone,) = [each for each in first.copies if "clone" in each.reason]
    assert clone.parent == latest
    assert clone.point == study.segments[latest].point | {"rate": 0.01}
    assert list(study.ends.values()) == [50] * 5


@every_method
def test_a_clone_in_a_finished_study_trains_one_more_segment(simulate, method):
    study = simulate(method).run().steer(CloneTrial(0)).run()
    assert study.ends[4] == study.ends[0] + 10


@every_method
@pytest.mark.parametrize("n_results", [3, 1000], ids=["running", "finished"])
def test_added_budget_lengthens_trials_and_adds_new_ones(simulate, method, n_results):
    study = simulate(method, steps=45).run(n_results).steer(AddBudget(steps=20, trials=2))
    planned = study.search.planned_steps
    assert sum(each.steps for each in study.run().segments.values()) == planned
    assert len(study.ends) == 6
    if not getattr(method, "asynchronous", False):
        assert set(study.ends.values()) == {65}


@pytest.mark.parametrize("method", [Random(4), PBT(4, first_step=0.1, last_step=0.1)], ids=repr)
def test_adding_steps_later_equals_asking_for_them_at_first(simulate, method):
    extended = simulate(method, steps=30).run().steer(AddBudget(steps=20)).run()
    assert extended.segments == simulate(method, steps=50).run().segments


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (StopTrial(9), "no trial 9"),
        (StopTrial("best"), "by its number"),
        (CloneTrial(3), "no weights to clone"),
        (EditTrial(0, {}), "at least one"),
        (EditTrial(0, {"trainer.model_gama": 0.9}), "did you mean `trainer.model_gamma`"),
        (EditTrial(0, {"trainer.model_gamma": 2}), "at most 1"),
        (EditTrial(0, {"trainer.model_gamma": 0.1}), "Constraint 1"),
        (EditTrial(0, {"trainer.target_update_rate": 0.5}), "no effect on trial 0"),
        (CloneTrial(0, {"trainer.num_envs": 8}), "cannot change during training"),
        (EditTrial(0, {"evaluation.commission": 0}), "cannot change during training"),
        (AddBudget(), "Pass `steps`"),
        (AddBudget(steps=-1), "whole numbers"),
        (AddBudget(trials=10**9), "at most"),
    ],
)
def test_a_bad_command_is_refused_with_its_cause_and_changes_nothing(simulate, command, message):
    space = Space({}, constraints=[lambda settings: settings["trainer.model_gamma"] > 0.5])
    search = simulate(PBT(4), space).run(1).search
    before = search.decide(8), search.planned_steps
    assert message in search.refusal(command)
    search.record(command)
    assert (search.decide(8), search.planned_steps) == before


def test_a_command_that_could_have_no_effect_is_refused(simulate):
    finished = simulate(PBT(2)).run().search
    assert "add `steps` as well" in finished.refusal(AddBudget(trials=1))
    assert "no segment left" in finished.refusal(EditTrial(0, {"shift": 0}))
    assert "did you mean `shift`" in finished.refusal(CloneTrial(0, {"shifts": 0}))
    assert "not training" in simulate(Random(2)).run().search.refusal(StopTrial(0))


def test_a_grid_too_large_to_keep_its_weights_takes_repeats_but_no_steps(simulate):
    study = simulate(Grid(repeats=20), {"shift": Choice([0, 1])}, steps=10).run()
    assert "more `steps`" in study.search.refusal(AddBudget(steps=10))
    study.steer(CloneTrial(next(iter(study.states)).trial)).steer(AddBudget(trials=2)).run()
    assert [study.segments[trial, 0].point["shift"] for trial in (41, 42)] == [0, 1]
