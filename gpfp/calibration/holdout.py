"""Splitting a survey so that no held-out scan has a near copy on the other side."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gpfp.core.errors import InputError
from gpfp.core.geometry import diameter
from gpfp.core.survey import Survey

# Points nearer than this share their multipath, and often their minute: they are repeats of each other.
NEIGHBOURHOOD_METRES = 5.0
FEWEST_WALKS = 10


class Groups(NamedTuple):
    number: np.ndarray
    """[scans] from 0."""
    kind: str
    """"walks", "stretches of walks" or "points"."""

    @property
    def size(self) -> int:
        return int(self.number.max()) + 1


def scan_groups(survey: Survey, fewest_walks: int = FEWEST_WALKS) -> Groups:
    """Whole walks; long stretches of them if there are few; without walks, whole points with their neighbours."""
    scans = survey.scans
    if "trajectory" in scans and scans["trajectory"].notna().all():
        walk = pd.Series(scans["trajectory"].factorize()[0])
        sizes = np.bincount(walk)
        places = scans.groupby(walk)[["x", "y"]].nunique().max(axis=1)
        # Otherwise the column names visits to points, and another visit would be a repeat.
        if places.median() > 1:
            if len(sizes) >= fewest_walks and sizes.max() <= 2 * len(survey) / fewest_walks:
                return Groups(walk.to_numpy(), "walks")
            order = scans["time"].fillna(0) if "time" in scans else pd.Series(range(len(survey)))
            stretch = (order.groupby(walk).rank(method="first") - 1) // max(5, len(survey) // 20)
            return Groups(walk.groupby([walk, stretch]).ngroup().to_numpy(), "stretches of walks")
    floor_index, xy = survey.floors()[0], survey.xy
    side = (
        min(
            NEIGHBOURHOOD_METRES, np.median([diameter(xy[floor_index == n]) for n in range(floor_index.max() + 1)]) / 12
        )
        or 1.0
    )
    squares = pd.DataFrame(np.floor((xy - xy.min(axis=0)) / side)).assign(floor_index=floor_index)
    return Groups(squares.groupby(list(squares.columns)).ngroup().to_numpy(), "points")


def fold_numbers(groups: Groups, folds: int, seed: int) -> np.ndarray:
    """[scans] groups dealt at random into folds."""
    return (np.random.default_rng(seed).permutation(groups.size) % folds)[groups.number]


def split(survey: Survey, share: float = 0.2, seed: int = 0) -> tuple[Survey, Survey]:
    """A training and a test survey, the second with about this share of the walks or points, each whole."""
    if not 0 < share < 1:
        raise InputError(f"the share to hold out must be between 0 and 1, not {share}")
    groups = scan_groups(survey, fewest_walks=2)
    if groups.size < 2:
        raise InputError("the survey has only one point, so none can be held out")
    order = np.random.default_rng(seed).permutation(groups.size)
    held = order[groups.number] < np.clip(round(share * groups.size), 1, groups.size - 1)
    return survey.take(~held), survey.take(held)
