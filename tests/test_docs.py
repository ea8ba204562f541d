"""Each page's Python blocks run as written, in order, in an empty folder."""

import re
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

import tuneviz as tv

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(<!-- not run -->\n)?^( *)```python\n(.*?)^\2```", re.MULTILINE | re.DOTALL)


def code_of(page):
    """Return the blocks that run, each on its own line number, so that tracebacks point right."""
    text, code = page.read_text(encoding="utf-8"), ""
    for block in BLOCK.finditer(text):
        compile(source := dedent(block[3]), page, "exec")
        if not block[1]:
            code += "\n" * (text.count("\n", 0, block.start(3)) - code.count("\n")) + source
    return code


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_code_runs(page, tmp_path):
    (script := tmp_path / "page.py").write_text(code_of(page), encoding="utf-8")
    (folder := tmp_path / "empty").mkdir()
    try:
        subprocess.run([sys.executable, script], cwd=folder, check=True)
    finally:
        studies = [tv.Study.open(each.parent) for each in folder.rglob("study.db")]
        for study in studies:
            study.stop()
    assert [error for study in studies if (error := study.progress().error)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
