"""A map as files for GIS: rasters of a floor, and the APs as points."""

import io
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from gpfp.analysis.ap_positions import ap_positions
from gpfp.core.choices import LAYERS, check_choice
from gpfp.core.crs import crs_of, with_crs
from gpfp.core.errors import InputError
from gpfp.core.floor_map import MAPS, FloorMap
from gpfp.core.geometry import without_strays
from gpfp.core.outputs import PathLike, check_output, check_table_output, whole_file, write_table
from gpfp.core.radio_map import NO_CELL, RadioMap, as_map
from gpfp.core.survey import Conventions, floor_key, floor_keys
from gpfp.positioning.heard import Matcher
from gpfp.readers.geojson import check_on_earth, is_geojson, write_geojson
from gpfp.readers.names import some
from gpfp.readers.projection import from_ground, to_ground

if TYPE_CHECKING:
    import xarray as xr

GEOTIFF, NETCDF = (".tif", ".tiff"), (".nc", ".nc4")
MOST_PIXELS, MOST_VALUES, MOST_BANDS = 25_000_000, 500_000_000, 65_535
DESCRIPTIONS = {
    "mean": "expected reading",
    "variance": "variance of a new reading",
    "noise_variance": "variance that no survey could remove",
    "detection": "share of scans that hear the AP",
}


def export(
    radio_map: RadioMap | PathLike,
    path: PathLike,
    *,
    floor: object = None,
    building: object = None,
    aps: Sequence[str] | str | None = None,
    layer: str | None = None,
) -> None:
    """Write a floor's maps as a raster, or the APs' positions as a table. The file's ending says which.

    A raster has north up and the map's coordinate system. If the map has none, it is in the survey's metres.

    Args:
        radio_map: A map, or the path of its file.
        path: .tif for GeoTIFF with a band an AP; .nc for CF NetCDF; .csv, .json or .geojson for `ap_positions`.
        floor: The floor. A raster needs it if the map has several.
        building: The building, likewise.
        aps: Only these APs. By default all.
        layer: ``"mean"``, ``"variance"``, ``"noise_variance"`` or ``"detection"``. By default GeoTIFF has the
            first, and NetCDF all.

    >>> gpfp.export(radio_map, "variance.tif", layer="variance")
    >>> gpfp.export(radio_map, "aps.csv")
    """
    ending, inputs = Path(path).suffix.lower(), [radio_map] if isinstance(radio_map, str | os.PathLike) else []
    check_output(path, inputs)
    radio_map = as_map(radio_map)
    for name, value in (("floor", floor), ("building", building)):
        if value is not None and name not in radio_map.floor_labels:
            raise InputError(f"the map's survey had no {name}s; leave out the {name}")
    numbers = _ap_numbers(radio_map, aps)
    if ending not in GEOTIFF + NETCDF:
        _check_points_output(radio_map, path, layer)
        table = ap_positions(radio_map)
        table = table[table["ap"].isin([radio_map.aps[ap] for ap in numbers]) & _on(table, radio_map, floor, building)]
        table = table.round({"x": 3, "y": 3, "radius": 3, "loudest": 1, "latitude": 9, "longitude": 9})
        (write_geojson if is_geojson(path) else write_table)(table, path)
        return
    if layer is not None:
        check_choice("the layer", layer, LAYERS)
    chosen = radio_map.floor(floor, building)
    if aps is not None and len(absent := np.setdiff1d(numbers, chosen.aps)):
        raise InputError(f"{some([radio_map.aps[ap] for ap in absent])} was not heard on {chosen.name}")
    rows = np.searchsorted(chosen.aps, numbers[np.isin(numbers, chosen.aps)])
    layers = [layer] if layer else ["mean"] if ending in GEOTIFF else list(MAPS)
    pixels, conventions = _pixels(radio_map, chosen), replace(radio_map.conventions, alignment=None)
    grid = _dataset(radio_map, chosen, pixels, rows, layers)
    with whole_file(path) as scratch:
        if ending in GEOTIFF:
            scratch.write_bytes(_geotiff(grid[layers[0]], pixels, conventions))
        else:
            scratch.write_bytes(_netcdf(with_crs(grid, conventions)))


def _ap_numbers(radio_map: RadioMap, aps: Sequence[str] | str | None) -> np.ndarray:
    if aps is None:
        return np.arange(len(radio_map.aps))
    if not (names := tuple(dict.fromkeys([aps] if isinstance(aps, str) else aps))):
        raise InputError("the list of APs is empty; leave it out for all of them")
    if ((numbers := Matcher(radio_map.aps).columns(names)) < 0).any():
        raise InputError(f"the map has no AP {some([names[numbers.argmin()]])}; it has {some(radio_map.aps)}")
    return numbers


