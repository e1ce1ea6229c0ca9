"""The stages from a survey to uncalibrated maps: clean, follow (in `history`), grid (in `layout`), gains and fit.

`fit` and `update` run them in this order.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from gpfp.calibration.folds import Folds
from gpfp.core.errors import InputError
from gpfp.core.floor_map import FloorMap
from gpfp.core.progress import with_progress
from gpfp.core.radio_map import RadioMap
from gpfp.core.repeats import added_again, cached_copies, distinct_rows
from gpfp.core.survey import Survey
from gpfp.core.tuning import Tuning
from gpfp.mapping.history import History
from gpfp.mapping.layout import FloorLayout, Layout
from gpfp.mapping.listening import Listening
from gpfp.mapping.receivers import scan_gains
from gpfp.readers.names import counted

if TYPE_CHECKING:
    from gpfp.models.base import Model

log = logging.getLogger("gpfp")

READINGS_A_JOB = 500_000


def clean(survey: Survey) -> Survey:
    """Without copies of scans, scans that heard nothing and APs that were never heard."""
    copies, silent = cached_copies(survey), survey.heard_counts == 0
    # A copy at the next point is a stale scan with a wrong label; but if most points are copies, the signal is flat.
    if copies.any() and len(distinct_rows(survey.xy[~copies])[0]) < len(distinct_rows(survey.xy)[0]) / 5:
        copies = cached_copies(survey, same_place=True)
    if silent.all():
        raise InputError("no scan of the survey heard any AP")
    copies |= added_again(survey)
    if copies.any() or silent.any():
        copied, empty = counted(int(copies.sum()), "scan"), counted(int(silent.sum()), "scan")
        log.info("Left out %s that copied an earlier one, and %s that heard nothing.", copied, empty)
        survey = survey.take(~copies & ~silent)
    heard = np.flatnonzero(np.bincount(survey.readings.indices))
    if len(heard) == len(survey.aps):
        return survey
    return replace(survey, readings=survey.readings[:, heard], aps=tuple(survey.aps[ap] for ap in heard))


class Gains(NamedTuple):
    of_scans: np.ndarray
    """[scans] in dB."""
    weak: float
    """A reading at the edge of hearing, once the gains are taken out."""
    variance: float
    """Of the gains, which is added back to the noise."""
    left_variance: float
    """Of the gains that stay in the readings."""

    def removed_from(self, survey: Survey, floor: FloorLayout) -> sparse.csr_array:
        """[the floor's scans, its APs]"""
        readings = survey.readings[floor.rows][:, floor.aps]
        readings.data -= np.repeat(self.of_scans[floor.rows], np.diff(readings.indptr))
        return readings


def find_gains(survey: Survey, layout: Layout, model: "Model", tuning: Tuning) -> Gains:
    removed = model.removes_gains and tuning.survey.remove_gains
    gains, left = scan_gains(survey, layout.point_xy) if removed else (np.zeros(len(survey)), 0.0)
    levels = np.repeat(-gains, survey.heard_counts)
    levels += survey.readings.data
    weak = np.quantile(levels, tuning.survey.weak_share, overwrite_input=True)
    return Gains(gains, float(weak), float(gains.var()), left)


def fit_maps(
    history: History,
    layout: Layout,
    gains: Gains,
    folds: Folds,
    model: "Model",
    tuning: Tuning,
    seed: int,
    scheduler: Any = None,
) -> list[list[FloorMap]]:
    """For each floor, its map and then the maps without each fold."""
    from gpfp.mapping.cluster import on_cluster
    from gpfp.mapping.floors import FloorSurvey, Job, fit_floors
    from gpfp.models.base import Context

    survey, xy = history.survey, history.survey.xy

    def floor_survey(number: int) -> FloorSurvey:
        floor = layout.floors[number]
        held_out = folds.held_out[: None if number in folds.floors else 0, floor.rows]
        positions, readings = (xy[floor.rows], layout.point_xy[floor.rows]), gains.removed_from(survey, floor)
        return FloorSurvey(floor, *positions, readings, held_out, Listening.of(history, floor))

    job_of = np.cumsum([survey.heard_counts[floor.rows].sum() for floor in layout.floors]) // READINGS_A_JOB
    shared = (
        model,
        Context(layout.spacing, gains.weak, seed, tuning, gains.variance, gains.left_variance),
        layout.cell,
        folds.keep_footprint,
    )
    # Each job is made when its turn comes, since it has a copy of its readings.
    jobs = (Job(list(map(floor_survey, np.flatnonzero(job_of == job))), *shared) for job in np.unique(job_of))
    results = map(fit_floors, jobs) if scheduler is None else on_cluster(fit_floors, jobs, scheduler)
    return [floor for job in with_progress(results, "Fitting", len(np.unique(job_of))) for floor in job]


def drift_variance(maps: list[list[FloorMap]]) -> float:
    """The variance that the floors' models allow for another day and phone, in dB²."""
    return float(np.median([floor[0].parameters.get("drift", 0.0) for floor in maps]))


def trust(floors: Sequence[FloorMap], ap_count: int) -> np.ndarray | None:
    """[APs] each one's vote in positioning, on average over its floors. None if all have a whole one."""
    if not any("trust" in floor.parameters for floor in floors):
        return None
    aps = np.concatenate([floor.aps for floor in floors])
    own = np.concatenate([floor.parameters.get("trust", np.ones(len(floor.aps))) for floor in floors])
    heard = np.concatenate([np.bincount(floor.parameters["ap"], minlength=len(floor.aps)) for floor in floors])
    return (np.bincount(aps, own * heard, ap_count) + 1e-9) / (np.bincount(aps, heard, ap_count) + 1e-9)


def without_retired(radio_map: RadioMap) -> RadioMap:
    """Without the APs that no floor has."""
    if len(used := np.unique(np.concatenate([floor.aps for floor in radio_map.floors]))) == len(radio_map.aps):
        return radio_map
    return replace(
        radio_map,
        aps=tuple(radio_map.aps[ap] for ap in used),
        floors=tuple(floor.changed(aps=np.searchsorted(used, floor.aps)) for floor in radio_map.floors),
        twins=None if radio_map.twins is None else radio_map.twins[used][:, used],
        trust=None if radio_map.trust is None else radio_map.trust[used],
    )
