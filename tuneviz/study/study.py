"""A study: a folder, and the means to watch and steer the driver that fills it."""

import os
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tuneviz.errors import TunevizError
from tuneviz.search import events, lineage
from tuneviz.search.events import Result, Segment, SegmentId
from tuneviz.search.methods import Replay
from tuneviz.study import folder as layout
from tuneviz.study import launch, own_code
from tuneviz.study.checkpoints import Checkpoints, unpack
from tuneviz.study.experiment import Experiment
from tuneviz.study.progress import Progress, read_progress
from tuneviz.study.run_record import current_run, read_run
from tuneviz.study.sizing import Resources
from tuneviz.study.steering import steer
from tuneviz.study.store import Store

if TYPE_CHECKING:
    import pandas as pd

    from tuneviz.agents.job import State

Folder = str | os.PathLike[str]


class Study:
    """Get one from `Experiment.start` or `Study.open`. In a notebook it shows its dashboard.

    It holds nothing open, so any thread can use it, and losing it does not affect the search.
    """

    def __init__(self, folder: Folder) -> None:
        self.folder = Path(folder).expanduser().resolve()
        with Store(self.folder) as store:
            store.check_version()
            self.experiment = layout.stored_experiment(store)

    @classmethod
    def open(cls, folder: Folder) -> "Study":
        """Attach to a study, running or not. This runs none of its code."""
        return cls(folder)

    @classmethod
    def start(cls, experiment: Experiment, folder: Folder, **resources: Any) -> "Study":
        """Start searching in the background, in a new or empty folder, and return at once.

        Args:
            workers: Segments to run at a time. By default, what the machine or cluster holds.
            gpus_per_worker: 0, or a share of one GPU. By default workers share the GPUs found.
            address: A Ray cluster to join, as HOST:PORT or "auto". By default Ray starts here.
            segment_timeout: Seconds after which a segment counts as hung, and fails.
        """
        request, path = Resources.of(resources), Path(folder).expanduser().resolve()
        layout.check_vacant(path)
        bars = experiment.load_bars()
        experiment.job(bars)
        code = own_code.pickled_code(experiment)
        about_code = {
            "has_match": hasattr(experiment.trainer, "match"),
            "origin": _module("study.export_origin").origin_of(experiment),
        }
        layout.create(path, experiment, bars, code, about_code)
        with Store(path) as store:
            launch.launch(store, request)
        return cls(path)

    # Running

    @property
    def status(self) -> str:
        """'running', 'stopped', 'finished' or 'failed'."""
        with Store(self.folder) as store:
            return current_run(store).status

    @property
    def pid(self) -> int | None:
        """The driver's process id, while it runs."""
        with Store(self.folder) as store:
            return current_run(store).pid

    def progress(self) -> Progress:
        with Store(self.folder) as store:
            return read_progress(store)

    def wait(self, timeout: float | None = None) -> "Study":
        """Return when the study ends, or after `timeout` seconds; `status` tells which."""
        launch.wait(self.folder, timeout)
        return self

    def stop(self, wait: bool = True) -> None:
        """End the driver. Segments in flight run again when the study resumes."""
        launch.stop(self.folder, wait_for_it=wait)

    def resume(self, *, trust: bool = False, **resources: Any) -> "Study":
        """Carry on, with the resources of `start` as they were last time unless given.

        A study that holds someone else's code needs `trust=True`.
        """
        with Store(self.folder) as store:
            own_code.check_trust(store, trust)
            request = launch.resources_to_resume(store, resources)
            if not launch.is_complete(store):
                layout.bars_file(store)
                launch.launch(store, request)
        return self

    # Reading

    def results(self, after: int = 0) -> "pd.DataFrame":
        """A row for each finished segment; with the last index as `after`, only newer ones."""
        from tuneviz.study.tables import results_table

        with Store(self.folder) as store:
            return results_table(store, self.experiment.space, after)

    def mutations(self, after: int = 0) -> "pd.DataFrame":
        """A row for each setting that the search or the user changed."""
        from tuneviz.study.tables import mutations_table

        with Store(self.folder) as store:
            return mutations_table(store, after)

    def segments(self) -> dict[SegmentId, Segment]:
        """Every segment that has been decided on, finished or not."""
        with Store(self.folder) as store:
            return {segment.id: segment for segment in store.events("segment")}

    def outcomes(self) -> dict[SegmentId, Result]:
        with Store(self.folder) as store:
            return {result.id: result for result in store.events("result")}

    def bars(self) -> "pd.DataFrame | None":
        """The study's own copy of all its bars and features; None if it has no bars."""
        with Store(self.folder) as store:
            return layout.stored_bars(store)

    def winner(self, trial: int | None = None) -> SegmentId:
        """The segment with the best score so far, in the study or in one trial."""
        with Store(self.folder) as store:
            if id := store.best(None if trial is None else int(trial)):
                return id
        raise TunevizError(f"{'The study' if trial is None else f'Trial {trial}'} has no score.")

    def state(self, id: tuple[int, int]) -> "State":
        """The arrays that a segment ended with, if they are among those kept."""
        with Store(self.folder) as store:
            return unpack(Checkpoints(store).require(SegmentId(*map(int, id))))

    def code(self, *, trust: bool = False) -> dict[str, Any]:
        """Load the user's own code, by the name of its argument to `Experiment`."""
        with Store(self.folder) as store:
            own_code.check_trust(store, trust)
            return own_code.load_code(store.code())

    def add_record(self, kind: str, record: Any) -> None:
        """Append plain data, such as the fact that the test period was looked at."""
        with Store(self.folder) as store:
            store.add_record(kind, record)

    def records(self, kind: str) -> list[Any]:
        with Store(self.folder) as store:
            return store.records(kind)

    # Steering

    def stop_trial(self, trial: int) -> None:
        self._steer(events.StopTrial(trial))

    def clone(self, trial: int, edits: dict[str, Any] | None = None) -> None:
        """Start a new trial from this one's latest weights, with some settings changed."""
        self._steer(events.CloneTrial(trial, edits or {}))

    def edit(self, trial: int, edits: dict[str, Any]) -> None:
        """Change settings from the trial's next segment on."""
        self._steer(events.EditTrial(trial, edits))

    def add_budget(self, steps: int = 0, trials: int = 0) -> None:
        """Give each trial more steps, or the study more trials. A finished study carries on."""
        self._steer(events.AddBudget(steps, trials))

    # What came of it

    def schedule(self, trial: int | None = None) -> "pd.DataFrame":
        """The winner's settings along its ancestry, a row for each segment."""
        winner = self.winner(trial)
        return lineage.schedule_table(self.segments(), winner, self.experiment.space)

    def replay(self, seeds: int = 5, **resources: Any) -> "Study":
        """Train the winner's schedule afresh on new seeds, as a study in a subfolder."""
        winner = self.winner()
        method = Replay(schedules=[lineage.schedule(self.segments(), winner)], seeds=seeds)
        name = f"replay-{winner.trial}-{winner.segment}-x{method.seeds}"
        return self.child(name, method=method, **resources)

    def summary(self) -> "pd.DataFrame":
        """A row for each grid cell: the interquartile mean over its repeats, with an interval."""
        return _module("search.summary").summarise(
            self.results(), list(self.experiment.space.searched)
        )

    def child(self, name: str, *, trust: bool = False, **changes: Any) -> "Study":
        """Run a study of the same bars and code in a subfolder, or carry on the one there.

        `changes` are to the experiment, such as `method`, or to the resources.
        """
        return _module("study.children").child(self, name, trust, changes)

    def verdict(self, **options: Any) -> Any:
        """Unseal the test period, and say whether the winner has an edge."""
        return _module("study.verdict").verdict(self, **options)

    def walk_forward(self, **options: Any) -> Any:
        """Retrain the winner's schedule on successive periods, and score each on the next."""
        return _module("study.verdict").walk_forward(self, **options)

    def best(self, trial: int | None = None, *, trust: bool = False) -> Any:
        """The winning agent, or the best that one trial has had."""
        return _module("study.winner").best_agent(self, trial=trial, trust=trust)

    def report(self, path: Folder, **options: Any) -> Any:
        """Write a report as one HTML file. `verdict=False` keeps the test period sealed."""
        return _module("study.report").write_report(self, path, **options)

    def export(self, path: Folder, **options: Any) -> Any:
        """Write the experiment (.py, .ipynb, .yaml) or results (.csv, .parquet, .tensorboard)."""
        return _module("study.export").export_study(self, path, **options)

    @property
    def charts(self) -> Any:
        return _module("views.charts").Charts(self)

    def __repr__(self) -> str:
        return f"Study({str(self.folder)!r})"

    def _ipython_display_(self) -> None:
        _module("widgets.dashboard").Dashboard(self)._ipython_display_()

    def _steer(self, command: events.Command) -> None:
        with Store(self.folder) as store:
            if read_run(store).status == "finished":
                own_code.check_trust(store, trust=False)
            steer(store, self.experiment, command)
            restarts = read_run(store).status == "finished" and store.unanswered()
        if restarts:
            self.wait().resume()


def _module(name: str) -> Any:
    """Import on first use what is heavy, or built on `Study` itself."""
    return import_module(f"tuneviz.{name}")
