"""`tv.explore()`: from bars to a verdict, in one widget."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ipywidgets
import pandas as pd
import traitlets

from tuneviz.api import Experiment, Study
from tuneviz.errors import TunevizError
from tuneviz.study.process import prewarm
from tuneviz.study.spec.source import experiment_source
from tuneviz.study.storage.store import DATABASE
from tuneviz.widgets.builder import plan
from tuneviz.widgets.builder.code_card import CodeCard
from tuneviz.widgets.builder.data_step import DataStep
from tuneviz.widgets.builder.method_step import MethodStep
from tuneviz.widgets.builder.space_step import SpaceStep
from tuneviz.widgets.components import parts
from tuneviz.widgets.components.page import Page
from tuneviz.widgets.components.parts import (
    Note,
    button,
    column,
    make,
    replace_children,
    row,
    show_if,
)
from tuneviz.widgets.components.paths import from_here
from tuneviz.widgets.state.app_state import (
    COMPARE,
    DATA,
    METHOD,
    RESULTS,
    SPACE,
    STEPS,
    WATCH,
    AppState,
)
from tuneviz.widgets.state.live_study import LiveStudy, study_id
from tuneviz.widgets.state.sections import DEMO

if TYPE_CHECKING:
    from tuneviz.widgets.dashboard.dashboard import Dashboard

_FORMS = {DATA: DataStep, SPACE: SpaceStep, METHOD: MethodStep}


def explore(data: Any = None, folder: str | os.PathLike[str] | None = None) -> "App":
    """Build a search without code, watch it live, and steer it.

    The same call in the same notebook brings back its draft and its study, even after a restart.

    Args:
        data: Anything that `read_bars` takes; or an `Experiment`, a YAML file, a `Study` or a
            study's folder to start from.
        folder: Each study gets a new folder inside this one. By default it is `studies`, or the
            folder that holds the given study.

    Example: `tv.explore("EURUSD.csv")`
    """
    path = data.folder if isinstance(data, Study) else None
    if isinstance(data, str | os.PathLike):
        path = Path(os.path.expanduser(data))  # noqa: PTH111 (Path's raises for an unknown user)
    source: Experiment | Path
    usual = Path("studies")
    if path and os.path.isfile(path / DATABASE):  # noqa: PTH113 (Path's raises for a long name)
        source, call = path.resolve(), f"study {study_id(path)}"
        usual = from_here(Study.open(source).root.folder.parent)
    elif path and path.suffix.lower() in (".yaml", ".yml"):
        source, call = path, _spelled(Experiment.load(path))
    elif data is None:
        source, call = Experiment(**DEMO), "demo"
    else:
        source = data if isinstance(data, Experiment) else Experiment(data)
        call = _spelled(source)
    return App(AppState(source, usual if folder is None else Path(folder).expanduser(), call))


def _spelled(experiment: Experiment) -> str:
    data = experiment.data
    table = (data.shape, data.iloc[:1].to_csv()) if isinstance(data, pd.DataFrame) else ""
    return f"{experiment_source(experiment)}{table}"


class App(Page):
    """A view of one `AppState`. Each step is built when it is first opened."""

    def __init__(self, state: AppState) -> None:
        self.state = state
        self.dashboard: Dashboard | None = None
        self._live: LiveStudy | None = None
        self._was_running = False
        self._steps: dict[str, Any] = {}
        self._code_card: CodeCard | None = None
        self._holders = {name: column(classes="tv-hidden") for name in STEPS}
        self._forms = row(classes="tv-split")
        self._tabs = parts.tabs({name: column() for name in STEPS}, "tv-steps")
        self._plan, self._problem = make(ipywidgets.HTML, "tv-plan tv-grow"), Note()
        self._start = button("Start", self._press_start, "tv-primary tv-start")
        self._notice, self._study_bar = Note(classes="tv-grow"), column()
        self._bring_back = button("Bring back my draft", self._press_bring_back)
        self._notice_row = row(
            self._notice,
            self._bring_back,
            button("Dismiss", state.dismiss_notice),
            classes="tv-panel",
        )
        header = column(
            row(self._plan, self._start, classes="tv-top"),
            *(self._problem, self._tabs, self._study_bar),
            classes="tv-header",
        )
        others = [holder for name, holder in self._holders.items() if name not in _FORMS]
        super().__init__([header, self._notice_row, self._forms, *others])
        state.listeners.append(self._show_state)
        state.draft.listeners.append(self._show_draft)
        state.draft.on_reading = self._show_reading
        state.on_idle.append(self._look_at_disk)
        self._show_state()
        self._tabs.observe(
            lambda _: state.go_to(STEPS[self._tabs.selected_index or 0]), "selected_index"
        )
        self.observe(lambda _: self._follow(), "on_screen")
        self.answer_while_busy(self._tabs, self._study_bar)

    @property
    def experiment(self) -> Experiment:
        """What the forms describe. Setting it fills them in."""
        self.state.draft.follow_files()
        return self.state.experiment()

    @experiment.setter
    def experiment(self, experiment: Experiment) -> None:
        if not isinstance(experiment, Experiment):
            raise TunevizError(f"`experiment` must be a tv.Experiment, not {experiment!r}.")
        self.state.replace_draft(experiment)

    @property
    def study(self) -> Study | None:
        """The study under Watch and Results."""
        self.state.refresh()
        return self.state.live.study if self.state.live else None

    @property
    def folder(self) -> Path:
        """Where new studies go."""
        return self.state.draft.folder

    @property
    def step(self) -> str:
        return self.state.step

    @step.setter
    def step(self, name: str) -> None:
        if name not in STEPS:
            raise TunevizError(f"The steps are {', '.join(STEPS)}, not {name!r}.")
        self.state.go_to(name)

    def start(self) -> Study:
        """Start the experiment in a new folder, and watch it."""
        self.state.draft.follow_files()
        return self.state.start()

    def watch(self, study: Study) -> None:
        """Show the `study`, and fill the forms with its experiment."""
        self.state.open(study.folder)

    def _follow(self) -> None:
        self.state.follow(self, self.on_screen)
        self._warm_up()

    def _press_start(self) -> None:
        # A second click may already be on its way.
        if self.state.is_running:
            return
        self._start.disabled = True
        try:
            with self._problem.reporting():
                self.state.start()
        finally:
            self._show_start()

    def _press_bring_back(self) -> None:
        with self._problem.reporting():
            self.state.bring_back_draft()

    def _show_state(self) -> None:
        state = self.state
        if state.live is not self._live:
            self._replace_study(state.live)
        self._tabs.selected_index = STEPS.index(state.step)
        self._notice.say(state.notice)
        show_if(state.notice, self._notice_row)
        show_if(state.set_aside, self._bring_back)
        show_if(state.step in _FORMS, self._forms)
        show_if(state.step in (WATCH, RESULTS), self._study_bar)
        if not parts.is_shown(self._holders[state.step]):
            self.show_top()
        self._show_draft()
        for name, holder in self._holders.items():
            show_if(name == state.step, holder)

    def _show_draft(self) -> None:
        self._problem.say("")
        self._show_start()
        self._plan.value = plan.draft_html(self.state.draft, is_next=self._live is not None)
        self._show_step()
        self._warm_up()

    def _show_reading(self) -> None:
        self._plan.value = f"<b>Reading the bars…</b>{parts.ENDLESS_BAR}"

    def _show_start(self) -> None:
        self._was_running = is_running = self.state.is_running
        self._start.disabled = self.state.draft.experiment is None or is_running
        idle_label = "Start" if self._live is None else "Start a new study"
        self._start.description = "Running" if is_running else idle_label

    def _show_progress(self) -> None:
        if self.state.is_running != self._was_running:
            self._show_start()
        if self.step == RESULTS:
            self._show_step()

    def _replace_study(self, live: LiveStudy | None) -> None:
        self._live, self.dashboard, self.picture = live, None, ""
        for name in WATCH, RESULTS:
            self._steps.pop(name, None)
            replace_children(self._holders[name])
        replace_children(self._study_bar)
        if live:
            from tuneviz.widgets.dashboard.dashboard import Dashboard
            from tuneviz.widgets.dashboard.study_bar import StudyBar

            self.dashboard = Dashboard(self.state)
            self._holders[WATCH].children = [self.dashboard]
            self._study_bar.children = [StudyBar(self.state)]
            traitlets.dlink((self.dashboard, "picture"), (self, "picture"))
            live.listeners.append(self._show_progress)
            self.answer_while_busy(self._tabs, self._study_bar)

    def _show_step(self) -> None:
        name, holder = self.step, self._holders[self.step]
        if name in (WATCH, RESULTS) and self._live is None:
            if not holder.children:
                text = f"Press Start, or open an earlier study under {COMPARE}."
                holder.children = [Note(text, "tv-nothing")]
        elif name != WATCH:
            step = self._steps.get(name) or self._steps.setdefault(name, self._build_step(name))
            step.sync()
            holder.children = [step]
        if name in _FORMS:
            if self._code_card is None:
                self._code_card = CodeCard(self.state)
                forms = column(*(self._holders[each] for each in _FORMS), classes="tv-main")
                self._forms.children = [forms, self._code_card]
            self._code_card.sync()

    def _build_step(self, name: str) -> Any:
        if name in _FORMS:
            return _FORMS[name](self.state.draft)
        from tuneviz.widgets.builder.compare_step import CompareStep
        from tuneviz.widgets.builder.results import ResultsStep

        return (CompareStep if name == COMPARE else ResultsStep)(self.state)

    def _look_at_disk(self) -> None:
        if self.step in (COMPARE, RESULTS):
            self._show_step()
        if self.step == DATA:
            self._steps[DATA].list_files()
        if self.step in _FORMS and self._code_card:
            self._code_card.list_files()

    def _warm_up(self) -> None:
        """Have Ray and TensorFlow start while the person edits."""
        draft = self.state.draft
        if (
            self.on_screen
            and self.step in _FORMS
            and draft.experiment
            and not self.state.is_running
        ):
            resources = draft.resources()
            if resources.keys() <= {"workers"}:
                prewarm.warm_up(**resources)
