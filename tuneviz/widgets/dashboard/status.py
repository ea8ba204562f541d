"""How a study is getting on, at a glance."""

from collections import Counter
from html import escape

from tuneviz.api import Experiment, Study
from tuneviz.study.process.progress import Progress
from tuneviz.views.history import History
from tuneviz.views.wording import count_text, duration_text, score_text, subject_text

_UNKNOWN = "\N{EN DASH}"


def state_html(progress: Progress) -> str:
    classes = f"tv-state tv-{escape(progress.status)}"
    return f'<span role="status" class="{classes}">{escape(progress.phase)}</span>'


def title_html(study: Study, progress: Progress) -> str:
    method = repr(study.experiment.method).removesuffix("()")
    about = f"{method} on {subject_text(study.experiment)}"
    return (
        f'<span role="heading" aria-level="2">{escape(study.folder.name)}</span> '
        f"{state_html(progress)} <small>{escape(about)}</small>"
    )


def figures_html(progress: Progress, history: History, experiment: Experiment) -> str:
    # A strategy does not train, and each of its backtests is booked as one trial's steps.
    unit, size = (
        ("Steps", 1) if experiment.problem.learns else ("Backtests", experiment.trial_steps)
    )
    best, speed = progress.best_score, progress.steps_per_second / size
    workers = Counter(progress.devices).items()
    n_ruled_out = int(history.nodes.ruled_out.sum())
    outcomes = f"{progress.segments_failed or 'none'} failed"
    outcomes += f", {n_ruled_out:,} ruled out" if n_ruled_out else ""
    tiles = [
        (
            "Best score" + (f", trial {history.leader.trial}" if history.leader else ""),
            _UNKNOWN if best is None else score_text(best),
            experiment.problem.score_label,
        ),
        (
            unit,
            count_text(progress.steps_done / size),
            f"of {count_text(progress.steps_planned / size)}",
        ),
        (
            f"{unit} per second",
            count_text(speed) if speed else _UNKNOWN,
            ", ".join(f"{count} \N{MULTIPLICATION SIGN} {device}" for device, count in workers),
        ),
        _time_tile(progress),
        ("Results", f"{progress.segments_done:,}", outcomes),
    ]
    cells = "".join(
        f"<p><small>{escape(name)}</small><b>{value}</b><small>{escape(detail)}</small></p>"
        for name, value, detail in tiles
    )
    return f'{_bar(progress)}<div class="tv-tiles">{cells}</div>'


def _time_tile(progress: Progress) -> tuple[str, str, str]:
    spent, left = duration_text(progress.seconds), progress.seconds_left
    if progress.status != "running":
        return "Running time", spent, ""
    if left is None:
        return "Time left", _UNKNOWN, "known once results come"
    return "Time left", duration_text(left), f"{spent} so far"


def _bar(progress: Progress) -> str:
    share = min(progress.steps_done / max(progress.steps_planned, 1), 1)
    is_starting = progress.status == "running" and not progress.segments_done
    return (
        f'<div class="tv-bar{" tv-starting" if is_starting else ""}" role="progressbar" '
        f'aria-label="Progress" aria-valuenow="{share * 100:.0f}">'
        f'<div style="width: {share:.1%}"></div></div>'
    )
