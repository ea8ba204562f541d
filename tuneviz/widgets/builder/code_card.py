"""The draft as Python, and the files that it can go to or come from."""

from pathlib import Path

import ipywidgets

from tuneviz.widgets.builder import plan
from tuneviz.widgets.builder.nearby_files import experiment_files
from tuneviz.widgets.components.export_control import EXPERIMENT_FORMATS, ExportControl
from tuneviz.widgets.components.parts import (
    Note,
    button,
    heading,
    make,
    plain,
    row,
    set_class,
    show_if,
)
from tuneviz.widgets.state.app_state import AppState


class CodeCard(ipywidgets.Box):
    def __init__(self, state: AppState) -> None:
        self._state, self._note = state, Note()
        self._code = make(ipywidgets.HTML, "tv-code")
        self._files = make(ipywidgets.Dropdown, "tv-format", description="Fill from")
        self._opener = row(self._files, button("Open file", self._open))
        title = row(heading("The same in Python"), button("Start over", state.start_over))
        export = ExportControl(self._export, EXPERIMENT_FORMATS)
        super().__init__(
            [title, self._code, export, self._opener, self._note],
            **plain(ipywidgets.Box, "tv-column tv-card tv-side tv-aside"),
        )
        self.list_files()

    def sync(self) -> None:
        draft = self._state.draft
        set_class(self._code, "tv-stale", draft.experiment is None)
        if experiment := draft.experiment:
            folder = self._state.next_folder(experiment)
            self._code.value = plan.code_html(experiment, draft.resources(), folder)

    def list_files(self) -> None:
        if (files := tuple(experiment_files())) != self._files.options:
            chosen, self._files.options = self._files.value, files
            self._files.value = chosen if chosen in files else next(iter(files), None)
        show_if(files, self._opener)

    def _export(self, path: Path) -> None:
        self._state.experiment().export(path, workers=self._state.draft.resources().get("workers"))

    def _open(self) -> None:
        with self._note.reporting():
            self._state.open(Path(self._files.value))
