"""Which parts of a survey are held out, and calibrating a map on them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpfp.calibration.holdout import Groups, fold_numbers, scan_groups
from gpfp.calibration.learning import Trial, learn, track_radius_factor
from gpfp.core.floor_map import FloorMap
from gpfp.core.radio_map import RadioMap
from gpfp.core.survey import Survey
from gpfp.positioning.heard import Matcher

FEWEST_GROUPS, FEWEST_SCANS = 10, 30
# Folds are fitted until they hold this many scans and points, and calibration uses at most MOST_SCANS of them.
ENOUGH_SCANS, ENOUGH_POINTS, MOST_SCANS = 700, 250, 1200
# On a campus, calibration uses as many neighbouring floors as have this many values.
CALIBRATION_VALUES = 12_000_000
TRACKED_SCANS = 200
"""Of each fold."""


class Folds(NamedTuple):
    groups: Groups
    number: np.ndarray
    """[scans]"""
    used: int
    floors: list[int]
    """The floors that are calibrated on."""


def choose_folds(survey: Survey, points: int, values: Sequence[int], many: bool, seed: int, wanted: bool) -> Folds:
    groups = scan_groups(survey)
    count, most = (10, 10) if many else (5, 2)
    needed = math.ceil(count * max(ENOUGH_SCANS / len(survey), ENOUGH_POINTS / points))
    possible = wanted and groups.size >= FEWEST_GROUPS and len(survey) >= FEWEST_SCANS
    return Folds(groups, fold_numbers(groups, count, seed), min(needed, most) * possible, calibration_floors(values))


def calibration_floors(values: Sequence[int]) -> list[int]:
    """The largest floor and its neighbours, given each floor's number of values."""
    outwards = np.argsort(np.abs(np.arange(len(values)) - np.argmax(values)), kind="stable")
    return sorted(outwards[: max(3, (np.cumsum(np.array(values)[outwards]) <= CALIBRATION_VALUES).sum())].tolist())


def calibrate_on_folds(
    radio_map: RadioMap, survey: Survey, folds: Folds, fold_maps: dict[int, list[FloorMap]]
) -> RadioMap:
    """`fold_maps` has, for some floors, the floor's map without each fold."""
    floor_index = survey.floors()[0]
    mapped = np.isin(floor_index, list(fold_maps))
    held = np.flatnonzero((folds.number < folds.used) & mapped)
    if not len(held):
        return radio_map
    seed = radio_map.settings.seed
    held = np.sort(np.random.default_rng(seed).permutation(held)[:MOST_SCANS])
    matcher, trials, used = Matcher(radio_map.aps), [], np.unique(folds.number[held])
    for fold in used:
        rows = held[folds.number[held] == fold]
        without, scans = replace(radio_map, floors=tuple(maps[fold] for maps in fold_maps.values())), survey.take(rows)
        trials.append(
            Trial(without, matcher.split(scans)[0], scans.xy, np.searchsorted(list(fold_maps), floor_index[rows]))
        )
    groups = len(np.unique(folds.groups.number[held]))
    calibration, mismatch = learn(trials, groups, folds.groups.kind != "points", seed)
    held_out = calibration.held_out | {"kind": folds.groups.kind, "groups": groups}
    calibration = replace(calibration, held_out=held_out, speed=radio_map.calibration.speed)
    if folds.groups.kind != "points":
        walks = [survey.take(np.flatnonzero((folds.number == fold) & mapped)[:TRACKED_SCANS]) for fold in used]
        maps = [replace(trial.map, calibration=calibration) for trial in trials]
        calibration = replace(calibration, track_radius_factor=track_radius_factor(maps, walks, groups))
    return replace(radio_map, calibration=calibration, mismatch=mismatch)
