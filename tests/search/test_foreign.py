"""Tune's and Optuna's distributions and objects, in experiments, files and scripts."""

import inspect
import runpy
import subprocess
import sys

import numpy as np
import optuna
import pytest
from optuna import distributions, pruners, samplers
from ray import tune
from ray.tune import schedulers
from ray.tune.schedulers.pb2 import PB2
from ray.tune.search import BasicVariantGenerator, ConcurrencyLimiter
from ray.tune.search.optuna import OptunaSearch

import tuneviz as tv
from tuneviz.cluster.tune.objects import new_scheduler
from tuneviz.search.foreign import _state
from tuneviz.search.methods import method_from_data, method_to_data
from tuneviz.search.methods import tune as tune_options
from tuneviz.search.optuna_objects import build
from tuneviz.settings.distributions import from_foreign
from tuneviz.study.process import launch

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
RATE = "trainer.opt_learn_rate"


def experiment(method=None, **settings):
    settings = {"env.kind": "toy_mdp", RATE: tv.LogUniform(1e-4, 1e-2)} | settings
    return tv.Experiment(None, settings, method or tv.Random(), steps=100, segment_steps=10)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        (tune.uniform(0.1, 0.5), tv.Uniform(0.1, 0.5)),
        (tune.loguniform(1e-5, 1e-2), tv.LogUniform(1e-5, 1e-2)),
        (tune.quniform(0.1, 0.4, 0.1), tv.Choice([0.1, 0.2, 0.3, 0.4])),
        (tune.randint(1, 5), tv.Int(1, 4)),
        (tune.randint(1, 2), tv.Choice([1])),
        (tune.qrandint(3, 16, 4), tv.Int(4, 16, step=4)),
        (tune.qrandint(1, 5), tv.Int(1, 4)),
        (tune.lograndint(1, 9), tv.Int(1, 8, log=True)),
        (tune.choice([[8], [8, 8]]), tv.Choice([(8,), (8, 8)])),
        (tune.grid_search(["a", "b"]), tv.Choice(["a", "b"])),
        (distributions.FloatDistribution(0, 1), tv.Uniform(0, 1)),
        (distributions.FloatDistribution(0.1, 1, log=True), tv.LogUniform(0.1, 1)),
        (distributions.FloatDistribution(0.05, 0.25, step=0.1), tv.Choice([0.05, 0.15, 0.25])),
        (distributions.IntDistribution(1, 7, step=3), tv.Int(1, 7, step=3)),
        (distributions.IntDistribution(1, 8, log=True), tv.Int(1, 8, log=True)),
        (distributions.CategoricalDistribution([None, "a"]), tv.Choice([None, "a"])),
    ],
)
def test_their_distributions_have_the_same_values_as_ours(theirs, ours):
    assert from_foreign(theirs) == ours
    if isinstance(ours, tv.Int) and hasattr(theirs, "sample"):
        drawn = set(theirs.sample(size=500, random_state=0))
        assert drawn == set(range(ours.low, ours.high + 1, ours.step))


@pytest.mark.parametrize(
    ("theirs", "message"),
    [
        (tune.randn(), "no bounds"),
        (tune.sample_from(lambda _: 1), "no bounds"),
        (tune.qloguniform(1e-4, 1e-1, 1e-4), "both logarithmic and quantised"),
        (tune.quniform(0, 1, 1e-9), "at most 1,000 values"),
    ],
)
def test_a_distribution_with_no_equal_is_refused_by_its_setting(theirs, message):
    with pytest.raises(tv.TunevizError, match=f"`{RATE}`.*{message}"):
        experiment(**{RATE: theirs})


def test_the_param_space_draws_what_the_experiment_searches():
    settings = {
        "trainer.num_epochs": tv.Int(1, 7, step=3),
        "trainer.rollout_length": tv.Int(4, 12, step=4),
        "trainer.num_envs": tv.Int(1, 3, log=True),
    }
    space = experiment(**settings).param_space()
    assert from_foreign(space.pop(RATE)) == tv.LogUniform(1e-4, 1e-2)
    drawn = {name: set(each.sample(size=300, random_state=0)) for name, each in space.items()}
    assert drawn == dict(zip(settings, [{1, 4, 7}, {4, 8, 12}, {1, 2, 3}], strict=True))


