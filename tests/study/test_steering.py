import numpy as np
import pytest

import tuneviz as tv


@pytest.fixture
def study(walk, drive, tmp_path):
    """Two trials of eight segments, a quarter done."""
    settings = {"pace": tv.Uniform(0, 2), "limit": 1000}
    return drive(walk(settings=settings, method=tv.Random(2), steps=8).start(tmp_path), 4)


def test_a_stopped_trial_trains_no_further(study, drive):
    study.stop_trial(np.int64(1))
    steps = drive(study).results().groupby("trial").steps.max()
    assert steps[0] == 8
    assert steps[1] <= 3


def test_an_edit_takes_effect_and_is_listed(study, drive):
    study.edit(0, {"pace": 100, "limit": 500})
    last = drive(study).results().groupby("trial").last()
    assert (last.pace[0], last.limit[0], last.limit[1]) == (100, 500, 1000)
    assert last.score[0] > 400
    assert set(study.mutations().operation) == {"edit"}


def test_a_clone_starts_from_its_sources_state(study, drive):
    before = study.results().query("trial == 1").iloc[-1]
    study.clone(1, {"pace": 100})
    first = drive(study).results().query("trial == 2").iloc[0]
    assert (first.parent_trial, first.parent_segment) == (1, before.segment)
    assert first.score == pytest.approx(before.score + 100, abs=4)


def test_a_clone_can_take_the_weights_that_scored_best(study, drive):
    study.edit(1, {"pace": -100})
    best = drive(study).winner(1)
    study.clone(1, {"pace": 100}, best=True)
    first = drive(study).results().query("trial == 2").iloc[0]
    assert (first.parent_trial, first.parent_segment) == best
    assert best.segment < 7
    assert first.score > 90


def test_more_budget_restarts_a_finished_study(study, drive, launches):
    drive(study)
    launches.clear()
    study.resume()
    assert not launches
    study.add_budget(steps=2, trials=1)
    assert len(launches) == 1
    assert list(drive(study).results().groupby("trial").steps.max()) == [10, 10, 10]


@pytest.mark.parametrize(
    ("steer", "message"),
    [
        (lambda study: study.stop_trial(7), "no trial 7"),
        (lambda study: study.stop_trial("0"), "by its number"),
        (lambda study: study.edit(0, {"pase": 1}), "did you mean `pace`"),
        (lambda study: study.add_budget(steps=-1), "whole numbers"),
        (lambda study: [study.stop_trial(0), study.edit(0, {"pace": 1})], "not training"),
    ],
)
def test_a_command_that_cannot_be_obeyed_raises_at_once(study, steer, message):
    with pytest.raises(tv.TunevizError, match=message):
        steer(study)
