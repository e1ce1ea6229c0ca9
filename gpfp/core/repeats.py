"""Repeated scans: true repeats at a point, and the cached copies that phones pass off as new."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from gpfp.core.survey import Survey

# Whole-dB readings of fewer APs than this often repeat by chance.
FEWEST_APS_OF_A_COPY = 3
_WHOLE, _REAL = ("ap", "point", "count"), ("mean", "scatter")


def cached_copies(survey: Survey, same_place: bool = False) -> np.ndarray:
    """Which scans repeat, reading for reading, the scan before them from the same device and walk.

    With `same_place`, a scan is a copy only if it has that scan's position too.
    """
    scans = survey.scans
    keys = [scans[name].factorize()[0] for name in ("device", "trajectory") if name in scans]
    times = [scans["time"].to_numpy(float)] if "time" in scans else []
    order = np.lexsort([np.arange(len(survey)), *times, *keys])
    place = list(survey.xy.T) if same_place else []
    alike = np.column_stack([*scan_signatures(survey), *keys, *place])[order]
    copies = np.zeros(len(survey), bool)
    copies[order[1:]] = (alike[1:] == alike[:-1]).all(axis=1)
    return copies & (survey.heard_counts >= FEWEST_APS_OF_A_COPY)


def first_of_equal_scans(survey: Survey) -> np.ndarray:
    """[scans] the first row with each scan's readings, position, floor and time."""
    group = _groups(survey, scan_signatures(survey))
    first = np.unique(group, return_index=True)[1][group]
    return np.where(survey.heard_counts >= FEWEST_APS_OF_A_COPY, first, np.arange(len(survey)))


def added_again(survey: Survey) -> np.ndarray:
    """Which scans are there because a file was added twice.

    A few quiet APs often read the same by chance, so only the copies that all scans of one place and time have count.
    """
    alike = pd.Series(group := _groups(survey, scan_signatures(survey))).groupby(group)
    size = alike.transform("size")
    files = size.groupby(_groups(survey, [])).transform("min")
    return (alike.cumcount() >= size / files).to_numpy() & (survey.heard_counts >= FEWEST_APS_OF_A_COPY)


def _groups(survey: Survey, keys: list[np.ndarray]) -> np.ndarray:
    """[scans] a number for each position, floor and time, and value of the keys."""
    columns = [survey.scans[name] for name in ("x", "y", "floor", "building", "time") if name in survey.scans]
    columns[:2] = (axis.round(6) for axis in columns[:2])  # a file may have lost the last digit
    return survey.scans.groupby([*keys, *columns], sort=False, dropna=False).ngroup().to_numpy()


def scan_signatures(survey: Survey) -> list[np.ndarray]:
    """Columns that only equal scans share. Two random projections and a count save comparing rows."""
    return [*(survey.readings @ np.random.default_rng(0).random((len(survey.aps), 2))).T, survey.heard_counts]


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows of an [N, 2] array, and the number of each row among them."""
    distinct, number = np.unique(rows[:, 0] + 1j * rows[:, 1], return_inverse=True)
    return np.column_stack([distinct.real, distinct.imag]), number


@dataclass(frozen=True, eq=False)
class PointStatistics:
    """One floor's readings, reduced to count, mean and scatter for each AP at each point where it was heard.

    These are sufficient for a Gaussian likelihood. The entries are sorted by AP.
    """

    points: np.ndarray
    """[P, 2]"""
    scans: np.ndarray
    """[P] scans taken at each point."""
    ap: np.ndarray
    """[E] each entry's AP, as a number from 0 to `ap_count` - 1."""
    point: np.ndarray
    """[E] each entry's point."""
    count: np.ndarray
    mean: np.ndarray
    scatter: np.ndarray
    """[E] the sum of squared differences from the mean."""
    ap_count: int
    listened: np.ndarray | None = None
    """[APs, P] how many of each point's scans could have heard the AP, if not all."""
    exposure: np.ndarray | None = None
    """[APs, P] then, the probability that any of them could. Neither is saved."""

    @classmethod
    def of(cls, xy: np.ndarray, readings: sparse.csr_array) -> Self:
        """Scans share a point if their positions are equal."""
        points, point = distinct_rows(xy)
        order = point.argsort(kind="stable")
        by_ap = readings[order].tocsc()  # and so by point within each AP
        ap, at = np.arange(readings.shape[1]).repeat(np.diff(by_ap.indptr)), point[order][by_ap.indices]
        first = np.flatnonzero(np.diff(ap * len(points) + at, prepend=-1))
        ap, at, count = np.array([ap[first], at[first], np.diff(first, append=len(at))], np.int32)
        mean = np.add.reduceat(by_ap.data, first) / count
        scatter = np.add.reduceat((by_ap.data - mean.repeat(count)) ** 2, first)
        return cls(points, np.bincount(point), ap, at, count, mean, scatter, readings.shape[1])

    def to_arrays(self, precision: type = np.float64) -> dict[str, np.ndarray]:
        """A campus has tens of millions of entries, so whole numbers get the smallest type that holds them."""
        arrays = {field.name: np.asarray(getattr(self, field.name)) for field in fields(self)[:-2]}
        arrays |= {name: arrays[name].astype(precision, copy=False) for name in _REAL}
        return arrays | {name: arrays[name].astype(np.min_scalar_type(arrays[name].max(initial=0))) for name in _WHOLE}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any]) -> Self:
        """The reverse of `to_arrays`. Other arrays are ignored."""
        own = {field.name: arrays[field.name] for field in fields(cls)[:-2]}
        own["ap_count"] = int(own["ap_count"])
        own |= {name: own[name].astype(float, copy=False) for name in _REAL}
        return cls(**own | {name: own[name].astype(np.int32) for name in _WHOLE})

    @cached_property
    def starts(self) -> np.ndarray:
        """[APs + 1] where each AP's entries begin."""
        return np.searchsorted(self.ap, np.arange(self.ap_count + 1))

    @property
    def rate(self) -> np.ndarray:
        """[E] the share of the scans that could have heard the AP there, and did."""
        could = self.scans[self.point] if self.listened is None else self.listened[self.ap, self.point]
        return self.count / np.maximum(could, self.count)

    def total(self, values: np.ndarray) -> np.ndarray:
        """[APs] the sum of each AP's entries of `values`."""
        return np.bincount(self.ap, values, self.ap_count)

    def table(self, values: np.ndarray) -> sparse.csr_array:
        """[APs, P] holding the entries of `values`."""
        return sparse.csr_array((values, self.point, self.starts), shape=(self.ap_count, len(self.points)))