OPTUNA_OBJECTS = [
    ("sampler", lambda: samplers.TPESampler()),
    ("sampler", lambda: samplers.TPESampler(seed=7, n_startup_trials=3, multivariate=False)),
    ("sampler", lambda: samplers.RandomSampler(seed=0)),
    ("sampler", lambda: samplers.QMCSampler(scramble=True, seed=5)),
    ("sampler", lambda: samplers.QMCSampler(qmc_type="halton")),
    ("sampler", lambda: samplers.NSGAIISampler(population_size=4, crossover_prob=0.5)),
    ("sampler", lambda: samplers.GridSampler({RATE: [1e-3, 1e-2]})),
    ("pruner", lambda: pruners.MedianPruner(n_warmup_steps=2)),
    ("pruner", lambda: pruners.PercentilePruner(25.0)),
    ("pruner", lambda: pruners.SuccessiveHalvingPruner()),
    ("pruner", lambda: pruners.HyperbandPruner(max_resource=10)),
    ("pruner", lambda: pruners.ThresholdPruner(lower=0)),
    ("pruner", lambda: pruners.PatientPruner(pruners.MedianPruner(2), patience=1)),
]


@pytest.mark.parametrize(("role", "make"), OPTUNA_OBJECTS)
def test_optunas_objects_become_plain_data_that_builds_them_again(role, make):
    method = experiment(tv.TPE(**{role: make()})).method
    assert not method.own_code
    rebuilt = build(role, getattr(method, role), getattr(method, f"{role}_options"))
    assert _state(rebuilt) == _state(make())


def test_a_samplers_seed_and_optunas_own_defaults_are_kept():
    method = tv.PBT(sampler=samplers.TPESampler(seed=7))
    assert repr(method) == "PBT(sampler_options={'n_startup_trials': 10, 'seed': 7})"


MUTATIONS = {RATE: tune.loguniform(1e-4, 1e-2)}
TUNE_METHODS = [
    (
        tv.Tune(scheduler=schedulers.ASHAScheduler(metric="score", mode="max", grace_period=2)),
        tv.Tune(scheduler="asha", grace_period=2),
    ),
    (
        tv.Tune(scheduler=schedulers.HyperBandScheduler(max_t=9, reduction_factor=2)),
        tv.Tune(scheduler="hyperband", reduction_factor=2, scheduler_options={"max_t": 9}),
    ),
    (tv.Tune(scheduler=schedulers.MedianStoppingRule()), tv.Tune(scheduler="median")),
    (
        tv.Tune(scheduler=schedulers.MedianStoppingRule(grace_period=0.5)),
        tv.Tune(
            scheduler="median", scheduler_options={"time_attr": "time_total_s", "grace_period": 0.5}
        ),
    ),
    (
        tv.Tune(
            scheduler=schedulers.PopulationBasedTraining(
                "training_iteration", perturbation_interval=2, hyperparam_mutations=MUTATIONS
            )
        ),
        tv.Tune(
            scheduler="pbt",
            perturbation_interval=2,
            scheduler_options={"hyperparam_mutations": {RATE: tv.LogUniform(1e-4, 1e-2)}},
        ),
    ),
    (
        tv.Tune(scheduler=PB2(hyperparam_bounds={RATE: [1e-4, 1e-2]}, synch=True)),
        tv.Tune(
            scheduler="pb2",
            synch=True,
            scheduler_options={"hyperparam_bounds": {RATE: [1e-4, 1e-2]}},
        ),
    ),
    (
        tv.Tune(search_alg=ConcurrencyLimiter(OptunaSearch(sampler=samplers.RandomSampler(3)), 2)),
        tv.Tune(
            search_alg="optuna",
            max_concurrent=2,
            search_alg_options={"sampler": {"kind": "random", "seed": 3}},
        ),
    ),
    (tv.Tune(scheduler=None, search_alg=BasicVariantGenerator()), tv.Tune()),
]


@pytest.mark.parametrize(("given", "plain"), TUNE_METHODS)
def test_tunes_objects_become_plain_options(given, plain):
    assert given == plain
    assert new_scheduler(given, experiment(given).space, 100, 10).metric == "score"


def test_every_argument_of_tunes_classes_has_a_place():
    classes = {
        "asha": schedulers.ASHAScheduler,
        "hyperband": schedulers.HyperBandScheduler,
        "median": schedulers.MedianStoppingRule,
        "pbt": schedulers.PopulationBasedTraining,
        "pb2": PB2,
        "optuna": OptunaSearch,
    }
    for kind, each in classes.items():
        known = {*tune_options.FIELDS.get(kind, ()), *tune_options.MORE_ARGUMENTS[kind]}
        code = {"custom_explore_fn", "storage", "space"}
        assert inspect.signature(each).parameters.keys() - code - {*tune_options._MOOT} == known


