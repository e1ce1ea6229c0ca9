"""Where a map's places lie: a grid over the surveyed area and its gaps, and a coarse lattice over the outskirts."""

from collections.abc import Sequence

import numpy as np
import shapely
from scipy.spatial import KDTree

from gpfp.core.errors import InputError
from gpfp.core.repeats import distinct_rows

MOST_CELLS = 1_000_000
"""On one floor."""
MOST_VALUES = 400_000_000
"""Cells times APs heard, over all floors."""

ROUND_SIZES = np.outer(10.0 ** np.arange(-3, 7), [1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 8]).ravel().round(6)
# Budgets. A chosen grid has a few cells for each survey point, within these bounds, and fewer where APs are many.
CELLS_A_POINT, FEW_CELLS, MANY_CELLS, QUICK_VALUES = 4, 2000, 20_000, 2_000_000
OUTSKIRT_PLACES = 500


def closed_area(points: np.ndarray, gap: float, margin: float) -> shapely.Geometry:
    """The points, the gaps between them that are narrower than 2 * `gap`, and a margin around both."""
    squares, square = distinct_rows(np.round(points / (gap / 8)))
    thinned = np.zeros_like(squares)
    thinned[square] = points
    grown = shapely.union_all(shapely.buffer(shapely.points(thinned), gap, quad_segs=6))
    return grown.buffer(margin - gap, quad_segs=6).simplify(margin / 20)


def mapped_area(points: np.ndarray, widest_gap: float, margin: float) -> shapely.Geometry:
    """The closed area with its holes filled."""
    area = closed_area(points, widest_gap / 2, margin)
    return shapely.union_all(shapely.polygons(shapely.get_exterior_ring(shapely.get_parts(area))))


def choose_cell(
    surveyed: np.ndarray, covered: np.ndarray, point_counts: Sequence[int], ap_counts: Sequence[int]
) -> float:
    """From each floor's `surveyed` area, and the area that its grid has to cover, in m²."""
    most = np.clip(QUICK_VALUES / np.maximum(ap_counts, 1), 2 * FEW_CELLS, MANY_CELLS)
    wanted = np.clip(CELLS_A_POINT * np.array(point_counts), FEW_CELLS, most)
    cell = np.sqrt(max((surveyed / wanted).max(), (covered / (2 * most)).max()))
    return float(ROUND_SIZES[np.abs(np.log(ROUND_SIZES / cell)).argmin()])


def check_size(cell_counts: Sequence[float] | np.ndarray, ap_counts: Sequence[int], cell: float) -> None:
    values = np.dot(cell_counts, ap_counts)
    if max(cell_counts) > MOST_CELLS or values > MOST_VALUES:
        raise InputError(
            f"cells of {cell:g} m give {max(cell_counts):,.0f} cells on a floor and {values:,.0f} values in all; "
            f"the limits are {MOST_CELLS:,} and {MOST_VALUES:,}. Use a larger --cell"
        )


def cells_in(area: shapely.Geometry, points: np.ndarray, cell: float) -> np.ndarray:
    """[C, 2] the whole multiples of `cell` that lie in the area or nearest to a point, sorted by x and then y."""
    steps = [np.round(points / cell)]
    # Part by part, so that a stray point costs a few cells and not the distance to it.
    for part in shapely.get_parts(area):
        x0, y0, x1, y1 = np.array(part.bounds) / cell
        x, y = np.meshgrid(np.arange(np.ceil(x0), x1), np.arange(np.ceil(y0), y1))
        inside = shapely.contains_xy(part, x * cell, y * cell)
        steps.append(np.column_stack([x[inside], y[inside]]))
    return (distinct_rows(np.concatenate(steps))[0] * cell).round(9) + 0.0  # no -0.0


def outskirts(area: shapely.Geometry, surroundings: shapely.Geometry) -> tuple[np.ndarray, float]:
    """A coarse lattice [O, 2] over the surroundings of the area, and its pitch."""
    ring, nothing = surroundings.difference(area), np.zeros((0, 2))
    pitch = float(np.sqrt(ring.area / OUTSKIRT_PLACES))
    return (cells_in(ring, nothing, pitch) if pitch else nothing), pitch


def distance_outside(points: np.ndarray, places: np.ndarray, spacing: float) -> np.ndarray:
    """How far each place is from the ground that the survey covered."""
    area = closed_area(points, 2 * spacing, spacing / 7)
    distance = KDTree(points).query(places)[0]
    if not area.is_empty:
        edge = shapely.get_coordinates(shapely.segmentize(area.boundary, spacing / 4))
        distance = np.minimum(distance, KDTree(edge).query(places)[0]) * ~shapely.contains_xy(area, *places.T)
    return distance
