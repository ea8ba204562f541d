"""How far a study has come."""

import attrs

from tuneviz.study.process.run_record import current_run
from tuneviz.study.storage.store import Store


@attrs.define(kw_only=True)
class Tally:
    """Running totals, stored with each result so that no reader has to count."""

    steps_done: int = 0
    steps_planned: int = 0
    segments_done: int = 0
    """Failed ones too."""
    segments_failed: int = 0
    steps_per_second: float = 0.0
    seconds: float = 0.0
    best_score: float | None = None


@attrs.frozen(kw_only=True)
class Progress:
    status: str
    phase: str
    """What is happening, in words."""
    steps_done: int
    steps_planned: int
    segments_done: int
    segments_failed: int
    steps_per_second: float
    seconds: float
    """The running time up to the latest result, over all runs."""
    seconds_left: float | None
    best_score: float | None
    devices: tuple[str, ...]
    """What each worker computes on."""
    error: str | None
    notices: tuple[str, ...] = ()
    """Things that the driver mended or refused, oldest first."""
    live_trials: frozenset[int] | None = attrs.field(default=None, repr=False)
    """Those that the method may train further, if it has said."""
    stopped_trials: frozenset[int] = attrs.field(default=frozenset(), repr=False)
    chosen: tuple[int, int] | None = attrs.field(default=None, repr=False)
    """The point of the front that the user has made the winner."""

    def __str__(self) -> str:
        parts = [f"{self.phase}: {self.steps_done:,} of {self.steps_planned:,} steps"]
        if self.segments_failed:
            parts.append(f"{self.segments_failed:,} of {self.segments_done:,} segments failed")
        if self.best_score is not None:
            parts.append(f"best score {self.best_score:.4g}")
        if self.seconds_left is not None:
            parts.append(f"about {self.seconds_left:,.0f} s left")
        return ", ".join(parts) + "."


def read_progress(store: Store) -> Progress:
    run = current_run(store)
    tally = Tally(**store.metadata("tally"))
    phase, seconds_left = run.status.capitalize(), None
    if run.status == "running":
        phase = "Stopping" if run.stop_asked else store.metadata("phase")
        if tally.steps_per_second:
            seconds_left = max(0, tally.steps_planned - tally.steps_done) / tally.steps_per_second
    elif run.status == "finished":
        tally.steps_planned = tally.steps_done
    return Progress(
        **attrs.asdict(tally),
        status=run.status,
        phase=phase,
        seconds_left=seconds_left,
        devices=tuple(store.metadata("devices", ())),
        error=None if run.status == "running" else run.error,
        notices=tuple(store.metadata("notices", ())),
        live_trials=None if (live := store.metadata("live_trials")) is None else frozenset(live),
        stopped_trials=frozenset(store.stopped_trials()),
        chosen=store.chosen(),
    )
