"""Where a map's cells lie: over the surveyed area and the gaps inside it."""

from collections.abc import Sequence

import numpy as np
import shapely
from scipy.spatial import KDTree

from gpfp.core.errors import InputError
from gpfp.core.floor_plan import FloorPlan
from gpfp.core.geometry import diameter
from gpfp.core.repeats import distinct_rows

MOST_CELLS = 1_000_000
"""On one floor."""
MOST_VALUES = 400_000_000
"""Cells times APs heard, over all floors."""

ROUND_SIZES = np.outer(10.0 ** np.arange(-3, 7), [1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 8]).ravel().round(6)
# A chosen grid has at least FEW_CELLS on its largest floor, and at most as many as keep each floor quick.
FEW_CELLS, MANY_CELLS, QUICK_VALUES = 1500, 30_000, 2_000_000
FINEST_USEFUL_CELL = 0.25


def closed_area(points: np.ndarray, gap: float, margin: float) -> shapely.Geometry:
    """The points, the gaps between them that are narrower than 2 * `gap`, and a margin around both."""
    squares, square = distinct_rows(np.round(points / (gap / 8)))
    thinned = np.zeros_like(squares)
    thinned[square] = points
    grown = shapely.union_all(shapely.buffer(shapely.points(thinned), gap, quad_segs=6))
    return grown.buffer(margin - gap, quad_segs=6).simplify(margin / 20)


def mapped_area(points: np.ndarray, spacing: float) -> shapely.Geometry:
    size = diameter(points)
    area = closed_area(points, max(2 * spacing, size / 10), max(0.6 * spacing, size / 70))
    return shapely.union_all(shapely.polygons(shapely.get_exterior_ring(shapely.get_parts(area))))


def choose_cell(areas: Sequence[shapely.Geometry], ap_counts: Sequence[int], spacing: float) -> float:
    """Half the spacing of the points, if that gives neither too few cells nor too many."""
    sizes = shapely.area(areas)
    most = np.clip(QUICK_VALUES / np.maximum(ap_counts, 1), 3 * FEW_CELLS, MANY_CELLS)
    wanted = min(max(spacing / 2, FINEST_USEFUL_CELL), np.sqrt(sizes.max() / FEW_CELLS))
    wanted = max(wanted, np.sqrt(sizes / most).max())
    return float(ROUND_SIZES[np.abs(np.log(ROUND_SIZES / wanted)).argmin()])


def check_size(cell_counts: Sequence[float] | np.ndarray, ap_counts: Sequence[int], cell: float) -> None:
    values = np.dot(cell_counts, ap_counts)
    if max(cell_counts) > MOST_CELLS or values > MOST_VALUES:
        raise InputError(
            f"cells of {cell:g} m give {max(cell_counts):,.0f} cells on a floor and {values:,.0f} values in all; "
            f"the limits are {MOST_CELLS:,} and {MOST_VALUES:,}. Use a larger --cell"
        )


def cells_in(area: shapely.Geometry, points: np.ndarray, cell: float, plan: FloorPlan | None = None) -> np.ndarray:
    """[C, 2] the whole multiples of `cell` that lie in the area or nearest to a point, sorted by x and then y.

    With a plan, only those in free space.
    """
    if plan is not None and (share := plan.is_free(points).mean()) < 0.5:
        extent = "x {0:g} to {2:g}, y {1:g} to {3:g}".format(*plan.extent)
        raise InputError(
            f"only {share:.0%} of the survey's points are in the free space of the floor plan, which spans {extent}; "
            "check its extent and that it uses the survey's coordinates"
        )
    steps = [np.round(points / cell)]
    # Part by part, so that a stray point costs a few cells and not the distance to it.
    for part in shapely.get_parts(area):
        x0, y0, x1, y1 = np.array(part.bounds) / cell
        x, y = np.meshgrid(np.arange(np.ceil(x0), x1), np.arange(np.ceil(y0), y1))
        inside = shapely.contains_xy(part, x * cell, y * cell)
        steps.append(np.column_stack([x[inside], y[inside]]))
    cells = (distinct_rows(np.concatenate(steps))[0] * cell).round(9) + 0.0  # no -0.0
    if plan is not None and not len(cells := cells[plan.is_free(cells)]):
        raise InputError(f"no cell of {cell:g} m is in the free space of the floor plan; use a smaller --cell")
    return cells


def distance_outside(points: np.ndarray, places: np.ndarray, spacing: float) -> np.ndarray:
    """How far each place is from the ground that the survey covered."""
    area = closed_area(points, 2 * spacing, spacing / 7)
    distance = KDTree(points).query(places)[0]
    if not area.is_empty:
        edge = shapely.get_coordinates(shapely.segmentize(area.boundary, spacing / 4))
        distance = np.minimum(distance, KDTree(edge).query(places)[0]) * ~shapely.contains_xy(area, *places.T)
    return distance
