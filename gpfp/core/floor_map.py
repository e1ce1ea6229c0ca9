"""FloorMap: one floor of a RadioMap."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpfp.core.floor_plan import FloorPlan


def strength(rss: np.ndarray, weak: float) -> np.ndarray:
    """A reading in dB above silence, which is taken to be a little below a weak reading."""
    return np.maximum(rss - (weak - 5), 0)


@dataclass(frozen=True, eq=False)
class FloorMap:
    """The A APs that were heard on a floor, at its C cells. Maps are float32 [A, C]."""

    label: dict[str, Any]
    """The floor's `building` and `floor`, as far as the survey had them."""
    cells: np.ndarray
    """[C, 2] centres, in metres."""
    aps: np.ndarray
    """[A] ascending numbers in `RadioMap.aps`."""
    mean: np.ndarray
    variance: np.ndarray
    """Of a new reading."""
    noise_variance: np.ndarray
    """The part of `variance` that no survey could remove."""
    detection: np.ndarray
    """The share of scans that hear the AP."""
    density: np.ndarray
    """[C] the log of how many survey points are near."""
    outside: np.ndarray
    """[C] metres to the surveyed area."""
    points: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))
    """[P, 2] where the survey's scans were taken."""
    fingerprints: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    """[A, P] each AP's mean `strength` at each point, with 0 for the scans that did not hear it."""
    nearest: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.int32))
    """[C, 8] the points nearest to each cell."""
    parameters: dict[str, np.ndarray] = field(default_factory=dict)
    """The fitted model."""
    plan: FloorPlan | None = None

    def __repr__(self) -> str:
        return f"FloorMap({self.name}: {len(self.aps)} APs, {len(self.cells)} cells)"

    @property
    def name(self) -> str:
        return ", ".join(f"{key} {value}" for key, value in self.label.items()) or "the floor"

    def raster(self, values: np.ndarray, pitch: tuple[float, float]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Values [..., C] as x, y and an image [..., y, x] that is NaN where there is no cell.

        Empty stretches of over 100 cells, as towards a stray point, are left out of x and y.
        """
        axes, index = [], []
        for coordinate, cell in zip(self.cells.T, pitch, strict=True):
            steps = np.round((coordinate - coordinate.min()) / cell).astype(np.int64)
            used = np.unique(steps)
            runs = np.split(used, np.flatnonzero(np.diff(used) > 100) + 1)
            kept = np.concatenate([np.arange(run[0], run[-1] + 1) for run in runs])
            axes.append((coordinate.min() + kept * cell).round(9))
            index.append(np.searchsorted(kept, steps))
        image = np.full((*values.shape[:-1], len(axes[1]), len(axes[0])), np.nan, np.result_type(values, np.float32))
        image[..., index[1], index[0]] = values
        return axes[0], axes[1], image
