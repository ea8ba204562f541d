"""Whole searches in one process, without Ray, for benchmarks that need hundreds of them."""

import itertools
import logging
import math
import random
from collections import deque
from types import SimpleNamespace

import numpy as np

from tuneviz.cluster.tune.objects import new_scheduler
from tuneviz.search.events import EndTrial
from tuneviz.search.ranking import Ranking
from tuneviz.search.search import Search
from tuneviz.search.tune import config_of

WORKERS = 2
logging.getLogger("ray.tune").setLevel(logging.WARNING)


class Trainer:
    """Runs segments, each only once: methods that share a seed begin with the same ones."""

    def __init__(self, problem):
        self._problem, self._known = problem, {}

    def run(self, segment, parent):
        """Return the result and the state. `parent` is a state that this has returned."""
        key = id(parent), segment.id, tuple(sorted(segment.point.items()))
        if key not in self._known:
            self._known[key] = self._problem.run(segment, parent)
        return self._known[key]


def history(method, experiment, trainer, workers=WORKERS):
    """Yield each segment of a search with its score and its state, in the order of their ends."""
    search = Search(
        method, experiment.space, steps=experiment.steps,
        segment_steps=experiment.segment_steps, seed=experiment.seed, parallel=workers,
    )  # fmt: skip
    tune = search.tune and TakingTurns(search, experiment, workers)
    queue, states = deque(), {}
    while True:
        if tune:
            tune.ask()
        for segment in search.decide():
            search.record(segment)
            queue.append(segment)
        if not queue:
            return
        segment = queue.popleft()
        result, states[segment.id] = trainer.run(segment, states.get(segment.parent))
        search.record(result)
        if tune:
            tune.tell(segment, result)
        yield segment, -math.inf if result.score is None else result.score, states[segment.id]


class StandInTrial:
    """As much of a Tune trial as its ASHA and its asynchronous PBT touch."""

    def __init__(self, number, config):
        self.trial_id, self.config, self.status = number, config, "PENDING"
        self.experiment_tag, self.last_result = str(number), {}
        checkpoints = SimpleNamespace(
            checkpoint_config=SimpleNamespace(num_to_keep=None), _latest_checkpoint_result=None
        )
        self.run_metadata = SimpleNamespace(checkpoint_manager=checkpoints)

    def is_finished(self):
        return self.status == "TERMINATED"

    def set_config(self, config):
        self.config = config

    def set_experiment_tag(self, tag):
        pass


class TakingTurns:
    """Stands in for Tune's controller, so that its real schedulers decide without a cluster."""

    search_alg = None

    def __init__(self, search, experiment, workers):
        self._search, self._decider, self._workers = search, search.tune, workers
        method, space = self._decider.method, experiment.space
        random.seed(experiment.seed)
        np.random.seed(experiment.seed)  # noqa: NPY002
        self._scheduler = new_scheduler(method, space, experiment.steps, experiment.segment_steps)
        self._trials = [
            StandInTrial(number, self._config(self._decider.first_point(number)))
            for number in range(method.trials)
        ]
        for trial in self._trials:
            self._scheduler.on_trial_add(self, trial)

    def ask(self):
        while sum(trial.status == "RUNNING" for trial in self._trials) < self._workers and (
            trial := self._scheduler.choose_trial_to_run(self)
        ):
            trial.status = "RUNNING"
        for trial in self._trials:
            if trial.status == "RUNNING" and not self._decider.is_busy(trial.trial_id):
                checkpoints = trial.run_metadata.checkpoint_manager
                copied, checkpoints._latest_checkpoint_result = (
                    checkpoints._latest_checkpoint_result,
                    None,
                )
                self._decider.request(trial.trial_id, trial.config, copied and copied.checkpoint)

    def tell(self, segment, result):
        decider, trial = self._decider, self._trials[segment.id.trial]
        trial.config = self._config(segment.point)
        report = {
            "score": decider.lowest_score if result.score is None else result.score,
            "training_iteration": segment.end_steps // decider.segment_steps,
        }
        decision = "STOP"
        if trial.trial_id in decider.live and (result.values or decider.method.copies_weights):
            decision = self._scheduler.on_trial_result(self, trial, report)
        if decision == "STOP":
            trial.status = "TERMINATED"
            self._scheduler.on_trial_complete(self, trial, report)
            self._search.record(EndTrial(trial.trial_id))
        elif decision == "PAUSE":
            self.pause_trial(trial)

    def get_trials(self):
        return self._trials

    def pause_trial(self, trial, should_checkpoint=True):
        trial.status = "PAUSED"

    def _schedule_trial_save(self, trial, result):
        return self._decider.live[trial.trial_id].head

    def _config(self, point):
        return config_of(self._decider.space, point, mutates=self._decider.method.copies_weights)


def winners(method, experiment, trainer, budgets, **options):
    """Return the best segment and its state after each budget of segments, as `Study.winner`."""
    ranking, states, found = Ranking(), {}, {}
    done = itertools.islice(history(method, experiment, trainer, **options), max(budgets))
    for count, (segment, score, state) in enumerate(done, 1):
        ranking.add(segment.id, segment.end_steps, (score,))
        states[segment.id] = segment, state
        found |= {budget: states[ranking.leaders()[0]] for budget in budgets if budget >= count}
    return found
