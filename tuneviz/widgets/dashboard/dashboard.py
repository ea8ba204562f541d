"""A study, live."""

import base64
import html

import ipywidgets
import pandas as pd
import traitlets

from tuneviz.errors import TunevizError
from tuneviz.search.events import SegmentId
from tuneviz.widgets.components.page import Page
from tuneviz.widgets.components.parts import Note, column, make
from tuneviz.widgets.dashboard import status
from tuneviz.widgets.dashboard.behaviour_card import BehaviourCard
from tuneviz.widgets.dashboard.front_card import FrontCard
from tuneviz.widgets.dashboard.narrowing import narrowed
from tuneviz.widgets.dashboard.steering import TrialControls
from tuneviz.widgets.dashboard.study_views import StudyViews
from tuneviz.widgets.state.app_state import AppState


class Dashboard(Page):
    """The figures, charts and tables of the state's study."""

    trial = traitlets.Int(None, allow_none=True)
    """The selected trial; set it to select one."""
    status = traitlets.Unicode()

    def __init__(self, state: AppState) -> None:
        assert state.live
        self._state, self._live, self.study = state, state.live, state.live.study
        self._figures = make(ipywidgets.HTML)
        self._trouble, self._notices = Note(), Note()
        self._controls = TrialControls(
            lambda: state.checked_study(self._live), self._search_again, self._steered
        )
        self.behaviour = BehaviourCard(self.study)
        middle = [self.behaviour]
        if self.study.experiment.space.n_objectives > 1:
            middle.insert(0, front := FrontCard(state))
            traitlets.link((self, "trial"), (front.chart, "trial"))
        self.views = StudyViews(self._live.history, middle)
        super().__init__(
            [column(self._trouble, self._figures, self._notices), self.views, self._controls]
        )
        self.add_class("tv-dashboard")
        traitlets.link((self, "trial"), (self.views, "trial"))
        self.observe(lambda _: self._show_selection(), "trial")
        self.observe(lambda _: state.follow(self, self.on_screen), "on_screen")
        self.views.parallel.observe(lambda _: self._show_selection(), "brushes")
        self.views.curves.observe(lambda _: self._show_picture(), "picture")
        self._live.listeners.append(self._show)
        self._show()
        self.answer_while_busy(self)

    @property
    def selection(self) -> pd.DataFrame:
        """The results inside the brushes, or else those of the selected trial."""
        self.refresh()
        if self.views.parallel.brushes:
            return self.views.brushed()
        history = self._live.history
        return history.results[history.nodes.trial == self.trial]

    def refresh(self) -> None:
        """Show whatever the study has stored since the last time."""
        self._state.refresh()

    def close(self) -> None:
        with self._state.lock:
            if self._show in self._live.listeners:
                self._live.listeners.remove(self._show)
            super().close()

    def _steered(self) -> None:
        self.refresh()
        self.answer_while_busy(self)

    def _show(self) -> None:
        progress, history = self._live.progress, self._live.history
        if history is not self.views.history:
            self.views.show(history)
        self._figures.value = status.figures_html(progress, history, self.study.experiment)
        error = progress.error or ""
        # The table of failures has the traceback.
        self._trouble.warn(error.partition("\n")[0] if progress.segments_failed else error)
        self._notices.say("\n".join(progress.notices[-3:]))
        self._show_selection()
        if progress.status != self.status:
            self._show_picture()
            self.status = progress.status

    def _show_selection(self) -> None:
        with self._state.lock:
            history = self._live.history
            n_brushed = self.views.brushed().trial.nunique() if self.views.parallel.brushes else 0
            self._controls.show(history, self.trial, n_brushed)
            if not self.study.experiment.problem.has_verdict:
                return
            if self._live.progress.chosen and history.winner and history.winner.trial == self.trial:
                self.behaviour.show(history.winner, is_chosen=True)
            else:
                best = history.ranking[history.ranking.trial == self.trial].dropna(subset="score")
                ids = (SegmentId(row.trial, row.segment) for row in best.itertuples())
                self.behaviour.show(next(ids, None))

    def _show_picture(self) -> None:
        if png := self.views.curves.picture:
            caption = html.escape(f"{self.study.folder.name}. {self._live.progress}")
            self.picture = (
                f'<p>{caption}</p><img alt="The learning curves when this notebook was saved" '
                f'src="data:image/png;base64,{base64.b64encode(png).decode()}" width="720">'
            )

    def _search_again(self) -> None:
        rows = self.selection.dropna(subset="score")
        if rows.empty:
            raise TunevizError("The selection has no score yet; pick a trial that has one.")
        if not self.views.parallel.brushes:
            rows = rows.nlargest(1, "score")
        self._state.search_again(narrowed(self.study.experiment.space, rows))
