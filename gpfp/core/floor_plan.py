"""FloorPlan: where on a floor a person or a robot can be."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

Extent = tuple[float, float, float, float]
ZoneSource = str | os.PathLike[str] | Mapping[Any, Any]
"""The path of GeoJSON, or polygons by name."""


class Room(NamedTuple):
    """A named polygon of a plan. A room in several parts is several of these, with one name."""

    name: str
    wkt: str
    """The polygon as well-known text, in the survey's metres."""

    @property
    def shape(self) -> Any:
        """As a Shapely geometry."""
        import shapely  # slow to import

        return shapely.from_wkt(self.wkt)


@dataclass(frozen=True, eq=False)
class FloorPlan:
    """A raster of free space in the survey's frame."""

    free: np.ndarray
    """bool [rows, columns]. Row 0 is at the lowest y."""
    origin: tuple[float, float]
    """x and y of the lower left corner, in metres."""
    resolution: float
    """Metres a pixel."""
    rooms: tuple[Room, ...] = ()
    level: str | None = None
    """Which level this is, of a file that has several."""
    control_points: np.ndarray | None = None
    """[4, 4] x, y, longitude and latitude of the corners, if its file said where on Earth it is. They are not saved."""

    @property
    def extent(self) -> Extent:
        """The corners as x0, y0, x1, y1. Matplotlib wants them as x0, x1, y0, y1."""
        (x, y), (rows, columns) = self.origin, self.free.shape
        return x, y, x + columns * self.resolution, y + rows * self.resolution

    def is_free(self, xy: np.ndarray) -> np.ndarray:
        """For positions [..., 2], whether each is in free space. Outside the raster is not."""
        pixel = np.floor((np.asarray(xy, float) - self.origin) / self.resolution)
        inside = ((pixel >= 0) & (pixel < self.free.shape[::-1])).all(axis=-1)
        pixel = np.where(inside[..., None], pixel, 0).astype(np.intp)
        return inside & self.free[pixel[..., 1], pixel[..., 0]]
