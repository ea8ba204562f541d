"""The app's one state outlives its kernel, and follows the disk."""

import shutil
import sys
from pathlib import Path

import optuna
import pytest

import tuneviz as tv
from tests.views.recorder import Recorder, climbing
from tuneviz.market.samples import sine
from tuneviz.widgets.builder.nearby_files import bar_files


@pytest.fixture
def explore(use):
    def explore(*arguments):
        app = tv.explore(*arguments)
        return app, use(app)

    return explore


def test_the_same_call_brings_back_the_draft_the_study_and_the_step(explore):
    app, user = explore()
    user.enter("Bars", "sample:stock")
    user.enter("Commission", "2 bp")
    app.step = "Method"
    user.press("Random")
    user.enter("Workers", "1")
    study, experiment = app.start(), app.experiment
    app.step = "Search space"
    user.enter("Sparsity: to", "lots")

    app, user = explore()
    assert (app.step, app.study.folder) == ("Search space", study.folder)
    assert user.control("Sparsity: to").value == "lots"
    assert user.control("Start a new study").disabled
    user.enter("Sparsity: to", "2.5")
    assert app.experiment == experiment
    assert "workers=1" in user.html
    app.step = "Data"
    assert user.control("Commission").value == "2 bp"
    assert explore("sample:sine")[0].experiment == tv.Experiment("sample:sine")


def test_each_notebook_has_its_own_draft_which_follows_a_new_name(explore, monkeypatch):
    def data_in(notebook):
        monkeypatch.setenv("JPY_SESSION_NAME", notebook)
        return explore()

    Path("one.ipynb").touch()
    data_in("one.ipynb")[1].enter("Bars", "sample:sine")
    assert data_in("two.ipynb")[0].experiment.data == "sample:trends"
    Path("one.ipynb").rename("three.ipynb")
    assert data_in("three.ipynb")[0].experiment.data == "sample:sine"


def test_a_draft_keeps_the_code_and_the_table_of_its_argument(explore):
    bars = sine(2000)
    explore(bars)[1].enter("Commission", "1%")
    experiment = explore(bars)[0].experiment
    assert experiment.data is bars
    assert experiment.settings["env.commission"] == 0.01


@pytest.mark.parametrize("text", ["{", '{"version": 1, "study": 3}'])
def test_a_damaged_state_file_does_not_keep_the_app_shut(explore, text):
    explore()[1].enter("Bars", "sample:sine")
    next(Path("studies/.drafts").iterdir()).write_text(text)
    assert explore()[0].experiment.data == "sample:trends"


def test_a_draft_whose_code_went_with_the_kernel_says_so(explore):
    explore()[0].experiment = climbing()
    assert "cannot be brought back" in explore()[1].html


def test_opening_a_study_fills_the_forms_and_sets_the_draft_aside(explore):
    study = Recorder(Path("studies/first"), climbing(method=tv.TPE(7))).record()
    app, user = explore()
    user.enter("Commission", "3 bp")
    mine = app.experiment
    app.step = "Compare"
    assert all(fact in user.html for fact in ("Finished", "Best ", "on your trainer"))
    user.press("Open")
    assert (app.step, app.study.folder) == ("Watch", study.folder)

    app, user = explore()
    assert (app.experiment.method, app.experiment.trainer().height) == (tv.TPE(7), 0)
    user.press("Bring back my draft")
    assert app.experiment == mine


class OwnSampler(optuna.samplers.RandomSampler):
    pass


def test_showing_a_study_loads_none_of_its_code_until_it_is_needed(explore, monkeypatch):
    experiment = climbing(method=tv.TPE(3, sampler=OwnSampler()))
    study = experiment.start("studies/own")
    with monkeypatch.context() as patch:
        patch.setattr("tuneviz.trust.unpickle_code", lambda _: pytest.fail("It was loaded."))
        app, user = explore(study)
        app.step = "Method"
        assert "OwnSampler" in user.html
    assert app.experiment.method.sampler.build("sampler")


