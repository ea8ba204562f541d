"""`Experiment` and `Study`, as users meet them. Each method imports what it needs, when used."""

import os
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import attrs

from tuneviz.errors import TunevizError
from tuneviz.problems.warm_start import WarmStart
from tuneviz.settings.resources import Resources
from tuneviz.spinner import spinner
from tuneviz.study.controller import Folder, StudyController
from tuneviz.study.process import launch, prewarm
from tuneviz.study.process.machine import checked_resources
from tuneviz.study.spec.definition import ExperimentSpec
from tuneviz.study.spec.file import read_experiment
from tuneviz.study.storage import folder as layout
from tuneviz.study.storage.own_code import pickled_code
from tuneviz.study.storage.store import DATABASE, Store

if TYPE_CHECKING:
    import optuna

    from tuneviz.agent.agent import Agent
    from tuneviz.agent.backtest import Backtest
    from tuneviz.study.analysis.retraining import Retraining
    from tuneviz.study.analysis.verdict import Verdict
    from tuneviz.views.charts import Charts


def _warm_start(source: Any) -> WarmStart | None:
    """Read a study's winner or an agent, given as itself or by its folder."""
    if source is None or isinstance(source, WarmStart):
        return source
    from tuneviz.agent.agent import Agent, load_agent

    if isinstance(source, Agent):
        return WarmStart.of(source, None)
    if not isinstance(source, Study | str | os.PathLike):
        raise TunevizError(f"`start_from` must be a study, an agent or a folder, not {source!r}.")
    folder = source.folder if isinstance(source, Study) else Path(source).expanduser().resolve()
    agent = Study(folder).best() if (folder / DATABASE).exists() else load_agent(folder)
    return WarmStart.of(agent, str(folder))


