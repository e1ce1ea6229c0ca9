"""Which parts of a survey are held out to calibrate its map."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from gpfp.calibration.holdout import POINTS, Groups, fold_numbers, scan_groups
from gpfp.core.repeats import distinct_rows
from gpfp.core.survey import Survey

FEWEST_GROUPS, FEWEST_SCANS = 10, 30
# Folds are fitted until they hold this many scans and points.
ENOUGH_SCANS, ENOUGH_POINTS = 700, 250
# On a campus, calibration uses as many neighbouring floors as have this many values.
CALIBRATION_VALUES = 12_000_000
FOLD_VALUES = 12_000_000
"""Folds are fewer if their largest floors would have more values than this."""
GAP_SHARE, HOLES = 0.2, 3
"""The fold of gaps takes this share of the points, half in so many holes and half from one end."""
FEWEST_REPEATS = 6
"""A point with this many scans gives its last third to the fold of revisits."""
SCATTERED, GAPS, REVISITS = "scattered", "gaps", "revisits"


class Folds(NamedTuple):
    groups: Groups
    held_out: np.ndarray
    """[folds, scans]. None at all, if the map is not to be calibrated."""
    kinds: list[str]
    """What each fold holds: SCATTERED groups, whole areas as GAPS, or REVISITS to points that stay surveyed."""
    floors: list[int]
    """The floors that are calibrated on."""

    @property
    def keep_footprint(self) -> list[bool]:
        """[folds] whether the prior is still the whole survey's. A held-out point leaves a hole that later scans
        will not find, whereas a held-out walk shows how often walks do leave the surveyed ground."""
        return [kind == SCATTERED and self.groups.kind == POINTS for kind in self.kinds]


def choose_folds(
    survey: Survey, point_xy: np.ndarray, values: Sequence[int], many: bool, seed: int, wanted: bool
) -> Folds:
    """`values` is each floor's APs times cells. With `many`, folds are small, and of all kinds."""
    groups, (points, point) = scan_groups(survey, point_xy=point_xy), distinct_rows(point_xy)
    folds = []
    if wanted and groups.size >= FEWEST_GROUPS and len(survey) >= FEWEST_SCANS:
        count, most = (10, min(10, max(3, FOLD_VALUES // max(values)))) if many else (5, 2)
        needed = math.ceil(count * max(ENOUGH_SCANS / len(survey), ENOUGH_POINTS / len(points)))
        number = fold_numbers(groups, count, seed)
        folds = [(SCATTERED, number == fold) for fold in range(min(needed, most))]
    if folds and many:
        folds.append((GAPS, _gaps(point_xy, points, seed)))
        if groups.kind == POINTS and (last := _last_repeats(survey, point)).mean() > 1 / 6:
            folds.append((REVISITS, last))
    held_out = np.array([held for _, held in folds], bool).reshape(-1, len(survey))
    return Folds(groups, held_out, [kind for kind, _ in folds], calibration_floors(values))


def _gaps(xy: np.ndarray, points: np.ndarray, seed: int) -> np.ndarray:
    """[scans] those in a few discs or at one end, on all floors."""
    random = np.random.default_rng(seed)
    centres, way = KDTree(random.choice(points, HOLES)), random.normal(size=2)
    in_hole = centres.query(xy)[0] <= np.quantile(centres.query(points)[0], GAP_SHARE / 2)
    return in_hole | (xy @ way > np.quantile(points @ way, 1 - GAP_SHARE / 2))


def _last_repeats(survey: Survey, point: np.ndarray) -> np.ndarray:
    """[scans]"""
    order = survey.scans["time"].fillna(0) if "time" in survey.scans else survey.scans.index.to_series()
    repeats = order.groupby([survey.floors()[0], point])
    count = repeats.transform("size")
    return ((count >= FEWEST_REPEATS) & (repeats.rank(method="first") > 2 / 3 * count)).to_numpy()


def calibration_floors(values: Sequence[int]) -> list[int]:
    """The largest floor and its neighbours, given each floor's number of values."""
    outwards = np.argsort(np.abs(np.arange(len(values)) - np.argmax(values)), kind="stable")
    return sorted(outwards[: max(3, (np.cumsum(np.array(values)[outwards]) <= CALIBRATION_VALUES).sum())].tolist())
