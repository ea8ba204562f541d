"""A study: a folder, and the means to watch and steer the driver that fills it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import attrs

from tuneviz.errors import TunevizError
from tuneviz.search import events, lineage
from tuneviz.search.events import Result, Segment, SegmentId, State
from tuneviz.search.methods import Replay
from tuneviz.search.ranking import Ranking
from tuneviz.settings.resources import Resources
from tuneviz.study.process import launch
from tuneviz.study.process.progress import Progress, read_progress
from tuneviz.study.process.run_record import current_run, read_run
from tuneviz.study.process.steering import steer
from tuneviz.study.spec.definition import ExperimentSpec
from tuneviz.study.storage import folder as layout
from tuneviz.study.storage import own_code
from tuneviz.study.storage.checkpoints import Checkpoints, unpack
from tuneviz.study.storage.store import DATABASE, Store
from tuneviz.trust import UntrustedError

if TYPE_CHECKING:
    import pandas as pd

Folder = str | os.PathLike[str]
CHILDREN = "children"


class StudyController:
    """Runs, reads and steers a study's folder. It holds nothing open, so any thread can use it."""

    def __init__(self, folder: Folder) -> None:
        self.folder = Path(folder).expanduser().resolve()
        with Store(self.folder) as store:
            store.check_version()
            self.experiment = layout.stored_experiment(store)

    @classmethod
    def open(cls, folder: Folder) -> Self:
        """Attach to the study in `folder`, running or not. This runs none of its code.

        Example: `tv.Study.open("studies/first").resume()`
        """
        return cls(folder)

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
        """Return the status, steps, speed and any error. Example: `study.progress().error`"""
        with Store(self.folder) as store:
            return read_progress(store)

    def wait(self, timeout: float | None = None) -> Self:
        """Return when the study ends, or after `timeout` seconds; `status` tells which.

        Example: `study.wait(timeout=60).status`
        """
        launch.wait(self.folder, timeout)
        return self

    def stop(self, wait: bool = True) -> None:
        """End the driver, and `wait` for that. Segments in flight run again on resuming.

        Example: `study.stop()`
        """
        launch.stop(self.folder, wait_for_it=wait)

    def resume(
        self,
        *,
        workers: int | None = None,
        gpus_per_worker: float | None = None,
        address: str | None = None,
        segment_timeout: float | None = None,
        trust: bool = False,
    ) -> Self:
        """Carry on in the background.

        `workers`, `gpus_per_worker`, `address` and `segment_timeout` are as for `Experiment.start`,
        and stay as they were unless given. A study with someone else's code needs `trust=True`.

        Example: `study.resume(workers=4).wait()`
        """
        return self._resume(Resources(workers, gpus_per_worker, address, segment_timeout), trust)

    # Reading

    def results(self, after: int = 0) -> "pd.DataFrame":
        """A row for each finished segment; with the last index as `after`, only newer ones.

        Example: `study.results().nlargest(3, "score")`
        """
        from tuneviz.study.storage.tables import results_table

        with Store(self.folder) as store:
            return results_table(store, self.experiment.space, after)

    def mutations(self, after: int = 0) -> "pd.DataFrame":
        """A row for each setting that the search or the user changed; `after` is as for `results`.

        Example: `study.mutations()[["setting", "old", "new", "reason"]]`
        """
        from tuneviz.study.storage.tables import mutations_table

        with Store(self.folder) as store:
            return mutations_table(store, after)

    def segments(self) -> dict[SegmentId, Segment]:
        """Every segment that has been decided on, finished or not. Example: `study.segments()`"""
        with Store(self.folder) as store:
            return {segment.id: segment for segment in store.events("segment")}

    def segment_results(self) -> dict[SegmentId, Result]:
        """How each finished segment ended. Example: `study.segment_results()[0, 0].metrics`"""
        with Store(self.folder) as store:
            return {result.id: result for result in store.events("result")}

    def bars(self) -> "pd.DataFrame | None":
        """The study's own copy of its bars and features, or None. Example: `study.bars()`"""
        with Store(self.folder) as store:
            return layout.stored_bars(store)

    def winner(self, trial: int | None = None) -> SegmentId:
        """The best segment so far, of the study or of one `trial`. Example: `study.winner()`"""
        with Store(self.folder) as store:
            chosen = store.chosen()
        for id in filter(None, [chosen, *self.ranking().leaders()]):
            if trial in (None, id.trial):
                return id
        why = " within the limits" if self.experiment.space.evaluation().can_rule_out else ""
        raise TunevizError(
            f"{'The study' if trial is None else f'Trial {trial}'} has no score{why}."
        )

    def ranking(self) -> Ranking:
        """The order of the results that may win. Example: `study.ranking().leaders()`"""
        results, method = self.results(), self.experiment.method
        # Scores on the training bars must not pick a checkpoint: a refit is its schedules' ends.
        if isinstance(method, Replay) and not self.experiment.space.evaluation().holdout:
            ends = [sum(steps for _, steps in each) for each in method.schedules]
            results = results[
                results["steps"] >= [ends[n // method.seeds % len(ends)] for n in results["trial"]]
            ]
        return Ranking.of(results)

    def pareto(self) -> "pd.DataFrame":
        """A row for each result that no other beats on every metric, the best by the first on top.

        It has a column for each metric and each searched setting. Example: `study.pareto()`
        """
        from tuneviz.study.storage.tables import pareto_table

        return pareto_table(self.results(), self.experiment.space)

    def choose(self, id: tuple[int, int] | None) -> None:
        """Make a point of the front the winner. `id` is its trial and segment, or None to undo.

        Example: `study.choose(tuple(study.pareto().loc[1, ["trial", "segment"]]))`
        """
        chosen = None if id is None else SegmentId(*map(int, id))
        if chosen and chosen not in self.ranking().front():
            raise TunevizError(
                f"Segment {chosen.segment} of trial {chosen.trial} is not among `study.pareto()`."
            )
        with Store(self.folder) as store, store.transaction():
            store.set_metadata(chosen=chosen)

    def state(self, id: tuple[int, int]) -> State:
        """The arrays that segment `id` ended with. Example: `study.state(study.winner())`"""
        with Store(self.folder) as store:
            return unpack(Checkpoints(store).require(SegmentId(*map(int, id))))

    def code(self, *, trust: bool = False) -> dict[str, Any]:
        """Load the user's own code, by its argument's name; someone else's needs `trust`.

        Example: `study.code()["strategy"]`
        """
        with Store(self.folder) as store:
            own_code.check_trust(store, trust)
            return own_code.load_code(store.code())

    # Steering

    def stop_trial(self, trial: int) -> None:
        """Start no more segments of the `trial`. Example: `study.stop_trial(3)`"""
        self._steer(events.StopTrial(trial))

    def clone(self, trial: int, edits: dict[str, Any] | None = None, *, best: bool = False) -> None:
        """Start a new trial from the latest weights of `trial`, with `edits` to its settings.

        With `best`, it takes the weights and the settings of that trial's best score instead.

        Example: `study.clone(3, {"trainer.opt_learn_rate": 1e-4})`
        """
        self._steer(events.CloneTrial(trial, edits or {}, bool(best)))

    def edit(self, trial: int, edits: dict[str, Any]) -> None:
        """Make `edits` to the settings of a `trial`, from its next segment on.

        Example: `study.edit(3, {"trainer.opt_learn_rate": 1e-4})`
        """
        self._steer(events.EditTrial(trial, edits))

    def add_budget(self, steps: int = 0, trials: int = 0) -> None:
        """Give each trial more `steps`, or the study more `trials`. A finished study carries on.

        Example: `study.add_budget(steps=128_000)`
        """
        self._steer(events.AddBudget(steps, trials))

    # What came of it

    def schedule(self, trial: int | None = None) -> "pd.DataFrame":
        """The settings behind the winner, or the best of one `trial`: a row for each segment.

        Example: `study.schedule()`
        """
        winner = self.winner(trial)
        return lineage.schedule_table(self.segments(), winner, self.experiment.space)

    def replay(
        self,
        seeds: int = 5,
        *,
        workers: int | None = None,
        gpus_per_worker: float | None = None,
        address: str | None = None,
        segment_timeout: float | None = None,
        trust: bool = False,
    ) -> Self:
        """Train the winner's schedule afresh on this many `seeds`, as a study in a subfolder.

        `workers`, `gpus_per_worker`, `address`, `segment_timeout` and `trust` are as for `resume`.

        Example: `study.replay(seeds=3).wait().summary()`
        """
        winner = self.winner()
        method = Replay(schedules=[lineage.schedule(self.segments(), winner)], seeds=seeds)
        name = f"replay-{winner.trial}-{winner.segment}-x{method.seeds}"
        asked = Resources(workers, gpus_per_worker, address, segment_timeout)
        unlimited = self.experiment.space.evaluation().without_limits()
        settings = {**self.experiment.settings, **unlimited}
        experiment = attrs.evolve(self.experiment, settings=settings, method=method)
        return self._child(name, experiment, asked=asked, trust=trust)

    def summary(self) -> "pd.DataFrame":
        """The interquartile mean of each grid cell's repeats. Example: `study.summary()`"""
        from tuneviz.search.summary import summarise

        return summarise(self.results(), list(self.experiment.space.searched))

    @property
    def root(self) -> Self:
        """The study whose bars and code this one shares: itself, unless it is a replay."""
        holder = self.folder.parent
        is_child = holder.name == CHILDREN and (holder.parent / DATABASE).is_file()
        return type(self)(holder.parent).root if is_child else self

    def __repr__(self) -> str:
        return f"Study({str(self.folder)!r})"

    def _resume(self, asked: Resources, trust: bool) -> Self:
        with Store(self.folder) as store:
            own_code.check_trust(store, trust)
            resources = launch.resources_to_resume(store, asked)
            is_done = current_run(store).status == "finished" and not store.unanswered()
            winners = Ranking.of(self.results()).leaders()[:1] if is_done else []
            if not is_done or not all(map(Checkpoints(store).read, winners)):
                layout.bars_file(store)
                launch.launch(store, resources)
        return self

    def _child(
        self,
        name: str,
        experiment: ExperimentSpec,
        bars: "pd.DataFrame | None" = None,
        *,
        asked: Resources,
        trust: bool,
    ) -> Self:
        """Run a study of the same code in a subfolder, or carry on the one there.

        It has the same bars too, unless others are given.
        """
        folder = self.folder / CHILDREN / name
        if (folder / DATABASE).exists():
            child = type(self)(folder)
            with Store(child.folder) as store:
                is_other = layout.differences(store, experiment, None)
            if is_other:
                raise TunevizError(f"{folder} holds a different study; move or delete it.")
            return child if child.status == "running" else child._resume(asked, trust)
        with Store(self.folder) as store:
            own_code.check_trust(store, trust)
            resources = launch.resources_to_resume(store, asked)
            about_code = {key: store.metadata(key) for key in ("has_match", "origin", "paths")}
            bars = layout.stored_bars(store) if bars is None else bars
            if bars is not None:
                experiment.problem.on_bars(bars).check_bars()
            layout.create(folder, experiment, bars, store.code(), about_code)
        with Store(folder) as store:
            launch.launch(store, resources)
        return type(self)(folder)

    def _steer(self, command: events.Command) -> None:
        with Store(self.folder) as store:
            if read_run(store).status == "finished":
                try:
                    own_code.check_trust(store, trust=False)
                except UntrustedError as error:
                    remedy = "call `resume(trust=True)` first"
                    raise UntrustedError(error.what, remedy, error.doubt) from None
            steer(store, self.experiment, command)
            restarts = read_run(store).status == "finished" and store.unanswered()
        if restarts:
            self.wait().resume()
