"""Maps made elsewhere, such as by a ray tracer."""

import logging
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from gpfp.core.calibration import Mismatch
from gpfp.core.choices import check_positive
from gpfp.core.errors import InputError
from gpfp.core.floor_map import FloorMap
from gpfp.core.radio_map import RadioMap
from gpfp.core.repeats import distinct_rows
from gpfp.core.survey import Conventions, Survey
from gpfp.mapping import grid
from gpfp.positioning.heard import Matcher
from gpfp.readers import Source, read_survey

if TYPE_CHECKING:
    import xarray as xr

log = logging.getLogger("gpfp")

FEWEST_LABELLED_READINGS = 10
# Readings of a map with steps finer than this, or with none, are binned this wide.
NARROWEST_BIN, PLAIN_BIN = 0.1, 1.0


def import_map(
    source: "xr.DataArray | Source",
    noise_variance: float | None = None,
    labelled: Source | None = None,
    noise_floor: float | None = None,
    **reading: Any,
) -> RadioMap:
    """A map from a grid of mean readings: the plain layout with a row a cell, or a DataArray over (ap, y, x).

    Give the `noise_variance` in dB², or `labelled` scans from which to learn the mismatch. Empty values are
    below the noise floor, and as in the priors paper they read as the floor itself: by default the lowest value.
    """
    check_positive("the noise variance", noise_variance)
    if noise_variance is None and labelled is None:
        raise InputError(
            "give the variance of a reading with --noise-variance, or scans to learn it from with --labelled"
        )
    if noise_floor is not None and not np.isfinite(noise_floor):
        raise InputError(f"the noise floor must be a number, not {noise_floor}")
    aps, conventions, parts = (
        _from_array(source) if hasattr(source, "dims") else _from_table(read_survey(source, **reading))
    )
    if all(np.isnan(values).all() for *_, values in parts):
        raise InputError("the grid holds no readings")
    weak = float(
        min(np.fmin.reduce(v, axis=None, initial=np.inf) for *_, v in parts) if noise_floor is None else noise_floor
    )
    floors = tuple(_floor(*part, weak) for part in parts)
    gaps = np.concatenate([KDTree(f.cells).query(f.cells[:: len(f.cells) // 500 + 1], [2])[0] for f in floors])
    cell = float(f"{np.median(gaps[np.isfinite(gaps)]):.6g}") if np.isfinite(gaps).any() else 1.0
    radio_map = RadioMap(aps, floors, cell, cell, weak, conventions=conventions, imported=True)
    if labelled is not None:
        mismatch = learn_mismatch(radio_map, read_survey(labelled, conventions, **reading))
        log.info(
            "The scans differ from the map by %.2f dB on average, with variance %.2f dB².",
            mismatch.mean,
            mismatch.variance,
        )
        radio_map, noise_variance = replace(radio_map, mismatch=mismatch), noise_variance or mismatch.variance
    variances = [np.broadcast_to(np.float32(noise_variance), floor.mean.shape) for floor in floors]
    return replace(
        radio_map,
        floors=tuple(replace(f, variance=v, noise_variance=v) for f, v in zip(floors, variances, strict=True)),
    )


Part = tuple[dict[str, Any], np.ndarray, np.ndarray]
"""A floor's label, cells [C, 2] and values [APs, C]."""


def _from_array(array: Any) -> tuple[tuple[str, ...], Conventions, list[Part]]:
    if set(array.dims) != {"ap", "y", "x"}:
        raise InputError(f"the array's dimensions must be ap, y and x, not {', '.join(map(str, array.dims))}")
    grid.check_size([array.sizes["x"] * array.sizes["y"]], [array.sizes["ap"]], 1)
    cells = np.stack(np.meshgrid(array["x"], array["y"], indexing="ij"), axis=-1).reshape(-1, 2).astype(float)
    values = array.transpose("ap", "x", "y").to_numpy().reshape(array.sizes["ap"], -1).astype(np.float32)
    return tuple(map(str, array["ap"].to_numpy())), Conventions(), [({}, cells, values)]


def _from_table(table: Survey) -> tuple[tuple[str, ...], Conventions, list[Part]]:
    floor_index, labels = table.floors()
    grid.check_size(np.bincount(floor_index), [len(table.aps)] * len(labels), 1)
    parts = []
    for number, label in enumerate(labels.to_dict("records") or [{}]):
        floor = table.take(floor_index == number)
        cells, cell = distinct_rows(floor.xy)
        if len(cells) < len(floor):
            x, y = cells[np.bincount(cell).argmax()]
            raise InputError(
                f"the grid has several rows for x {x:g}, y {y:g}; it takes one a cell. Use gpfp fit for a survey"
            )
        parts.append((label, cells, floor.dense()[np.argsort(cell)].T.astype(np.float32, order="C")))
    return table.aps, table.conventions, parts


def _floor(label: dict[str, Any], cells: np.ndarray, values: np.ndarray, weak: float) -> FloorMap:
    mean, nothing = np.fmax(values, np.float32(weak)), np.zeros(len(cells), np.float32)
    detection = (values >= np.float32(weak)).astype(np.float32)
    return FloorMap(label, cells, np.arange(len(values)), mean, mean, mean, detection, nothing, nothing)


def learn_mismatch(radio_map: RadioMap, scans: Survey) -> Mismatch:
    """How the scans' readings differ from the map at the cells nearest to their true positions."""
    matcher = Matcher(radio_map.aps)
    matcher.check_shared(scans)
    heard, floor_indices, residuals = matcher.split(scans)[0], radio_map.floor_indices_of(scans.scans), []
    for floor_index, floor in enumerate(radio_map.floors):
        distance, cell = KDTree(floor.cells).query(scans.xy[floor_indices == floor_index])
        if (beyond := distance > 1.5 * radio_map.cell).any():
            log.info("Left out %d labelled scans that lie off the grid of %s.", beyond.sum(), floor.name)
        part = heard.take(np.flatnonzero(floor_indices == floor_index)[~beyond])
        residuals.append(part.rss - floor.mean[part.ap, cell[~beyond][part.scan]])
    if (count := sum(map(len, residuals))) < FEWEST_LABELLED_READINGS:
        raise InputError(f"the labelled scans have {count} readings on the grid; {FEWEST_LABELLED_READINGS} are needed")
    return Mismatch.of(np.concatenate(residuals), _bin_width(radio_map, heard.rss))


def _bin_width(radio_map: RadioMap, readings: np.ndarray) -> float:
    """The step that map and readings share, as with the paper's 8-bit levels, if they have one."""
    levels = pd.unique(np.concatenate([readings, radio_map.floors[0].mean.ravel()[::11]]).round(3))
    steps = np.diff(np.sort(levels))
    steps = steps[steps > 0.015]  # what rounding in a file leaves
    if not len(steps) or steps.min() < NARROWEST_BIN:
        return PLAIN_BIN
    return float(min(steps[steps < 1.5 * steps.min()].mean(), PLAIN_BIN))