@pytest.mark.parametrize(
    "method",
    [
        TUNE_METHODS[4][0],
        TUNE_METHODS[6][0],
        tv.TPE(sampler=samplers.QMCSampler(seed=1), pruner=OPTUNA_OBJECTS[-1][1]()),
    ],
)
def test_yaml_and_scripts_give_the_same_experiment(method, tmp_path):
    original = experiment(method, **{RATE: tune.loguniform(1e-4, 1e-2)})
    loaded = tv.Experiment.load(original.export(tmp_path / "e.yaml"))
    scripted = runpy.run_path(original.export(tmp_path / "e.py"))["experiment"]
    for each in loaded, scripted:
        assert (each.method, each.settings) == (method, original.settings)


def test_checking_a_tune_experiment_does_not_import_ray():
    code = "import sys, tuneviz as tv; tv.Experiment(method=tv.Tune(8, 'pbt')); print(sys.modules)"
    assert "'ray'" not in subprocess.check_output([sys.executable, "-c", code], text=True)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tv.Tune(scheduler="ahsa"), "did you mean `asha`"),
        (lambda: tv.Tune(scheduler=pruners.MedianPruner()), "an object like ray.tune"),
        (lambda: tv.TPE(sampler=pruners.MedianPruner()), "an object like optuna.samplers"),
        (lambda: tv.Tune(scheduler=schedulers.ASHAScheduler(mode="min")), "Leave `metric`"),
        (lambda: tv.Tune(search_alg=OptunaSearch(MUTATIONS, "score", "max")), "Leave `space`"),
        (lambda: tv.Tune(scheduler="pbt", search_alg="optuna"), "`search_alg` does not go with"),
        (lambda: tv.Tune(scheduler="asha", synch=True), "`synch` does not go with"),
        (lambda: tv.Tune(scheduler="asha", scheduler_options={"max": 1}), "did you mean `max_t`"),
        (lambda: tv.Tune(scheduler="asha", scheduler_options={"time_attr": "t"}), "`time_attr`"),
        (
            lambda: tv.Tune(scheduler=schedulers.ASHAScheduler(grace_period=2), grace_period=3),
            "given twice",
        ),
        (
            lambda: tv.Tune(
                scheduler="pbt", scheduler_options={"hyperparam_mutations": {"x": [1]}}
            ),
            "mutates `x`",
        ),
        (lambda: tv.TPE(pruner="medain"), "did you mean `median`"),
        (lambda: tv.TPE(pruner="median", reduction=2), "no effect with a `pruner`"),
        (lambda: tv.TPE(pruner="median", pruner_options={"warmup": 1}), "warmup"),
    ],
)
def test_what_cannot_work_is_refused_beforehand(make, message):
    with pytest.raises(tv.TunevizError, match=message):
        experiment(make())


def narrow_sampler():
    return optuna.samplers.TPESampler(gamma=np.sign)


def test_an_object_that_holds_code_is_stored_as_the_users_own(tmp_path, monkeypatch):
    monkeypatch.setattr(launch, "launch", lambda *_: None)
    original = experiment(tv.TPE(sampler=narrow_sampler()))
    study = original.start(tmp_path / "study")
    assert study.experiment.method.own_code == {"method.sampler": None}
    assert study.code()["method.sampler"]._gamma is np.sign
    with pytest.raises(tv.TunevizError, match="TPESampler object; build or load it inside"):
        study.export(tmp_path / "e.py")
    monkeypatch.setattr("platformdirs.user_state_path", lambda *_, **__: tmp_path / "other")
    study.add_budget(trials=1)
    with pytest.raises(tv.TunevizError, match="trust=True"):
        study.resume()


def test_a_pbt_of_the_users_own_is_known_as_one_without_being_loaded():
    method = tv.Tune(4, lambda: schedulers.PopulationBasedTraining(custom_explore_fn=dict))
    stored = method_from_data(method_to_data(method))
    assert (stored.copies_weights, stored.own_code) == (True, {"method.scheduler": None})
    forged = method_from_data({"kind": "tune", "scheduler": {"own": "print(1)"}})
    assert repr(forged) == "Tune(scheduler=your_function)"


def test_a_function_that_builds_the_object_is_exported_as_source(tmp_path):
    original = experiment(tv.TPE(sampler=narrow_sampler))
    scripted = runpy.run_path(original.export(tmp_path / "e.py"))["experiment"]
    assert scripted.method.sampler.build("sampler")._gamma is np.sign
    with pytest.raises(tv.TunevizError, match="YAML cannot carry"):
        original.export(tmp_path / "e.yaml")
