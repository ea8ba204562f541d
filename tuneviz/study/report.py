"""A study as one HTML file."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from tuneviz.errors import TunevizError
from tuneviz.study.retraining import has_bars, retrainings
from tuneviz.study.source import experiment_source
from tuneviz.study.study import Study
from tuneviz.study.winner import winning_segment
from tuneviz.views import effects, standings
from tuneviz.views.curves import curves
from tuneviz.views.family import family
from tuneviz.views.history import History
from tuneviz.views.parallel import parallel
from tuneviz.views.performance import verdict_figures
from tuneviz.views.prices import prices
from tuneviz.views.report import SIGNATURE, Section, report_html
from tuneviz.views.schedules import schedules

HEAD_BYTES = 500


def write_report(
    study: Study, path: str | os.PathLike[str], *, verdict: bool = True, trust: bool = False
) -> Path:
    """Write every view and the verdict. An earlier report is replaced, and no other file is.

    Args:
        verdict: Unseal the test period, unless the study is still running.
        trust: As for `Study.verdict`.
    """
    file = Path(path).expanduser()
    if file.suffix.lower() not in (".html", ".htm"):
        raise TunevizError(f"A report's name must end in .html, unlike {file.name!r}.")
    try:
        _check_replaceable(file)
        file.parent.mkdir(parents=True, exist_ok=True)
        # The draft's place comes first, so that a path that cannot be written unseals nothing.
        with tempfile.TemporaryDirectory(dir=file.parent) as drafts:
            summary = f"{study.experiment.method!r}. {study.progress()}"
            page = report_html(study.folder.name, summary, _sections(study, verdict, trust))
            Path(drafts, file.name).write_text(page, encoding="utf-8")
            Path(drafts, file.name).replace(file)
    except OSError as error:
        raise TunevizError(f"Cannot write {file}: {error.strerror}.") from error
    return file


def _check_replaceable(file: Path) -> None:
    if file.exists():
        with file.open("rb") as stream:
            if SIGNATURE.encode() not in stream.read(HEAD_BYTES):
                raise TunevizError(f"{file} exists and is not a tuneviz report; pick another name.")


def _sections(study: Study, unseal: bool, trust: bool) -> Iterator[Section]:
    history, progress = History.of(study), study.progress()
    if progress.error:
        yield Section("What went wrong", progress.error)
    if history.winner:
        if has_bars(study):
            yield from _verdict_sections(study, unseal, trust)
        for each in retrainings(study):
            yield Section(each.title, each.sentence, table=each.table_text())
        yield _winner_section(study)
    views = {
        "Learning curves": [curves(history, "score")],
        "Leading trials": [standings.leaderboard(history)],
        "Who copied whom": [family(history), standings.feed(history)]
        * (not history.mutations.empty),
        "Settings over time": [schedules(history)] * (not history.mutations.empty),
        "What mattered": [parallel(history), effects.scatter(history), effects.importance(history)]
        * bool(history.axes),
    }
    if (bars := study.bars()) is not None:
        views["The bars"] = [prices(bars, study.experiment.space.evaluation().periods(len(bars)))]
    for title, figures in views.items():
        if figures:
            yield Section(title, charts=tuple(figure.chart() for figure in figures))
    yield Section("The experiment", code=experiment_source(study.experiment))


def _verdict_sections(study: Study, unseal: bool, trust: bool) -> Iterator[Section]:
    if study.status == "running":
        yield Section(
            "Verdict", "The study is still running, so this report keeps the test sealed."
        )
    elif not unseal:
        yield Section("Verdict", "This report keeps the test period sealed.")
    else:
        verdict = study.verdict(trust=trust)
        yield Section("Verdict", verdict=verdict)
        charts = tuple(figure.chart() for figure in verdict_figures(verdict).values())
        yield Section("The test period", charts=charts)


def _winner_section(study: Study) -> Section:
    segment = winning_segment(study)
    text = (
        f"Trial {segment.id.trial}, segment {segment.id.segment}. "
        f"{study.experiment.score_label}: {study.progress().best_score:.4g}."
    )
    settings = pd.DataFrame(segment.point.items(), columns=["Setting", "Value"], dtype=object)
    return Section("The winner", text, table=settings)
