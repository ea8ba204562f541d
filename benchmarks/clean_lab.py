"""JupyterLab from another environment, in a real browser: shared by install.py and binder.py."""

import json
import os
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

from tests.browser.lab import CHROMIUM_OFFLINE, until

CHECKOUT = Path(__file__).resolve().parents[1]
TIMEOUT_MS = 600_000
BUILD_TOOLS = {"node", "nodejs", "npm", "npx", "cc", "gcc", "c++", "g++", "clang", "cargo"}


def bare_environment(venv: Path, home: Path | None = None) -> dict[str, str]:
    """Return variables whose PATH has the environment and the system, less Node and compilers."""
    if not (tools := venv.parent / "tools").exists():
        tools.mkdir(parents=True)
        for program in Path("/usr/bin").iterdir():
            if program.name not in BUILD_TOOLS:
                (tools / program.name).symlink_to(program)
    variables = {n: v for n, v in os.environ.items() if not n.startswith(("PYTHON", "JUPYTER"))}
    variables |= {"PATH": f"{venv / 'bin'}:{tools}", "VIRTUAL_ENV": str(venv)}
    assert not shutil.which("node", path=variables["PATH"])
    return variables | ({"HOME": str(home)} if home else {})


@contextmanager
def lab_page(command: list[str], folder: Path, variables: dict[str, str]) -> Generator[Page]:
    """Start the server, and yield the page that it opens on."""
    token = secrets.token_hex()
    command = [*command, "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"]
    command += ["--expose-app-in-browser", "--log-level=WARN"]
    with tempfile.TemporaryDirectory() as runtime, sync_playwright() as playwright:
        variables = variables | {"JUPYTER_TOKEN": token, "JUPYTER_RUNTIME_DIR": runtime}
        server = subprocess.Popen(command, cwd=folder, env=variables)
        try:
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=CHROMIUM_OFFLINE
            )
            files = lambda: Path(runtime).glob("jpserver-*.json")  # noqa: E731
            (info,) = until(lambda: [text for file in files() if (text := file.read_text())])
            page = browser.new_page(viewport={"width": 1400, "height": 2400})
            page.set_default_timeout(TIMEOUT_MS)
            expect.set_options(timeout=TIMEOUT_MS)
            page.goto(f"{json.loads(info)['url']}?token={token}")
            page.wait_for_function(
                "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status"
                " === 'idle'"
            )
            yield page
        finally:
            server.terminate()
            server.wait()


def run_all(page: Page) -> None:
    page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
