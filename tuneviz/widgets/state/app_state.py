"""The app's one state: the draft, the study and the step. Every widget is a view of it."""

import re
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs

from tuneviz.api import Experiment, Study
from tuneviz.errors import TunevizError
from tuneviz.study.spec.definition import CODE_ROLES
from tuneviz.views.wording import subject_text
from tuneviz.widgets.components.paths import from_here, unused_path
from tuneviz.widgets.state import saved_draft
from tuneviz.widgets.state.draft import Draft
from tuneviz.widgets.state.live_study import LiveStudy, find_study, study_id
from tuneviz.widgets.state.state_file import StateFile

DATA, SPACE, METHOD, WATCH, COMPARE, RESULTS = STEPS = (
    "Data",
    "Search space",
    "Method",
    "Watch",
    "Compare",
    "Results",
)
POLL_SECONDS = 0.1
IDLE_POLL_SECONDS = 1.0


class AppState:
    """It is saved after each change, and follows the disk while some browser shows it.

    Args:
        source: What the app was opened on: an experiment, or the path of a study or a YAML file.
        folder: Each study gets a new folder inside this one.
        call: Tells this app's saved state from those of apps that were opened on something else.
    """

    def __init__(self, source: Experiment | Path, folder: Path, call: str) -> None:
        self.draft = Draft(folder)
        self.lock = self.draft.lock
        self.live: LiveStudy | None = None
        self.step = DATA
        self.notice = ""
        self.set_aside: dict[str, Any] | None = None
        """The draft that was last replaced as a whole, which can be brought back."""
        self.listeners: list[Callable[[], None]] = []
        """Told of a new study, step or notice. The draft and the study have their own."""
        self.on_idle: list[Callable[[], None]] = []
        """Called about once a second, to look at the disk."""
        self._file = StateFile(folder, call)
        self._is_edited = False
        self._pages: set[object] = set()
        self._poller: threading.Thread | None = None
        self._wake = threading.Event()

        origin = self._argument_origin = source.absolute() if isinstance(source, Path) else None
        self._argument = saved_draft.experiment_at(source) if isinstance(source, Path) else source
        if not self._restore():
            self.draft.load(self._argument, origin)
        if origin and origin.is_dir():
            self.live, self.step = LiveStudy(Study.open(origin)), WATCH
        self.draft.listeners.append(self._draft_changed)

    @property
    def is_running(self) -> bool:
        return self.live is not None and self.live.progress.status == "running"

    @property
    def is_polling(self) -> bool:
        return self._poller is not None

    def experiment(self) -> Experiment:
        """Return what the forms describe. If it came from a study, this loads that study's code."""
        draft = self.draft
        if draft.experiment is None:
            raise TunevizError("\n".join(dict.fromkeys(draft.problems.values())))
        origin = Study.open(draft.origin) if draft.origin and study_id(draft.origin) else None
        if origin and origin.experiment.code.keys() == draft.base.code.keys():
            code = origin.code()
            roles = {role: each for role, each in code.items() if role in CODE_ROLES}
            method = draft.experiment.method.with_code(code)
            return attrs.evolve(draft.experiment, method=method, **roles)
        if draft.lacks_code:
            raise TunevizError("The study that held this experiment's own code has gone.")
        return draft.experiment

    def next_folder(self, experiment: Experiment) -> Path:
        words = re.findall(r"\w+", subject_text(experiment).partition(".")[0])
        name = "-".join(word for word in words if word not in ("the", "your", "sample"))
        return unused_path(self.draft.folder / f"{name[:40] or 'study'}-{experiment.method.kind}")

    def go_to(self, step: str) -> None:
        with self.lock:
            if step != self.step:
                self.step = step
                self.refresh()
                self._changed()

    def start(self) -> Study:
        """Start the draft in a new folder, and watch it."""
        with self.lock:
            if self.draft.follow_files():
                raise TunevizError("The file of bars has just changed. Look it over, then start.")
            experiment = self.experiment()
            study = experiment.start(self.next_folder(experiment), **self.draft.resources())
            self.notice = ""
            self._show(study, WATCH)
            return study

    def open(self, path: Path) -> None:
        """Fill the forms from a YAML file or a study, and watch the study."""
        path = path.absolute()
        with self.lock:
            self.replace_draft(saved_draft.experiment_at(path), path)
            if path.is_dir():
                self._show(Study.open(path), WATCH)

    def replace_draft(self, experiment: Experiment, origin: Path | None = None) -> None:
        """Fill the forms, and set aside any work that they held."""
        with self.lock:
            before = saved_draft.to_data(self.draft, self._argument)
            is_lost = self._is_edited and experiment != self.draft.experiment
            self.draft.load(experiment, origin)
            self._is_edited = False
            if is_lost and not before["is_lost_with_kernel"]:
                self.set_aside = before
                self.notice = f"The forms now hold {origin.name if origin else 'a new experiment'}."
            self._changed()

    def search_again(self, settings: dict[str, Any], *, from_winner: bool = False) -> None:
        """Fill the forms with the study's experiment and these settings, and show them."""
        assert self.live
        with self.lock:
            experiment = saved_draft.experiment_at(folder := self.live.study.root.folder)
            narrower = attrs.evolve(experiment, settings={**experiment.settings, **settings})
            self.replace_draft(narrower, folder)
            if from_winner:
                self.draft.set("start", "start_from", str(from_here(self.live.study.folder)))
            self.go_to(DATA if from_winner else SPACE)

    def start_over(self) -> None:
        """Put the forms back as they were when the app was first opened."""
        self.replace_draft(self._argument, self._argument_origin)

    def bring_back_draft(self) -> None:
        with self.lock:
            if saved := self.set_aside:
                saved_draft.restore(self.draft, saved, self._argument)
                self.set_aside, self.notice = None, ""
                self._changed()

    def dismiss_notice(self) -> None:
        with self.lock:
            self.set_aside, self.notice = None, ""
            self._changed()

    def refresh(self) -> None:
        """Catch up with the study, wherever its folder has gone."""
        with self.lock:
            if not (live := self.live):
                return
            if (folder := find_study(live.study.folder, live.id)) == live.study.folder:
                live.refresh()
                self._wake.set()
                return
            name = live.study.folder.name
            if self.draft.origin == live.study.folder:
                self.draft.origin = folder
            self.notice = f"{name} is now {folder.name}." if folder else f"{name} has gone."
            self._show(Study.open(folder) if folder else None, self.step)

    def checked_study(self, live: LiveStudy) -> Study:
        """Return the study for a button to act on, unless another has taken its place."""
        if study_id(live.study.folder) != live.id:
            raise TunevizError(f"{live.study.folder.name} has been moved or deleted.")
        return live.study

    def follow(self, page: object, is_on_screen: bool) -> None:
        """Poll the disk for as long as any page is on a screen."""
        with self.lock:
            (self._pages.add if is_on_screen else self._pages.discard)(page)
            self._wake.set()
            if self._pages and self._poller is None:
                self._poller = threading.Thread(target=self._poll, name="tuneviz app", daemon=True)
                self._poller.start()

    def _poll(self) -> None:
        looked = 0.0
        while True:
            started = time.monotonic()
            with self.lock:
                if not self._pages:
                    self._poller = None
                    return
                try:
                    self.refresh()
                    if started - looked >= IDLE_POLL_SECONDS:
                        looked = started
                        self.draft.follow_files()
                        for look in self.on_idle:
                            look()
                except Exception as error:
                    self.notice = f"The app cannot read the study: {error}"
                    self._tell()
                self._wake.clear()
            pause = POLL_SECONDS if self.is_running else IDLE_POLL_SECONDS
            # However fast results come, most of the time is left to the workers.
            self._wake.wait(max(pause, 3 * (time.monotonic() - started)))

    def _show(self, study: Study | None, step: str) -> None:
        self.live, self.step = LiveStudy(study) if study else None, step
        self._changed()
        self._wake.set()

    def _draft_changed(self) -> None:
        self._is_edited = True
        self._save()

    def _changed(self) -> None:
        self._save()
        self._tell()

    def _tell(self) -> None:
        for listener in self.listeners:
            listener()

    def _save(self) -> None:
        live = self.live
        state = {
            "draft": saved_draft.to_data(self.draft, self._argument),
            "is_edited": self._is_edited,
            "set_aside": self.set_aside,
            "step": self.step,
            "study": live and {"folder": str(from_here(live.study.folder)), "id": live.id},
        }
        try:
            self._file.write(state)
        except TunevizError as error:
            # A study on a read-only disk can be looked at without any such warning.
            if self._is_edited:
                self.notice = f"Your draft will not outlive this kernel. {error}"
                self._tell()

    def _restore(self) -> bool:
        """Bring back what was saved, and return whether that has filled the forms."""
        if not (saved := self._file.read()):
            return False
        try:
            if study := saved["study"]:
                folder = find_study(Path(study["folder"]), study["id"])
                self.live = LiveStudy(Study.open(folder)) if folder else None
            self.step = saved["step"] if saved["step"] in STEPS else DATA
            saved_draft.restore(self.draft, saved["draft"], self._argument)
            self._is_edited, self.set_aside = saved["is_edited"], saved["set_aside"]
        except Exception as error:  # Whatever the file holds, the app must open.
            self.draft = Draft(self.draft.folder)
            self.lock = self.draft.lock
            self.notice = f"Your last draft cannot be brought back. {error}"
            return False
        if self.set_aside:
            self.notice = "An earlier draft was set aside."
        return True
