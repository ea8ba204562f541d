"""`study.charts`: every view of the dashboard as a plain Altair chart."""

import altair as alt

from tuneviz.views import effects, standings
from tuneviz.views.curves import curves
from tuneviz.views.family import family
from tuneviz.views.front import front
from tuneviz.views.history import History, StudyLike
from tuneviz.views.parallel import parallel
from tuneviz.views.schedules import schedules


class Charts:
    """Each method draws the study as it is now. Restyle or save the chart like any other."""

    def __init__(self, study: StudyLike) -> None:
        self._study = study

    def curves(self, metric: str = "score") -> alt.LayerChart:
        """Each trial's score, or another column of `study.results()`, against steps."""
        return curves(History.of(self._study), metric).chart()

    def family(self) -> alt.LayerChart:
        """Who copied whom, with the winner's ancestry lit."""
        return family(History.of(self._study)).chart()

    def front(self) -> alt.TopLevelMixin:
        """The results of a search with several metrics, with its Pareto front."""
        return front(History.of(self._study)).chart()

    def schedules(self) -> alt.ConcatChart:
        """Each setting against steps, with the winner's schedule."""
        return schedules(History.of(self._study)).chart()

    def feed(self) -> alt.LayerChart:
        """The latest mutations, in words."""
        return standings.feed(History.of(self._study)).chart()

    def parallel(self) -> alt.LayerChart:
        """Parallel coordinates. Drag along an axis to brush."""
        return parallel(History.of(self._study)).chart()

    def scatter(self) -> alt.ConcatChart:
        """The score against each setting."""
        return effects.scatter(History.of(self._study)).chart()

    def importance(self) -> alt.LayerChart:
        """How much each setting tells the best results from the rest."""
        return effects.importance(History.of(self._study)).chart()

    def leaderboard(self) -> alt.LayerChart:
        """The leading trials' best scores."""
        return standings.leaderboard(History.of(self._study)).chart()
