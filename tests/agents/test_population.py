"""Members that train as one program."""

import numpy as np
import pytest
import tensorflow as tf
from scipy import stats

import tuneviz as tv
from tuneviz.learning import training
from tuneviz.learning.population import Training, batch_of
from tuneviz.learning.rollout import uniform
from tuneviz.market.samples import trends
from tuneviz.search.events import Segment, SegmentId

BARS = trends(6000)
SMALL = {"trainer.rollout_length": 4, "trainer.num_envs": 16, "env.skip_frame": 2}
TOY = {"env.kind": "toy_mdp", "policy.hidden_layers": [8], "evaluation.episodes": 2}


def members(settings, count, rates=(1e-3, 3e-3, 1e-2)):
    if "env.kind" in settings:
        settings = {name: value for name, value in settings.items() if name != "env.skip_frame"}
    experiment = tv.Experiment(BARS, settings, tv.Random(1))
    bars = experiment.load_bars()
    segments = [
        Segment(
            id=SegmentId(n, 0), point={"trainer.opt_learn_rate": rates[n % 3]}, steps=300, seed=n
        )
        for n in range(count)
    ]
    return experiment.at_usual_costs(bars).problem.on_bars(bars), segments


@pytest.mark.parametrize(
    ("settings", "count"),
    [
        ({"evaluation.folds": 2, "evaluation.seeds": 2}, 2),
        ({"trainer.kind": "ppo", "trainer.num_epochs": 2}, 3),
        (TOY | {"trainer.kind": "dqn", "trainer.replay_memory_size": 640}, 3),
    ],
)
def test_a_batch_equals_its_members_run_alone(monkeypatch, settings, count):
    problem, segments = members(SMALL | settings, count)
    states = [problem.run(segment, None)[1] for segment in segments[:-1]] + [None]
    alone = list(map(problem.run, segments, states, strict=True))
    monkeypatch.delattr(Training, "run")
    for (result, state), (expected, own) in zip(
        problem.run_together(segments, states), alone, strict=True
    ):
        assert (result.id, result.error) == (expected.id, None)
        assert result.score == pytest.approx(expected.score, rel=1e-3, abs=1e-3)
        for name in own:
            np.testing.assert_allclose(state[name], own[name], rtol=1e-3, atol=1e-5)


def test_the_count_of_operations_does_not_grow_with_the_population():
    def operations(count):
        problem, segments = members(SMALL, count)
        prepared = [training.prepare(problem.task, 1, problem.job(s, None))[1] for s in segments]
        program, *arguments = batch_of(prepared)
        compiled = tf.function(program.function, jit_compile=True, autograph=False)
        text = compiled.experimental_get_compiler_ir(
            *tf.nest.map_structure(tf.convert_to_tensor, arguments)
        )(stage="hlo")
        return text.count(" = "), text.count(" while(")

    few, many = operations(4), operations(64)
    assert few == many
    assert few[1] == 1  # the updates: nothing loops over the members


def test_a_member_that_diverges_fails_alone():
    problem, segments = members(SMALL | {"evaluation.folds": 2, "evaluation.seeds": 2}, 2)
    _, state = problem.run(segments[0], None)
    broken = state | {"weights": state["weights"] * np.nan}
    sound, diverged = problem.run_together(segments, [state, broken])
    assert sound[0].error is None
    assert "diverged" in diverged[0].error


def test_draws_are_uniform_and_unrelated_across_places_streams_and_seeds():
    draws = [uniform(tf.constant(s), tf.constant(n), [20_000]) for s in (0, 1, -1) for n in (0, 1)]
    assert 0 <= np.min(draws) < np.max(draws) < 1
    assert min(stats.kstest(each, "uniform").pvalue for each in draws) > 0.001
    related = np.corrcoef([*draws, *np.roll(draws, 1, axis=1)]) - np.eye(12)
    assert np.abs(related).max() < 4 / 20_000**0.5
