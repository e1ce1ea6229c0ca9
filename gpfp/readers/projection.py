"""Degrees to metres and back: the azimuthal equidistant projection on WGS 84, x east and y north."""

from functools import lru_cache
from typing import Any

import numpy as np

from gpfp.core.errors import InputError
from gpfp.core.survey import Conventions

Origin = tuple[float, float]


@lru_cache(maxsize=8)
def _projection(latitude: float, longitude: float) -> Any:
    from pyproj import Proj

    return Proj(proj="aeqd", ellps="WGS84", lat_0=latitude, lon_0=longitude)


def _projected(pairs: np.ndarray, origin: Origin, inverse: bool) -> np.ndarray:
    # pyproj takes an array of one element for a scalar, which NumPy warns about.
    result = np.array(_projection(*origin)(*(pairs.T.tolist() if len(pairs) == 1 else pairs.T), inverse=inverse)).T
    return np.where(np.isfinite(result), result, np.nan)


def to_metres(latitude: np.ndarray, longitude: np.ndarray, origin: Origin) -> np.ndarray:
    """Positions [points, 2] around an origin, NaN where the degrees are."""
    return _projected(np.column_stack([longitude, latitude]).astype(float), origin, inverse=False)


def to_degrees(xy: np.ndarray, conventions: Conventions) -> tuple[np.ndarray, np.ndarray]:
    """The latitudes and longitudes of positions [points, 2] in a survey's frame."""
    if conventions.origin is None:
        raise InputError("the survey had no latitude and longitude, so its positions cannot be given in degrees")
    longitude, latitude = _projected(to_ground(xy, conventions), conventions.origin, inverse=True).T
    return latitude, longitude


def from_degrees(latitude: np.ndarray, longitude: np.ndarray, conventions: Conventions) -> np.ndarray:
    """The reverse of `to_degrees`."""
    assert conventions.origin is not None
    return from_ground(to_metres(latitude, longitude, conventions.origin), conventions)


def to_ground(xy: np.ndarray, conventions: Conventions) -> np.ndarray:
    """Positions [points, 2] in a survey's frame, as metres east and north of its origin."""
    xy = np.asarray(xy, float).reshape(-1, 2)
    if conventions.alignment is None:
        return xy
    alignment = np.reshape(conventions.alignment, (2, 3))
    return (xy - alignment[:, 0]) @ np.linalg.inv(alignment[:, 1:]).T


def from_ground(ground: np.ndarray, conventions: Conventions) -> np.ndarray:
    """The reverse of `to_ground`."""
    if conventions.alignment is None:
        return ground
    alignment = np.reshape(conventions.alignment, (2, 3))
    return alignment[:, 0] + ground @ alignment[:, 1:].T


def centre(degrees: np.ndarray) -> Origin:
    """The mean of longitudes and latitudes [points, 2], also of a survey that straddles the 180th meridian."""
    known = degrees[~np.isnan(degrees).any(axis=1)]
    east, north = known[0] + np.mean((known - known[0] + 180) % 360 - 180, axis=0) if len(known) else (0, 0)
    return round(float(north), 7), round(float((east + 180) % 360 - 180), 7)


def recover_origin(xy: np.ndarray, degrees: np.ndarray) -> Origin | None:
    """The origin around which these degrees project to these metres, if there is one. gpfp convert writes both."""
    rows = np.flatnonzero(~np.isnan(xy + degrees).any(axis=1))[:: len(xy) // 200 + 1]
    xy, degrees, origin = xy[rows], degrees[rows], centre(degrees)
    if not len(rows) or np.abs(xy).max() > 1e6:
        return None
    for _ in range(6):
        east, north = _projected((_projected(degrees, origin, False) - xy).mean(axis=0)[None], origin, True)[0]
        origin = round(float(north), 10), round(float(east), 10)
    return origin if np.abs(_projected(degrees, origin, False) - xy).max() < 0.05 else None
