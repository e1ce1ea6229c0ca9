"""Fixes as arrays, and the statuses that they can have."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

STATUSES = (
    "ok",
    "fits nowhere on the map",
    "may be beyond the survey",
    "heard no AP",
    "heard no AP of the map",
    "the priors allow no cell",
)
OK, POOR_FIT, BEYOND, NOTHING_HEARD, NO_KNOWN_AP, RULED_OUT = range(len(STATUSES))


@dataclass(frozen=True, eq=False)
class Fixes:
    """Arrays with a row a scan. The floor index is -1 and the rest NaN where there is no fix."""

    xy: np.ndarray
    floor_index: np.ndarray
    cell: np.ndarray
    """The most probable of the floor's places."""
    floor_probability: np.ndarray
    spread: np.ndarray
    """The posterior's mean distance from the fix."""
    radius: np.ndarray
    open_spread: np.ndarray
    """The spread under the open prior; see `error_bars`."""
    outskirts_odds: np.ndarray
    """The log odds, under that prior, that the scan was taken in the outskirts."""

    @classmethod
    def empty(cls, count: int) -> Self:
        numbers, indices = np.empty((7, count)), np.empty((2, count), int)
        numbers.fill(np.nan)
        indices.fill(-1)
        return cls(numbers[5:].reshape(count, 2), indices[0], indices[1], *map(numbers.__getitem__, range(5)))

    def put(self, rows: np.ndarray, part: "Fixes") -> None:
        for field in fields(self):
            getattr(self, field.name)[rows] = getattr(part, field.name)
