"""Where a GeoJSON file's coordinates are: in the survey's frame, and on Earth."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpfp.core.errors import InputError
from gpfp.core.floor_plan import Extent
from gpfp.core.survey import Conventions
from gpfp.readers.projection import from_degrees

Move = Callable[[np.ndarray], np.ndarray]
"""From coordinates [points, 2] to others."""


class Placement(NamedTuple):
    to_survey: Move
    account: str
    """What the coordinates were taken for."""
    control_points: np.ndarray | None = None
    """[4, 4] x, y, longitude and latitude of the corners, if the file knows its place on Earth and the survey not."""


def placement(bounds: np.ndarray, crs: str | None, extent: Extent | None, conventions: Conventions) -> Placement:
    """`bounds` are x0, y0, x1, y1 of the file's outline, and `crs` is the system that it names."""
    low, size = bounds[:2], bounds[2:] - bounds[:2]
    if not (size.min() > 0 and size.max() < 1e7):
        raise InputError("its shapes have no area, or coordinates out of range")
    try:
        projected = None if crs is None else projected_system(crs)
    except InputError:
        if not extent:
            raise InputError(f"its crs, {str(crs)[:80]!r}, is not known; mend or remove that member") from None
        projected = None
    # The size decides, since programs also label plans in local metres as being in degrees.
    in_degrees = size.max() < 0.5 and np.abs(bounds[::2]).max() <= 180 and np.abs(bounds[1::2]).max() <= 90
    system = projected or (System("degrees", np.asarray, np.nan) if in_degrees else None)

    def tied(to_survey: Move, account: str) -> Placement:
        corners = bounds[[[0, 1], [2, 1], [2, 3], [0, 3]]]
        return Placement(to_survey, account, system and np.hstack([to_survey(corners), system.to_degrees(corners)]))

    if extent:
        corner, far = np.reshape(extent, (2, 2))
        return tied(lambda xy: corner + (xy - low) / size * (far - corner), "stretched")
    if system is None:
        return Placement(np.asarray, "in metres")
    if conventions.origin is not None:

        def to_survey(xy: np.ndarray) -> np.ndarray:
            longitude, latitude = system.to_degrees(xy).T
            return from_degrees(latitude, longitude, conventions)

        return Placement(to_survey, f"in {system.name}")
    if projected is None:
        raise InputError(
            "it is in degrees and the survey is not; give the extent X0,Y0,X1,Y1 that it spans in metres, "
            "or georeference the survey with control points"
        )
    return tied(lambda xy: xy * projected.metres_a_unit, f"in {system.name}")  # the survey has to be in it too


class System(NamedTuple):
    name: str
    to_degrees: Move
    """Gives longitude and latitude."""
    metres_a_unit: float


def projected_system(crs: object) -> System | None:
    """The system that an EPSG code or WKT names. None if it is not a projection."""
    import pyproj  # slow to import

    try:
        if not (system := pyproj.CRS(crs)).is_projected:
            return None
        transform = pyproj.Transformer.from_crs(system, "OGC:CRS84", always_xy=True).transform
    except pyproj.exceptions.ProjError:
        raise InputError(f"the coordinate system {str(crs)[:80]!r} is not known; give one such as EPSG:32632") from None
    return System(system.name, lambda xy: np.column_stack(transform(*xy.T)), system.axis_info[0].unit_conversion_factor)
