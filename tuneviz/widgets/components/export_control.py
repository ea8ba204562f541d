"""Saving an experiment or a study as a file."""

import shlex
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

import ipywidgets

from tuneviz.widgets.components.parts import Note, button, make, plain, row
from tuneviz.widgets.components.paths import unused_path

WINNER_SCRIPT = "winner.py"
EXPERIMENT_FORMATS = {
    "Script (.py)": "tune.py",
    "Notebook (.ipynb)": "tune.ipynb",
    "YAML (.yaml)": "tune.yaml",
}
STUDY_FORMATS = EXPERIMENT_FORMATS | {
    "Results (.csv)": "results.csv",
    "Results (.parquet)": "results.parquet",
    "TensorBoard logs": "logs.tensorboard",
    "Script that retrains the winner": WINNER_SCRIPT,
}


class ExportControl(ipywidgets.Box):
    """Writes beside the notebook, under a name that is not yet taken."""

    def __init__(self, export: Callable[..., object], formats: Mapping[str, str]) -> None:
        self._export = export
        self._format = make(
            ipywidgets.Dropdown, "tv-format", description="Save as", options=list(formats.items())
        )
        self._note = Note()
        controls = row(self._format, button("Export", self._save))
        super().__init__([controls, self._note], **plain(ipywidgets.Box, "tv-column"))

    def _save(self) -> None:
        with self._note.reporting():
            path = unused_path(Path(self._format.value))
            self._export(path, **{"winner": True} if self._format.value == WINNER_SCRIPT else {})
            self._note.offer(path, "Saved", _how_to_run(path))


def _how_to_run(path: Path) -> str:
    # The README's install leaves its Python off the terminal's path.
    start = {
        ".py": [sys.executable],
        ".yaml": [str(Path(sys.executable).with_name("tuneviz")), "run"],
    }
    if path.suffix not in start:
        return ""
    words = [*start[path.suffix], str(path), f"studies/{path.stem}"]
    command = subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)
    return f"Run it from a terminal in the notebook's folder: `{command}`"
