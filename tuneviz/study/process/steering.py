"""Commands on their way from the user to the search."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

from tuneviz.errors import TunevizError
from tuneviz.search import steering
from tuneviz.search.events import Command, Event, Segment
from tuneviz.study.process.run_record import current_run, read_run
from tuneviz.study.spec.definition import ExperimentSpec
from tuneviz.study.storage.store import Store

if TYPE_CHECKING:
    from tuneviz.search.search import Search

ANSWER_SECONDS = 5.0


def new_search(
    store: Store, experiment: ExperimentSpec, events: list[Event], folder: Path | None = None
) -> "Search":
    """Return the search as it began, ready to be told the stored `events`."""
    from tuneviz.search.search import Search

    return Search(
        experiment.method,
        experiment.space,
        steps=experiment.trial_steps,
        segment_steps=experiment.segment_steps,
        seed=experiment.seed,
        parallel=store.metadata("parallel", 1),
        has_match=store.metadata("has_match"),
        folder=folder,
        recorded={event.id for event in events if isinstance(event, Segment)},
    )


def method_roles(store: Store) -> list[str]:
    """Name the method's objects that are stored as the user's own code."""
    return [role for role in store.code() if role.startswith("method.")]


def steer(store: Store, experiment: ExperimentSpec, command: Command) -> None:
    """Leave the command for the driver, which obeys it now or when it next runs."""
    if refusal := steering.refusal(command, experiment.method, experiment.space):
        raise TunevizError(refusal)
    # A driver at work answers within a moment; otherwise the history has to be replayed here.
    is_served = _is_serving(store)
    if not is_served and (refusal := _refusal(store, experiment, command)):
        raise TunevizError(refusal)
    ticket = store.post(command)
    deadline = time.monotonic() + ANSWER_SECONDS
    while is_served and ticket in store.unanswered() and time.monotonic() < deadline:
        time.sleep(0.02)
        is_served = _is_serving(store)
    if refusal := store.refusal(ticket):
        raise TunevizError(refusal)


def _is_serving(store: Store) -> bool:
    is_running = current_run(store).status == read_run(store).status == "running"
    return is_running and bool(store.metadata("devices"))


def _refusal(store: Store, experiment: ExperimentSpec, command: Command) -> str | None:
    if method_roles(store):
        return None  # A replay would run that code, so the driver answers when it next runs.
    with store.transaction():
        events, waiting = list(store.events()), store.unanswered()
    search = new_search(store, experiment, events)
    for event in events:
        search.record(event)
    for earlier in waiting.values():
        if not search.refusal(earlier):
            search.record(earlier)
    return search.refusal(command)
