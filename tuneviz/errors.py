"""The one error that users are expected to see."""

from collections.abc import Iterable
from difflib import get_close_matches


class TunevizError(Exception):
    """Something that the user can mend; the message names the cause."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Return a clause that offers the nearest known name, or nothing if none is near."""
    nearest = get_close_matches(name, list(known), n=1, cutoff=0.5)
    return f"; did you mean `{nearest[0]}`?" if nearest else "."
