"""Studies that a real Tuner runs, with each of Tune's common schedulers."""

import json
import subprocess
import sys

import psutil
import pytest
from ray import tune
from ray.tune import schedulers
from ray.tune.search import ConcurrencyLimiter
from ray.tune.search.optuna import OptunaSearch

import tuneviz as tv
from tuneviz.cluster.environment import driver_environment
from tuneviz.settings.resources import Resources

pytestmark = pytest.mark.slow


def finished(study):
    progress = study.wait(150).progress()
    assert (progress.status, progress.error) == ("finished", None)
    return study.results().sort_values(["trial", "segment"])


def lengths(results):
    return results.groupby("trial").size()


def test_asha_and_optuna_lose_nothing_to_a_stop_and_take_more_trials(walk, until, tmp_path):
    searcher = ConcurrencyLimiter(OptunaSearch(seed=1), max_concurrent=2)
    method = tv.Tune(10, schedulers.ASHAScheduler(reduction_factor=2), searcher)
    study = walk(method, steps=8).start(tmp_path, workers=2)
    until(lambda: study.progress().segments_done >= 14 or study.status != "running")
    study.stop()
    before, live = study.results(), study.progress().live_trials
    assert study.status == "stopped"
    study.add_budget(trials=2)
    after = finished(study.resume())

    assert after.loc[before.index].equals(before)
    assert set(after.drop(before.index).trial) & set(before.trial) <= live
    assert list(lengths(after).index) == list(range(12))
    assert {1, 8} <= set(lengths(after)) <= {1, 2, 3, 4, 5, 8}
    assert after.groupby("trial").pace.first().is_unique  # although the searcher has a seed
    assert (after.steps == after.segment + 1).all()


@pytest.mark.parametrize(("searcher", "workers"), [("random", 2), ("optuna", 1)])
def test_hyperband_pauses_trials_and_carries_on_their_weights(walk, tmp_path, searcher, workers):
    # Nine segments make brackets of three, five and nine trials. On one worker, the first trial
    # ends before the searcher is asked for the third.
    method = tv.Tune(8, schedulers.HyperBandScheduler(), searcher)
    results = finished(walk(method, steps=9, sleep=0).start(tmp_path, workers=workers))
    assert sorted(lengths(results)) == [3, 3, 3, 9, 9, 9, 9, 9]
    at_the_rung = results.query("trial >= 3 and segment == 2").set_index("trial").score
    assert set(at_the_rung.nlargest(2).index) == set(
        results.query("trial >= 3 and steps > 3").trial
    )
    later = results[results.segment > 0]
    assert (later.parent_trial == later.trial).all()


def test_median_stopping_ends_weak_trials_and_survives_failures(walk, tmp_path):
    method = tv.Tune(8, schedulers.MedianStoppingRule(min_samples_required=1))
    experiment = walk(method, 5, pace=tv.Uniform(0, 50), fault=tv.Choice(["raise", 0, 1, 2]))
    results = finished(experiment.start(tmp_path, workers=1))
    failed = results[results.error.notna()]
    assert list(failed.trial) == sorted(set(results[results.fault == "raise"].trial)) != []
    sound = results[results.error.isna()]
    paces = sound.groupby("trial").pace.first()
    assert lengths(sound)[paces.idxmax()] == 5
    assert lengths(sound).min() == 1


@pytest.fixture(scope="module")
def population(walk, until, tmp_path_factory):
    """Tune's synchronous PBT, steered, killed and resumed, which alone would wait for ever."""
    scheduler = schedulers.PopulationBasedTraining(
        time_attr="training_iteration",
        perturbation_interval=1,
        hyperparam_mutations={"pace": tune.uniform(1.9, 2), "depth": tune.randint(1, 8)},
        quantile_fraction=0.5,
        resample_probability=0,
        synch=True,
    )
    # The leaders start inside this range, so that a move either way shows.
    settings = {"pace": tv.Uniform(1.9, 2), "depth": tv.Int(1, 7), "sleep": 0}
    study = walk(tv.Tune(4, scheduler), 5, **settings).start(
        tmp_path_factory.mktemp("p"), workers=1
    )
    until(lambda: study.progress().segments_done >= 9 or study.status != "running")
    psutil.Process(study.pid).kill()
    study.wait().stop_trial(3)
    yield study.resume()
    study.stop()


