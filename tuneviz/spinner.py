"""A sign of life during a command's longer steps."""

import sys
from contextlib import AbstractContextManager, nullcontext


def spinner(doing: str) -> AbstractContextManager[object]:
    """It shows only in a terminal, and leaves nothing behind."""
    if not sys.stderr.isatty():
        return nullcontext()
    from rich.console import Console

    return Console(stderr=True).status(doing)
