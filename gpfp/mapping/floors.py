"""Fitting some floors: the piece of work that needs nothing else, and so can run anywhere."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from gpfp.core.floor_map import FloorMap
from gpfp.core.footprint import NEIGHBOURS, log_density, survey_arrays
from gpfp.core.parallel import in_threads
from gpfp.core.progress import with_progress
from gpfp.core.repeats import PointStatistics, distinct_rows
from gpfp.core.tuning import Tuning
from gpfp.mapping import grid
from gpfp.mapping.detection import detection_rates
from gpfp.mapping.layout import FloorLayout
from gpfp.models.base import Context, FloorReadings, Model, Parameters

# Of float32's 23: a mean keeps 0.004 dB, and the zeros make the file several times smaller.
MEAN_BITS, OTHER_BITS = 14, 9
FOLD_CELLS = 1000
"""A fold's map is thinned to about this many cells."""


class FloorSurvey(NamedTuple):
    """One floor's share of a survey, and where its map is wanted."""

    layout: FloorLayout
    xy: np.ndarray
    """[scans, 2]"""
    point_xy: np.ndarray
    """[scans, 2] the point that each scan counts as a repeat at."""
    readings: sparse.csr_array
    """[scans, this floor's APs]"""
    held_out: np.ndarray
    """[folds, scans]. A map is also wanted without each fold."""


@dataclass(frozen=True)
class Job:
    floors: Sequence[FloorSurvey]
    model: Model
    context: Context
    cell: float
    gain_variance: float
    tuning: Tuning
    keep_footprint: Sequence[bool]
    """[folds] see `Folds`."""


def fit_floors(job: Job) -> list[list[FloorMap]]:
    """For each floor, its map and then those of its folds."""
    model, whole = job.model, [(number, np.ones(len(floor.xy), bool)) for number, floor in enumerate(job.floors)]
    # A floor of one point cannot do without it.
    folds = [(number, ~held | held.all()) for number, floor in enumerate(job.floors) for held in floor.held_out]

    def readings(number: int, kept: np.ndarray) -> FloorReadings:
        floor = job.floors[number]
        return FloorReadings.of((floor.point_xy if model.merges_points else floor.xy)[kept], floor.readings[kept])

    fitted = model.fit([readings(*task) for task in whole], job.context)
    if folds:
        fitted += model.fit([readings(*task) for task in folds], job.context, [fitted[number] for number, _ in folds])
    fold_numbers = [None] * len(whole) + [fold for floor in job.floors for fold in range(len(floor.held_out))]
    tasks = [(*task, *rest) for task, *rest in zip(whole + folds, fitted, fold_numbers, strict=True)]
    maps: list[list[FloorMap]] = [[] for _ in job.floors]
    made = with_progress(in_threads(lambda task: _floor_map(job, *task), tasks), "Mapping", len(tasks))
    for (number, *_), floor_map in zip(tasks, made, strict=True):
        maps[number].append(floor_map)
    return maps


def _floor_map(job: Job, number: int, kept: np.ndarray, parameters: Parameters, fold: int | None) -> FloorMap:
    final = fold is None
    floor, layout = job.floors[number], job.floors[number].layout
    statistics = PointStatistics.of(floor.point_xy[kept], floor.readings[kept])
    cells, cell = (layout.cells, job.cell) if final else _thinned(layout.cells, job.cell)
    points = statistics.points
    places = np.concatenate([cells, points, layout.outskirts])
    area = np.repeat([cell**2, 0, layout.outskirts_pitch**2], [len(cells), len(points), len(layout.outskirts)])
    mean, noise, survey_variance = job.model.predict(parameters, places)
    noise = noise + np.float32(job.gain_variance)
    of_points = slice(len(cells), len(cells) + len(points))
    detection = detection_rates(statistics, places, mean - np.float32(job.context.weak), of_points, job.tuning.survey)
    arrays = survey_arrays(places, area, statistics, cell, job.tuning.prior)
    if fold is not None and job.keep_footprint[fold]:
        ground, everywhere = area > 0, distinct_rows(floor.point_xy)[0]
        arrays["prior"][ground] = log_density(everywhere, places[ground], cell, job.tuning.prior) + np.log(area[ground])
    if layout.plan is not None:
        arrays["prior"][~layout.plan.is_free(places)] = -np.inf
    density, outside = np.zeros((2, len(places)), np.float32)
    if final:
        scale = max(job.context.spacing, cell)
        distance = KDTree(points).query(places, range(1, min(NEIGHBOURS, len(points)) + 1))[0]
        density[:] = np.log(((1 + (distance / scale) ** 2) ** -2).sum(axis=1))
        outside[:] = grid.distance_outside(points, places, scale)
    rows = np.diff(statistics.starts) > 0  # a fold may not have heard every AP
    others = noise + survey_variance, noise, np.minimum(detection, 1)
    maps = _rounded(mean[rows], MEAN_BITS), *(_rounded(values[rows], OTHER_BITS) for values in others)
    arrays |= {"density": density, "outside": outside, "point_detection": arrays["point_detection"][rows]}
    whole = FloorMap(
        layout.label,
        places,
        layout.aps[rows],
        *maps,
        **arrays,
        parameters=parameters if final else {},
        plan=layout.plan,
    )
    return whole.cut_to_grid(len(cells))


def _thinned(cells: np.ndarray, cell: float) -> tuple[np.ndarray, float]:
    """Every so many rows and columns of a grid, and its new pitch."""
    every = max(1, round(np.sqrt(len(cells) / FOLD_CELLS)))
    steps = np.round(cells / cell).astype(np.int64)
    return cells[((steps - steps[0]) % every == 0).all(axis=1)], cell * every


def _rounded(values: np.ndarray, bits: int) -> np.ndarray:
    """As float32 with this many bits of mantissa."""
    raw, dropped = np.array(values, np.float32, order="C").view(np.uint32), 23 - bits
    raw += np.uint32(1 << (dropped - 1))
    raw &= np.uint32(2**32 - (1 << dropped))
    return raw.view(np.float32)
