"""Held-out scans, each with a map that was fitted without it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpfp.calibration.folds import SCATTERED, Folds
from gpfp.calibration.holdout import squares
from gpfp.core.floor_map import FloorMap
from gpfp.core.radio_map import RadioMap
from gpfp.core.survey import Survey

MOST_SCANS, MOST_OF_ANOTHER_KIND = 1000, 250
FEW_APS, WEAKER_DB = 3, 10.0


class Trial(NamedTuple):
    map: RadioMap
    scans: Survey
    """A sample of the fold, spread evenly over its area."""
    floor_index: np.ndarray
    """[scans] in this map."""
    group: np.ndarray
    """[scans] those of one group err together."""
    kind: str
    """The fold's."""
    groups: str
    """What the groups are."""


def held_out_trials(
    radio_map: RadioMap, survey: Survey, point_xy: np.ndarray, folds: Folds, fold_maps: dict[int, list[FloorMap]]
) -> list[Trial]:
    """`fold_maps` has, for some floors, the floor's map without each fold."""
    floor_index, random = survey.floors()[0], np.random.default_rng(radio_map.settings.seed)
    # Every square's first scan comes before any square's second, and none gives more than the median square has.
    # So a long stop or one dense room weighs no more than the ground that it covers.
    order, turn = random.permutation(len(survey)), np.empty(len(survey))
    square = pd.Series(squares(point_xy, floor_index))[order]
    turn[order] = square.groupby(square).cumcount() + random.random(len(survey))
    sampled = turn < square.value_counts().median()
    trials, groups = [], folds.groups
    for fold, (held, kind) in enumerate(zip(folds.held_out, folds.kinds, strict=True)):
        every = np.flatnonzero(held & np.isin(floor_index, list(fold_maps)))
        most = (MOST_SCANS if kind == SCATTERED else MOST_OF_ANOTHER_KIND) // folds.kinds.count(kind)
        rows = every[sampled[every]]
        if len(rows := np.sort(rows[np.argsort(turn[rows])[:most]])):
            without = replace(radio_map, floors=tuple(maps[fold] for maps in fold_maps.values()))
            in_map = np.searchsorted(list(fold_maps), floor_index[rows])
            trials.append(Trial(without, survey.take(rows), in_map, groups.number[rows], kind, groups.kind))
    return trials


def other_kinds_of_scan(trial: Trial) -> dict[str, tuple[np.ndarray, Survey]]:
    """Some of a scattered fold's rows, as a receiver that reports few APs and as a weaker phone would give them."""
    if trial.kind != SCATTERED:
        return {}
    scans = trial.scans.take(rows := np.arange(0, len(trial.scans), MOST_SCANS // MOST_OF_ANOTHER_KIND))
    rss = scans.dense()
    rank = np.argsort(np.argsort(-rss, axis=1, kind="stable"), axis=1)
    weaker = np.where(rss - WEAKER_DB >= trial.map.weak, rss - WEAKER_DB, np.nan)
    kinds = {"few APs": np.where(rank < FEW_APS, rss, np.nan), "weaker phone": weaker}
    return {kind: (rows, Survey.from_dense(scans.scans, values, scans.aps)) for kind, values in kinds.items()}
