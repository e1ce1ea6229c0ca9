"""Fitting some floors: the piece of work that needs nothing else, and so can run anywhere."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from gpfp.core.floor_map import FloorMap, strength
from gpfp.core.floor_plan import FloorPlan
from gpfp.core.neighbours import Neighbours, spread_over
from gpfp.core.parallel import in_threads
from gpfp.core.progress import with_progress
from gpfp.core.repeats import PointStatistics
from gpfp.mapping import grid
from gpfp.models.base import Context, FloorReadings, Model, Parameters

DETECTION_REACH = 0.2
"""Of the spacing of the points."""
# Of float32's 23: a mean keeps 0.004 dB, and the zeros make the file several times smaller.
MEAN_BITS, OTHER_BITS = 14, 9


@dataclass(frozen=True, eq=False)
class FloorSurvey:
    """One floor's share of a survey, and where its map is wanted."""

    label: dict[str, Any]
    aps: np.ndarray
    xy: np.ndarray
    readings: sparse.csr_array
    """[scans, this floor's APs]"""
    fold: np.ndarray
    """[scans] the fold that leaves each scan out."""
    folds: int
    """A map is also wanted without each of the first so many folds."""
    cells: np.ndarray
    plan: FloorPlan | None


@dataclass(frozen=True)
class Job:
    floors: Sequence[FloorSurvey]
    model: Model
    context: Context
    cell: float
    gain_variance: float
    fold_footprints: bool
    """Whether a fold's prior is made without the held-out scans too."""


def fit_floors(job: Job) -> list[list[FloorMap]]:
    """For each floor, its map and then those of its folds."""
    model, context = job.model, job.context
    merge = 0.7 * min(job.cell, context.spacing) * model.merges_points
    whole = [FloorReadings.of(floor.xy, floor.readings, merge) for floor in job.floors]
    fitted = model.fit(whole, context)
    owners, parts = [], []
    for number, floor in enumerate(job.floors):
        for fold in range(floor.folds):
            kept = floor.fold != fold
            kept |= not kept.any()  # a floor of one point cannot do without it
            owners.append(number)
            parts.append(FloorReadings.of(floor.xy[kept], floor.readings[kept], merge))
    refitted = model.fit(parts, context, [fitted[number] for number in owners]) if parts else []
    tasks = [(number, whole[number].statistics, parameters, True) for number, parameters in enumerate(fitted)]
    tasks += [(*task, False) for task in zip(owners, [part.statistics for part in parts], refitted, strict=True)]
    maps: list[list[FloorMap]] = [[] for _ in job.floors]
    drawn = with_progress(in_threads(lambda task: _floor_map(job, *task), tasks), "Mapping", len(tasks))
    for (number, *_), made in zip(tasks, drawn, strict=True):
        if maps[number] and not job.fold_footprints:
            made = replace(made, density=maps[number][0].density, outside=maps[number][0].outside)
        maps[number].append(made)
    return maps


def _floor_map(job: Job, number: int, statistics: PointStatistics, parameters: Parameters, final: bool) -> FloorMap:
    floor, scale = job.floors[number], max(job.context.spacing, job.cell)
    mean, noise, survey_variance = job.model.predict(parameters, floor.cells, final)
    noise = noise + np.float32(job.gain_variance)
    near = Neighbours(statistics.points, floor.cells)
    rate = statistics.count / statistics.scans[statistics.point]
    detection = spread_over(statistics.table(rate), near.weights(DETECTION_REACH * scale))
    fingerprints = statistics.table((rate * strength(statistics.mean, job.context.weak)).astype("f4")).toarray()
    density = np.log(((1 + (near.distance[:, :12] / scale) ** 2) ** -2).sum(axis=1)).astype(np.float32)
    outside = np.zeros(len(floor.cells), np.float32)
    if final or job.fold_footprints:
        outside[:] = grid.distance_outside(statistics.points, floor.cells, scale)
    aps = floor.aps
    if survey_variance is None:  # a fold may not have heard every AP
        rows, parameters = np.diff(statistics.starts) > 0, {}
        aps, fingerprints = aps[rows], fingerprints[rows]
        mean, noise, detection = (values[rows].astype(np.float32, copy=False) for values in (mean, noise, detection))
        variance = noise
    else:
        mean, variance = _rounded(mean, MEAN_BITS), _rounded(noise + survey_variance, OTHER_BITS)
        noise, detection = _rounded(noise, OTHER_BITS), _rounded(np.minimum(detection, 1), OTHER_BITS)
    maps = mean, variance, noise, detection
    survey = statistics.points, fingerprints, near.index[:, :8].astype(np.int32)
    return FloorMap(floor.label, floor.cells, aps, *maps, density, outside, *survey, parameters, floor.plan)


def _rounded(values: np.ndarray, bits: int) -> np.ndarray:
    """As float32 with this many bits of mantissa."""
    raw, dropped = np.array(values, np.float32, order="C").view(np.uint32), 23 - bits
    raw += np.uint32(1 << (dropped - 1))
    raw &= np.uint32(2**32 - (1 << dropped))
    return raw.view(np.float32)
