"""Where positioning is weak, and where to survey next."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from gpfp.analysis.expected_error import error_maps
from gpfp.core.errors import InputError
from gpfp.core.floor_map import FloorMap
from gpfp.core.geometry import diameter
from gpfp.core.outputs import PathLike
from gpfp.core.radio_map import RadioMap, as_map
from gpfp.core.repeats import distinct_rows
from gpfp.mapping.prediction import read_places
from gpfp.readers import Options, Source, to_degrees

MOST_PLACES = 2000
"""On a floor. Of more, a random sample is weighed."""
# Without a floor plan, ground this share of the floor's size from the survey is as likely as not a courtyard or a void.
REACH = 0.1


@dataclass(frozen=True, eq=False)
class SurveyPlan:
    """Made by `gpfp.plan`."""

    radio_map: RadioMap
    expected: list[np.ndarray]
    """For each floor, [C] the mean error to expect in metres."""
    removable: list[np.ndarray]
    """The part of it that more surveying could remove."""
    points: pd.DataFrame
    """Where to survey next, best first."""

    def __repr__(self) -> str:
        return f"SurveyPlan({len(self.points)} points on {self.radio_map!r})"

    @property
    def cells(self) -> pd.DataFrame:
        """One row a cell, with its `expected_error` and `removable_error`."""
        parts = [
            pd.DataFrame(floor.cells, columns=["x", "y"]).assign(**floor.label, expected_error=e, removable_error=r)
            for floor, e, r in zip(self.radio_map.floors, self.expected, self.removable, strict=True)
        ]
        return pd.concat(parts, ignore_index=True)

    def at(self, points: Source) -> pd.DataFrame:
        """The rows of `cells` that are nearest to some points."""
        (table, floor_indices), floors = read_places(self.radio_map, points), self.radio_map.floors
        xy = table[["x", "y"]].to_numpy(float)
        rows = self.radio_map.cell_starts[floor_indices]
        for floor_index in np.unique(floor_indices):
            rows[floor_indices == floor_index] += KDTree(floors[floor_index].cells).query(
                xy[floor_indices == floor_index]
            )[1]
        return self.cells.iloc[rows].reset_index(drop=True)

    def neediest_floors(self, count: int) -> list[FloorMap]:
        """Those with most points to survey, in the map's order."""
        floors = self.radio_map.floors
        points = np.bincount(self.radio_map.floor_indices_of(self.points), minlength=len(floors))
        return [floors[floor_index] for floor_index in np.sort(np.argsort(-points, kind="stable")[:count])]

    def summary(self) -> str:
        expected, removable = np.concatenate(self.expected), np.concatenate(self.removable)
        text = (
            f"Over the map's cells, expect a mean error of {expected.mean():.2f} m, and over "
            f"{np.quantile(expected, 0.9):.2f} m in the worst tenth."
        )
        if self.radio_map.imported:
            return text + "\nThis takes the imported map to be true. It has no survey, so there are no points to add."
        text += f" Surveying every cell could remove {removable.mean():.2f} m."
        if not self.radio_map.calibration.held_out:
            text += "\nThe map is not calibrated, so trust the pattern more than the metres."
        return text


def plan(
    radio_map: RadioMap | PathLike, count: int = 20, candidates: Source | None = None, seed: int = 0, **reading: Any
) -> SurveyPlan:
    """The error to expect at each cell, and up to `count` points that would lower it most.

    Args:
        radio_map: A map, or the path of its file. An imported map has no survey to add to, and gets no points.
        count: The most points to list.
        candidates: A table of the places that can be surveyed and that matter. By default, the map's cells.
        seed: Decides the scans that are drawn from the map.
        **reading: The options of `read_survey`.

    >>> len(gpfp.plan(radio_map, count=3).points)
    3
    """
    if count < 0 or seed < 0:
        raise InputError(f"the number of points and the seed must be 0 or more, not {min(count, seed)}")
    Options.checked(reading)
    radio_map = as_map(radio_map)
    table, floor_indices = (None, None) if candidates is None else read_places(radio_map, candidates, **reading)
    maps, random, floors = error_maps(radio_map, seed), np.random.default_rng(seed), {}
    for floor_index, floor in enumerate(radio_map.floors):
        given = (
            None if table is None else distinct_rows(table[["x", "y"]].to_numpy(float)[floor_indices == floor_index])[0]
        )
        if len(floor.points) and (given is None or len(given)):
            floors[floor_index] = _Places(radio_map, floor, maps.removable[floor_index], given, random)
    rows: list[dict[str, Any]] = []
    while floors and len(rows) < count:
        floor_index = max(floors, key=lambda floor_index: floors[floor_index].gain.max())
        if floors[floor_index].gain.max() <= 0:
            break
        (x, y), cell = floors[floor_index].take_best()
        errors = {
            "expected_error": maps.expected[floor_index][cell],
            "removable_error": maps.removable[floor_index][cell],
        }
        rows.append({"rank": len(rows) + 1, "x": x, "y": y, **radio_map.floors[floor_index].label, **errors})
    points = pd.DataFrame(
        rows, columns=["rank", "x", "y", *radio_map.floor_labels, "expected_error", "removable_error"]
    )
    if radio_map.conventions.origin is not None:
        points["latitude"], points["longitude"] = to_degrees(points[["x", "y"]].to_numpy(float), radio_map.conventions)
    return SurveyPlan(radio_map, maps.expected, maps.removable, points)


class _Places:
    """One floor's candidates. A new point removes error at each place in proportion to how much nearer it is than
    the nearest point so far, so points spread out instead of crowding into the worst spot."""

    def __init__(
        self,
        radio_map: RadioMap,
        floor: FloorMap,
        removable: np.ndarray,
        given: np.ndarray | None,
        random: np.random.Generator,
    ) -> None:
        every = floor.cells if given is None else given
        self.xy = every[random.permutation(len(every))[:MOST_PLACES]]
        self.cell, points = KDTree(floor.cells).query(self.xy)[1], KDTree(floor.points)
        self.gap = points.query(self.xy)[0]
        # Removable error for each metre of gap. One spacing more on each side keeps it steady where the gap is small.
        gap, spacing = points.query(floor.cells[self.cell])[0], radio_map.spacing
        self.weight = (removable[self.cell] + spacing) / (gap + spacing) * len(every) / len(self.xy)
        if given is None and floor.plan is None:
            reach = max(2 * spacing, REACH * diameter(floor.points))
            self.weight /= 1 + (floor.outside[self.cell] / reach) ** 4
        self.gain = self._gains(np.arange(len(self.xy)))
        # A map merges scans that are this near, so such a candidate may be a point that was surveyed.
        self.gain[self.gap < min(radio_map.cell, spacing) / 2] = -np.inf

    def take_best(self) -> tuple[np.ndarray, int]:
        """The best place and its cell. From now on it counts as surveyed."""
        best = self.gain.argmax()
        distance = cdist(self.xy[[best]], self.xy)[0]
        changed = np.flatnonzero(distance < self.gap)
        self.gain -= self._gains(changed)
        self.gap[changed] = distance[changed]
        self.gain += self._gains(changed)
        self.gain[best] = -np.inf
        return self.xy[best], self.cell[best]

    def _gains(self, places: np.ndarray) -> np.ndarray:
        """For each candidate, the error that it would remove at these places."""
        return self.weight[places] @ np.maximum(self.gap[places, None] - cdist(self.xy[places], self.xy), 0)
