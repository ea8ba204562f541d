"""Running a study in the foreground, with a progress bar: for scripts and the command line."""

import sys
from pathlib import Path
from typing import Any

from tqdm import tqdm

from tuneviz.errors import TunevizError
from tuneviz.study.experiment import Experiment
from tuneviz.study.experiment_file import user_code
from tuneviz.study.folder import differences
from tuneviz.study.store import DATABASE
from tuneviz.study.study import Folder, Study

REFRESH_SECONDS = 0.25


def run(experiment: Experiment, folder: Folder, *, trust: bool = False, **resources: Any) -> Study:
    """Start the experiment, or carry on its study in the folder, and `follow` it."""
    if not (Path(folder).expanduser() / DATABASE).exists():
        return follow(experiment.start(folder, **resources))
    study = Study.open(folder)
    changed = differences(study.experiment, experiment)
    stored, bars = study.bars(), experiment.load_bars()
    if stored is not None and bars is not None and not stored.equals(bars):
        changed.append("data")
    if changed:
        raise TunevizError(
            f"{study.folder} holds a study that differs from this experiment in its "
            f"{', '.join(changed)}. Pick another folder, or carry that study on as it was with "
            "`tuneviz resume`."
        )
    if user_code(experiment):
        print("Carrying on with your code as it was when the study started.", file=sys.stderr)
    return follow(study if study.status == "running" else study.resume(trust=trust, **resources))


def follow(study: Study) -> Study:
    """Show progress until the study ends, and raise if it fails. Ctrl-C stops it, resumably."""
    try:
        _show_progress(study)
    except KeyboardInterrupt:
        study.stop()
        print(f"Stopped. Run this again to carry on {study.folder}.", file=sys.stderr)
        raise
    progress = study.progress()
    for notice in progress.notices:
        print(notice, file=sys.stderr)
    if progress.error:
        raise TunevizError(progress.error)
    return study


def _show_progress(study: Study) -> None:
    progress = study.progress()
    with tqdm(
        desc=progress.phase,
        total=progress.steps_planned,
        initial=progress.steps_done,
        unit=" steps",
        unit_scale=True,
        miniters=0,
        # In a log file every redraw stays.
        mininterval=0.1 if sys.stderr.isatty() else 10,
    ) as bar:
        while progress.status == "running":
            progress = study.wait(REFRESH_SECONDS).progress()
            bar.total = progress.steps_planned
            bar.set_description(progress.phase, refresh=False)
            if progress.best_score is not None:
                bar.set_postfix_str(f"best {progress.best_score:.4g}", refresh=False)
            bar.update(progress.steps_done - bar.n)
