"""Maps made elsewhere, such as by a ray tracer."""

import logging
import os
from dataclasses import replace
from itertools import compress
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from gpfp.core.calibration import Mismatch
from gpfp.core.choices import check_positive
from gpfp.core.crs import conventions_of
from gpfp.core.errors import InputError
from gpfp.core.floor_map import MAPS, FloorMap
from gpfp.core.radio_map import NO_CELL, RadioMap
from gpfp.core.repeats import distinct_rows
from gpfp.core.survey import FLOOR_COLUMNS, Conventions, Survey
from gpfp.mapping import grid
from gpfp.positioning.heard import Matcher
from gpfp.readers import Options, Source, read_survey
from gpfp.readers.tables import open_table

if TYPE_CHECKING:
    import xarray as xr

log = logging.getLogger("gpfp")

FEWEST_LABELLED_READINGS = 10
# Readings of a map with steps finer than this, or with none, are binned this wide.
NARROWEST_BIN, PLAIN_BIN = 0.1, 1.0


def import_map(
    source: "xr.Dataset | xr.DataArray | Source",
    noise_variance: float | None = None,
    labelled: Source | None = None,
    noise_floor: float | None = None,
    variance: "xr.DataArray | Source | None" = None,
    **reading: Any,
) -> RadioMap:
    """Take a map that was made elsewhere, such as by a ray tracer.

    The variance of a reading comes from `variance` or `noise_variance`, else from the Dataset, else from `labelled`.

    Args:
        source: The mean readings: the plain layout with a row a cell, or a DataArray over (ap, y, x). Or a Dataset as
            `RadioMap.to_xarray` gives it, with `mean` and any of `variance`, `noise_variance` and `detection`.
        noise_variance: One variance for all APs and cells, in dB².
        labelled: Scans with true positions, from which to learn how readings differ from the map.
        noise_floor: What an empty value reads as, as in the priors paper. By default the lowest value.
        variance: A variance in dB² for each AP and cell, as a table or a DataArray like the means.
        **reading: The options of `read_survey`.

    >>> grid = radio_map.to_xarray()
    >>> gpfp.import_map(grid).model, gpfp.import_map(grid["mean"], variance=2 * grid["variance"]).imported
    ('imported', True)
    """
    Options.checked(reading)
    if variance is None and not isinstance(noise_variance, Real | None):
        variance, noise_variance = noise_variance, None
    check_positive("the noise variance", noise_variance)
    if noise_floor is not None and not np.isfinite(noise_floor):
        raise InputError(f"the noise floor must be a number, not {noise_floor}")
    if variance is not None and noise_variance is not None:
        raise InputError("give either --variance or --noise-variance")
    if (
        noise_variance is None
        and labelled is None
        and variance is None
        and "variance" not in getattr(source, "data_vars", ())
    ):
        raise InputError(
            "give the variance of a reading with --noise-variance or --variance, "
            "or scans to learn it from with --labelled"
        )
    layers = _layers(source, variance, noise_variance is None, reading)
    means = layers["mean"]
    if all(np.isnan(part.values).all() for part in means.floors):
        raise InputError("the grid holds no readings")
    lowest = min(np.fmin.reduce(part.values, axis=None, initial=np.inf) for part in means.floors)
    weak = float(lowest if noise_floor is None else noise_floor)
    floors = tuple(_floor(layers, number, weak) for number in range(len(means.floors)))
    gaps = np.concatenate([KDTree(f.cells).query(f.cells[:: len(f.cells) // 500 + 1], [2])[0] for f in floors])
    cell = float(f"{np.median(gaps[np.isfinite(gaps)]):.6g}") if np.isfinite(gaps).any() else 1.0
    radio_map = RadioMap(means.aps, floors, cell, cell, weak, conventions=means.conventions, imported=True)
    if labelled is not None:
        mismatch = learn_mismatch(radio_map, read_survey(labelled, means.conventions, **reading))
        told = "The scans differ from the map by %.2f dB on average, with variance %.2f dB²."
        log.info(told, mismatch.mean, mismatch.variance)
        radio_map, noise_variance = replace(radio_map, mismatch=mismatch), noise_variance or mismatch.variance
    if "variance" in layers:
        return radio_map
    variances = [np.broadcast_to(np.float32(noise_variance), floor.mean.shape) for floor in floors]
    floors = tuple(replace(f, variance=v, noise_variance=v) for f, v in zip(floors, variances, strict=True))
    return replace(radio_map, floors=floors)


class FloorGrid(NamedTuple):
    label: dict[str, Any]
    cells: np.ndarray
    values: np.ndarray
    """[APs, cells]"""


class Grid(NamedTuple):
    aps: tuple[str, ...]
    conventions: Conventions
    floors: list[FloorGrid]


def _layers(source: Any, variance: Any, with_variance: bool, reading: dict[str, Any]) -> dict[str, Grid]:
    """The mean, and whichever other MAPS were given."""
    if hasattr(source, "data_vars"):
        if "mean" not in source:
            raise InputError(f"the Dataset has no variable called mean; it has {', '.join(map(str, source.data_vars))}")
        wanted = MAPS if with_variance and variance is None else ("mean", "detection")
        layers = {name: _from_array(source[name]) for name in wanted if name in source}
    else:
        layers = {
            "mean": _from_array(source) if hasattr(source, "dims") else _from_table(read_survey(source, **reading))
        }
    if hasattr(variance, "dims"):
        layers["variance"] = _from_array(variance)
    elif variance is not None:
        as_numbers = reading | {"rss_unit": "as-is", "missing": "none"}
        if not reading.get("ap_columns"):
            as_numbers["ap_columns"] = _columns_of(layers["mean"].aps, variance, reading)
        layers["variance"] = _from_table(read_survey(variance, layers["mean"].conventions, **as_numbers))
    return layers


def _columns_of(aps: tuple[str, ...], source: Source, reading: dict[str, Any]) -> list[str]:
    """The columns that are named for these APs. Variances do not look like readings, so their values cannot tell."""
    if not (isinstance(source, pd.DataFrame) or (isinstance(source, str | os.PathLike) and Path(source).is_file())):
        return list(aps)  # a pipe can be read only once
    with open_table(source, Options.checked(reading)) as table:
        return list(compress(table.columns, Matcher(aps).columns(table.columns) >= 0))


def _from_array(array: Any) -> Grid:
    if set(array.dims) != {"ap", "y", "x"}:
        raise InputError(f"the array's dimensions must be ap, y and x, not {', '.join(map(str, array.dims))}")
    grid.check_size([array.sizes["x"] * array.sizes["y"]], [array.sizes["ap"]], 1)
    cells = np.stack(np.meshgrid(array["x"], array["y"], indexing="ij"), axis=-1).reshape(-1, 2).astype(float)
    values = array.transpose("ap", "x", "y").to_numpy().reshape(array.sizes["ap"], -1).astype(np.float32)
    if array.attrs.get("empty_means") == NO_CELL:
        cells, values = cells[kept := ~np.isnan(values).all(axis=0)], values.compress(kept, axis=1)
    label = {name: array[name].item() for name in FLOOR_COLUMNS if name in array.coords and not array[name].dims}
    return Grid(tuple(map(str, array["ap"].to_numpy())), conventions_of(array), [FloorGrid(label, cells, values)])


def _from_table(table: Survey) -> Grid:
    floor_index, labels = table.floors()
    grid.check_size(np.bincount(floor_index), [len(table.aps)] * len(labels), 1)
    floors = []
    for number, label in enumerate(labels.to_dict("records") or [{}]):
        floor = table.take(floor_index == number)
        cells, cell = distinct_rows(floor.xy)
        if len(cells) < len(floor):
            x, y = cells[np.bincount(cell).argmax()]
            raise InputError(
                f"the grid has several rows for x {x:g}, y {y:g}; it takes one a cell. Use gpfp fit for a survey"
            )
        floors.append(FloorGrid(label, cells, floor.dense()[np.argsort(cell)].T.astype(np.float32, order="C")))
    return Grid(table.aps, table.conventions, floors)


def _floor(layers: dict[str, Grid], number: int, weak: float) -> FloorMap:
    label, cells, values = layers["mean"].floors[number]
    maps = {"mean": np.fmax(values, np.float32(weak)), "detection": (values >= np.float32(weak)).astype(np.float32)}
    for name in layers.keys() - {"mean"}:
        maps[name] = _aligned(name, layers[name], layers["mean"], number)
    variance = maps.get("variance", maps["mean"])
    noise = np.minimum(maps.get("noise_variance", variance), variance)
    return FloorMap.unsurveyed(label, cells, maps["mean"], variance, noise, maps["detection"])


def _aligned(name: str, layer: Grid, means: Grid, number: int) -> np.ndarray:
    """[APs, cells] another layer's values, in the order of the means. Where the mean is empty it may be too."""
    label, cells, mean = means.floors[number]
    rows, own = Matcher(layer.aps).columns(means.aps), next((f for f in layer.floors if f.label == label), None)
    if own is None or (rows < 0).any():
        raise InputError(
            f"the {name} lacks {'a floor' if own is None else 'the AP ' + means.aps[rows.argmin()]} of the mean"
        )
    distance, columns = KDTree(own.cells).query(cells)
    values = np.where(distance < 1e-4, own.values[np.ix_(rows, columns)], np.nan).astype(np.float32)
    valid = (values >= 0) & (values <= 1) if name == "detection" else (values > 0) & np.isfinite(values)
    if (bad := ~valid & ~np.isnan(mean)).any():
        ap, cell = np.argwhere(bad)[0]
        rule = "from 0 to 1" if name == "detection" else "positive"
        x, y = cells[cell]
        raise InputError(f"the {name} of {means.aps[ap]} at x {x:g}, y {y:g} must be {rule}, not {values[ap, cell]:g}")
    return np.where(
        valid,
        values,
        np.median(values[valid]) if name != "detection" and valid.any() else np.float32(name != "detection"),
    )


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
