"""The stages from a survey to uncalibrated maps: clean, gains, grid and fit. `fitting.fit` runs them in this order."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import shapely
from scipy import sparse

from gpfp.calibration.folds import Folds
from gpfp.core.errors import InputError
from gpfp.core.floor_map import FloorMap
from gpfp.core.floor_plan import FloorPlan
from gpfp.core.geometry import point_spacing
from gpfp.core.progress import with_progress
from gpfp.core.repeats import cached_copies, distinct_rows
from gpfp.core.survey import Survey
from gpfp.mapping import grid
from gpfp.mapping.receivers import scan_gains
from gpfp.readers.names import counted

if TYPE_CHECKING:
    from gpfp.models.base import Model

log = logging.getLogger("gpfp")

READINGS_A_JOB = 500_000


def clean(survey: Survey) -> Survey:
    """Without cached copies, scans that heard nothing and APs that were never heard."""
    copies, silent = cached_copies(survey), survey.heard_counts == 0
    # A copy at the next point is a stale scan with a wrong label; but if most points are copies, the signal is flat.
    if copies.any() and len(distinct_rows(survey.xy[~copies])[0]) < len(distinct_rows(survey.xy)[0]) / 5:
        copies = cached_copies(survey, same_place=True)
    if silent.all():
        raise InputError("no scan of the survey heard any AP")
    if copies.any() or silent.any():
        copied, empty = counted(int(copies.sum()), "scan"), counted(int(silent.sum()), "scan")
        log.info("Left out %s that copied the one before, and %s that heard nothing.", copied, empty)
        survey = survey.take(~copies & ~silent)
    heard = np.flatnonzero(np.bincount(survey.readings.indices))
    if len(heard) == len(survey.aps):
        return survey
    return replace(survey, readings=survey.readings[:, heard], aps=tuple(survey.aps[ap] for ap in heard))


class FloorLayout(NamedTuple):
    label: dict[str, Any]
    rows: np.ndarray
    """The survey's scans on this floor."""
    aps: np.ndarray
    """The APs that they heard."""
    cells: np.ndarray
    plan: FloorPlan | None


class Layout(NamedTuple):
    floors: list[FloorLayout]
    cell: float
    spacing: float
    points: int
    """How many distinct places were surveyed."""


def lay_out(survey: Survey, cell: float | None, plans: Mapping[tuple[str, ...], FloorPlan]) -> Layout:
    """Each floor's scans, APs and cells. `plans` is from `readers.floor_plans.read_plans`."""
    floor_index, labels = survey.floors()
    rows, xy = np.split(np.argsort(floor_index, kind="stable"), np.cumsum(np.bincount(floor_index))[:-1]), survey.xy
    points = [distinct_rows(xy[floor])[0] for floor in rows]
    aps = [np.unique(survey.readings[floor].indices) for floor in rows]
    names, spacing, ap_counts = labels.to_dict("records") or [{}], point_spacing(points), list(map(len, aps))
    own_plans = _plan_of_each_floor(plans, names)
    areas = [grid.mapped_area(floor, spacing) for floor in points]
    cell = cell or grid.choose_cell(areas, ap_counts, spacing)
    grid.check_size(shapely.area(areas) / cell / cell, ap_counts, cell)
    cells = [grid.cells_in(area, at, cell, plan) for area, at, plan in zip(areas, points, own_plans, strict=True)]
    return Layout(list(map(FloorLayout, names, rows, aps, cells, own_plans)), cell, spacing, sum(map(len, points)))


def _plan_of_each_floor(
    plans: Mapping[tuple[str, ...], FloorPlan], labels: Sequence[dict[str, Any]]
) -> list[FloorPlan | None]:
    keys = [(tuple(map(str, label.values())), (str(label.get("floor")),), ()) for label in labels]
    if unknown := plans.keys() - {key for own in keys for key in own}:
        raise InputError(f"there is a plan for floor {'/'.join(min(unknown))}, which the survey does not have")
    return [next((plans[key] for key in own if key in plans), None) for own in keys]


class Gains(NamedTuple):
    of_scans: np.ndarray
    """[scans] in dB."""
    weak: float
    """A reading at the edge of hearing, once the gains are taken out."""

    def removed_from(self, survey: Survey, floor: FloorLayout) -> sparse.csr_array:
        """[the floor's scans, its APs]"""
        readings = survey.readings[floor.rows][:, floor.aps]
        readings.data -= np.repeat(self.of_scans[floor.rows], np.diff(readings.indptr))
        return readings


def find_gains(survey: Survey, layout: Layout, model: "Model") -> Gains:
    gains = scan_gains(survey, layout.spacing) if model.removes_gains else np.zeros(len(survey))
    return Gains(gains, float(np.quantile(survey.readings.data - np.repeat(gains, survey.heard_counts), 0.02)))


def fit_maps(
    survey: Survey, layout: Layout, gains: Gains, folds: Folds, model: "Model", seed: int, scheduler: Any = None
) -> list[list[FloorMap]]:
    """For each floor, its map and then the maps without each fold."""
    from gpfp.mapping.cluster import on_cluster
    from gpfp.mapping.floors import FloorSurvey, Job, fit_floors
    from gpfp.models.base import Context

    xy, context = survey.xy, Context(layout.spacing, gains.weak, seed)
    floors = [
        FloorSurvey(
            floor.label,
            floor.aps,
            xy[floor.rows],
            gains.removed_from(survey, floor),
            folds.number[floor.rows],
            folds.used * (number in folds.floors),
            floor.cells,
            floor.plan,
        )
        for number, floor in enumerate(layout.floors)
    ]
    job_of = np.cumsum([floor.readings.nnz for floor in floors]) // READINGS_A_JOB
    shared = model, context, layout.cell, float(gains.of_scans.var()), folds.groups.kind != "points"
    jobs = [Job([floors[n] for n in np.flatnonzero(job_of == job)], *shared) for job in np.unique(job_of)]
    results = map(fit_floors, jobs) if scheduler is None else on_cluster(fit_floors, jobs, scheduler)
    return [floor for job in with_progress(results, "Fitting", len(jobs)) for floor in job]
