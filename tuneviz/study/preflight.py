"""Checks that need the bars or the user's code, made before any worker starts."""

from tuneviz.agents.job import Job


def check_fit(job: Job) -> None:
    """Raise if the job cannot run."""
