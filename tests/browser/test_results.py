"""The Results step, from the sealed test period to the files taken away."""

from playwright.sync_api import expect

import tuneviz as tv
from benchmarks.calibration import tune_here
from tests.browser.lab import enter
from tests.views.recorder import Recorder, climbing
from tuneviz.market.samples import basket, sine
from tuneviz.study.analysis.verdict import is_judged, unsealings

SHOW = "import tuneviz as tv\ntv.Study.open('study')"


def test_the_verdict_waits_for_its_button_and_the_winner_can_be_taken_away(notebook):
    page = notebook(SHOW)
    settings = {"env.skip_frame": 2, "trainer.opt_learn_rate": 1e-2}
    experiment = tv.Experiment(sine(6000, period=100), settings, tv.Random(2), 25_600, 25_600)
    study = tune_here(experiment, page.folder / "study")
    results = page.run(0)

    results.get_by_role("button", name=f"Select trial {study.winner().trial}").click()
    expect(results.locator(".tv-behaviour")).to_contain_text("1,140 bars at 1 bp commission")
    sides = "new Set(view.data('spells').map(row => row.side)).size"
    page.until(lambda: page.vega(results.locator(".tv-trial-positions"), sides) == 2)
    names = "[...new Set(view.data('equity').map(row => row.name))]"
    assert page.vega(results.locator(".tv-trial-equity"), names) == ["Agent", "Buy and hold"]

    results.get_by_role("tab", name="Results").click()
    expect(results.locator(".tv-title")).to_contain_text("study Finished Random(trials=2) on your")
    results.get_by_role("button", name="Write the report").click()
    expect(results).to_contain_text("Wrote study.html")
    with page.page.context.expect_page() as opened:
        results.get_by_role("link", name="study.html").click()
    expect(opened.value.locator("figure svg").first).to_be_visible()
    opened.value.close()
    assert unsealings(study) == []

    results.get_by_role("button", name="Walk forward").click()
    results.get_by_role("button", name="Unseal the test period").dblclick()
    expect(results.locator(".tv-ruling")).to_contain_text("Evidence of an edge")
    expect(results.locator(".tv-deciding").get_by_role("rowheader")).to_have_text(
        ["Profit", "Timing"]
    )
    expect(results.get_by_role("row", name="backtrader")).to_be_hidden()
    results.get_by_text("More checks, for experts").click()
    expect(results.get_by_role("row", name="backtrader")).to_contain_text("agrees")
    for chart, rows in {"equity": "equity", "trades": "trades", "validation": "marks"}.items():
        drawn = results.locator(f".tv-{chart}")
        page.until(lambda d=drawn, r=rows: page.vega(d, f"view.data('{r}').length") >= 3)
    assert len(unsealings(study)) == 1

    results.get_by_role("button", name="Save the agent").click()
    expect(results).to_contain_text("Saved.")
    assert tv.load_agent(page.folder / "study-agent").origin["trial"] == study.winner().trial
    results.get_by_label("Folder").fill("study")
    results.get_by_role("button", name="Save the agent").click()
    expect(results.get_by_role("alert")).to_contain_text("holds something else")

    expect(results.locator(".tv-retraining")).to_contain_text("each of 4 later periods")
    expect(results.get_by_role("table", name="Walking forward").get_by_role("row")).to_have_count(5)

    study.folder.rename(page.folder / "judged")
    Recorder(page.folder / "study", climbing()).record(3)
    expect(results.locator(".tv-title")).to_contain_text("judged")
    expect(results).to_contain_text("study is now judged")

    page.command("docmanager:open", path=f"{page.folder.name}/study.html")
    unscripted = page.page.frame_locator(".jp-HTMLViewer iframe")
    expect(unscripted.locator("figure svg").first).to_be_visible()
    expect(unscripted.locator("figcaption").first).to_contain_text("Gold leads to the winner")
    page.problems[:] = [each for each in page.problems if "Blocked script execution" not in each]
    page.command("application:close")


def test_a_baskets_winner_is_chosen_on_the_front_judged_and_carried_on(notebook):
    page = notebook(SHOW)
    settings = {"evaluation.metric": ["sharpe", "turnover"], "trainer.sparsity": tv.Uniform(0, 3)}
    experiment = tv.Experiment(basket(3, 6000, pull=0.05), settings, tv.Random(4), 12_800, 12_800)
    study = tune_here(experiment, page.folder / "study")
    calmest = study.pareto().sort_values("turnover").iloc[0]
    trial = int(calmest.trial)
    assert trial != study.winner().trial
    app = page.run(0)

    front = app.locator(".tv-front")
    page.until(lambda: page.vega(front, "view.data('results').length") == 4)
    page.page.mouse.click(*page.place(front, calmest.turnover, calmest.sharpe))
    expect(app).to_contain_text(f"The verdict tests trial {trial}, segment 0: your choice.")
    expect(app.locator(".tv-behaviour")).to_contain_text("the point that you chose")
    symbols = "[...new Set(view.data('{}').map(row => row.symbol))].sort().join('')"
    for name in "weights", "profits":
        assert page.vega(app.locator(f".tv-trial-{name}"), symbols.format(name)) == "ABC"

    app.get_by_role("tab", name="Results").click()
    app.get_by_role("button", name="Unseal the test period").click()
    for name in "weights", "profits":
        assert page.vega(app.locator(f".tv-{name}"), symbols.format(name)) == "ABC"
    assert (study.winner().trial, is_judged(study)) == (trial, True)

    app.get_by_role("button", name="Refit", exact=True).dblclick()
    app.get_by_role("button", name="Save the refitted agent").click()
    expect(app).to_contain_text("Saved in study-refit")
    assert tv.load_agent(page.folder / "study-refit").seen[1] == study.bars().index[-1]

    app.get_by_role("button", name="Search again from this winner").click()
    expect(app.locator(".tv-plan")).to_contain_text("The weights in “Start from” were")
    app.get_by_role("tab", name="Method").click()
    expect(app.get_by_label("Start from", exact=True)).to_have_value("study")
    app.get_by_role("button", name="Tune", exact=True).click()
    app.get_by_label("Scheduler", exact=True).select_option("asha")
    enter(app, "Reduction factor", "2,5")
    expect(app.locator(".tv-code:visible")).to_contain_text("reduction_factor=2.5")
    expect(app.get_by_role("button", name="Start a new study")).to_be_enabled()
