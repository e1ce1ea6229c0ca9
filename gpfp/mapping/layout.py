"""The grid stage: each floor's scans, points, APs and places."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely

from gpfp.core.floor_map import FloorMap
from gpfp.core.floor_plan import FloorPlan
from gpfp.core.footprint import hull
from gpfp.core.geometry import diameter, merged_positions, point_spacing, rows_by_number
from gpfp.core.repeats import distinct_rows
from gpfp.core.survey import Survey
from gpfp.core.tuning import SurveyTuning
from gpfp.mapping import grid
from gpfp.mapping.plans import free_cells, plan_of_each_floor

SMALLEST_FLOOR = 4.0
"""The size in metres of a survey that has a single point."""


class FloorLayout(NamedTuple):
    label: dict[str, Any]
    rows: np.ndarray
    """The survey's scans on this floor."""
    aps: np.ndarray
    """The APs that they heard."""
    area: shapely.Geometry
    """The surveyed area and its gaps. All beyond it is the outskirts."""
    cells: np.ndarray
    outskirts: np.ndarray
    """[O, 2] a coarse lattice beyond the cells. A floor with a plan has none, as its cells go everywhere."""
    outskirts_pitch: float
    plan: FloorPlan | None


class Layout(NamedTuple):
    floors: list[FloorLayout]
    point_xy: np.ndarray
    """[scans, 2] the point that each scan counts as a repeat at."""
    cell: float
    spacing: float


def lay_out(
    survey: Survey,
    cell: float | None,
    plans: Mapping[tuple[str, ...], FloorPlan],
    tuning: SurveyTuning,
    others: Sequence[FloorMap] = (),
) -> Layout:
    """`plans` is from `readers.floor_plans.read_plans`. `others` are floors of the same map that stay as they are."""
    floor_index, table = survey.floors()
    labels, rows = table.to_dict("records") or [{}], rows_by_number(floor_index)
    point_xy = merged_positions(survey.xy, floor_index, tuning.point_radius)
    points = [distinct_rows(point_xy[floor])[0] for floor in rows]
    aps = [np.unique(survey.readings[floor].indices) for floor in rows]
    # Lengths come from the whole building, since a floor that was barely surveyed is as large as the others.
    names = [label.get("building") for label in labels]
    every = [*zip(points, names, strict=True), *((floor.points, floor.label.get("building")) for floor in others)]
    buildings = {name: np.vstack([xy for xy, own in every if own == name]) for name in names}
    sizes = {name: diameter(xy) or SMALLEST_FLOOR for name, xy in buildings.items()}
    areas = [
        grid.mapped_area(
            xy, max(tuning.widest_gap * sizes[name], 3 * point_spacing([xy])), tuning.grid_margin * sizes[name]
        )
        for xy, name in zip(points, names, strict=True)
    ]
    own_plans, surveyed, ap_counts = plan_of_each_floor(plans, labels, points), shapely.area(areas), list(map(len, aps))
    covered = np.array([p.free.sum() * p.resolution**2 if p else a for p, a in zip(own_plans, surveyed, strict=True)])
    cell = cell or grid.choose_cell(np.minimum(surveyed, covered), covered, list(map(len, points)), ap_counts)
    grid.check_size(covered / cell / cell, ap_counts, cell)
    floors, surroundings = [], {name: hull(xy).buffer(tuning.outskirts * sizes[name]) for name, xy in buildings.items()}
    for label, at, heard, xy, name, area, plan in zip(labels, rows, aps, points, names, areas, own_plans, strict=True):
        if plan is None:
            places = (
                grid.cells_in(area, xy, cell),
                *grid.outskirts(area, surroundings[name]),
            )
        else:
            places = free_cells(plan, xy, cell), xy[:0], 0.0
        floors.append(FloorLayout(label, at, heard, area, *places, plan))
    return Layout(floors, point_xy, cell, point_spacing(points))
