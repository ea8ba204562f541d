"""A sign of life during a longer step."""

import sys
from collections.abc import Generator
from contextlib import contextmanager


@contextmanager
def spinner(doing: str) -> Generator[None]:
    """It shows only in a terminal or under a running cell, and leaves nothing behind."""
    if _is_in_cell():
        from IPython.display import DisplayHandle

        (line := DisplayHandle()).display({"text/plain": f"{doing}…"}, raw=True)
        try:
            yield
        finally:
            line.update({"text/plain": ""}, raw=True)
    elif sys.stderr.isatty():
        from rich.console import Console

        with Console(stderr=True).status(doing):
            yield
    else:
        yield


def _is_in_cell() -> bool:
    """A widget's callback has no cell to write under."""
    shell = (ipython := sys.modules.get("IPython")) and ipython.get_ipython()
    kernel = getattr(shell, "kernel", None)
    return kernel is not None and kernel.get_parent().get("msg_type") == "execute_request"
