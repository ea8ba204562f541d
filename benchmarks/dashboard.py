"""How quickly the app and the dashboard answer, in real JupyterLab and Chromium.

    python benchmarks/dashboard.py [opening] [latency] [updates] [huge]

Updates are timed beside Altair's own JupyterChart, on the same chart and the same rows.
"""

import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import tuneviz as tv
from tests.browser.lab import Lab, running_lab
from tests.views.recorder import Recorder, climbing
from tuneviz.study.process.run_record import driver_lock

SHOW_STUDY = "import tuneviz as tv\ntv.Study.open('study')"
POINTS = "document.querySelector('.tv-curves .vega-embed')?.vegaView?.data('points').length"
WARM_UP_SECONDS = 30
N_UPDATES = 7

PREPARE = """\
import altair as alt, attrs, tuneviz as tv
from tuneviz.views.curves import curves
from tuneviz.views.history import History
from tuneviz.widgets.live_chart import LiveChart
whole, count = History.of(tv.Study.open('study')), 20_000
def figure(**limit):
    global count
    count += 32
    return curves(attrs.evolve(whole, results=whole.results[:count]), **limit)
def whole_chart():
    # Rows as JSON text spare JupyterChart the validation of each one.
    every = figure(limit=10**6)
    rows = {name: table.to_json(orient='records') for name, table in every.tables.items()}
    chart = every.frame()
    chart.datasets = rows
    return chart
"""
CONTENDERS = {
    "JupyterChart, every point": (
        "alt.JupyterChart.enable_offline()\n"
        "chart = alt.JupyterChart(whole_chart(), embed_options={'renderer': 'canvas'})",
        "chart.chart = whole_chart()",
    ),
    "tuneviz, every point": ("chart = LiveChart(lambda: figure(limit=10**6))", "chart.refresh()"),
    "tuneviz, thinned as in the dashboard": ("chart = LiveChart(figure)", "chart.refresh()"),
}
TIME_UPDATE = """async code => {
    const { kernel } = jupyterapp.shell.currentWidget.sessionContext.session;
    const drawing = () => {
        const holder = document.querySelector('.vega-embed');
        return holder.dataset.version ?? holder.querySelector('canvas');
    };
    const before = drawing(), start = performance.now();
    kernel.requestExecute({ code, silent: true });
    while (!drawing() || drawing() === before) await new Promise(go => setTimeout(go, 2));
    await new Promise(requestAnimationFrame);
    return performance.now() - start;
}"""


def seconds_until(page, condition: str) -> float:
    start = time.perf_counter()
    page.page.wait_for_function(condition, polling=10)
    return time.perf_counter() - start


def opening(lab: Lab) -> None:
    for label in "first ever", "new kernel":
        page = lab.open("import tuneviz as tv\ntv.explore()")
        app = page.run(0)
        forms = seconds_until(page, "document.querySelector('.tv-code pre')")
        chart = forms + seconds_until(page, "document.querySelector('.tv-chart [data-version]')")
        print(f"App drawn ({label}): {forms:.2f} s; with its price chart: {chart:.2f} s")
        page.page.wait_for_timeout(WARM_UP_SECONDS * 1000)
        app.get_by_role("button", name="Start", exact=True).click()
        first_point = seconds_until(page, POINTS)
        print(f"  Start to first point, {WARM_UP_SECONDS} s later: {first_point:.2f} s")
        tv.Study.open(page.folder / "studies/trends-pbt").stop()
        page.close()


def latency(lab: Lab) -> None:
    page = lab.open(SHOW_STUDY)
    recorder = Recorder(page.folder / "study", climbing(method=tv.PBT(8), segments=100))
    recorder.record(200)
    # Holding the driver's lock is what makes a study count as running.
    with driver_lock(recorder.study.folder):
        page.run(0)
        seconds_until(page, f"{POINTS} === 200")
        delays = []
        for count in range(201, 221):
            page.page.wait_for_timeout(300 + 7 * (count - 200))
            recorder.record(1)
            delays.append(seconds_until(page, f"{POINTS} === {count}"))
    print(
        f"Stored to on screen: median {statistics.median(delays):.2f} s, worst {max(delays):.2f} s"
    )
    page.close()


def updates(lab: Lab) -> None:
    folder = lab.root / "twenty-thousand"
    Recorder(folder, climbing(method=tv.Random(32), segments=640)).record()
    times = {}
    for name, (create, update) in CONTENDERS.items():
        page = lab.open(f"{PREPARE}{create}\nchart")
        shutil.copytree(folder, page.folder / "study")
        page.run(0).locator("canvas").wait_for()
        page.page.wait_for_timeout(3000)
        times[name] = statistics.median(
            page.page.evaluate(TIME_UPDATE, update) for _ in range(N_UPDATES)
        )
        share = times[name] / next(iter(times.values()))
        print(f"Update at 20,000 points, {name}: {times[name]:.0f} ms ({share:.2f} of the first)")
        page.close()


def huge(lab: Lab) -> None:
    page = lab.open(SHOW_STUDY)
    Recorder(page.folder / "study", climbing(method=tv.PBT(100), segments=1000)).record()
    page.page.evaluate(
        """() => {
            window.sizes = [];
            const { kernel } = jupyterapp.shell.currentWidget.sessionContext.session;
            kernel.iopubMessage.connect((_, { content, buffers = [] }) => sizes.push(
                JSON.stringify(content).length + buffers.reduce((n, b) => n + b.byteLength, 0)
            ));
        }"""
    )
    page.run(0)
    seconds = seconds_until(page, POINTS)
    page.page.wait_for_timeout(3000)
    sizes = page.page.evaluate("sizes")
    print(
        f"100,000 results opened in a new kernel: {seconds:.2f} s; {sum(sizes) / 1e6:.1f} MB sent, "
        f"the largest message {max(sizes) / 1e6:.2f} MB"
    )
    page.close()


if __name__ == "__main__":
    parts = {part.__name__: part for part in (opening, latency, updates, huge)}
    with (
        tempfile.TemporaryDirectory() as scratch,
        running_lab(Path(scratch), shutil.which("chromium")) as lab,
    ):
        for name in sys.argv[1:] or parts:
            parts[name](lab)
