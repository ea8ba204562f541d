"""Install the last commit as a user would, with no Node or compiler, and use it in a browser.

    python benchmarks/install.py FOLDER [--python 3.14] [--source wheel git]

It needs uv, git and Chromium. Environments in FOLDER are used again, with tuneviz installed
afresh; `--only install` and `--only run` separate the step that needs a network from the rest.
"""

import argparse
import itertools
import shutil
import subprocess
import tempfile
from pathlib import Path

from clean_lab import CHECKOUT, bare_environment, lab_page, run_all
from playwright.sync_api import expect


def install(venv: Path, python: str, source: str) -> None:
    uv, variables = shutil.which("uv") or "uv", bare_environment(venv)
    subprocess.run([uv, "venv", "-q", "--allow-existing", "--python", python, venv], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        package = f"git+{CHECKOUT.as_uri()}"
        if source == "wheel":
            subprocess.run(["git", "clone", "-q", CHECKOUT, scratch], check=True)
            # It builds the wheel from a source distribution, which checks that too.
            subprocess.run([uv, "build", "-q"], cwd=scratch, env=variables, check=True)
            package = str(next(Path(scratch).glob("dist/*.whl")))
        command = [uv, "pip", "install", "-q", "--reinstall-package", "tuneviz-rl", package]
        subprocess.run(command, cwd=venv, env=variables, check=True)


def use(venv: Path) -> str:
    """Run the quick start, and return what the extension's sidebar then says of its study."""
    with tempfile.TemporaryDirectory() as home:
        variables = bare_environment(venv, Path(home))
        with lab_page([str(venv / "bin/tuneviz"), "lab"], Path(home), variables) as page:
            run_all(page)
            page.locator(".tv-start").click()
            page.get_by_title("tuneviz studies").click()
            row = page.locator(".tvlab-sidebar li")
            expect(row.filter(has_text="Best").or_(row.get_by_role("alert"))).to_be_visible()
            expect(row).not_to_have_attribute("data-status", "running")
            assert row.get_attribute("data-status") == "finished", row.inner_text()
            expect(page.locator(".tv-state")).to_have_text("Finished")
            page.screenshot(path=venv.with_name(f"{venv.name}.png"))
            return ", ".join(filter(None, row.inner_text().splitlines()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--python", nargs="+", default=["3.14"])
    parser.add_argument("--source", nargs="+", default=["wheel", "git"], choices=["wheel", "git"])
    parser.add_argument("--only", choices=["install", "run"])
    options = parser.parse_args()
    for python, source in itertools.product(options.python, options.source):
        venv = options.folder.resolve() / f"{source}-{python}"
        if options.only != "run":
            install(venv, python, source)
        print(
            f"Python {python}, {source}:", "installed" if options.only == "install" else use(venv)
        )


if __name__ == "__main__":
    main()
