import inspect
import subprocess
import sys
from pathlib import Path

import attrs
import backtrader as bt
import pytest

import tuneviz as tv
from tests.views.recorder import ODD_NAME, ODD_SETTINGS, Climber, climbing
from tuneviz.market.samples import sine
from tuneviz.search.methods import METHODS
from tuneviz.settings.fields import fields_of
from tuneviz.settings.presets import PRESETS
from tuneviz.settings.reading import ReadingOptions
from tuneviz.settings.resources import Resources
from tuneviz.settings.schema import AGENT
from tuneviz.study.process import machine
from tuneviz.study.spec.source import experiment_source
from tuneviz.widgets.components.parts import walk
from tuneviz.widgets.components.search_modes import modes_for, suggestion
from tuneviz.widgets.components.setting_row import SettingRow


@pytest.fixture
def open_at(use):
    def open_at(step, data=None):
        app = tv.explore(data)
        app.step = step
        return app, use(app)

    return open_at


def test_the_app_opens_ready_to_start_without_importing_anything_heavy():
    check = (
        "import sys, tuneviz as tv; app = tv.explore(); assert app.experiment.space.searched;"
        "assert not {'ray', 'tensorflow', 'altair', 'optuna'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", check], check=True)


def test_typed_ranges_and_choices_become_the_experiment(open_at):
    app, user = open_at("Search space")
    user.enter("Learner", "ppo")
    user.enter("Learning rate: from", "3e-4")
    user.enter("Discount: how", "Fixed")
    user.enter("Discount", "0.9")
    user.enter("Window (bars): how", "Range")
    user.enter("Window (bars): to", "1,000")
    user.enter("Dense layers: how", "Choices")
    user.enter("Dense layers: choices", "[8], [16, 16]")
    user.enter("Reward: how", "Choices")
    user.enter("Reward: choices", "profit, shaped")
    assert app.experiment.settings == {
        "trainer.kind": "ppo",
        "env.observation": "returns",
        "env.actions": "positions",
        "trainer.opt_learn_rate": tv.LogUniform(3e-4, 1e-2),
        "trainer.model_gamma": 0.9,
        "trainer.model_beta": tv.LogUniform(1e-4, 0.1),
        "env.time_dim": tv.Int(4, 1000),
        "policy.hidden_layers": tv.Choice([(8,), (16, 16)]),
        "env.reward": tv.Choice(["profit", "shaped"]),
    }
    assert "tv.Int(4, 1000)" in user.html


@pytest.mark.parametrize(
    "kinds",
    [
        {"trainer.kind": "direct"},
        {"trainer.kind": "ppo"},
        {"trainer.kind": "dqn", "env.kind": "toy_mdp"},
    ],
)
def test_every_setting_has_a_row_whose_switch_suggests_a_sound_distribution(open_at, kinds):
    app, user = open_at("Search space", tv.Experiment(settings=kinds))
    user.enter("Show all settings", True)
    rows = {row.name: row for row in walk(app) if isinstance(row, SettingRow)}
    assert user.row("evaluation.metric")
    assert rows.keys() == AGENT.fields_in_use(kinds).keys() - {
        "evaluation.metric",
        "evaluation.holdout",
    }
    for row in rows.values():
        for mode in modes_for(row.field)[1:]:
            search = suggestion(row.field, mode, row.field.default)
            assert search.problem() is None, (row.name, search)
            assert [row.field.coerce(end) for end in search.bounds_or_choices()]


def test_an_error_is_marked_beside_its_field_until_it_is_mended(open_at):
    app, user = open_at("Search space")
    user.enter("Learner", "ppo")
    user.enter("Discount: to", "1.5")
    user.enter("Learning rate: from", "tiny")
    assert "must be at most 1" in user.row("trainer.model_gamma").html
    assert "“Learning rate” needs a number at each end" in user.row("trainer.opt_learn_rate").html
    assert user.control("Start").disabled
    with pytest.raises(tv.TunevizError, match="model_gamma"):
        app.start()
    user.enter("Discount: to", "0.95")
    user.enter("Learning rate: from", "1e-4")
    assert "tv-problem" not in user.html
    assert not user.control("Start").disabled


def test_the_form_follows_the_kind_and_remembers_what_it_set_aside(open_at):
    app, user = open_at("Search space")
    user.enter("Learner", "dqn")
    assert user.has("Target update rate: from")
    assert not user.has("Entropy bonus: from")
    assert "trainer.model_beta" not in app.experiment.settings
    user.enter("Learner", "direct")
    assert app.experiment.settings == tv.Experiment().settings


def test_a_network_that_the_direct_learner_cannot_train_brings_ppo(open_at):
    app, user = open_at("Search space")
    user.enter("Network", "lstm")
    assert app.experiment.settings == tv.Experiment(settings={"policy.kind": "lstm"}).settings
    assert app.experiment.settings["trainer.kind"] == "ppo"


def test_the_filter_finds_settings_that_are_not_common(open_at):
    _, user = open_at("Search space")
    assert not user.has("Risk aversion")
    user.enter("Find", "risk_av")
    assert user.has("Risk aversion")
    assert not user.has("Sparsity: from")


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_sets_the_search_and_keeps_the_costs(open_at, preset):
    app, user = open_at("Search space")
    user.enter("Find", "commission")
    user.enter("Commission", "0.002")
    user.press(preset)
    assert app.experiment.settings == PRESETS[preset] | {"env.commission": 0.002}


