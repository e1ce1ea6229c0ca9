"""Splitting a survey so that no held-out scan has a near copy on the other side."""

import logging
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpfp.core.choices import check_count
from gpfp.core.errors import InputError
from gpfp.core.geometry import diameter, merged_positions, rows_by_number
from gpfp.core.repeats import distinct_rows, first_of_equal_scans
from gpfp.core.survey import Survey
from gpfp.core.tuning import SurveyTuning
from gpfp.readers import Source, read_survey

# Points nearer than this share their multipath, and often their minute: they are repeats of each other.
NEIGHBOURHOOD_METRES = 5.0
FEWEST_WALKS, STRETCHES = 10, 30
SHARE_TOLERANCE, DRAWS = 0.1, 50
WALKS, STRETCHES_OF_WALKS, POINTS = "walks", "stretches of walks", "points"


class Groups(NamedTuple):
    number: np.ndarray
    """[scans] from 0."""
    kind: str
    """WALKS, STRETCHES_OF_WALKS or POINTS."""

    @property
    def size(self) -> int:
        return int(self.number.max()) + 1


def scan_groups(
    survey: Survey, fewest_walks: int = FEWEST_WALKS, point_xy: np.ndarray | None = None, may_cut_walks: bool = True
) -> Groups:
    """Whole walks; stretches of them if there are few; without walks, whole points with their neighbours.

    Unless `may_cut_walks` is off, walks of very unequal lengths are cut too. A copy of a scan is
    in that scan's group. `point_xy` is `merged_positions`, if it is at hand.
    """
    floor_index = survey.floors()[0]
    xy = merged_positions(survey.xy, floor_index, SurveyTuning.point_radius) if point_xy is None else point_xy
    groups = _along_walks(survey, xy, _usual_size(xy, floor_index), fewest_walks, may_cut_walks)
    groups = groups or Groups(squares(xy, floor_index), POINTS)
    return Groups(pd.factorize(groups.number[first_of_equal_scans(survey)])[0], groups.kind)


def _usual_size(xy: np.ndarray, floor_index: np.ndarray) -> float:
    return float(np.median([diameter(xy[rows]) for rows in rows_by_number(floor_index)]))


def squares(xy: np.ndarray, floor_index: np.ndarray) -> np.ndarray:
    """[scans] a number for each neighbourhood."""
    side = min(NEIGHBOURHOOD_METRES, _usual_size(xy, floor_index) / 12) or 1.0
    # The lines keep clear of round coordinates, where a centimetre would move a point across.
    square = distinct_rows(np.floor((xy - xy.min(axis=0)) / side + 1 / np.pi))[1]
    return distinct_rows(np.column_stack([floor_index, square]))[1]


def _along_walks(survey: Survey, xy: np.ndarray, size: float, fewest_walks: int, may_cut: bool) -> Groups | None:
    scans = survey.scans
    named = "trajectory" in scans and scans["trajectory"].notna().all()
    if not named and ("time" not in scans or scans["time"].isna().any() or scans["time"].nunique() < len(scans) / 4):
        return None
    key = "trajectory" if named else "device"
    walk = scans[key].factorize()[0] if key in scans else np.zeros(len(scans), int)
    order = np.lexsort([scans["time"].fillna(0) if "time" in scans else np.arange(len(scans)), walk])
    same_walk = np.diff(walk[order], prepend=-2) == 0
    step = np.hypot(*np.diff(xy[order], axis=0, prepend=xy[order[:1]]).T) * same_walk
    if named:  # the column may name visits to points, and another visit would be a repeat
        is_walk = bool(np.median(np.bincount(walk[order], step)) > 0)
    else:  # a walker takes a scan or two at a point, and then a short step
        scans_a_stop = np.diff(np.flatnonzero(step))
        is_walk = bool(
            len(scans_a_stop) >= STRETCHES and np.median(scans_a_stop) <= 3 and np.median(step[step > 0]) < size / 30
        )
    if not is_walk:
        return None
    metres = np.bincount(walk[order] + 1, step := np.minimum(step, size / 10))
    even = metres.max() <= 2 * metres.sum() / fewest_walks
    if named and np.count_nonzero(metres) >= fewest_walks and (even or not may_cut):
        return Groups(walk, WALKS)
    # Stretches are of equal length and not of equally many scans, so a long stop is one place.
    stretch = np.empty(len(scans), int)
    stretch[order] = np.cumsum(~same_walk) * (STRETCHES + 1) + np.cumsum(step) // (metres.sum() / STRETCHES * 1.001)
    return Groups(stretch, STRETCHES_OF_WALKS)


def fold_numbers(groups: Groups, folds: int, seed: int) -> np.ndarray:
    """[scans] groups dealt at random into folds."""
    return (np.random.default_rng(seed).permutation(groups.size) % folds)[groups.number]


def split(survey: Source, share: float = 0.2, seed: int = 0, **reading: Any) -> tuple[Survey, Survey]:
    """Split a survey into a training and a test survey, keeping each walk or point whole.

    Args:
        survey: A path, a DataFrame or a Survey.
        share: The share of the scans that go to the test survey. A warning says so if no walks or points make it.
        seed: Decides which ones.
        **reading: The options of `read_survey`.

    >>> train, held_out = gpfp.split(survey, share=0.25)
    >>> len(train) + len(held_out) == len(survey)
    True
    """
    if not 0 < share < 1:
        raise InputError(f"the share to hold out must be between 0 and 1, not {share}")
    check_count("the seed", seed, 0)
    groups = scan_groups(survey := read_survey(survey, **reading), fewest_walks=2)
    if groups.size < 2:
        raise InputError("the survey has only one point, so none can be held out")
    held = _groups_of_size(np.bincount(groups.number), share * len(survey), seed)[groups.number]
    if abs(held.mean() - share) > 2 * SHARE_TOLERANCE * min(share, 1 - share):
        logging.getLogger("gpfp").warning(
            "Held out %.0f%% of the scans and not %.0f%%, since the survey's %d %s are kept whole.",
            *(100 * held.mean(), 100 * share, groups.size, groups.kind),
        )
    return survey.take(~held), survey.take(held)


def _groups_of_size(sizes: np.ndarray, wanted: float, seed: int) -> np.ndarray:
    """A mask of some but not all groups, drawn at random until their sizes add up to about `wanted`."""
    rng, tries = np.random.default_rng(seed), []
    for _ in range(DRAWS):
        held, total = np.zeros(len(sizes), bool), 0
        for group in rng.permutation(len(sizes))[1:]:
            if not total or total + sizes[group] / 2 < wanted:
                held[group], total = True, total + sizes[group]
        tries.append((abs(total - wanted), held))
        if tries[-1][0] <= SHARE_TOLERANCE * min(wanted, sizes.sum() - wanted):
            break
    return min(tries, key=lambda one: one[0])[1]
