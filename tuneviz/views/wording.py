"""Values, counts and times as people write them."""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tuneviz.settings.distributions import plain


def value_text(value: Any) -> str:
    """Write a setting's value briefly, to be read rather than typed back."""
    value = plain(value)
    if isinstance(value, tuple):
        return f"[{', '.join(map(value_text, value))}]"
    if not isinstance(value, float):
        return str(value)
    if 100 <= abs(value) < 1e9:
        return f"{value:,.0f}"
    # Discounts differ only in their last digits.
    return f"{value:.4g}" if 0.9 < value < 1 else f"{value:.3g}".replace("e-0", "e-")


def score_text(score: float) -> str:
    if math.isnan(score):
        return "failed"
    return f"{score:,.2f}" if 1 <= abs(score) < 1e9 else f"{score:.3g}"


def count_text(count: float) -> str:
    for size, suffix in (1e9, "B"), (1e6, "M"), (1e3, "k"):
        if count >= size * 0.9995:
            return f"{count / size:.3g}{suffix}"
    return f"{count:.0f}" if count >= 10 else f"{count:.2g}"


def duration_text(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 48 * 3600 else f"{seconds / 86_400:,.0f} days"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def subject_text(experiment: Any) -> str:
    """Name what an experiment is run on, as it reads in a sentence."""
    data = experiment.data
    if not experiment.problem.needs_bars:
        return experiment.problem.subject
    if isinstance(data, Mapping) and data:
        names = list(map(str, data))
        *first, last = names if len(names) < 4 else [*names[:2], f"{len(names) - 2:,} more"]
        return f"{', '.join(first)} and {last}" if first else last
    if not isinstance(data, str | os.PathLike):
        return "your bars"
    if (name := os.fspath(data)).startswith("sample:"):
        return f"the {name.removeprefix('sample:')} sample"
    return Path(name).name