def _check_points_output(radio_map: RadioMap, path: PathLike, layer: str | None) -> None:
    if is_geojson(path):
        check_on_earth(radio_map.conventions.origin is not None)
    else:
        try:
            check_table_output(path)
        except InputError:
            raise InputError(
                f"cannot export {path}: end the name in .tif or .nc for the maps, or in .csv, .json or .geojson "
                "for the APs' positions"
            ) from None
    if layer is not None:
        raise InputError(f"{path} would hold the APs' positions, which have no layer; end the name in .tif or .nc")


def _on(table: pd.DataFrame, radio_map: RadioMap, floor: object, building: object) -> np.ndarray:
    """Which rows are on this floor and in this building, as far as those are given."""
    kept = np.ones(len(table), bool)
    for name, value in (("floor", floor), ("building", building)):
        if value is not None:
            key = floor_key(value)[0]
            if key not in (known := floor_keys(radio_map.floor_labels)[name].unique()):
                raise InputError(f"the map has no {name} {value}; it has {some([*known], 20)}")
            kept &= (floor_keys(table[[name]])[name] == key).to_numpy()
    return kept


class Pixels(NamedTuple):
    """A raster with north up, or y if the map is not on Earth."""

    x: np.ndarray
    """Centres, ascending."""
    y: np.ndarray
    size: np.ndarray
    """[2] of one pixel."""
    cell: np.ndarray
    """[y, x] the cell that each lies in, or -1."""


def _pixels(radio_map: RadioMap, floor: FloorMap) -> Pixels:
    """The cells themselves, unless the survey's axes are turned. Those around a stray point are left out."""
    conventions, pitch = radio_map.conventions, np.array(radio_map.pitch)
    ground = to_ground(without_strays(floor.cells), conventions)
    size = np.hypot(*(to_ground(np.diag(pitch), conventions) - to_ground(np.zeros(2), conventions)).T)
    counts = np.round(np.ptp(ground, axis=0) / size).astype(int) + 1
    if counts.prod() > MOST_PIXELS:
        raise InputError(f"the raster would have more than {MOST_PIXELS:,} pixels; fit with a larger --cell")
    x, y = (low + step * np.arange(n) for low, step, n in zip(ground.min(axis=0), size, counts, strict=True))
    centres = from_ground(np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2), conventions)
    away, cell = KDTree(floor.cells / pitch).query(centres / pitch, p=np.inf, distance_upper_bound=0.5 + 1e-6)
    return Pixels(x, y, size, np.where(np.isfinite(away), cell, -1).reshape(len(y), len(x)))


def _dataset(radio_map: RadioMap, floor: FloorMap, pixels: Pixels, rows: np.ndarray, layers: list[str]) -> "xr.Dataset":
    import xarray as xr

    if len(layers) * len(rows) * pixels.cell.size > MOST_VALUES or len(rows) > MOST_BANDS:
        raise InputError(
            f"{len(rows):,} APs at {pixels.cell.size:,} pixels are past the limit of {MOST_VALUES:,} values or "
            f"{MOST_BANDS:,} APs; export fewer APs, or one layer"
        )
    variables = {}
    for name in layers:
        image = getattr(floor, name)[rows].astype(np.float32)[:, pixels.cell]
        image[:, pixels.cell < 0] = np.nan
        attributes = {"long_name": DESCRIPTIONS[name], "units": MAPS[name], "empty_means": NO_CELL}
        variables[name] = ("ap", "y", "x"), image, attributes
    aps = [radio_map.aps[ap] for ap in floor.aps[rows]]
    return xr.Dataset(variables, {"ap": aps, "x": pixels.x, "y": pixels.y, **floor.label})


def _geotiff(layer: "xr.DataArray", pixels: Pixels, conventions: Conventions) -> bytes:
    import rasterio

    (width, height), system = pixels.size, crs_of(conventions)
    corner = rasterio.Affine(width, 0, pixels.x[0] - width / 2, 0, -height, pixels.y[-1] + height / 2)
    shape = dict(zip(("count", "height", "width"), layer.shape, strict=True))
    packing = {"compress": "deflate", "predictor": 3, "interleave": "band", "photometric": "minisblack"}
    with rasterio.MemoryFile() as memory:
        with memory.open(
            driver="GTiff", dtype="float32", nodata=np.nan, crs=system, transform=corner, **shape, **packing
        ) as file:
            file.write(layer.to_numpy()[:, ::-1])
            file.descriptions, file.units = layer["ap"].to_numpy().tolist(), [layer.attrs["units"]] * len(layer)
            file.update_tags(layer=layer.name, **{str(n): c.item() for n, c in layer.coords.items() if not c.dims})
        return memory.read()


def _netcdf(grid: "xr.Dataset") -> memoryview:
    """Built in memory, since HDF5 does not survive a full disk."""
    chunk = (1, grid.sizes["y"], grid.sizes["x"])
    encoding = {name: {"zlib": True, "complevel": 1, "chunksizes": chunk} for name in grid.data_vars}
    grid.to_netcdf(image := io.BytesIO(), engine="h5netcdf", encoding=encoding)
    return image.getbuffer()
