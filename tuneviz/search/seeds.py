"""Randomness that depends only on the study's seed and the place of the decision."""

from enum import IntEnum

import numpy as np


class Purpose(IntEnum):
    TRAIN = 0
    REPLAY = 1
    SAMPLE = 2
    SELECT = 3
    MUTATE = 4
    MATCH = 5
    PROPOSE = 6


def rng_at(seed: int, purpose: Purpose, *place: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose, *place)))


def seed_at(seed: int, purpose: Purpose, *place: int) -> int:
    """Return a seed that fits the 32-bit integers of any library."""
    return int(rng_at(seed, purpose, *place).integers(2**31))
