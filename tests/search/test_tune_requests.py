"""What becomes of Tune's requests, and of steering a study that Tune runs."""

import optuna
import pytest

import tuneviz as tv
from tuneviz.cluster.tune.objects import new_searcher
from tuneviz.cluster.tune.wrappers import PastTrial, ResumingSearcher
from tuneviz.search.events import AddBudget, CloneTrial, EditTrial, EndTrial, Result, StopTrial
from tuneviz.search.search import Search
from tuneviz.settings.schema import own_trainer
from tuneviz.settings.space import Space

SPACE = Space(
    {"rate": tv.Uniform(0, 1), "depth": tv.Int(1, 9), "width": tv.Choice([8, 16, 64])},
    own_trainer(("width",)),
    [lambda settings: settings["depth"] != 5],
)
FIRST = {"rate": 0.5, "depth": 2, "width": 8}


def new_search(method):
    return Search(method, SPACE, steps=3, segment_steps=1, seed=0, parallel=1)


def train(search, number, config, saved=None, score=0.0):
    search.tune.request(number, config, saved)
    (segment,) = search.decide()
    search.record(segment)
    search.record(Result(id=segment.id, score=score))
    return segment


@pytest.mark.parametrize(
    ("mutated", "trained"),
    [
        ({"rate": 1.2, "depth": 2.4}, {"rate": 1.0, "depth": 3}),
        ({"rate": -1, "depth": 1.6}, {"rate": 0.0, "depth": 1}),
        ({"depth": 12.0, "width": 64}, {"depth": 9}),
        ({"rate": 0.6, "depth": 5}, {}),  # It breaks the constraint.
    ],
)
def test_a_copy_takes_the_parents_state_and_a_valid_mutation(mutated, trained):
    search = new_search(tv.Tune(2, "pbt"))
    train(search, 0, FIRST, score=1.0)
    train(search, 1, {"rate": 0.1, "depth": 7, "width": 16})
    copy = train(search, 1, FIRST | mutated, search.tune.live[0].head)
    assert (copy.parent, copy.point) == ((0, 0), FIRST | trained)
    assert {each.setting for each in copy.changes if each.operation == "tune"} == set(trained)
    assert copy.reason.startswith("Trial 1 copied trial 0")


def test_an_edit_is_obeyed_and_a_stopped_or_ended_trial_gets_no_more():
    search = new_search(tv.Tune(3))
    for number in range(3):
        train(search, number, FIRST)
    for event in EditTrial(0, {"rate": 0.25}), StopTrial(1), EndTrial(2):
        search.record(event)
    for number in 1, 2:
        search.tune.request(number, FIRST, None)
    assert train(search, 0, FIRST).point["rate"] == 0.25
    assert search.live_trials == [0]


def test_added_steps_bring_back_finished_trials_but_not_those_that_tune_stopped():
    search = new_search(tv.Tune(2, "median"))
    for number in 0, 0, 0, 1:
        train(search, number, FIRST)
    search.record(EndTrial(1))
    assert search.live_trials == []
    search.record(AddBudget(steps=2, trials=1))
    assert (search.live_trials, search.tune.unopened, search.planned_steps) == ([0], {2}, 11)


@pytest.mark.parametrize(
    ("scheduler", "command", "message"),
    [
        ("fifo", CloneTrial(0), "cloning needs another method"),
        ("asha", AddBudget(steps=1), "fixed length"),
        ("pbt", AddBudget(trials=1), "cannot enlarge"),
        ("pbt", EditTrial(0, {"rate": 2}), "only values in a setting's range"),
    ],
)
def test_steering_that_tune_cannot_obey_is_refused(scheduler, command, message):
    assert message in new_search(tv.Tune(2, scheduler)).refusal(command)


def test_a_new_searcher_learns_the_ended_trials_and_suggests_only_valid_points():
    inner = new_searcher(tv.Tune(search_alg="optuna"), SPACE, seed=0)
    ended = [PastTrial(FIRST | {"depth": n}, {"score": float(n)}) for n in (1, 2, 3)]
    searcher = ResumingSearcher(inner, SPACE, ended, [FIRST], draw=pytest.fail)
    learned = [(each.params["depth"], each.value) for each in inner._ot_study.trials if each.value]
    assert learned == [(1, 1), (2, 2), (3, 3)]
    suggested = [searcher.suggest(str(n)) for n in range(40)]
    assert suggested[0] == FIRST
    assert {each["depth"] for each in suggested} == {*range(1, 10)} - {5}


@pytest.mark.parametrize(
    "sampler", [optuna.samplers.RandomSampler(1), lambda: optuna.samplers.RandomSampler(1)]
)
def test_a_seeded_sampler_proposes_anew_in_each_of_pbts_rounds(simulate, sampler):
    rates = [each.point["rate"] for each in simulate(tv.PBT(4, sampler=sampler)).run().copies]
    assert len(set(rates)) == len(rates) > 4
