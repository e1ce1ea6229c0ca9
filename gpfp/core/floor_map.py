"""FloorMap: one floor of a RadioMap."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from gpfp.core.floor_plan import FloorPlan

MAPS = {"mean": "dBm", "variance": "dB2", "noise_variance": "dB2", "detection": "1"}
"""The arrays over APs and cells, with their units."""
CELL_VALUES = {"density": "1", "outside": "m", "area": "m2", "prior": "1", "in_outskirts": "1"}
SURVEY_ARRAYS = ("points", "point_detection", "nearest", "nearest_weight")
ALL_SCANS = 255
"""A byte is fine enough for `point_detection`, which on a dense floor would otherwise be the largest array."""


def out_of_all_scans(shares: np.ndarray) -> np.ndarray:
    """Shares from 0 to 1, as `point_detection` holds them."""
    return np.rint(np.minimum(shares, 1) * ALL_SCANS).astype(np.uint8)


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
    area: np.ndarray
    """[C] the ground that each stands for, in m²."""
    prior: np.ndarray
    """[C] the map's own prior, as log weights."""
    in_outskirts: np.ndarray
    """[C] 1 beyond the surveyed area and its gaps, and else 0."""
    points: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))
    """[P, 2] where the survey's scans were taken."""
    point_detection: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.uint8))
    """[A, P] the share of each point's own scans that heard the AP, out of ALL_SCANS."""
    nearest: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.int32))
    """[C, a few] the points nearest to each cell."""
    nearest_weight: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    """[C, a few] their shares in an average."""
    parameters: dict[str, np.ndarray] = field(default_factory=dict)
    """The fitted model."""
    plan: FloorPlan | None = None
    with_all_places: "FloorMap | None" = None
    """See `places`."""

    @classmethod
    def unsurveyed(cls, label: dict[str, Any], cells: np.ndarray, *maps: np.ndarray, **rest: Any) -> Self:
        """From the four MAPS of all APs, for a floor that has no survey and so no prior of its own."""
        nothing = np.zeros(len(cells), np.float32)
        values: dict[str, Any] = dict(zip(MAPS, maps, strict=True)) | dict.fromkeys(CELL_VALUES, nothing)
        values["area"] = nothing + 1
        return cls(label, cells, np.arange(len(maps[0])), **values, **rest)

    @property
    def places(self) -> "FloorMap":
        """The same floor, at all the places that positioning weighs: the cells; the survey's points, unless they
        outnumber the cells; and a coarse lattice over the outskirts, which goes on where the grid ends."""
        return self.with_all_places or self

    def cut_to_grid(self, count: int) -> "FloorMap":
        """The floor whose `places` this is, given its number of cells. The two share their memory."""
        if count == len(self.cells):
            return self
        values = {name: getattr(self, name)[..., :count] for name in (*MAPS, *CELL_VALUES)}
        values |= {name: getattr(self, name)[:count] for name in ("nearest", "nearest_weight")}
        return replace(self, cells=self.cells[:count], with_all_places=self, **values)

    def changed(self, **fields: Any) -> "FloorMap":
        """A copy with other values of fields that do not run over its places."""
        return replace(self.places, **fields).cut_to_grid(len(self.cells))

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
