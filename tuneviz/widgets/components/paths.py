"""Names that overwrite nothing, and paths as short as they can be."""

import itertools
import os
from pathlib import Path


def unused_path(wanted: Path) -> Path:
    """Return `wanted`, or the first of name-2, name-3 and so on that does not exist."""
    stem, dot, suffixes = wanted.name.partition(".")
    numbered = (wanted.with_name(f"{stem}-{n}{dot}{suffixes}") for n in itertools.count(2))
    return next(path for path in itertools.chain([wanted], numbered) if not os.path.lexists(path))


def from_here(path: Path) -> Path:
    """Return the path from the notebook's folder, if it lies inside that."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
