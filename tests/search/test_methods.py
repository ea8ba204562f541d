"""The methods as values, the grid's cells, and replays."""

import json
import pickle
import subprocess
import sys

import pytest

from tuneviz.errors import TunevizError
from tuneviz.search.events import AddBudget
from tuneviz.search.lineage import ancestry, schedule, schedule_table
from tuneviz.search.methods import PBT, TPE, Grid, Random, Replay, method_from_data, method_to_data
from tuneviz.settings.distributions import Choice, Int, LogUniform, Uniform
from tuneviz.settings.schema import own_trainer
from tuneviz.settings.space import Space


@pytest.mark.parametrize(
    "method",
    [
        PBT(),
        PBT(4, selection="elo", min_gap=1),
        TPE(sampler_options={"multivariate": False}),
        Random(3),
        Grid(repeats=10),
        Replay([[({"layers": (8, 8), "rate": 1.0}, 10)]], seeds=2),
    ],
    ids=repr,
)
def test_a_method_survives_json_pickling_and_its_own_repr(method):
    assert method_from_data(json.loads(json.dumps(method_to_data(method)))) == method
    assert pickle.loads(pickle.dumps(method)) == eval(repr(method)) == method


def test_defaults_need_no_spelling_out():
    assert method_from_data("tpe") == TPE()
    assert repr(PBT(population=8, selection="elo")) == "PBT(selection='elo')"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: PBT(population=0), "`population` must be at least 1"),
        (lambda: PBT(populaton=4), "did you mean `population`"),
        (lambda: PBT(selection="elos"), "did you mean `elo`"),
        (lambda: PBT(4, starters=2).check(Space({})), "at least the population"),
        (lambda: Random(2.5), "`trials` must be a whole number"),
        (lambda: Replay([[]]), "none of them empty"),
        (lambda: method_from_data("PBT"), "did you mean `pbt`"),
        (lambda: method_from_data({"kind": "grid", "repeat": 2}), "did you mean `repeats`"),
    ],
)
def test_a_bad_option_is_named(make, message):
    with pytest.raises(TunevizError, match=message):
        make()


def test_the_default_methods_spend_about_the_same_steps():
    budgets = [each.planned_steps(Space({}), 100, 10) for each in (PBT(), TPE(), Random())]
    assert max(budgets) <= 1.1 * min(budgets)


def test_choosing_a_method_imports_no_heavy_library():
    code = "import sys, tuneviz.search.methods; print(*{'optuna', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


@pytest.mark.parametrize(
    ("distribution", "levels", "values"),
    [
        (Uniform(0, 1), 3, [0.0, 0.5, 1.0]),
        (LogUniform(1e-5, 1e-2), 4, [1e-5, 1e-4, 1e-3, 1e-2]),
        (Int(1, 100, log=True), 3, [1, 10, 100]),
        (Int(1, 3), 10, [1, 2, 3]),
        (Choice([4, 3, 2, 1]), 2, [4, 3, 2, 1]),
    ],
)
def test_a_grid_takes_even_levels_of_a_range_and_all_of_a_choice(distribution, levels, values):
    cells = Grid(levels=levels).cells(Space({"x": distribution}, own_trainer()))
    assert [cell["x"] for cell in cells] == values


def test_a_grid_varies_a_setting_only_where_it_has_an_effect():
    space = Space({"trainer.kind": Choice(["ppo", "a2c"]), "trainer.clip_epsilon": Uniform(0.1, 1)})
    assert Grid(repeats=10).n_trials(space) == (3 + 1) * 10


def test_a_huge_grid_is_refused_before_it_is_built():
    with pytest.raises(TunevizError, match="more than 100,000 trials"):
        Grid().check(Space({f"x{n}": Uniform(0, 1) for n in range(40)}, own_trainer()))


def test_the_schedule_follows_the_weights_through_every_copy(simulate):
    study = simulate(PBT(4), steps=95).run()
    child = study.copies[-1].id
    chain = ancestry(study.segments, child)
    assert [each.parent for each in chain] == [None, *(each.id for each in chain[:-1])]
    table = schedule_table(study.segments, child, study.space)
    assert table["trial"].nunique() > 1
    assert table["rate"].tolist() == [each.point["rate"] for each in chain]
    assert table["start_steps"].tolist() == [0, *table["steps"][:-1]]


def test_a_replay_repeats_the_schedule_from_scratch_on_fresh_seeds(simulate):
    study = simulate(PBT(4), steps=95).run()
    winner = schedule(study.segments, study.copies[-1].id)
    replay = simulate(Replay([winner], seeds=3)).run(5).resume().run()
    for trial in range(3):
        assert schedule(replay.segments, (trial, len(winner) - 1)) == winner
    assert not replay.copies
    seeds = [each.seed for each in (*study.segments.values(), *replay.segments.values())]
    assert len(set(seeds)) == len(seeds)
    assert "follows its schedule" in replay.search.refusal(AddBudget(steps=10))


def test_a_replay_cuts_long_stages_into_segments_and_keeps_every_last_state(simulate):
    schedules = [[({"rate": 0.1}, 25), ({"rate": 0.2}, 5)], [({"rate": 0.3}, 10)]]
    replay = simulate(Replay(schedules, seeds=20))
    assert replay.search.planned_steps == 20 * 40
    stages = schedule(replay.run().segments, (0, 3))
    assert [(point["rate"], n) for point, n in stages] == [(0.1, 10), (0.1, 10), (0.1, 5), (0.2, 5)]
    assert replay.segments[21, 0].notes == {"schedule": 1, "repeat": 1}
    assert len(replay.states) == 40
