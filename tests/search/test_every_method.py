"""What holds under every method."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tuneviz.search.decider import KEPT_TRIALS
from tuneviz.search.events import AddBudget, CloneTrial, EditTrial, StopTrial
from tuneviz.search.methods import PBT, TPE, Grid, Random
from tuneviz.settings.distributions import Choice, Int, LogUniform, Uniform
from tuneviz.settings.schema import own_trainer
from tuneviz.settings.space import Space

REPEATABLE = [
    Random(5),
    Grid(levels=2, repeats=2),
    TPE(9),
    TPE(6, prune=False),
    TPE(9, pruner="successivehalving", pruner_options={"min_resource": 1}),
    PBT(6),
    PBT(4, starters=9, exploration="noise"),
    PBT(6, selection="ttest", exploration="resample"),
    PBT(6, selection="elo"),
    PBT(5, exploration="perturb", fraction=0.25),
    PBT(6, burn_in_steps=15, ready_steps=20, min_gap=0.1),
]
EVERY = [*REPEATABLE, PBT(6, asynchronous=True), PBT(4, selection="elo", asynchronous=True)]


def each_of(methods):
    return pytest.mark.parametrize("method", methods, ids=repr)


@each_of(REPEATABLE)
def test_workers_and_timing_change_nothing(simulate, failing, method):
    train = failing(lambda segment: segment.seed % 11 == 0)
    alone = simulate(method, train=train, workers=1).run()
    for workers in 2, 3, 16:
        crowd = simulate(method, train=train, workers=workers, jitter=1.5).run()
        assert crowd.segments == alone.segments


@each_of(REPEATABLE)
def test_resuming_on_other_workers_gives_the_undisturbed_study(simulate, method):
    disturbed = simulate(method, jitter=1.0)
    for workers in 5, 1, 3:
        disturbed.run(6).resume(workers)
    assert disturbed.run().segments == simulate(method).run().segments


@each_of(EVERY)
def test_another_seed_gives_another_study_and_no_two_segments_share_a_seed(simulate, method):
    studies = [simulate(method, seed=seed).run().segments for seed in (0, 1)]
    seeds = [segment.seed for study in studies for segment in study.values()]
    assert len(set(seeds)) == len(seeds)


# What a pruner will stop cannot be foreseen.
@each_of([each for each in EVERY if not getattr(each, "pruner", None)])
def test_the_planned_steps_are_spent_when_steps_are_no_multiple_of_a_segment(simulate, method):
    study = simulate(method, steps=47, parallel=1)
    planned = method.planned_steps(study.space, 47, 10)
    assert study.search.planned_steps == planned
    assert study.run(7).search.planned_steps == planned
    assert sum(segment.steps for segment in study.run().segments.values()) == planned
    assert study.search.planned_steps == planned


@each_of(EVERY)
def test_a_study_in_which_everything_fails_ends(simulate, failing, method):
    study = simulate(method, train=failing(lambda _: True)).run()
    assert len(study.results) == method.n_trials(study.space) == len(study.segments)
    assert study.search.needed_states() == set()


@each_of(EVERY)
@pytest.mark.filterwarnings("ignore:overflow:RuntimeWarning:scipy")
def test_huge_scores_break_nothing(simulate, method):
    def diverge(segment, _):
        score = -(10.0 ** (segment.seed % 300))
        return None, {"score": score, "subscores": (score / 2, score * 1.5)}

    assert max(simulate(method, train=diverge).run().ends.values()) >= 50


@each_of([Random(1), TPE(1), PBT(1), PBT(1, selection="elo"), PBT(1, selection="ttest")])
def test_a_lone_trial_trains_to_the_end(simulate, method):
    assert simulate(method).run().ends == {0: 50}


@each_of([*EVERY[:1], Grid(levels=2), *EVERY[2:]])
def test_conditions_and_constraints_hold_for_every_point(simulate, method):
    searched = {
        "trainer.kind": Choice(["ppo", "dqn"]),
        "policy.kind": Choice(["mlp", "lstm"]),
        "trainer.opt_learn_rate": LogUniform(1e-5, 1e-2),
        "trainer.clip_epsilon": Uniform(0.1, 0.3),
        "trainer.dqn.num_epochs": Int(1, 8),
    }
    space = Space(searched, constraints=[lambda s: s["trainer.opt_learn_rate"] < 1e-3])
    for segment in simulate(method, space).run().segments.values():
        point = segment.point
        is_dqn = point["trainer.kind"] == "dqn"
        assert point["trainer.opt_learn_rate"] < 1e-3
        assert not (is_dqn and point["policy.kind"] == "lstm")
        assert ("trainer.dqn.num_epochs" in point) == is_dqn != ("trainer.clip_epsilon" in point)


@pytest.mark.parametrize("workers", [2, 3, 16])
@pytest.mark.parametrize(
    "sized",
    [
        lambda workers: Random(2 * workers + 1),
        lambda workers: TPE(8 * workers),
        lambda workers: PBT(workers),
        lambda workers: PBT(2 * workers + 1),
        lambda workers: PBT(2 * workers + 1, selection="ttest"),
        lambda workers: PBT(workers, selection="elo"),
    ],
    ids=["random", "tpe", "pbt of one each", "pbt", "ttest", "elo"],
)
def test_workers_have_work_nine_tenths_of_the_time(simulate, sized, workers):
    study = simulate(sized(workers), steps=100, workers=workers, parallel=workers, jitter=0.03)
    assert study.run().busy_share >= 0.9


@pytest.mark.parametrize(
    ("method", "steps"), [(Random(150), 20), (TPE(150, sampler="random"), 90), (PBT(8), 500)]
)
def test_few_states_are_needed_however_long_the_study(simulate, method, steps):
    assert simulate(method, steps=steps).run().most_states <= 2 * KEPT_TRIALS


WIDE = {
    "rate": LogUniform(1e-4, 1),
    "shift": Uniform(0, 1),
    "count": Int(10, 50, step=10),
    "size": Int(1, 100, log=True),
    "weight": Choice([0.0, 0.5, 1.0]),
    "shape": Choice([(8,), (8, 8), None, "auto"]),
    "fixed": Int(1, 9),
}
trial_numbers = st.integers(0, 9)
edits = st.fixed_dictionaries({"shift": st.sampled_from([0, 1])})
commands = st.one_of(
    st.builds(StopTrial, trial_numbers),
    st.builds(CloneTrial, trial_numbers, edits),
    st.builds(EditTrial, trial_numbers, edits),
    st.builds(AddBudget, st.sampled_from([0, 5, 20]), st.integers(0, 2)),
    st.none(),
)


@settings(max_examples=120, deadline=None, derandomize=True, database=None)
@given(
    method=st.sampled_from([each for each in EVERY if not isinstance(each, Grid)]),
    script=st.lists(st.tuples(st.integers(0, 14), commands), max_size=8),
    workers=st.integers(1, 5),
    fail_one_in=st.sampled_from([2, 7, 10**9]),
    seed=st.integers(0, 99),
)
def test_no_mix_of_steering_failures_and_resuming_stalls_or_leaves_the_space(
    simulate, failing, method, script, workers, fail_one_in, seed
):
    space = Space(WIDE, own_trainer(immutable=("fixed",)))
    train = failing(lambda segment: segment.seed % fail_one_in == 0)
    study = simulate(method, space, train=train, steps=35, workers=workers, jitter=1, seed=seed)
    for n_results, command in script:
        study.run(n_results)
        if command is None:
            expected = study.search.decide(8)
            assert study.resume().search.decide(8) == expected
        elif study.search.refusal(command) is None:
            study.steer(command)
    segments = study.run().segments
    assert study.search.planned_steps == sum(each.steps for each in segments.values())
    for segment in segments.values():
        assert segment.steps > 0
        for name, distribution in space.searched.items():
            assert segment.point[name] in distribution
        assert [type(segment.point[n]) for n in ("shift", "count", "weight")] == [float, int, float]
        if segment.parent:
            parent = segments[segment.parent]
            assert study.results[parent.id].error is None
            assert segment.point["fixed"] == parent.point["fixed"]
            assert segment.start_steps == parent.start_steps + parent.steps
