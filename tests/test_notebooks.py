"""The notebooks run from top to bottom in an empty folder, and their studies finish."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import tuneviz as tv

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted(
    file for folder in ("notebooks", "tuneviz") for file in (ROOT / folder).glob("*.ipynb")
)


@pytest.mark.parametrize("file", NOTEBOOKS, ids=lambda file: file.stem)
def test_a_notebook_runs(file, tmp_path):
    notebook = nbformat.read(file, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    (folder := tmp_path / "empty").mkdir()
    try:
        NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute()
    finally:
        nbformat.write(notebook, tmp_path / file.name)
        studies = [tv.Study.open(each.parent) for each in folder.rglob("study.db")]
        for study in studies:
            study.stop()
    for progress in (study.progress() for study in studies):
        assert (progress.status, progress.segments_failed) == ("finished", 0)
