"""The table of fixes that locate, track and knn give."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pandas as pd

from gpfp.core.survey import Conventions, Survey
from gpfp.positioning.heard import Heard
from gpfp.readers.projection import to_degrees

STATUSES = (
    "ok",
    "fits nowhere on the map",
    "may be beyond the survey",
    "heard no AP",
    "heard no AP of the map",
    "the priors allow no cell",
)
OK, POOR_FIT, BEYOND, NOTHING_HEARD, NO_KNOWN_AP, RULED_OUT = range(len(STATUSES))
CARRIED_COLUMNS = ("id", "time", "trajectory", "device")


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
    at_point: np.ndarray
    """The probability that the scan was taken right at a survey point."""
    open_spread: np.ndarray
    """The spread under the open prior; see `error_bars`."""
    outskirts_odds: np.ndarray
    """The log odds, under that prior, that the scan was taken in the outskirts."""

    @classmethod
    def empty(cls, count: int) -> Self:
        return cls(np.full((count, 2), np.nan), *np.full((2, count), -1), *np.full((6, count), np.nan))

    def put(self, rows: np.ndarray, part: "Fixes") -> None:
        for field in fields(self):
            getattr(self, field.name)[rows] = getattr(part, field.name)


def fix_table(
    fixes: Fixes,
    scans: Survey,
    readings: tuple[Heard, Heard],
    floor_labels: dict[str, pd.api.extensions.ExtensionArray],
    conventions: Conventions,
    doubts: np.ndarray | int = OK,
) -> pd.DataFrame:
    """`readings` are those of known and of unknown APs, and `floor_labels` is from `label_columns`."""
    known, unknown = (part.counts for part in readings)
    columns: dict = {"x": fixes.xy[:, 0], "y": fixes.xy[:, 1]}
    columns |= {name: labels.take(fixes.floor_index, allow_fill=True) for name, labels in floor_labels.items()}
    columns["radius90"] = fixes.radius
    if conventions.origin is not None:
        columns["latitude"], columns["longitude"] = to_degrees(fixes.xy, conventions)
    columns |= {name: scans.scans[name].array for name in CARRIED_COLUMNS if name in scans.scans}
    if floor_labels:
        columns["floor_probability"] = fixes.floor_probability
    reason = np.select(
        [known + unknown == 0, known == 0, fixes.floor_index < 0], [NOTHING_HEARD, NO_KNOWN_AP, RULED_OUT], doubts
    )
    return pd.DataFrame(columns | {"aps_used": known, "aps_unknown": unknown, "status": np.array(STATUSES)[reason]})


def label_columns(floor_labels: pd.DataFrame) -> dict[str, pd.api.extensions.ExtensionArray]:
    """Floor and building labels in types that can be empty."""
    return {name: floor_labels[name].convert_dtypes().array for name in ("floor", "building") if name in floor_labels}
