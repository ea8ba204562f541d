"""The whole flow, with real Ray and real agents."""

import shutil

from playwright.sync_api import expect

import tuneviz as tv
from tests.browser.lab import enter, n_points
from tests.views.recorder import Recorder, climbing
from tuneviz.market.samples import sine
from tuneviz.search.events import Command
from tuneviz.study.storage.store import Store

APP = "import tuneviz as tv\napp = tv.explore()\napp"
BUSY = "import os, time\nwhile not os.path.exists('release'): time.sleep(0.05)"


def test_each_method_runs_on_real_bars_from_the_widgets(notebook, shared_data):
    page = notebook(APP, BUSY)
    shutil.copy(sorted((shared_data / "eurusd").glob("*.csv"))[0], page.folder / "eurusd.csv")
    app = page.run(0)
    app.get_by_label("Bars", exact=True).select_option("eurusd.csv")
    expect(app.locator(".tv-plan")).to_contain_text("eurusd.csv")
    app.get_by_role("tab", name="Method").click()
    enter(app, "Steps per segment", "12,800")
    enter(app, "Steps per trial", "51.200")
    enter(app, "Workers", "1")
    expect(app.locator(".tv-plan")).to_contain_text("8 trials · 410k steps")

    app.get_by_role("button", name="Start", exact=True).click()
    expect(app.locator(".tv-state")).to_be_visible()
    page.run(1)
    page.until(lambda: n_points(page, app) == 32)
    expect(app.get_by_role("table", name="Mutations")).to_contain_text("copied trial")
    expect(page.page.locator(".jp-InputPrompt").nth(1)).to_have_text("[*]:")
    (page.folder / "release").touch()

    for method, option, value in (
        ("TPE", "Trials", 4),
        ("Random", "Trials", 3),
        ("Grid", "Levels", 2),
    ):
        expect(app.locator(".tv-state")).to_have_text("Finished")
        app.get_by_role("tab", name="Method").click()
        app.get_by_role("button", name=method).click()
        expect(app.locator(".tv-plan")).to_contain_text(method)
        enter(app, option, str(value))
        app.get_by_role("button", name="Start a new study").click()
        expect(app.locator(".tv-title")).to_contain_text(f"{method}({option.lower()}={value})")
        expect(app.locator(".tv-state")).to_have_text("Finished")
        results = tv.Study.open(page.folder / f"studies/eurusd-{method.lower()}").results()
        assert results.score.notna().all()
        page.until(lambda results=results: n_points(page, app) == len(results))

    app.get_by_role("tab", name="Compare").click()
    studies = "new Set(view.data('seconds').map(row => row.study)).size"
    page.until(lambda: page.vega(app.locator(".tv-comparison"), studies) == 4)


def test_steering_works_while_a_cell_is_busy_and_after_a_restart(notebook):
    start = (
        "import tuneviz as tv\nfrom tests.views.recorder import climbing\n"
        "settings = {'pace': tv.Uniform(0, 2), 'pause': 0.05}\n"
        "climbing(settings, tv.PBT(population=4), segments=5000).start('study', workers=1)"
    )
    page = notebook(start, BUSY, start)
    board = page.run(0)
    page.run(1)
    expect(board.get_by_role("table", name="Mutations")).to_be_visible()
    study = tv.Study.open(page.folder / "study")

    board.get_by_role("tab", name="Leaderboard").click()
    leaders = board.get_by_role("table", name="Leaderboard")
    leaders.get_by_role("button", name="Select trial 2").press("Enter")
    board.get_by_role("button", name="Clone…").click()
    enter(board, "pace", "1.75")
    board.get_by_role("button", name="Clone with these settings").dblclick()
    expect(board.get_by_role("table", name="Mutations")).to_contain_text("→ 1.75 (your edit)")
    board.get_by_role("button", name="Stop trial").click()
    expect(board).to_contain_text("Trial 2 will train no further.")
    expect(leaders.get_by_role("row", name="Select trial 2")).to_contain_text("Stopped")
    expect(board.get_by_role("button", name="Stop trial")).to_be_hidden()

    board.get_by_role("button", name="Stop", exact=True).click()
    expect(board.locator(".tv-state")).to_have_text("Stopped")
    assert study.status == "stopped"
    expect(page.page.locator(".jp-InputPrompt").nth(1)).to_have_text("[*]:")
    stopped_at = study.results().index.max()
    board.get_by_role("button", name="Resume").dblclick()
    page.until(lambda: study.status == "running")

    page.restart_kernel()
    board = page.run(2)  # as a second Run All would
    page.until(lambda: len(study.results(after=stopped_at)) > 12)
    assert 2 not in set(study.results(after=stopped_at).trial[-8:])
    shown = n_points(page, board)
    page.until(lambda: n_points(page, board) > shown)
    planned = study.progress().steps_planned
    board.get_by_role("button", name="Add budget").click()
    board.get_by_role("button", name="Add", exact=True).dblclick()
    page.until(lambda: study.progress().steps_planned > planned * 1.4)
    assert study.status == "running"
    study.stop()
    with Store(study.folder) as store:
        commands = [type(each).__name__ for each in store.events() if isinstance(each, Command)]
    assert commands == ["CloneTrial", "StopTrial", "AddBudget"]


