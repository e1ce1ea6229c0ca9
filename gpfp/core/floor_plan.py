"""FloorPlan: where on a floor a person or a robot can be."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class FloorPlan:
    """A raster of free space in the survey's frame."""

    free: np.ndarray
    """bool [rows, columns]. Row 0 is at the lowest y."""
    origin: tuple[float, float]
    """x and y of the lower left corner, in metres."""
    resolution: float
    """Metres a pixel."""

    @property
    def extent(self) -> tuple[float, float, float, float]:
        """The corners as x0, y0, x1, y1. Matplotlib wants them as x0, x1, y0, y1."""
        (x, y), (rows, columns) = self.origin, self.free.shape
        return x, y, x + columns * self.resolution, y + rows * self.resolution

    def is_free(self, xy: np.ndarray) -> np.ndarray:
        """For positions [..., 2], whether each is in free space. Outside the raster is not."""
        pixel = np.floor((np.asarray(xy, float) - self.origin) / self.resolution)
        inside = ((pixel >= 0) & (pixel < self.free.shape[::-1])).all(axis=-1)
        pixel = np.where(inside[..., None], pixel, 0).astype(np.intp)
        return inside & self.free[pixel[..., 1], pixel[..., 0]]
