"""What a comparison tests on: the folds, the walks that it tracks and the readings that it scores."""

import math

import numpy as np
import pandas as pd

from gpfp.analysis.reliability import on_mapped_floors
from gpfp.analysis.selection import walks_of
from gpfp.calibration.holdout import Groups, fold_numbers, scan_groups
from gpfp.core.errors import InputError
from gpfp.core.radio_map import RadioMap
from gpfp.core.survey import Survey
from gpfp.positioning.heard import Matcher

FOLDS, ENOUGH_GROUPS = 5, 150
"""Cross-validation stops once it has held out so many points or walks."""
TRACKED_VALUES, FEWEST_TRACKED = 2_500_000, 150
"""Scans times cells. Tracking every scan of a large survey would take longer than all the fits."""
FEWEST_POINTS = 10
"""From fewer, an AP's variance is a guess, and one wild guess would outweigh thousands of readings."""


def check_test(train: Survey, test: Survey) -> None:
    """Before minutes are spent on fitting."""
    matcher, (_, floors), (_, test_floors) = Matcher(train.aps, "survey"), train.floors(), test.floors()
    matcher.check_shared(test)
    if not np.isin(matcher.split(test)[0].ap, train.readings.indices).any():
        raise InputError("no test scan heard an AP that the training scans heard")
    given = [name for name in floors if name in test_floors]
    if len(floors) > 1 and (not given or floors.duplicated(given).any()):
        needed = " and ".join(name for name in floors if name not in given)
        raise InputError(f"the survey has {len(floors)} floors, so the test scans need their {needed}")


def cross_validation(survey: Survey, seed: int) -> tuple[list[tuple[Survey, Survey]], Survey, Groups]:
    """Each fold's training and test scans; and all the test scans, fold after fold, with their groups."""
    groups, floor_index = scan_groups(survey), survey.floors()[0]
    number, folds = fold_numbers(groups, FOLDS, seed), []
    for fold in range(min(FOLDS, math.ceil(FOLDS * ENOUGH_GROUPS / groups.size))):
        # A floor is never held out whole, since no map could know it.
        held = (number == fold) & np.isin(floor_index, floor_index[(number != fold) & (survey.heard_counts > 0)])
        if np.isin(survey.readings[held].indices, survey.readings[~held].indices).any():
            folds.append(held)
    if not folds:
        raise InputError("the survey is too small for any point to be held out; give test scans")
    rows = np.concatenate([np.flatnonzero(held) for held in folds])
    trials = [(survey.take(~held), survey.take(held)) for held in folds]
    return trials, survey.take(rows), Groups(pd.factorize(groups.number[rows])[0], groups.kind)


def tracked_rows(test: Survey, radio_map: RadioMap, trials: int, seed: int) -> np.ndarray:
    """Walks drawn at random, as far as this trial's share of the work goes."""
    walks = [rows for _, rows in walks_of(test)]
    drawn = np.concatenate([walks[number] for number in np.random.default_rng(seed).permutation(len(walks))])
    return np.sort(drawn[: max(TRACKED_VALUES // radio_map.cell_starts[-1], FEWEST_TRACKED) // trials])


def well_surveyed(readings: pd.DataFrame, radio_map: RadioMap, train: Survey, test: Survey) -> np.ndarray:
    """[readings] those of an AP that the survey heard at enough points of their floor; or all, if these are few."""
    heard = train.scans[["x", "y"]].round(1).assign(floor=on_mapped_floors(radio_map, train))
    heard = heard.iloc[np.repeat(np.arange(len(train)), train.heard_counts)].assign(ap=train.readings.indices)
    points = heard.drop_duplicates().groupby(["floor", "ap"]).size()
    keys = [on_mapped_floors(radio_map, test)[readings["scan"]], pd.Index(train.aps).get_indexer(readings["ap"])]
    enough = points.reindex(pd.MultiIndex.from_arrays(keys)).to_numpy() >= FEWEST_POINTS
    return enough if 2 * enough.sum() > len(enough) else np.ones(len(enough), bool)
