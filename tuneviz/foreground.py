"""Running a study in the foreground, with a progress bar: for scripts and the command line."""

import argparse
import sys
from pathlib import Path
from typing import Any

from tqdm import tqdm

from tuneviz.api import Experiment, Study
from tuneviz.errors import TunevizError
from tuneviz.settings.fields import fields_of
from tuneviz.settings.resources import Resources
from tuneviz.spinner import spinner
from tuneviz.study.controller import Folder
from tuneviz.study.storage.store import DATABASE

REFRESH_SECONDS = 0.25
INTERRUPTED = 130
"""The exit status by which shells report Ctrl-C."""


def run_script(experiment: Experiment, *, workers: int | None = None) -> Study:
    """Run the `experiment` as the command line asks, and return its finished study.

    The process exits with a non-zero status if the study fails or is stopped. `workers` is the
    default for `--workers`.

    Example: `if __name__ == "__main__": tv.run_script(experiment)`
    """
    parser = argparse.ArgumentParser(description="Run the experiment, or carry on its study.")
    parser.add_argument("folder", help="The study's folder.")
    for name, field in fields_of(Resources).items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=field.types[0], help=field.help)
    parser.add_argument("--trust", action="store_true", help="Run the code in another's study.")
    parser.set_defaults(workers=workers)
    try:
        study = run(experiment, **vars(parser.parse_args()))
    except TunevizError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    if study.status != "finished":
        sys.exit(f"{study.progress()} Run this again to carry on.")
    print(study.progress())
    return study


def run(experiment: Experiment, folder: Folder, *, trust: bool = False, **resources: Any) -> Study:
    """Start the experiment, or carry on its study in the folder, and `follow` it."""
    with spinner("Starting the study"):
        if (Path(folder).expanduser() / DATABASE).exists():
            study = experiment._carry_on(folder, Resources(**resources), trust)
        else:
            study = experiment.start(folder, **resources)
    return follow(study)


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
