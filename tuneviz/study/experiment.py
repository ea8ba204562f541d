"""An experiment: the data, the space, the method and the budget."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import attrs

from tuneviz.errors import TunevizError, did_you_mean
from tuneviz.market.feature_names import named_features
from tuneviz.search.methods import PBT, Method
from tuneviz.settings.presets import DEFAULT_SEARCH
from tuneviz.settings.schema import AGENT, STRATEGY, own_trainer
from tuneviz.settings.space import Constraint, Space

if TYPE_CHECKING:
    import pandas as pd

    from tuneviz.agents.job import Job
    from tuneviz.study.study import Study

MAX_SEGMENTS_PER_TRIAL = 100_000
CODE_ROLES = ("features", "constraints", "reward", "make_env", "strategy", "trainer")
"""The arguments that can hold the user's own code."""


def _count(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__int__") or not value >= least or value % 1:
        raise TunevizError(f"`{name}` must be a whole number from {least}, not {value!r}.")
    return int(value)


@attrs.frozen(slots=False)
class Experiment:
    """What to search. Building one checks its settings; `start` runs it in the background.

    Args:
        data: A path, several, a DataFrame or "sample:NAME". Only trading needs it.
        settings: A constant or a distribution for any dotted name. Without it, the learning
            rate, the discount and the entropy bonus are searched.
        method: `PBT`, `TPE`, `Random` or `Grid`.
        steps: Agent steps in each trial.
        segment_steps: Agent steps between evaluations, and so between PBT's rounds.
        data_options: Keyword arguments for `read_bars`.
        features: More inputs for the agent: column names, backtrader indicators, or functions
            from the bars to a Series or DataFrame. A list, or a dict that names them.
        constraints: Functions from the settings, by dotted name, to whether they are allowed.
        reward: A function of the account before and after a step, in place of `env.reward`.
        make_env: A function that returns a Gymnasium environment to learn in place of trading.
        strategy: A `bt.Strategy` whose params are searched as `strategy.NAME`.
        trainer: The class of a trainer of your own, whose settings can have any names.
        notes: What `from_btgym` changed or could not map.
    """

    data: Any = attrs.field(default="sample:trends", eq=False)
    settings: Mapping[str, Any] = attrs.field(default=None)
    method: Method = attrs.Factory(PBT)
    steps: int = 1_280_000
    segment_steps: int = 128_000
    seed: int = 0
    data_options: Mapping[str, Any] = attrs.field(factory=dict, kw_only=True)
    features: Mapping[str, Any] = attrs.field(default=(), converter=named_features, kw_only=True)
    constraints: Sequence[Constraint] = attrs.field(default=(), converter=tuple, kw_only=True)
    reward: Callable[..., Any] | None = attrs.field(default=None, kw_only=True)
    make_env: Callable[[], Any] | None = attrs.field(default=None, kw_only=True)
    strategy: Any = attrs.field(default=None, kw_only=True)
    trainer: Any = attrs.field(default=None, kw_only=True)
    notes: Sequence[str] = attrs.field(default=(), kw_only=True, eq=False, repr=False)

    def __attrs_post_init__(self) -> None:
        for name, least in ("steps", 1), ("segment_steps", 1), ("seed", 0):
            object.__setattr__(self, name, _count(name, getattr(self, name), least))
        is_agent = self.strategy is None and self.trainer is None
        given = self.settings if self.settings is not None else DEFAULT_SEARCH if is_agent else {}
        if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
            raise TunevizError(f"`settings` must be a dict by dotted name, not {given!r}.")
        implied = {"env.kind": "gymnasium"} if self.make_env else {}
        object.__setattr__(self, "settings", implied | dict(given))
        if not isinstance(self.method, Method):
            raise TunevizError(f"`method` must be like tv.PBT() or tv.TPE(), not {self.method!r}.")
        if self.steps > MAX_SEGMENTS_PER_TRIAL * self.segment_steps:
            raise TunevizError(
                f"A trial can have at most {MAX_SEGMENTS_PER_TRIAL:,} segments; "
                "raise `segment_steps`."
            )
        self._check_code()
        self.method.check(self.space)

    @cached_property
    def space(self) -> Space:
        if self.trainer is not None:
            schema = own_trainer(tuple(getattr(self.trainer, "immutable_settings", ())))
        else:
            schema = AGENT if self.strategy is None else STRATEGY
        return Space(self.settings, schema, self.constraints)

    @property
    def problem(self) -> str:
        """'trading', 'toy_mdp', 'gymnasium', 'strategy' or 'trainer'."""
        if self.trainer is not None:
            return "trainer"
        if self.strategy is not None:
            return "strategy"
        return self.space.constants.get("env.kind", "trading")

    @property
    def trial_steps(self) -> int:
        """`steps`, except that a strategy learns nothing and so needs only one segment."""
        return min(self.steps, self.segment_steps) if self.strategy else self.steps

    @property
    def score_label(self) -> str:
        if self.problem in ("trading", "strategy"):
            is_return = self.space.constants.get("evaluation.metric") == "return"
            return "Validation return (%)" if is_return else "Validation Sharpe ratio (annualised)"
        return "Score" if self.problem == "trainer" else "Mean episode reward"

    def load_bars(self) -> "pd.DataFrame | None":
        """Read the data and add a column for each feature; None if the problem has no bars."""
        if self.problem not in ("trading", "strategy"):
            return None
        from tuneviz.market.features import with_features
        from tuneviz.market.reading import read_bars

        try:
            bars = read_bars(self.data, **self.data_options)
        except TypeError as error:
            raise TunevizError(f"`data_options` do not suit `read_bars`: {error}") from error
        return with_features(bars, self.features)

    def job(self, bars: "pd.DataFrame | None", *, check: bool = True) -> "Job":
        """Return what workers need, without the test bars. `check` raises if it cannot run."""
        from tuneviz.agents.job import Job
        from tuneviz.study.preflight import check_fit

        job = Job(
            space=self.space,
            steps=self.steps,
            reward=self.reward,
            make_env=self.make_env,
            strategy=self.strategy,
            trainer=self.trainer,
        )
        if bars is not None:
            test = self.space.evaluation().periods(len(bars)).test
            job = attrs.evolve(job, bars=bars.iloc[: test.start].copy(), n_bars=len(bars))
        if check:
            check_fit(job)
        return job

    def start(self, folder: str | os.PathLike[str], **resources: Any) -> "Study":
        """Start searching in the background and return at once.

        `resources` are `workers`, `gpus_per_worker` and `address`; see `Study.start`.
        """
        from tuneviz.study.study import Study

        return Study.start(self, folder, **resources)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the experiment as a script (.py), a notebook (.ipynb) or YAML (.yaml)."""
        from tuneviz.study.export import export_experiment

        export_experiment(self, path)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Experiment":
        """Read an experiment from a YAML file."""
        from tuneviz.study.experiment_file import read_experiment

        return read_experiment(path)

    def _check_code(self) -> None:
        rivals = [role for role in ("make_env", "strategy", "trainer") if getattr(self, role)]
        if len(rivals) > 1:
            raise TunevizError(f"Pass only one of {' and '.join(rivals)}.")
        for role in "reward", "make_env", "strategy", "trainer":
            if (code := getattr(self, role)) is not None and not callable(code):
                raise TunevizError(f"`{role}` must be a class or a function, not {code!r}.")
        if (self.reward or self.features) and self.problem != "trading":
            raise TunevizError("`reward` and `features` are only for tuneviz's trading agents.")
        if self.make_env and self.problem != "gymnasium":
            raise TunevizError("`make_env` needs `env.kind` to be 'gymnasium', or left out.")
        if self.strategy is not None and isinstance(self.method, PBT):
            raise TunevizError(
                "A backtrader strategy has no weights for PBT to copy; "
                "pass method=tv.TPE(), tv.Random() or tv.Grid()."
            )
        if hasattr(self.strategy, "params"):
            params = [f"strategy.{name}" for name in self.strategy.params._getkeys()]
            for name in self.settings:
                if name.startswith("strategy.") and name not in params:
                    raise TunevizError(
                        f"`{name}` is not among the strategy's params{did_you_mean(name, params)}"
                    )
