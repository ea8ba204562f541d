"""The study that the app shows, as it last read it."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tuneviz.api import Study
from tuneviz.errors import TunevizError
from tuneviz.study.storage.store import DATABASE, Store


class LiveStudy:
    """Every view draws from its `progress` and `history`, so no two can disagree."""

    def __init__(self, study: Study) -> None:
        # Altair takes a second to import, which an app with no study need not wait for.
        from tuneviz.views.history import History

        self.study, self.id = study, study_id(study.folder)
        self.listeners: list[Callable[[], None]] = []
        self.history = History.of(study)
        self.progress = self.history.progress or study.progress()

    def refresh(self) -> None:
        """Read whatever the study has stored since the last time, and tell the listeners."""
        progress, before = self.study.progress(), self.progress
        if progress == before:
            return
        drawn = "segments_done", "status", "live_trials", "stopped_trials", "chosen"
        if any(getattr(progress, name) != getattr(before, name) for name in drawn):
            self.history = self.history.of(self.study, self.history)
        self.progress = progress
        for listener in list(self.listeners):
            listener()


def study_id(folder: Path) -> str | None:
    """Return what tells the study here from any other that has had the folder's name."""
    with suppress(TunevizError), Store(folder.absolute()) as store:
        return store.metadata("id", "")
    return None


def find_study(folder: Path, id: str | None) -> Path | None:
    """Return where the study is now: in its folder, or renamed to one beside it."""
    if study_id(folder) == id:
        return folder
    beside = (file.parent for file in sorted(folder.parent.glob(f"*/{DATABASE}")))
    return next((each for each in beside if study_id(each) == id), None)
