"""Which of a floor's scans could have heard which APs. Only there is absence silence."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from gpfp.core.repeats import PointStatistics, distinct_rows
from gpfp.mapping.history import History
from gpfp.mapping.layout import FloorLayout
from gpfp.mapping.revisits import SURE

CHANGED_VOTE, SELF_TAUGHT_VOTE = 0.05, 0.25


class Listening(NamedTuple):
    visit: np.ndarray
    """[scans]"""
    labelled: np.ndarray
    """[scans]"""
    listened: np.ndarray
    """[APs, visits] as in `History`."""
    alive: np.ndarray
    """[APs]"""
    changed: np.ndarray
    """[APs]"""
    absence_is_silence: bool

    @classmethod
    def of(cls, history: History, floor: FloorLayout) -> Self:
        visit, labelled = (history.survey.scans[name].to_numpy()[floor.rows] for name in ("visit", "labelled"))
        complete = history.survey.conventions.absence_is_silence
        return cls(
            visit, labelled, history.listened[floor.aps], history.alive[floor.aps], history.changed[floor.aps], complete
        )

    @property
    def unchanged(self) -> bool:
        return bool((self.listened == 1).all())

    def statistics(self, xy: np.ndarray, readings: sparse.csr_array, kept: np.ndarray) -> PointStatistics:
        floor = PointStatistics.of(xy[kept], readings[kept])
        if self.unchanged and self.absence_is_silence:
            return floor
        scans = self._scans(xy, kept)
        listened, exposure = self.listened @ scans, np.minimum(self.listened @ (scans > 0), 1, dtype=np.float32)
        if not self.absence_is_silence:
            far = _out_of_range(floor)
            listened, exposure = listened * far, exposure * far
        exposure[floor.ap, floor.point] = 1
        return replace(
            floor,
            scans=np.bincount(distinct_rows(xy[kept])[1], self.labelled[kept]),
            listened=listened,
            exposure=exposure,
        )

    def trust(self, xy: np.ndarray, readings: sparse.csr_array, detection: np.ndarray) -> dict[str, np.ndarray]:
        """[APs] each one's vote, if any came or changed. `detection` is at the points of the scans `xy`.

        A new AP's map draws fixes to the part of its ground where the survey listened for it, so its vote is the
        square of that share. One that was learned from fixes alone repeats their errors.
        """
        if self.unchanged and not self.changed.any():
            return {}
        since_new = np.maximum.accumulate(self.listened, axis=1)
        exposure = np.minimum(since_new @ (self._scans(xy, np.ones(len(xy), bool)) > 0), 1)
        share = ((detection * exposure).sum(axis=1) + 1e-6) / (detection.sum(axis=1) + 1e-6)
        self_taught = np.bincount(readings[self.labelled].indices, minlength=len(share)) == 0
        return {"trust": share**2 * np.select([self.changed, self_taught], [CHANGED_VOTE, SELF_TAUGHT_VOTE], 1)}

    def _scans(self, xy: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """[visits, points] how many were taken."""
        points, point = distinct_rows(xy[kept])
        shape = self.listened.shape[1], len(points)
        return sparse.coo_array((np.ones(len(point)), (self.visit[kept], point)), shape).toarray()

    def present_patterns(
        self, arrays: dict[str, np.ndarray], floor: PointStatistics, detection: np.ndarray
    ) -> dict[str, np.ndarray]:
        """If APs came or went, the sets of them that a scan would hear now. `arrays` are FloorMap's.

        A new AP gets the map's `detection` [APs, points] at all points, or those that know it would draw every fix.
        If gone APs are still in the map, the points that heard them keep their old sets beside the new.
        """
        if self.unchanged or floor.exposure is None:
            return {}
        then, nearest, late = arrays["point_detection"], arrays["nearest"], 1 - self.listened[:, :1]
        now = (late * detection + (1 - late) * (then + (1 - floor.exposure) * detection)) * self.alive[:, None]
        if not (of_the_past := then[self.alive < 1 - SURE].any(axis=0)).any():
            return {"point_detection": now.astype(np.float32)}
        return {
            "point_detection": np.hstack([np.where(of_the_past, then, now), now], dtype=np.float32),
            "nearest": np.hstack([nearest, nearest + len(floor.points)]),
            "nearest_weight": np.tile(arrays["nearest_weight"] / 2, 2),
        }


def _out_of_range(floor: PointStatistics) -> np.ndarray:
    """[APs, P] for a log that has a network only when it is new or stronger: so far from where it was logged that it
    cannot have been in range, judging by how widely the floor's networks were logged."""
    at, count = floor.points[floor.point], np.maximum(np.diff(floor.starts), 1)
    centres = np.column_stack([floor.total(axis) / count for axis in at.T])
    away = np.hypot(*(at - centres[floor.ap]).T)[count[floor.ap] > 1]
    return cdist(centres, floor.points) > 2 * (np.quantile(away, 0.9) if len(away) else np.inf)
