"""Fitting some floors: the piece of work that needs nothing else, and so can run anywhere."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import shapely
from scipy import sparse
from scipy.spatial import KDTree

from gpfp.core.floor_map import FloorMap, out_of_all_scans
from gpfp.core.footprint import log_density, survey_arrays
from gpfp.core.parallel import in_threads
from gpfp.core.progress import with_progress
from gpfp.core.repeats import PointStatistics, distinct_rows
from gpfp.mapping import grid
from gpfp.mapping.detection import detection_rates
from gpfp.mapping.layout import FloorLayout
from gpfp.mapping.listening import Listening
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
    listening: Listening

    def statistics(self, xy: np.ndarray, kept: np.ndarray) -> PointStatistics:
        """Of the kept scans, taken to be at `xy`."""
        return self.listening.statistics(xy, self.readings, kept)


@dataclass(frozen=True)
class Job:
    floors: Sequence[FloorSurvey]
    model: Model
    context: Context
    cell: float
    keep_footprint: Sequence[bool]
    """[folds] see `Folds`."""


class Task(NamedTuple):
    floor: int
    fold: int | None
    """The fold that is left out, if any."""
    kept: np.ndarray
    """[the floor's scans]"""


def fit_floors(job: Job) -> list[list[FloorMap]]:
    """For each floor, its map and then those of its folds."""
    model, whole = job.model, [Task(n, None, np.ones(len(floor.xy), bool)) for n, floor in enumerate(job.floors)]
    folds = [
        Task(number, fold, ~held | held.all())  # a floor of one point cannot do without it
        for number, floor in enumerate(job.floors)
        for fold, held in enumerate(floor.held_out)
    ]

    def readings(task: Task) -> FloorReadings:
        floor = job.floors[task.floor]
        xy = floor.point_xy if model.merges_points else floor.xy
        return FloorReadings(xy[task.kept], floor.readings[task.kept], floor.statistics(xy, task.kept))

    fitted = model.fit(list(map(readings, whole)), job.context)
    if folds:
        fitted += model.fit(list(map(readings, folds)), job.context, [fitted[task.floor] for task in folds])
    tasks = list(zip(whole + folds, fitted, strict=True))
    maps: list[list[FloorMap]] = [[] for _ in job.floors]
    made = with_progress(in_threads(lambda pair: _floor_map(job, *pair), tasks), "Mapping", len(tasks))
    for (task, _), floor_map in zip(tasks, made, strict=True):
        maps[task.floor].append(floor_map)
    return maps


def _floor_map(job: Job, task: Task, parameters: Parameters) -> FloorMap:
    floor, layout = job.floors[task.floor], job.floors[task.floor].layout
    statistics = floor.statistics(floor.point_xy, task.kept)
    cells, cell = (layout.cells, job.cell) if task.fold is None else _thinned(layout.cells, job.cell)
    # Points that outnumber the cells would add nothing to them but cost.
    points = statistics.points[: None if len(statistics.points) <= len(layout.cells) else 0]
    places = np.concatenate([cells, points, layout.outskirts])
    area = np.repeat([cell**2, 0, layout.outskirts_pitch**2], [len(cells), len(points), len(layout.outskirts)])
    mean, noise, survey_variance = job.model.predict(parameters, places)
    noise, level = noise + np.float32(job.context.gain_variance), mean - np.float32(job.context.weak)
    of_points = KDTree(places).query(statistics.points)[1]
    detection = detection_rates(statistics, places, level, of_points, job.context.tuning.survey)
    rows = np.diff(statistics.starts) > 0  # a fold may not have heard every AP
    others = {"variance": noise + survey_variance, "noise_variance": noise, "detection": np.minimum(detection, 1)}
    arrays: dict[str, Any] = {name: _rounded(values[rows], OTHER_BITS) for name, values in others.items()}
    arrays |= _of_the_ground(job, task, statistics, places, area, cell)
    arrays |= floor.listening.present_patterns(arrays, statistics, detection[:, of_points])
    arrays["mean"] = _rounded(mean[rows], MEAN_BITS)
    arrays["point_detection"] = out_of_all_scans(arrays["point_detection"][rows])
    parameters = (
        parameters | floor.listening.trust(floor.point_xy, floor.readings, detection[:, of_points])
        if task.fold is None
        else {}
    )
    whole = FloorMap(layout.label, places, layout.aps[rows], parameters=parameters, plan=layout.plan, **arrays)
    return whole.cut_to_grid(len(cells))


def _of_the_ground(
    job: Job, task: Task, statistics: PointStatistics, places: np.ndarray, area: np.ndarray, cell: float
) -> dict[str, np.ndarray]:
    """The fields of a FloorMap that no model enters."""
    floor, layout, points = job.floors[task.floor], job.floors[task.floor].layout, statistics.points
    arrays = survey_arrays(places, area, statistics, cell, job.context.tuning.prior)
    if task.fold is not None and job.keep_footprint[task.fold]:
        ground, everywhere = area > 0, distinct_rows(floor.point_xy)[0]
        arrays["prior"][ground] = log_density(everywhere, places[ground], cell, job.context.tuning.prior) + np.log(
            area[ground]
        )
    if layout.plan is not None:
        arrays["prior"][~layout.plan.is_free(places)] = -np.inf
    density, outside, in_outskirts = np.zeros((3, len(places)), np.float32)
    # A copy, since a floor's folds are mapped in other threads, and GEOS crashes if two index one geometry at once.
    in_outskirts[:] = ~shapely.contains_xy(copy(layout.area), *places.T) & (area > 0)
    if task.fold is None:  # for the priors that a user asks for by name
        scale, distance = (
            max(job.context.spacing, cell),
            np.linalg.norm(points[arrays["nearest"]] - places[:, None], axis=2),
        )
        density[:] = np.log(((1 + (distance / scale) ** 2) ** -2).sum(axis=1))
        outside[:] = grid.distance_outside(points, places, scale)
    return arrays | {"density": density, "outside": outside, "in_outskirts": in_outskirts}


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
