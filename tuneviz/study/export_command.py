"""The command line of an exported script."""

import argparse
import sys

from tuneviz.errors import TunevizError
from tuneviz.study import running
from tuneviz.study.experiment import Experiment
from tuneviz.study.study import Study

INTERRUPTED = 130
"""The exit status by which shells report Ctrl-C."""


def run_script(experiment: Experiment, *, workers: int | None = None) -> Study:
    """Run the experiment as the command line asks, and return its finished study.

    The process exits with a non-zero status if the study fails or is stopped. `workers` is the
    default for `--workers`.
    """
    parser = argparse.ArgumentParser(description="Run the experiment, or carry on its study.")
    parser.add_argument("folder", help="the study's folder")
    parser.add_argument("--workers", type=int, default=workers, help="segments to run at a time")
    parser.add_argument("--address", help="a Ray cluster to join: HOST:PORT, auto or local")
    parser.add_argument("--gpus-per-worker", type=float, help="0, or a share of one GPU")
    parser.add_argument("--segment-timeout", type=float, help="seconds until a segment is hung")
    parser.add_argument("--trust", action="store_true", help="run the code in another's study")
    try:
        study = running.run(experiment, **vars(parser.parse_args()))
    except TunevizError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    if study.status != "finished":
        sys.exit(f"{study.progress()} Run this again to carry on.")
    print(study.progress())
    return study
