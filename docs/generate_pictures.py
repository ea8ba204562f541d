"""Make the manual's pictures, by running what they show.

    uv run --with pillow python docs/generate_pictures.py [tutorial] [app]

`app` works the quick start in JupyterLab and Chromium, and also films it for the README.
The pictures show timings, so make them on a quiet machine.
"""

import io
import os
import shutil
import sys
import tempfile
from pathlib import Path

from PIL import Image

import tuneviz as tv
from benchmarks.dashboard import WARM_UP_SECONDS
from tests.browser.lab import Notebook, n_points, running_lab
from tuneviz.views.prices import prices

IMAGES = Path(__file__).with_name("images")
FILM_WINDOW = {"width": 1280, "height": 800}
N_TRAINING_FRAMES = 24
MAX_FILM_BYTES = 2_000_000


class Film:
    """Pictures of the part of the app that is on screen, each with its milliseconds."""

    def __init__(self, notebook: Notebook) -> None:
        self._page = notebook.page
        self._frames: list[Image.Image] = []
        self._durations: list[int] = []

    def add(self, milliseconds: int, *, settle: bool = True) -> None:
        if settle:
            self._page.mouse.move(0, 0)
            self._page.wait_for_timeout(2000)
        app = self._page.locator(".tv-page").first.bounding_box()
        window = self._page.locator(".jp-WindowedPanel-outer").bounding_box()
        clip = _with_margins(app) | {"y": window["y"], "height": window["height"]}
        png = self._page.screenshot(clip=clip)
        self._frames.append(Image.open(io.BytesIO(png)).convert("RGB"))
        self._durations.append(milliseconds)

    def save(self, path: Path) -> None:
        # With one palette for all, a frame stores only what has changed.
        width, height = self._frames[0].size
        strip = Image.new("RGB", (width, height * len(self._frames)))
        for place, frame in enumerate(self._frames):
            strip.paste(frame, (0, height * place))
        strip = strip.quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=1)
        first, *rest = (
            strip.crop((0, top, width, top + height)) for top in range(0, strip.height, height)
        )
        first.save(path, save_all=True, append_images=rest, duration=self._durations, loop=0)
        if (size := path.stat().st_size) > MAX_FILM_BYTES:
            sys.exit(f"{path.name} has {size:,} bytes, which is over {MAX_FILM_BYTES:,}.")


def tutorial(folder: Path) -> None:
    experiment = tv.Experiment("sample:trends", {"env.commission": 0.0001})
    study = experiment.start(folder / "study").wait()
    bars = study.bars()
    charts = {
        "periods": prices(bars, experiment.space.evaluation().periods(bars)).chart(),
        "curves": study.charts.curves(),
        "verdict": study.verdict().chart(),
    }
    for name, chart in charts.items():
        chart.properties(background="white").save(IMAGES / f"tutorial-{name}.png", scale_factor=1.5)


def app(folder: Path) -> None:
    with running_lab(folder, shutil.which("chromium")) as lab:
        notebook = lab.open("import tuneviz as tv\n\ntv.explore()")
        film_the_app(notebook).save(IMAGES / "app.gif")
        photograph_the_app(notebook)
        notebook.close()


def film_the_app(notebook: Notebook) -> Film:
    """From the bars to the verdict. The waits are cut out."""
    notebook.page.set_viewport_size(FILM_WINDOW)
    page, film = notebook.run(0).locator(".tv-page").first, Film(notebook)
    page.locator(".tv-chart [data-version]").wait_for()
    page.evaluate("page => page.scrollIntoView()")
    film.add(2000)
    notebook.page.wait_for_timeout(WARM_UP_SECONDS * 1000)

    page.get_by_role("button", name="Start", exact=True).click()
    notebook.page.mouse.move(0, 0)
    page.locator(".tv-state").wait_for()
    (study,) = (tv.Study.open(each.parent) for each in notebook.folder.rglob("study.db"))
    experiment, shown = study.experiment, 0
    n_results = experiment.method.population * experiment.steps // experiment.segment_steps
    while shown < n_results:
        due = min(shown + n_results // N_TRAINING_FRAMES, n_results)
        notebook.until(lambda due=due: n_points(notebook, page) >= due)
        shown = n_points(notebook, page)
        film.add(300, settle=False)
    page.locator(".tv-finished").wait_for()
    film.add(1200)

    page.get_by_role("tab", name="Leaderboard").click()
    leaders = page.get_by_role("table", name="Leaderboard")
    leaders.get_by_role("button", name=f"Select trial {study.winner().trial}").click()
    page.get_by_role("tab", name="Family tree").click()
    page.locator(".tv-trial-positions [data-version]").wait_for(state="attached")
    page.locator(".tv-behaviour").evaluate("card => card.scrollIntoView({block: 'center'})")
    film.add(2800)

    page.get_by_role("tab", name="Results").click()
    page.get_by_role("button", name="Unseal the test period").click()
    page.locator(".tv-ruling").wait_for()
    page.evaluate("page => page.scrollIntoView()")
    film.add(3500)
    return film


def photograph_the_app(notebook: Notebook) -> None:
    window, page = notebook.page, notebook.output(0).locator(".tv-page").first
    window.set_viewport_size({"width": 1400, "height": 2400})
    for step, name, most in ("Search space", "builder", 830), ("Watch", "dashboard", 2000):
        page.get_by_role("tab", name=step).click()
        window.wait_for_timeout(4000)
        box = page.bounding_box()
        clip = _with_margins(box) | {"height": min(box["height"] + 4, most)}
        window.screenshot(path=IMAGES / f"{name}.png", clip=clip)
    window.set_viewport_size({"width": 1400, "height": 860})
    window.get_by_title("tuneviz studies").click()
    window.wait_for_timeout(4000)
    window.screenshot(path=IMAGES / "sidebar.png")


def _with_margins(box: dict[str, float]) -> dict[str, float]:
    return box | {"x": box["x"] - 8, "width": box["width"] + 12}


if __name__ == "__main__":
    for name in sys.argv[1:] or ("tutorial", "app"):
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["XDG_STATE_HOME"] = scratch  # so that a verdict counts against no other
            {"tutorial": tutorial, "app": app}[name](Path(scratch))
