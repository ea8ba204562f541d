"""How a study is getting on, at a glance."""

import html

from tuneviz.study.progress import Progress
from tuneviz.views.wording import count_text, duration_text, score_text


def title_html(name: str, about: str, progress: Progress) -> str:
    is_busy = progress.status == "running"
    phase = progress.phase if is_busy else progress.status.capitalize()
    return (
        f'<span role="heading" aria-level="2">{html.escape(name)}</span> '
        f'<span role="status" class="tv-state tv-{html.escape(progress.status)}">{html.escape(phase)}</span> '
        f"<small>{html.escape(about)}</small>"
    )


def figures_html(progress: Progress, best_trial: int | None, score_label: str) -> str:
    best, left = progress.best_score, progress.seconds_left
    devices = [
        f"{progress.devices.count(name)} \N{MULTIPLICATION SIGN} {name}"
        for name in dict.fromkeys(progress.devices)
    ]
    failed = f"{progress.segments_failed:,} failed" if progress.segments_failed else "none failed"
    time = (
        (
            "Time left",
            "\N{EN DASH}" if left is None else duration_text(left),
            f"{duration_text(progress.seconds)} so far",
        )
        if progress.status == "running"
        else ("Running time", duration_text(progress.seconds), "")
    )
    tiles = [
        (
            "Best score" + ("" if best_trial is None else f", trial {best_trial}"),
            "\N{EN DASH}" if best is None else score_text(best),
            score_label,
        ),
        ("Steps", count_text(progress.steps_done), f"of {count_text(progress.steps_planned)}"),
        ("Steps per second", count_text(progress.steps_per_second), ", ".join(devices)),
        time,
        ("Results", f"{progress.segments_done:,}", failed),
    ]
    cells = "".join(
        f"<div><dt>{html.escape(name)}</dt><dd>{html.escape(value)}<small>{html.escape(detail)}</small></dd></div>"
        for name, value, detail in tiles
    )
    share = min(progress.steps_done / max(progress.steps_planned, 1), 1)
    is_starting = progress.status == "running" and not progress.segments_done
    return (
        f'<div class="tv-bar{" tv-starting" * is_starting}" role="progressbar" aria-label="Progress" '
        f'aria-valuenow="{share * 100:.0f}"><div style="width: {share:.1%}"></div></div>'
        f'<dl class="tv-tiles">{cells}</dl>'
    )
