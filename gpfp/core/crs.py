"""A map's frame as a coordinate reference system, and as the attributes by which CF NetCDF names one."""

from typing import TYPE_CHECKING, Any

import numpy as np

from gpfp.core.survey import Conventions

if TYPE_CHECKING:
    import pyproj
    import xarray as xr

GRID_MAPPING = "crs"
# EPSG's affine parametric transformation, whose parameters are in the order of `Conventions.alignment`.
_AFFINE, _PARAMETERS = 9624, {"A0": 8623, "A1": 8624, "A2": 8625, "B0": 8639, "B1": 8640, "B2": 8641}


def crs_of(conventions: Conventions) -> "pyproj.CRS | None":
    """The system in which the map's x and y are coordinates, if it has a place on Earth."""
    if conventions.origin is None:
        return None
    import pyproj  # slow to import

    latitude, longitude = conventions.origin
    projected = pyproj.CRS(proj="aeqd", datum="WGS84", lat_0=latitude, lon_0=longitude).to_json_dict()
    projected["name"] = f"Metres east and north of {latitude:.7f}, {longitude:.7f}"
    if conventions.alignment is None:
        return pyproj.CRS(projected)
    parameters = [
        {"name": name, "value": value, "unit": "metre" if name.endswith("0") else "unity", "id": _epsg(code)}
        for (name, code), value in zip(_PARAMETERS.items(), conventions.alignment, strict=True)
    ]
    method = {"name": "Affine parametric transformation", "id": _epsg(_AFFINE)}
    return pyproj.CRS(
        {
            "type": "DerivedProjectedCRS",
            "name": "The survey's frame",
            "base_crs": projected,
            "conversion": {"name": "Alignment", "method": method, "parameters": parameters},
            "coordinate_system": projected["coordinate_system"],
        }
    )


def _epsg(code: int) -> dict[str, Any]:
    return {"authority": "EPSG", "code": code}


def with_crs(grid: "xr.Dataset", conventions: Conventions) -> "xr.Dataset":
    """A grid over `x` and `y`, described by the CF conventions."""
    grid = grid.assign_attrs(Conventions="CF-1.8")
    for axis in "xy":
        grid[axis].attrs |= {"units": "m", "axis": axis.upper(), "standard_name": f"projection_{axis}_coordinate"}
        grid[axis].encoding["_FillValue"] = None
    if (system := crs_of(conventions)) is None:
        return grid
    own = {name: np.array(value) for name in ("origin", "alignment") if (value := getattr(conventions, name))}
    grid = grid.assign_coords({GRID_MAPPING: ((), np.int32(0), system.to_cf() | own)})
    for variable in grid.data_vars.values():
        variable.attrs["grid_mapping"] = GRID_MAPPING
    return grid


def conventions_of(array: "xr.DataArray") -> Conventions:
    """The place on Earth that `with_crs` gave."""
    attributes = array[GRID_MAPPING].attrs if GRID_MAPPING in array.coords else {}
    own: dict[str, Any] = {n: tuple(map(float, attributes[n])) for n in ("origin", "alignment") if n in attributes}
    return Conventions(**own)
