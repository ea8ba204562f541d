"""The fields of a draft that are not an experiment's settings."""

from typing import Any

import attrs

from tuneviz.api import Experiment
from tuneviz.search.methods import METHODS
from tuneviz.settings.fields import setting
from tuneviz.settings.reading import ReadingOptions
from tuneviz.settings.resources import Resources

_USUAL = attrs.fields(Experiment)

DEMO: dict[str, Any] = {"data": "sample:trends", "steps": 122_880, "segment_steps": 5120}
"""The sample is mostly learned within one usual segment, so shorter ones show the climb."""


@attrs.frozen
class Budget:
    steps: int = setting(
        _USUAL.steps.default, "Steps per trial", "How long each trial trains.", low=1
    )
    segment_steps: int = setting(
        _USUAL.segment_steps.default, "Steps per segment",
        "Training from one score to the next, and so between PBT's rounds.", low=1,
    )  # fmt: skip
    seed: int = setting(_USUAL.seed.default, "Seed", "The same seed gives the same study.", low=0)


@attrs.frozen
class Start:
    start_from: str | None = setting(
        None, "Start from",
        "The folder of a study or a saved agent, whose weights the trials begin with.",
    )  # fmt: skip


GIVEN_AGENT = "The agent passed from Python"
SECTIONS: dict[str, type] = {
    "start": Start,
    "reading": ReadingOptions,
    "budget": Budget,
    "resources": Resources,
    **METHODS,
}