def test_a_restart_loses_neither_what_was_typed_nor_the_study(notebook):
    page = notebook(APP)
    recorder = Recorder(page.folder / "studies/first", climbing())
    recorder.record(8)
    app = page.run(0)
    app.get_by_role("tab", name="Compare").click()
    app.get_by_role("button", name="Open", exact=True).click()
    app.get_by_role("tab", name="Search space").click()
    enter(app, "pace: to", "1,5")
    expect(app).to_contain_text("Read as 0.0 to 1.5")
    enter(app, "whim: from", "tiny")
    expect(app.locator(".tv-plan")).to_contain_text("“whim” needs a number at each end")

    page.restart_kernel()
    expect(app.get_by_text("This page has lost its kernel").locator("visible=true")).to_have_count(
        1
    )
    expect(app.locator(".tv-plan")).to_be_hidden()
    recorder.record()
    app.get_by_role("button", name="Bring it back").click()
    expect(app.get_by_label("pace: to")).to_be_visible()
    expect(app.get_by_label("pace: to")).to_have_value("1,5")
    expect(app.get_by_label("whim: from")).to_have_value("tiny")
    app.get_by_role("tab", name="Watch").click()
    page.until(lambda: n_points(page, app) == 36)


def test_the_data_step_follows_a_file_that_arrives_and_changes(notebook):
    page = notebook("import tuneviz as tv\ntv.explore('late.csv')")
    app = page.run(0)
    expect(app).to_contain_text("There is no file")
    for n_bars in 2000, 3000:
        sine(n_bars).to_csv(page.folder / "late.csv")
        expect(app).to_contain_text(f"{n_bars:,} bars of 1 minute")
    expect(app.get_by_role("button", name="Start", exact=True)).to_be_enabled()


def test_notebook_7_shows_the_app_and_takes_an_upload_past_jupyters_message_limit(
    notebook, tmp_path
):
    sine(150_000).to_csv(tmp_path / "wave.csv")
    assert (tmp_path / "wave.csv").stat().st_size > 11e6
    page = notebook(APP, interface="notebook")
    app = page.run(0)
    app.locator("input[type=file]").set_input_files(tmp_path / "wave.csv")
    expect(app).to_contain_text("150,000 bars")
    assert page.ask("app.experiment.data") == "uploads/wave.csv"

    app.get_by_role("slider").nth(1).press("ArrowLeft")
    periods = "view.data('periods').map(row => row.text).join()"
    page.until(lambda: "87,500 bars" in page.vega(app.locator(".tv-chart"), periods))
    app.get_by_role("tab", name="Data").press("ArrowRight")
    page.page.keyboard.press("Enter")
    app.get_by_role("button", name="DQN").press("Space")
    expect(app.locator(".tv-code:visible")).to_contain_text('"trainer.kind": "dqn"')
