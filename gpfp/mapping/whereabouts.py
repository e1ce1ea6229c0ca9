"""Where later scans were taken, by their own account or else by the map's."""

import numpy as np

from gpfp.core.radio_map import RadioMap
from gpfp.core.survey import Survey
from gpfp.positioning.fixes import OK
from gpfp.positioning.positioner import Positioner


def whereabouts(radio_map: RadioMap, scans: Survey) -> tuple[Survey, np.ndarray, np.ndarray]:
    """The scans whose place is known or can be trusted, their positions [scans, 2] and their floors' numbers."""
    xy, floor_index = scans.scans.reindex(columns=["x", "y"]).to_numpy(float, copy=True), np.full(len(scans), -1)
    if (placed := np.isfinite(xy).all(axis=1)).any():
        floor_index[placed] = radio_map.floor_indices_of(scans.scans[placed])
    if not placed.all():
        positioner = Positioner(radio_map).suited_to(scans)
        known, unknown = positioner.read(scans.take(~placed))[1:]
        fixes = positioner.fixes(known)
        doubts = positioner.error_bars.doubts(known, unknown, fixes, positioner.add_radii(known, fixes))
        xy[~placed], floor_index[~placed] = fixes.xy, np.where(doubts == OK, fixes.floor_index, -1)
    return scans.take(found := floor_index >= 0), xy[found], floor_index[found]
