"""Carrying a study's winner on to new bars."""

from pathlib import Path

import ipywidgets

from tuneviz.api import Study
from tuneviz.study.analysis.refit import refit_experiment
from tuneviz.study.controller import CHILDREN
from tuneviz.study.storage.store import DATABASE
from tuneviz.widgets.components.parts import Note, button, heading, make, plain, row, show_if
from tuneviz.widgets.components.paths import unused_path
from tuneviz.widgets.state.app_state import AppState


class RefitCard(ipywidgets.Box):
    def __init__(self, state: AppState) -> None:
        assert state.live
        self._state, self._live = state, state.live
        self._note, self._status = Note(), Note(classes="tv-grow")
        self._data = make(
            ipywidgets.Text,
            "tv-wide",
            description="Newer bars",
            placeholder="a path, if you have any",
        )
        self._save = button("Save the refitted agent", self._save_agent)
        again = button("Search again from this winner", self._search_again)
        title = heading(
            "Carry it on to new bars",
            "A refit trains the winner's recipe with no bars held out, so get the verdict first.",
        )
        super().__init__(
            [
                title,
                row(self._data, button("Refit", self._start), again),
                row(self._status, self._save),
                self._note,
            ],
            **plain(ipywidgets.Box, "tv-column tv-card tv-refit"),
        )
        self._refit = _latest_refit(self._live.study)
        self.refresh()

    def refresh(self) -> None:
        progress = self._refit.progress() if self._refit else None
        show_if(progress and progress.status == "finished", self._save)
        if progress and progress.error:
            self._status.warn(progress.error)
        elif progress:
            # Its score is on bars that it has trained on, and would only mislead.
            share = progress.steps_done / max(progress.steps_planned, 1)
            done = f", {share:.0%} done" if progress.status != "finished" else ""
            self._status.say(f"The refit: {progress.phase.lower()}{done}.")

    def _start(self) -> None:
        with self._note.reporting():
            study = self._state.checked_study(self._live)
            self._refit = study.refit(self._data.value.strip() or None)
            self.refresh()

    def _save_agent(self) -> None:
        assert self._refit
        with self._note.reporting():
            agent = self._refit.best()
            folder = agent.save(unused_path(Path(f"{self._live.study.folder.name}-refit")))
            self._note.offer(folder, "Saved in", f"It has seen the bars up to {agent.seen[1]}.")

    def _search_again(self) -> None:
        with self._note.reporting():
            self._state.search_again({}, from_winner=True)


def _latest_refit(study: Study) -> Study | None:
    """Return the newest refit of the present winner."""
    if not (files := list(study.folder.glob(f"{CHILDREN}/refit-*/{DATABASE}"))):
        return None
    recipe = refit_experiment(study).method
    refits = (Study.open(f.parent) for f in sorted(files, key=lambda f: -f.stat().st_mtime))
    return next((each for each in refits if each.experiment.method == recipe), None)
