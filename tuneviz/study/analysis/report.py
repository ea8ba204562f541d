"""A study as one HTML file."""

import os
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from tuneviz.errors import TunevizError
from tuneviz.files import atomic_write
from tuneviz.study.analysis.retraining import retrainings
from tuneviz.study.analysis.verdict import is_judged
from tuneviz.study.analysis.verdict import verdict as judge
from tuneviz.study.controller import StudyController
from tuneviz.study.spec.source import experiment_source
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
    study: StudyController, path: str | os.PathLike[str], verdict: bool | None, trust: bool
) -> Path:
    file = Path(path).expanduser()
    if file.suffix.lower() not in (".html", ".htm"):
        raise TunevizError(f"A report's name must end in .html, unlike {file.name!r}.")
    # The draft's place comes first, so that a path that cannot be written unseals nothing.
    with atomic_write(file) as draft:
        _check_replaceable(file)
        summary = f"{study.experiment.method!r}. {study.progress()}"
        page = report_html(study.folder.name, summary, _sections(study, verdict, trust))
        draft.write_text(page, encoding="utf-8")
    return file


def _check_replaceable(file: Path) -> None:
    if file.exists():
        with file.open("rb") as stream:
            if SIGNATURE.encode() not in stream.read(HEAD_BYTES):
                raise TunevizError(f"{file} exists and is not a tuneviz report; pick another name.")


def _sections(study: StudyController, unseal: bool | None, trust: bool) -> Iterator[Section]:
    history, progress = History.of(study), study.progress()
    if progress.error:
        yield Section("What went wrong", progress.error)
    if history.winner:
        if study.experiment.problem.has_verdict:
            yield from _verdict_sections(study, unseal, trust)
        for each in retrainings(study):
            yield Section(each.title, each.sentence, table=each.table_text())
        yield _winner_section(study)
    views = {
        "Learning curves": [curves(history, "score")],
        "Leading trials": [standings.leaderboard(history)],
    }
    if not history.mutations.empty:
        views["Who copied whom"] = [family(history), standings.feed(history)]
        views["Settings over time"] = [schedules(history)]
    if history.axes:
        views["What mattered"] = [
            parallel(history),
            effects.scatter(history),
            effects.importance(history),
        ]
    if (bars := study.bars()) is not None:
        views["The bars"] = [prices(bars, study.experiment.space.evaluation().periods(bars))]
    for title, figures in views.items():
        yield Section(title, charts=tuple(figure.chart() for figure in figures))
    yield Section("The experiment", code=experiment_source(study.experiment))


def _verdict_sections(
    study: StudyController, unseal: bool | None, trust: bool
) -> Iterator[Section]:
    if study.status == "running":
        yield Section(
            "Verdict", "The study is still running, so this report keeps the test sealed."
        )
    elif not (is_judged(study) if unseal is None else unseal):
        yield Section("Verdict", "This report keeps the test period sealed.")
    else:
        verdict = judge(study, trust=trust, cross_check=True)
        yield Section("Verdict", verdict=verdict)
        charts = tuple(figure.chart() for figure in verdict_figures(verdict).values())
        yield Section("The test period", charts=charts)


def _winner_section(study: StudyController) -> Section:
    segment = study.segments()[study.winner()]
    score = study.segment_results()[segment.id].score
    text = (
        f"Trial {segment.id.trial}, segment {segment.id.segment}. "
        f"{study.experiment.problem.score_label}: {score:.4g}."
    )
    settings = pd.DataFrame(segment.point.items(), columns=["Setting", "Value"], dtype=object)
    return Section("The winner", text, table=settings)
