"""One fix as a dict of plain values: a row of the table of fixes, without the table's overhead."""

import math
from typing import Any

from gpfp.core.radio_map import RadioMap
from gpfp.positioning.fixes import NO_KNOWN_AP, NOTHING_HEARD, RULED_OUT, STATUSES, Fixes
from gpfp.positioning.heard import Heard
from gpfp.readers.one_scan import OneScan
from gpfp.readers.projection import to_degrees


def fix_record(
    fix: Fixes, scan: OneScan, readings: tuple[Heard, Heard], radio_map: RadioMap, doubt: int
) -> dict[str, Any]:
    """`readings` are those of known and of unknown APs. Without a fix, numbers are NaN and the floor is None."""
    known, unknown = (len(part.ap) for part in readings)
    floor_index, conventions = int(fix.floor_index[0]), radio_map.conventions
    label = radio_map.floors[floor_index].label
    record: dict[str, Any] = dict(zip("xy", fix.xy[0].tolist(), strict=True))
    record |= {name: label[name] if floor_index >= 0 else None for name in ("floor", "building") if name in label}
    record["radius90"] = float(fix.radius[0])
    if conventions.origin is not None:
        record["latitude"], record["longitude"] = (float(angle[0]) for angle in to_degrees(fix.xy, conventions))
    record |= scan.labels if math.isnan(scan.time) else scan.labels | {"time": scan.time}
    if label:
        record["floor_probability"] = float(fix.floor_probability[0])
    reason = (NO_KNOWN_AP if unknown else NOTHING_HEARD) if not known else RULED_OUT if floor_index < 0 else doubt
    record |= {"aps_used": known, "aps_unknown": unknown, "status": STATUSES[reason]}
    return record if conventions.scale == 1 else record | {"survey_scale": conventions.scale}
