"""The dashboard in a browser, on studies whose results the test stores one by one."""

from playwright.sync_api import expect

import tuneviz as tv
from tests.browser.lab import Notebook
from tests.views.recorder import MARKUP, ODD_NAME, ODD_SETTINGS, Recorder, climbing

SHOW = """\
import tuneviz as tv
{0}_app = tv.explore('{0}')
{0} = {0}_app.dashboard
{0}_app"""


def wait_for_points(page, area, count):
    page.until(lambda: page.vega(area.locator(".tv-curves"), "view.data('points').length") == count)


def drag(page, start, end):
    page.page.mouse.move(*start)
    page.page.mouse.down()
    page.page.mouse.move(*end, steps=4)
    page.page.mouse.up()


def test_zoom_selection_and_brushes_survive_updates_and_rows_survive_a_reload(notebook):
    page = notebook(SHOW.format("board"))
    recorder = Recorder(page.folder / "board", climbing(segments=20))
    results = recorder.record(18).results()
    board = page.run(0)
    wait_for_points(page, board, 18)
    curves, parallel = board.locator(".tv-curves"), board.locator(".tv-parallel")

    best = results.loc[results.score.idxmax()]
    page.page.mouse.click(*page.place(curves, best.steps, best.score))
    page.until(lambda: page.ask("board.trial") == best.trial)
    page.until(
        lambda: page.vega(board.locator(".tv-family"), "view.signal('picked')") == best.trial
    )
    unzoomed = page.vega(curves, "view.scale('x').domain()")
    page.page.keyboard.down("Control")
    page.page.mouse.wheel(0, -300)
    page.page.keyboard.up("Control")
    page.until(lambda: page.vega(curves, "view.scale('x').domain()") != unzoomed)
    zoomed = page.vega(curves, "(view.isOriginal = true, view.scale('x').domain())")
    board.get_by_role("tab", name="Parallel coordinates").click()
    drag(page, page.place(parallel, 0, 0.5), page.place(parallel, 0, 1.03))
    expect(board).to_contain_text("The brushes hold")
    assert page.ask("bool(board.selection.pace.min() > 0.98)")

    for count in 30, 42:
        recorder.record(12)
        wait_for_points(page, board, count)
    assert page.vega(curves, "[view.isOriginal, view.scale('x').domain()]") == [True, zoomed]
    assert page.vega(curves, "view.signal('picked')") == best.trial
    assert page.vega(parallel, "view.signal('brush0').unit")

    page.command("apputils:change-theme", theme="JupyterLab Dark")
    page.until(lambda: not page.vega(curves, "view.isOriginal"))
    page.command("apputils:change-theme", theme="JupyterLab Light")
    page.save()
    page.page.reload()
    wait_for_points(page, board, 42)
    recorder.record(6)
    wait_for_points(page, board, 48)


def test_a_small_screen_keeps_the_buttons_in_view_and_a_changing_table_takes_clicks(notebook):
    page = notebook(SHOW.format("board"))
    page.page.set_viewport_size({"width": 1280, "height": 720})
    recorder = Recorder(page.folder / "board", climbing(method=tv.PBT(8), segments=80))
    recorder.record(560)
    board = page.run(0)
    wait_for_points(page, board, 560)
    curves, feed = board.locator(".tv-curves"), board.get_by_role("table", name="Mutations")
    assert page.vega(curves, "[view.data('band').length > 60, view.data('lines').length]") == [
        True,
        0,
    ]
    sixth, box = feed.locator("tbody tr").nth(5).bounding_box(), feed.locator("..").bounding_box()
    assert sixth["y"] + sixth["height"] <= box["y"] + box["height"]

    dots = "rows => new Set(rows.map(row => getComputedStyle(row, '::before').background)).size"
    assert feed.get_by_role("button").evaluate_all(dots) == 1
    board.get_by_label("Every line").check()
    page.until(lambda: feed.get_by_role("button").evaluate_all(dots) > 1)
    results = recorder.study.results()
    n_copies = (results.parent_trial != results.trial).sum()
    assert n_copies > 200
    page.until(lambda: page.vega(curves, "view.data('copies').length") == n_copies)

    row = feed.get_by_role("button").first
    trial = int(row.inner_text())
    row.hover()
    page.page.mouse.down()
    recorder.record(16)
    wait_for_points(page, board, 576)
    page.page.mouse.up()
    page.until(lambda: page.ask("board.trial") == trial)

    for part in ".tv-family", ".tv-tiles":
        board.locator(part).scroll_into_view_if_needed()
        for name in "Start a new study", "Resume", "Add budget", "Stop trial", "Clone…":
            assert page.is_in_view(board.get_by_role("button", name=name)), (part, name)
    assert page.page.locator(".jp-toast-message").count() == 0


def test_two_dashboards_show_users_text_as_text_and_stop_polling_when_closed(notebook):
    page = notebook(SHOW.format("odd"), SHOW.format("broken"))
    page.page.set_viewport_size({"width": 1400, "height": 3000})
    odd = Recorder(page.folder / "odd", climbing(ODD_SETTINGS))
    broken = Recorder(page.folder / "broken", climbing(), error=lambda _: f"ValueError: {MARKUP}")
    first, second = page.run(0), page.run(1)
    for board in first, second:
        wait_for_points(page, board, 0)
        expect(board).to_contain_text("Weak trials will copy strong ones here.")

    odd.record()
    broken.record(2)
    wait_for_points(page, first, 36)
    expect(second.get_by_role("table", name="Failures")).to_contain_text(MARKUP)
    expect(first.get_by_role("table", name="Mutations")).to_contain_text(ODD_NAME)
    for board in first, second:
        for tab, chart in ("Schedules", "schedules"), ("Parallel", "parallel"), ("Imp", "scatter"):
            board.get_by_role("tab", name=tab).click()
            expect(board.locator(f".tv-{chart} canvas")).to_be_visible()
    first.get_by_role("button", name="Select trial").first.click()
    first.get_by_role("button", name="Clone…").click()
    expect(first.locator(".tv-setting").first).to_contain_text(ODD_NAME)
    assert page.page.locator(".tv-page img, .tv-page mjx-container").count() == 0
    assert page.ask("[odd.trial is None, broken.trial is None]") == [False, True]

    page.until(lambda: not page.ask("odd_app.state.is_polling", setup="odd_app.close()"))
    assert page.ask("broken_app.state.is_polling")
    page.command("notebook:clear-all-cell-outputs")
    page.until(lambda: not page.ask("broken_app.state.is_polling"))


def test_a_saved_notebook_shows_a_picture_without_its_kernel(notebook, lab):
    page = notebook("import tuneviz as tv\ntv.Study.open('study')")
    recorder = Recorder(page.folder / "study", climbing(method=tv.PBT(6, selection="elo")))
    board = page.run(0)
    wait_for_points(page, board, 0)
    recorder.record()
    expect(board.locator(".tv-ratings canvas")).to_be_visible()
    expect(board.locator(".tv-picture")).to_contain_text("Finished")
    expect(board.locator(".tv-picture img")).to_be_hidden()
    page.save()
    assert page.file.stat().st_size < 3e6

    copy = page.file.with_name("copy.ipynb")
    copy.write_bytes(page.file.read_bytes())
    reopened = Notebook(lab, copy)
    picture = reopened.output(0).get_by_role("img", name="The learning curves")
    expect(picture).to_be_visible()
    assert picture.evaluate("image => image.naturalWidth") > 500
    expect(reopened.output(0).get_by_text("model not found")).to_be_hidden()
    reopened.close()