@attrs.frozen(slots=False)
class Experiment(ExperimentSpec):
    """What to search. Building one checks its settings; `start` runs it in the background.

    Args:
        data: A path, several, a DataFrame or "sample:NAME". Only trading needs it.
        settings: A constant or a distribution for any dotted name. If none is a distribution,
            the learner's default search is added.
        method: `PBT`, `TPE`, `Random`, `Grid` or `Tune`.
        steps: Agent steps in each trial.
        segment_steps: Agent steps between evaluations, and so between PBT's rounds.
        seed: The same seed gives the same study.
        data_options: Keyword arguments for `read_bars`.
        features: More inputs for the agent: column names, backtrader indicators, or functions
            from the bars to a Series or DataFrame. A list, or a dict that names them.
        constraints: Functions from the settings, by dotted name, to whether they are allowed.
        reward: A function of the account before and after a step, in place of `env.reward`.
        network: A function from the input's shape and the `network.NAME` settings to a Keras
            model, which becomes the torso of the agent's network.
        metrics: Functions of a backtest by name, for `evaluation.metric` to name as "max:NAME" or
            "min:NAME". A function given in that setting itself is moved here.
        start_from: A study or an agent, or the folder of one, whose weights and settings the
            trials begin from.
        make_env: A function that returns a Gymnasium environment to learn in place of trading.
        strategy: A `bt.Strategy` whose params are searched as `strategy.NAME`.
        trainer: The class of a trainer of your own, whose settings can have any names.
        notes: What `from_btgym` changed or could not map.

    Example: `tv.Experiment("EURUSD.csv", {"env.commission": 1e-4}, tv.TPE(trials=20))`
    """

    start_from: WarmStart | None = attrs.field(default=None, converter=_warm_start, kw_only=True)

    def start(
        self,
        folder: Folder,
        *,
        workers: int | None = None,
        gpus_per_worker: float | None = None,
        address: str | None = None,
        segment_timeout: float | None = None,
    ) -> "Study":
        """Start searching in the background, and return at once.

        Args:
            folder: A new or empty one. If it holds this experiment's study, that carries on.
            workers: Segments to run at a time. By default, what the machine or cluster holds.
            gpus_per_worker: 0, or a share of one GPU. By default a short timing decides.
            address: A Ray cluster to join, as HOST:PORT or "auto". By default Ray starts here.
            segment_timeout: Seconds after which a segment counts as hung, and fails.

        Example: `study = experiment.start("studies/first", workers=4)`
        """
        from tuneviz.export.origin import origin_of

        resources = checked_resources(Resources(workers, gpus_per_worker, address, segment_timeout))
        if ((path := Path(folder).expanduser().resolve()) / DATABASE).exists():
            return self._carry_on(path, resources, trust=False)
        layout.check_vacant(path)
        with prewarm.head_start(resources, self.problem):
            experiment = self.at_usual_costs(bars := self.load_bars())
            (problem := experiment.problem.on_bars(bars)).check()
            for caution in problem.cautions():
                warnings.warn(caution, stacklevel=2)
            code = pickled_code(self)
            about_code = {"has_match": hasattr(self.trainer, "match"), "origin": origin_of(self)}
            layout.create(path, experiment, bars, code, about_code)
            with Store(path) as store:
                launch.launch(store, resources)
        return Study(path)

    def export(self, path: Folder, *, workers: int | None = None) -> Path:
        """Write a script (.py), a notebook (.ipynb) or YAML (.yaml), as `path` ends.

        It runs on this many `workers` by default, or else on what its machine holds.

        Example: `experiment.export("tune.py")`
        """
        from tuneviz.export.forms import export_experiment

        return export_experiment(self, path, Resources(workers).workers)

    def trainable(self) -> Any:
        """Return a Ray Tune trainable for a `Tuner` of your own. One iteration is one segment.

        It reports `score`, for which higher is better, and never gets the test period.

        Example: `tune.Tuner(experiment.trainable(), param_space=experiment.param_space())`
        """
        from tuneviz.cluster.tune.trainable import trainable_of

        return trainable_of(self)

    def param_space(self) -> dict[str, Any]:
        """Return the searched settings as Tune's ranges. Example: `experiment.param_space()`"""
        from tuneviz.cluster.tune.objects import param_space

        return param_space(self.space)

    @staticmethod
    def load(path: Folder) -> "Experiment":
        """Read the YAML file at `path`. Example: `tv.Experiment.load("experiment.yaml")`"""
        return Experiment(**read_experiment(path))

    def _carry_on(self, folder: Folder, resources: Resources, trust: bool) -> "Study":
        """Resume the study in the folder, if it is this experiment's."""
        from tuneviz.export.origin import is_same_code, origin_of

        study = Study.open(folder)
        stored, bars = study.bars(), self.load_bars()
        with Store(study.folder) as store:
            changed, origin = layout.differences(store, self, bars), store.metadata("origin") or {}
        if stored is not None and bars is not None and not stored.equals(bars):
            changed.append("data")
        # The first release kept no source at all of code that it could not export.
        if "statements" in origin and not is_same_code(origin, origin_of(self)):
            changed.append("code")
        if changed:
            raise TunevizError(
                f"{study.folder} already holds a study, which differs from this experiment in its "
                f"{', '.join(changed)}. Pick another folder, or carry that study on as it was with "
                "`tuneviz resume` or `tv.Study.open(folder).resume()`."
            )
        if "problem" in origin:  # so part of it could not be compared
            print("Carrying on with your code as it was when the study started.", file=sys.stderr)
        return study if study.status == "running" else study._resume(resources, trust)


