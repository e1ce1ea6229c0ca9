"""Survey to calibrated RadioMap: joins the models and positioning."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from scipy import sparse

from gpfp.calibration.folds import FEWEST_GROUPS, FEWEST_SCANS, calibrate_on_folds, calibration_floors, choose_folds
from gpfp.core.calibration import Calibration
from gpfp.core.choices import Settings
from gpfp.core.errors import InputError
from gpfp.core.floor_map import FloorMap
from gpfp.core.floor_plan import FloorPlan
from gpfp.core.geometry import point_spacing
from gpfp.core.progress import with_progress
from gpfp.core.radio_map import RadioMap
from gpfp.core.repeats import cached_copies, distinct_rows
from gpfp.core.survey import Survey
from gpfp.mapping import grid
from gpfp.mapping.receivers import scan_gains, twin_radios, walking_speed
from gpfp.readers import Source, read_survey
from gpfp.readers.names import counted

if TYPE_CHECKING:
    from gpfp.mapping.floors import Job

log = logging.getLogger("gpfp")

Plans = FloorPlan | Mapping[Any, FloorPlan] | None

READINGS_A_JOB = 500_000


def fit(
    survey: Source,
    model: str = "hgp",
    *,
    cell: float | None = None,
    seed: int = 0,
    layers: int = 2,
    noise: str = "varying",
    calibrate: bool = True,
    floor_plan: Plans = None,
    scheduler: Any = None,
    **reading: Any,
) -> RadioMap:
    """Radio maps for all APs and floors of a survey: a file, a DataFrame or a Survey.

    `floor_plan` is one plan for all floors, or a mapping from floor, or (building, floor), to plan.
    `scheduler` is the address of a Dask scheduler, or a Client. `reading` is the options of `read_survey`.
    """
    settings = Settings(model, cell, seed, layers, noise, calibrate)
    raw = _usable(read_survey(survey, **reading))
    floor_index, labels = raw.floors()
    rows = np.split(np.argsort(floor_index, kind="stable"), np.cumsum(np.bincount(floor_index))[:-1])
    xy = raw.xy
    points = [distinct_rows(xy[floor])[0] for floor in rows]
    aps = [np.unique(raw.readings[floor].indices) for floor in rows]
    spacing = point_spacing(points)
    names = labels.to_dict("records") or [{}]
    plans = _floor_plans(floor_plan, names)
    cell, cells = _lay_out(points, [len(floor) for floor in aps], spacing, cell, plans)
    folds = choose_folds(raw, sum(map(len, points)), settings)
    calibrated = calibration_floors([len(a) * len(c) for a, c in zip(aps, cells, strict=True)])

    gains = scan_gains(raw, spacing) if model == "hgp" else np.zeros(len(raw))
    weak = float(np.quantile(raw.readings.data - np.repeat(gains, raw.heard_counts), 0.02))

    def levelled(floor_index: int) -> sparse.csr_array:
        readings = raw.readings[rows[floor_index]][:, aps[floor_index]]
        readings.data -= np.repeat(gains[rows[floor_index]], np.diff(readings.indptr))
        return readings

    from gpfp.mapping.floors import FloorSurvey, Job  # imports TensorFlow, so only once the input is known to be good
    from gpfp.models.base import Context

    context = Context(settings, spacing, weak)
    floors = [
        FloorSurvey(
            names[n],
            aps[n],
            xy[at],
            levelled(n),
            folds.number[at],
            folds.used * (n in calibrated),
            cells[n],
            plans[n],
        )
        for n, at in enumerate(rows)
    ]
    job_of = np.cumsum([floor.readings.nnz for floor in floors]) // READINGS_A_JOB
    walks = folds.groups.kind != "points"
    jobs = [
        Job([floors[n] for n in np.flatnonzero(job_of == job)], context, cell, float(gains.var()), walks)
        for job in np.unique(job_of)
    ]
    maps = [floor for job in _run(jobs, scheduler) for floor in job]
    radio_map = RadioMap(
        raw.aps,
        tuple(floor[0] for floor in maps),
        cell,
        spacing,
        weak,
        settings,
        float(gains.var()),
        twin_radios(raw),
        Calibration(speed=walking_speed(raw)),
        conventions=raw.conventions,
    )
    radio_map = calibrate_on_folds(radio_map, raw, floor_index, folds, {n: maps[n][1:] for n in calibrated})
    log.info("%s", summary(radio_map))
    return radio_map


def _usable(survey: Survey) -> Survey:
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


def _floor_plans(plans: Plans, labels: Sequence[dict[str, Any]]) -> list[FloorPlan | None]:
    if not isinstance(plans, Mapping):
        return [plans] * len(labels)
    by_text = {tuple(map(str, key if isinstance(key, tuple) else [key])): plan for key, plan in plans.items()}
    keys = [(tuple(map(str, label.values())), (str(label.get("floor")),)) for label in labels]
    if unknown := by_text.keys() - {key for pair in keys for key in pair}:
        raise InputError(f"there is a plan for floor {'/'.join(min(unknown))}, which the survey does not have")
    return [by_text.get(whole, by_text.get(floor)) for whole, floor in keys]


def _lay_out(
    points: Sequence[np.ndarray],
    ap_counts: list[int],
    spacing: float,
    cell: float | None,
    plans: Sequence[FloorPlan | None],
) -> tuple[float, list[np.ndarray]]:
    """The cell size and each floor's cells."""
    areas = [grid.mapped_area(floor, spacing) for floor in points]
    cell = cell or grid.choose_cell(areas, ap_counts, spacing)
    grid.check_size(shapely.area(areas) / cell / cell, ap_counts, cell)
    return cell, [grid.cells_in(area, xy, cell, plan) for area, xy, plan in zip(areas, points, plans, strict=True)]


def _run(jobs: Sequence["Job"], scheduler: Any) -> Iterator[list[list[FloorMap]]]:
    from gpfp.mapping.cluster import on_cluster
    from gpfp.mapping.floors import fit_floors

    results = map(fit_floors, jobs) if scheduler is None else on_cluster(fit_floors, jobs, scheduler)
    return with_progress(results, "Fitting", len(jobs))


def summary(radio_map: RadioMap) -> str:
    """What was fitted, and the accuracy to expect."""
    cells = int(radio_map.cell_starts[-1])
    text = (
        f"Fitted {radio_map.model} maps of {counted(len(radio_map.aps), 'AP')} on "
        f"{counted(len(radio_map.floors), 'floor')}, "
        f"in {counted(cells, 'cell')} of {radio_map.cell:g} m.\n"
    )
    if not (held := radio_map.calibration.held_out):
        if radio_map.settings and not radio_map.settings.calibrate:
            return text + "The map is not calibrated, so it has cautious settings."
        return text + (
            f"The survey is too small to calibrate on (that takes {FEWEST_GROUPS} points or stretches of walks and "
            f"{FEWEST_SCANS} scans), so the map has cautious settings and its accuracy is unknown."
        )
    floors = f", and the right floor {held['floor_hit_rate']:.1%} of the time" if len(radio_map.floors) > 1 else ""
    return text + (
        f"Expect a mean error of about {held['mean_error']:.2f} m (median {held['median_error']:.2f} m, 90% within "
        f"{held['p90_error']:.2f} m){floors}, as on {held['scans']:,.0f} scans from held-out {held['kind']}."
    )