def test_tunes_pbt_copies_weights_and_every_copy_is_in_the_feed(population):
    results = finished(population)
    assert lengths(results)[:3].tolist() == [5, 5, 5]
    assert lengths(results)[3] < 5
    copies = results[results.parent_trial.notna() & (results.parent_trial != results.trial)]
    feed = population.mutations()
    assert len(copies) >= 3
    assert set(zip(feed.trial, feed.segment, feed.parent, strict=True)) <= set(
        zip(copies.trial, copies.segment, copies.parent_trial, strict=True)
    )
    assert copies.reason.str.contains("copied trial").all()
    assert len(population.schedule()) == results.steps.max()
    assert population.progress().notices == ()  # so no checkpoint was lost and trained again


def test_tunes_mutations_stay_in_range_and_move_small_integers(population):
    results, feed = finished(population), population.mutations().query("operation == 'tune'")
    assert results.pace.between(1.9, 2).all()
    assert set(feed.query("setting == 'pace'").new) <= {1.9, 2.0}
    depths = feed.query("setting == 'depth'")
    assert len(depths)
    assert ((depths.new - depths.inherited).abs() == 1).all()


def test_pb2_explores_once_it_has_data(walk, tmp_path):
    method = tv.Tune(3, "pb2", quantile_fraction=0.5)
    study = walk(method, steps=6, sleep=0).start(tmp_path, workers=1)
    assert lengths(finished(study)).tolist() == [6, 6, 6]
    explored = study.mutations().query("operation == 'tune'")
    assert len(explored)
    assert explored.new.between(0, 2).all()


def test_a_scheduler_of_the_users_own_runs_and_its_error_is_reported(walk, tmp_path):
    class Impatient(schedulers.FIFOScheduler):
        def on_trial_result(self, controller, trial, result):
            if trial.trial_id.endswith("2"):
                raise ValueError("No patience left")
            return self.STOP if result["training_iteration"] == 2 else self.CONTINUE

    study = walk(tv.Tune(3, Impatient()), sleep=0).start(tmp_path, workers=1).wait(150)
    assert "Tune stopped with ValueError: No patience left" in study.progress().error
    assert lengths(study.results()).tolist() == [2, 2, 1]


OWN_TUNER = """
import json, shutil, sys
import ray
from ray import tune
from ray.tune.search import BasicVariantGenerator
import tuneviz as tv
from benchmarks.walker import Walker
from tuneviz.cluster.scratch import new_session_folder
from tuneviz.cluster.session import connect
from tuneviz.settings.resources import Resources

class Adder(Walker):
    def train(self, steps, rng):
        self.position += steps * self.settings["pace"]

folder, lock = new_session_folder()
connect(Resources(workers=1), folder)
settings = {"pace": tv.Uniform(1, 2)}
experiment = tv.Experiment(None, settings, steps=10, segment_steps=3, trainer=Adder)
pbt = tune.schedulers.PopulationBasedTraining(
    "training_iteration", perturbation_interval=1, hyperparam_mutations=experiment.param_space(),
    perturbation_factors=(5, 5), resample_probability=0,
)
# On one CPU a trial copies only if an earlier one was better.
best_first = BasicVariantGenerator(points_to_evaluate=[{"pace": p} for p in (1.9, 1.5, 1.1)])
grid = tune.Tuner(
    experiment.trainable(),
    param_space=experiment.param_space(),
    tune_config=tune.TuneConfig(
        metric="score", mode="max", scheduler=pbt, search_alg=best_first, num_samples=3,
        reuse_actors=True,
    ),
    run_config=tune.RunConfig(storage_path=str(folder), verbose=0),
).fit()
rows = [each.metrics_dataframe[["timesteps_total", "score", "settings/pace"]] for each in grid]
with open(sys.argv[1], "w") as file:
    json.dump([each.to_numpy().tolist() for each in rows], file)
ray.shutdown()
shutil.rmtree(folder)
"""


def test_a_trainable_runs_in_a_tuner_of_the_users_own(tmp_path, monkeypatch, request):
    for name, value in driver_environment(Resources()).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PYTHONPATH", str(request.config.rootpath))
    subprocess.run([sys.executable, "-c", OWN_TUNER, file := tmp_path / "rows"], check=True)
    trials = json.loads(file.read_text())
    assert [rows[-1][0] for rows in trials] == [10, 10, 10]
    rows = [row for each in trials for row in each]
    assert max(pace for *_, pace in rows) == 2  # a mutation, brought back into its range
    for steps, score, pace in rows:
        start = 9 if steps == 10 else steps - 3
        earlier = [s for n, s, _ in rows if n == start] or [0]
        assert score - (steps - start) * pace in map(pytest.approx, earlier)