class Study(StudyController):
    """A search, kept in its `folder`. In a notebook it shows its dashboard.

    Losing this object does not affect the search. Example: `tv.Study.open("studies/first")`
    """

    experiment: Experiment

    def __init__(self, folder: Folder) -> None:
        super().__init__(folder)
        self.experiment = Experiment(**attrs.asdict(self.experiment, recurse=False))

    def verdict(self, *, trust: bool = False, cross_check: bool = True) -> "Verdict":
        """Unseal the test period, and say whether the winner has an edge.

        Args:
            trust: Run a strategy or a reward that was not written under this account.
            cross_check: Repeat an agent's orders in backtrader, on the first 20,000 bars.

        Example: `print(study.wait().verdict())`
        """
        with spinner("Trading the test period"):
            from tuneviz.study.analysis.verdict import verdict

            return verdict(self, trust=trust, cross_check=cross_check)

    def walk_forward(
        self,
        *,
        folds: int = 4,
        seeds: int = 1,
        rolling: bool = False,
        workers: int | None = None,
        gpus_per_worker: float | None = None,
        address: str | None = None,
        segment_timeout: float | None = None,
        trust: bool = False,
    ) -> "Retraining":
        """Train the winner's schedule afresh before each of several periods, and score it there.

        It returns at once, and the test period stays sealed. `workers`, `gpus_per_worker`,
        `address`, `segment_timeout` and `trust` are as for `resume`.

        Args:
            folds: The periods, which share out the later half of the bars before the test period.
            seeds: Runs of each fold.
            rolling: Train on a window of fixed length, rather than on all earlier bars.

        Example: `study.walk_forward(folds=4).wait().table()`
        """
        from tuneviz.study.analysis.retraining import Retraining, plan_walk_forward

        asked = Resources(workers, gpus_per_worker, address, segment_timeout)
        return Retraining(
            self._child(*plan_walk_forward(self, folds, seeds, rolling), asked=asked, trust=trust)
        )

    def refit(
        self,
        data: Any = None,
        *,
        workers: int | None = None,
        gpus_per_worker: float | None = None,
        address: str | None = None,
        segment_timeout: float | None = None,
        trust: bool = False,
    ) -> "Study":
        """Train the winner's recipe with no bars held out, as a study in a subfolder.

        `data` are newer bars to train on in place of the study's, read with its `data_options`.
        `workers`, `gpus_per_worker`, `address`, `segment_timeout` and `trust` are as for `resume`.

        Example: `study.refit("EURUSD-to-today.csv").wait().best().save("agent")`
        """
        from tuneviz.study.analysis.refit import plan_refit

        asked = Resources(workers, gpus_per_worker, address, segment_timeout)
        return self._child(*plan_refit(self, data, trust), asked=asked, trust=trust)

    def best(self, trial: int | None = None, *, trust: bool = False) -> "Agent":
        """Return the winning agent, which may be a committee, or the best of one `trial`.

        Someone else's code needs `trust`.

        Example: `study.best().save("agent")`
        """
        from tuneviz.study.analysis.winner import best_agent

        return best_agent(self, trial, trust)

    def backtest(self, trial: int | None = None, *, trust: bool = False) -> "Backtest":
        """Trade the validation period with the winner, or with the best of one `trial`.

        The test period stays sealed. Someone else's code needs `trust`.

        Example: `study.backtest(3).trades`
        """
        from tuneviz.study.analysis.winner import validation_backtest

        return validation_backtest(self, trial, trust)

    def report(self, path: Folder, *, verdict: bool | None = None, trust: bool = False) -> Path:
        """Write every view as one HTML file.

        Args:
            path: The file. An earlier report is replaced, and no other file is.
            verdict: Whether to unseal the test period. By default, the report shows a verdict
                only if the winner has had one.
            trust: As for `verdict`.

        Example: `study.report("report.html")`
        """
        with spinner("Writing the report"):
            from tuneviz.study.analysis.report import write_report

            return write_report(self, path, verdict, trust)

    def export(
        self,
        path: Folder,
        *,
        winner: bool = False,
        table: Literal["results", "mutations"] = "results",
    ) -> Path:
        """Write the experiment (.py, .ipynb, .yaml) or the results (.csv, .parquet, .tensorboard).

        Args:
            path: The file, whose suffix picks the form.
            winner: In place of the search, export training the winner again, as `refit` does.
            table: Which to write as CSV or Parquet.

        Example: `study.export("winner.py", winner=True)`
        """
        from tuneviz.export.forms import export_study

        return export_study(self, path, winner, table)

    def to_optuna(self, storage: Any = None, name: str = "tuneviz") -> "optuna.Study":
        """Return the trials as an Optuna study, each with its scores as intermediate values.

        Args:
            storage: Where to keep it, such as "sqlite:///optuna.db". By default, in memory.
            name: The study's name there.

        Example: `optuna.importance.get_param_importances(study.to_optuna())`
        """
        from tuneviz.search.optuna.journal import optuna_study

        # Results come first, since each has its segment by then.
        results, progress = self.segment_results(), self.progress()
        return optuna_study(
            self.experiment.space,
            self.segments(),
            results,
            steps=self.experiment.trial_steps,
            live=() if progress.status == "finished" else progress.live_trials or (),
            storage=storage,
            study_name=name,
        )

    @property
    def charts(self) -> "Charts":
        """Each view of the dashboard as an Altair chart, as in `study.charts.curves()`."""
        from tuneviz.views.charts import Charts

        return Charts(self)

    def _ipython_display_(self) -> None:
        from tuneviz.widgets.app import explore

        explore(self)._ipython_display_()