def test_a_yaml_file_fills_the_forms_and_an_export_keeps_its_workers(explore):
    experiment = tv.Experiment("sample:sine", {"env.spread": 1e-4}, tv.Random(3), seed=5)
    experiment.export("mine.yaml")
    assert explore("mine.yaml")[0].experiment == experiment
    app, user = explore()
    user.press("Open file")
    assert app.experiment == experiment
    app.step = "Method"
    user.enter("Workers", "1")
    user.press("Export")
    assert "workers=1" in Path("tune.py").read_text()
    assert f"{sys.executable} tune.py studies/tune" in user.html


def test_a_study_whose_file_has_gone_offers_its_own_bars(explore):
    sine(2000).to_csv("wave.csv")
    study = tv.Experiment("wave.csv").start("studies/wave")
    assert explore(study)[0].experiment.data == "wave.csv"
    Path("wave.csv").unlink()
    assert explore(study)[0].experiment.data.equals(study.bars())


def test_the_page_follows_a_renamed_study_and_never_takes_another_for_it(explore):
    app, user = explore(Recorder(Path("studies/a"), climbing()).record(8))
    stale_resume = user.control("Resume")
    Path("studies/a").rename("studies/kept")
    Recorder(Path("studies/a"), climbing(method=tv.Random(2))).record(1)
    stale_resume.click()
    assert "has been moved or deleted" in user.html
    assert app.study.folder.name == "kept"
    assert "a is now kept" in user.html
    shutil.rmtree("studies/kept")
    assert app.study is None


def test_results_name_their_study_and_follow_it_to_its_end(explore):
    recorder = Recorder(Path("studies/first"), climbing())
    app, user = explore(recorder.study)
    app.step = "Results"
    assert "No result has a score yet" in user.html
    recorder.record()
    app.state.refresh()
    assert user.has("Write the report")
    assert ">first</span>" in user.html


def test_the_data_step_follows_its_file(explore):
    app, user = explore("late.csv")
    assert "There is no file" in user.html
    sine(2000).to_csv("late.csv")
    app.state.draft.follow_files()
    assert "2,000 bars" in user.html
    sine(3000).to_csv("late.csv")
    user.press("Start")
    assert "has just changed" in user.html
    assert "3,000 bars" in user.html
    user.press("Start")
    assert len(app.study.bars()) == 3000


def test_only_files_that_may_hold_prices_are_offered(use):
    study = tv.Experiment(sine(2000)).start("studies/first")
    study.export("results.csv")
    shutil.copytree(Path(__file__).parents[1] / "market/misread", "vendors")
    Path("requirements.txt").write_text("numpy==2.1.0\npandas==2.2.3\n")
    Path("settings.json").write_text('{"size": 12, "theme": "dark"}')
    assert bar_files() == sorted(map(str, Path("vendors").iterdir()))


def test_a_basket_is_built_file_by_file_and_comes_back(explore):
    for symbol in "eur", "gbp", "yen":
        sine(3000).to_csv(f"{symbol}.csv")
    app, user = explore()
    assert not user.has("Add an asset")
    user.enter("Bars", "eur.csv")
    app.step = "Search space"
    assert user.has("Long only")
    assert "env.max_net" not in user.html

    app.step = "Data"
    user.enter("Several assets", True)
    for file in "gbp.csv", "yen.csv":
        user.enter("Add an asset", file)
    assert "on eur, gbp and yen" in user.html
    user.press("gbp ✕")
    user.enter("Commission", "eur: 1 bp, yen: 2 bp")
    app, user = explore()
    assert app.experiment.data == {"eur": "eur.csv", "yen": "yen.csv"}
    assert app.experiment.settings["env.commission"] == {"eur": 1e-4, "yen": 2e-4}
    app.step = "Search space"
    assert "env.max_net" in user.html

    app.step = "Data"
    user.press("yen ✕")
    assert app.state.draft.data == "eur.csv"
