"""A real JupyterLab and a real Chromium, neither of which can reach beyond this machine."""

import itertools
import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import nbformat
from playwright.sync_api import expect, sync_playwright

TIMEOUT_MS = 90_000
EXTENSION = Path(__file__).parents[2] / "extension/built"
CHROMIUM_OFFLINE = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
]
LAB_OFFLINE = [
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.news_url=None",
    "--LabApp.extension_manager=readonly",
]


@contextmanager
def running_lab(folder, chromium_path):
    """Serve `folder`/notebooks, with settings of its own so that the user's are left alone."""
    root, runtime, token = folder / "notebooks", folder / "runtime", secrets.token_hex()
    root.mkdir(parents=True)
    # The extension as it is built in this checkout, and not as it was when that was installed.
    shutil.copytree(EXTENSION, folder / "checkout/labextensions/tuneviz-lab")
    environment = os.environ | {
        "JUPYTER_TOKEN": token,
        "JUPYTER_CONFIG_DIR": str(folder / "config"),
        "JUPYTER_DATA_DIR": str(folder / "data"),
        "JUPYTER_PATH": str(folder / "checkout"),
        "JUPYTER_RUNTIME_DIR": str(runtime),
        "JUPYTERLAB_SETTINGS_DIR": str(folder / "settings"),
        "JUPYTERLAB_WORKSPACES_DIR": str(folder / "workspaces"),
        "IPYTHONDIR": str(folder / "ipython"),
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]),  # noqa: PTH120
    }
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"]
    command += ["--port=0", "--expose-app-in-browser", *LAB_OFFLINE]
    command += ["--JupyterNotebookApp.expose_app_in_browser=True"]
    with (folder / "lab.log").open("w") as log, sync_playwright() as playwright:
        server = subprocess.Popen(command, cwd=root, env=environment, stdout=log, stderr=log)
        try:
            browser = playwright.chromium.launch(
                executable_path=chromium_path, args=CHROMIUM_OFFLINE
            )
            info = until(
                lambda: [t for f in runtime.glob("jpserver-*.json") if (t := f.read_text())]
            )
            expect.set_options(timeout=TIMEOUT_MS)
            yield Lab(root, json.loads(info[0])["url"], token, browser)
        finally:
            server.terminate()
            server.wait()


def until(condition, pause=time.sleep):
    deadline = time.monotonic() + TIMEOUT_MS / 1000
    while not (value := condition()):
        assert time.monotonic() < deadline, "The condition never came true."
        pause(0.05)
    return value


def enter(area, label, text):
    field = area.get_by_label(label, exact=True).locator("visible=true")
    field.fill(text)
    field.press("Enter")


def n_points(page, area):
    return page.vega(area.locator(".tv-curves"), "view.data('points').length")


class Lab:
    def __init__(self, root, url, token, browser):
        self.root, self.url, self.token = root, url, token
        # One context, so that pages share the cache of JupyterLab's scripts.
        self.context = browser.new_context(viewport={"width": 1400, "height": 1500})
        self.context.set_default_timeout(TIMEOUT_MS)
        self._numbers = itertools.count()

    def open(self, *cells, interface="lab"):
        """Open a new notebook, in a folder of its own, with these cells not yet run."""
        folder = self.root / f"n{next(self._numbers)}"
        folder.mkdir()
        notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, folder / "test.ipynb")
        return Notebook(self, folder / "test.ipynb", interface)


class Notebook:
    """`problems` collects console errors and requests to other hosts."""

    def __init__(self, lab, file, interface="lab"):
        self.file, self.folder, self.problems = file, file.parent, []
        self.page = page = lab.context.new_page()
        page.on("request", self._note_request)
        route = f"lab/workspaces/{secrets.token_hex(4)}/tree" if interface == "lab" else "notebooks"
        page.goto(f"{lab.url}{route}/{file.relative_to(lab.root)}?token={lab.token}")
        self.wait_for_kernel()
        # What Jupyter logs as it starts is its own affair.
        page.on("pageerror", lambda error: self.problems.append(f"{error}\n{error.stack}"))
        page.on("console", self._note_message)
        if interface == "lab":
            self.page.evaluate("jupyterapp.shell.collapseLeft()")

    def wait_for_kernel(self):
        self.page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status"
            " === 'idle'"
        )

    def command(self, name, **arguments):
        """Start one of JupyterLab's commands, without waiting for it."""
        self.page.evaluate("([n, a]) => { jupyterapp.commands.execute(n, a) }", [name, arguments])

    def run(self, cell):
        """Start a cell, and return its output area."""
        self.page.evaluate(
            "n => { jupyterapp.shell.currentWidget.content.activeCellIndex = n }", cell
        )
        self.command("notebook:run-cell")
        return self.output(cell)

    def output(self, cell):
        return self.page.locator(f'.jp-Cell[data-windowed-list-index="{cell}"] .jp-OutputArea')

    def ask(self, expression, setup=""):
        """Return the value of a Python expression in the kernel, by way of JSON."""
        reply = self.page.evaluate(
            """async ([code, value]) => {
                const { kernel } = jupyterapp.shell.currentWidget.sessionContext.session;
                const request = { code, silent: true, user_expressions: { value } };
                return (await kernel.requestExecute(request).done).content;
            }""",
            [setup, f"__import__('IPython').display.JSON([{expression}])"],
        )
        answer = reply["user_expressions"]["value"] if reply["status"] == "ok" else reply
        assert answer["status"] == "ok", "\n".join(answer["traceback"])
        return answer["data"]["application/json"][0]

    def until(self, condition):
        return until(condition, lambda seconds: self.page.wait_for_timeout(seconds * 1000))

    def vega(self, chart, expression):
        """Evaluate JavaScript on `view`, the Vega view inside a chart's element."""
        holder = chart.locator(".vega-embed")
        self.until(lambda: holder.evaluate("holder => Boolean(holder.vegaView)"))
        return holder.evaluate(f"({{ vegaView: view }}) => {expression}")

    def place(self, chart, x, y):
        """Where on the page the chart draws these values."""
        chart.scroll_into_view_if_needed()
        dx, dy = self.vega(
            chart,
            f"[view.origin()[0] + view.scale('x')({x}), view.origin()[1] + view.scale('y')({y})]",
        )
        corner, padding = chart.locator("canvas").bounding_box(), 5
        return corner["x"] + padding + dx, corner["y"] + padding + dy

    def is_in_view(self, element):
        """Whether the element can be clicked as it is, with no scrolling."""
        return element.evaluate(
            """element => {
                const { x, y, width, height } = element.getBoundingClientRect();
                return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
            }"""
        )

    def restart_kernel(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        self.wait_for_kernel()

    def save(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.context.save()")

    def close(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
        self.page.close()

    def _note_message(self, message):
        # JupyterLab's debugger complains if a busy kernel restarts before it has answered.
        if message.type == "error" and "debugger state" not in message.text:
            self.problems.append(f"{message.text} at {message.location['url']}")

    def _note_request(self, request):
        url = urlsplit(request.url)
        if url.scheme not in ("blob", "data") and url.hostname != "127.0.0.1":
            self.problems.append(f"outside request: {request.url}")
