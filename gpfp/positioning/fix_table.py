"""The table of fixes that locate, track and knn give."""

import numpy as np
import pandas as pd

from gpfp.core.survey import Conventions, Survey
from gpfp.positioning.fixes import NO_KNOWN_AP, NOTHING_HEARD, OK, RULED_OUT, STATUSES, Fixes
from gpfp.positioning.heard import Heard
from gpfp.readers.projection import to_degrees

CARRIED_COLUMNS = ("id", "time", "trajectory", "device")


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
    columns |= {"aps_used": known, "aps_unknown": unknown, "status": np.array(STATUSES)[reason]}
    if conventions.scale != 1:  # so that `evaluate` reads the truth as the survey was read
        columns["survey_scale"] = conventions.scale
    return pd.DataFrame(columns, index=scans.index)


def label_columns(floor_labels: pd.DataFrame) -> dict[str, pd.api.extensions.ExtensionArray]:
    """Floor and building labels in types that can be empty."""
    return {name: floor_labels[name].convert_dtypes().array for name in ("floor", "building") if name in floor_labels}