@pytest.mark.parametrize("kind", METHODS)
def test_each_method_offers_all_of_its_options(open_at, kind):
    app, user = open_at("Method")
    user.press(METHODS[kind].__name__)
    if user.has("Show all options"):
        user.enter("Show all options", True)
    for name, field in fields_of(METHODS[kind]).items():
        assert user.has(field.label) == METHODS[kind]().applies(name)
    assert app.experiment.method == METHODS[kind]()
    assert f"{app.experiment.method.n_trials(app.experiment.space)} trials" in user.html


def test_bad_options_and_resources_are_refused_before_start(open_at):
    _, user = open_at("Method")
    user.enter("Population", "0")
    user.enter("Cluster address", "ray://somewhere")
    assert "at least 1" in user.row("population").html
    assert "HOST:PORT" in user.row("address").html
    assert user.control("Start").disabled


def test_the_forms_cover_the_options_of_reading_and_of_starting():
    assert fields_of(Resources).keys() == attrs.fields_dict(machine.Resources).keys()
    options = list(inspect.signature(tv.read_bars).parameters.values())[1:]
    assert {n: f.default for n, f in fields_of(ReadingOptions).items()} == {
        option.name: option.default for option in options
    }


def test_files_are_offered_and_a_bad_one_is_explained(use):
    sine(500).to_csv("wave.csv")
    Path("notes.txt").write_text("nothing to see")
    app = tv.explore()
    user = use(app)
    assert [value for _, value in user.control("Bars").options if ":" not in value] == ["wave.csv"]
    user.enter("or a path", "notes.txt")
    assert "tv-problem" in user.html
    assert user.control("Start").disabled
    user.enter("Bars", "wave.csv")
    user.enter("Options for reading", True)
    user.enter("Bar size", "2min")
    user.enter("Validation starts", 0.5)
    assert "250 bars" in user.html
    assert (app.experiment.data, app.experiment.data_options) == ("wave.csv", {"resample": "2min"})
    assert app.experiment.settings["evaluation.validation_start"] == 0.5


def test_other_bars_get_the_usual_budget_in_place_of_the_demos(open_at):
    app, user = open_at("Data")
    assert app.experiment.steps < tv.Experiment().steps
    user.enter("Bars", "sample:stock")
    assert app.experiment == tv.Experiment("sample:stock")


def test_a_dataframe_stays_on_offer_after_trying_a_sample(open_at):
    bars = sine(500)
    app, user = open_at("Data", bars)
    user.enter("Bars", "sample:stock")
    user.enter("Bars", "The data passed from Python")
    assert app.experiment.data is bars


class Crossing(bt.Strategy):
    params = (("period", 10),)


EXPERIMENTS = [
    climbing(ODD_SETTINGS, tv.TPE(trials=7, prune=False)),
    tv.Experiment(
        "sample:sine", {"strategy.period": tv.Int(5, 25, step=5)}, tv.Grid(), strategy=Crossing
    ),
    tv.Experiment(
        "sample:stock",
        {"trainer.kind": tv.Choice(["ppo", "dqn"]), "trainer.dqn.model_gamma": 0.9},
        tv.PBT(population=3, selection="elo"),
        steps=20_000,
        seed=4,
    ),
]


@pytest.mark.parametrize("experiment", EXPERIMENTS)
def test_an_experiment_set_from_python_fills_the_forms_and_comes_back_whole(open_at, experiment):
    app, user = open_at("Search space")
    app.experiment = experiment
    assert all(user.row(name) for name in experiment.settings)
    for step in "Data", "Method":
        app.step = step
    assert app.experiment == experiment
    assert "<img" not in user.html


@pytest.mark.parametrize("experiment", EXPERIMENTS)
def test_the_code_shown_builds_the_same_experiment(experiment):
    names = {"tv": tv, "Climber": Climber, "Crossing": Crossing}
    built = eval(experiment_source(experiment), names)
    # The code names no data where the problem reads none.
    assert attrs.evolve(built, data=experiment.data and built.data) == experiment


def test_a_setting_of_the_users_own_can_be_searched_or_fixed(open_at):
    app, user = open_at("Search space", climbing({"pace": 4, ODD_NAME: "a, b"}))
    user.enter("pace: how", "Range")
    assert app.experiment.settings == {"pace": tv.Int(2, 8), ODD_NAME: "a, b"}


def test_starting_again_takes_a_new_folder(open_at):
    app, user = open_at("Data", climbing())
    user.press("Start")
    first = app.study.folder
    user.press("Start a new study")
    assert (first.name, app.study.folder.name) == ("trainer-pbt", "trainer-pbt-2")
    assert app.step == "Watch"
    assert tv.Study.open(first).experiment.method == app.experiment.method


def test_export_never_overwrites(open_at, monkeypatch):
    monkeypatch.setattr(
        tv.Experiment, "export", lambda _, path, workers: Path(path).write_text("new")
    )
    _, user = open_at("Data")
    Path("tune.py").write_text("mine")
    user.press("Export")
    assert (Path("tune.py").read_text(), Path("tune-2.py").read_text()) == ("mine", "new")
