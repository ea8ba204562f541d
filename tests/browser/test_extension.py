"""The JupyterLab extension, with no notebook open to begin with."""

import secrets

import pytest
from playwright.sync_api import expect

import tuneviz as tv
from tests.browser.lab import until
from tests.views.recorder import Recorder, climbing
from tuneviz.market.samples import sine


class Sleeper:
    def apply(self, settings): ...

    def set_state(self, state): ...

    def get_state(self):
        return {}

    def train(self, steps, rng):
        import time

        time.sleep(0.1)

    def evaluate(self):
        return 1.25


@pytest.fixture
def folder(lab):
    (folder := lab.root / f"e{secrets.token_hex(4)}").mkdir()
    return folder


@pytest.fixture
def page(lab, folder):
    page, errors = lab.context.new_page(), []
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.goto(f"{lab.url}lab/workspaces/{folder.name}/tree/{folder.name}?token={lab.token}")
    expect(page.locator(".jp-Launcher-cwd")).to_contain_text(folder.name)
    yield page
    page.evaluate("jupyterapp.serviceManager.sessions.shutdownAll()")
    page.close()
    assert not errors


def test_the_launcher_card_opens_the_app(page, folder):
    page.locator(".jp-LauncherCard", has_text="tuneviz").click()
    expect(page.locator(".jp-OutputArea .tv-start")).to_be_enabled()
    assert (folder / "tuneviz.ipynb").is_file()


def test_a_csv_files_menu_opens_the_app_on_it(page, folder):
    sine(4321).to_csv(folder / "my prices.csv")
    page.evaluate("jupyterapp.commands.execute('filebrowser:refresh')")
    page.locator(".jp-DirListing-item", has_text="my prices.csv").click(button="right")
    page.get_by_text("Tune on this data").click()
    expect(page.locator(".jp-OutputArea").first).to_contain_text("4,321")


def test_the_sidebars_open_revives_a_tab_whose_kernel_has_gone(page, folder, lab):
    recorder = Recorder(folder / "first", climbing())
    recorder.record(4)
    (folder / "first/gate.lock").touch()
    page.get_by_title("tuneviz studies").click()
    opener = page.get_by_label(f"{folder.name}/first").get_by_role("button", name="Open")
    opener.click()
    expect(page.locator(".tv-state")).to_have_text("Stopped")

    # As when the server restarts: the kernel ends, and the page is not told.
    session = page.evaluate("jupyterapp.shell.currentWidget.sessionContext.session.id")
    assert page.request.delete(f"{lab.url}api/sessions/{session}?token={lab.token}").ok
    recorder.record()
    opener.click()
    expect(page.locator(".tv-state")).to_have_text("Finished")
    page.get_by_role("tab", name="Results").click()
    expect(page.get_by_role("button", name="Write the report")).to_be_visible()


def test_the_sidebar_stops_and_resumes_with_no_kernel_and_with_a_busy_one(page, folder):
    experiment = tv.Experiment(trainer=Sleeper, method=tv.Random(1), steps=9999, segment_steps=1)
    study = experiment.start(folder / "<b>slow", workers=1)
    try:
        page.get_by_title("tuneviz studies").click()
        row = page.get_by_label(f"{folder.name}/<b>slow")
        expect(row).to_contain_text("Best 1.25")
        expect(row.get_by_role("heading")).to_have_text("<b>slow")
        row.get_by_role("button", name="Stop").click()
        expect(row).to_contain_text("Stopped")
        assert study.status == "stopped"

        row.get_by_role("button", name="Open").click()
        expect(page.locator(".jp-OutputArea .vega-embed").first).to_be_visible()
        kernel = "jupyterapp.shell.currentWidget.sessionContext.session.kernel"
        page.evaluate(f"void {kernel}.requestExecute({{code: 'import time; time.sleep(999)'}})")
        page.wait_for_function(f"{kernel}.status === 'busy'")

        done = study.progress().segments_done
        row.get_by_role("button", name="Resume").click()
        until(lambda: study.progress().segments_done > done)
        row.get_by_role("button", name="Stop").click()
        expect(row).to_contain_text("Stopped")
        assert study.status == "stopped"
    finally:
        study.stop()
