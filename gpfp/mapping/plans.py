"""Floor plans, matched to a survey's floors."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import shapely

from gpfp.core.errors import InputError
from gpfp.core.floor_plan import FloorPlan
from gpfp.core.survey import floor_keys
from gpfp.mapping.grid import cells_in


def plan_of_each_floor(
    plans: Mapping[tuple[str, ...], FloorPlan], labels: Sequence[dict[str, Any]], points: Sequence[np.ndarray]
) -> list[FloorPlan | None]:
    def key(*names: object) -> tuple[str, ...]:
        return tuple(floor_keys(pd.DataFrame([names])).iloc[0]) if names else ()

    by_key = {key(*names): plan for names, plan in plans.items()}
    keys = [(key(*label.values()), key(label.get("floor")), ()) for label in labels] if plans else [()] * len(labels)
    if unknown := by_key.keys() - {name for own in keys for name in own}:
        raise InputError(f"there is a plan for floor {'/'.join(min(unknown))}, which the survey does not have")
    return [next((by_key[name] for name in own if name in by_key), None) for own in keys]


def free_cells(plan: FloorPlan, points: np.ndarray, cell: float) -> np.ndarray:
    """[C, 2] the whole multiples of `cell` in all the plan's free space."""
    if (share := plan.is_free(points).mean()) < 0.5:
        extent = "x {0:g} to {2:g}, y {1:g} to {3:g}".format(*plan.extent)
        raise InputError(
            f"only {share:.0%} of the survey's points are in the free space of the floor plan, which spans {extent}; "
            "check its extent and that it uses the survey's coordinates"
        )
    cells = cells_in(shapely.box(*plan.extent), points[:0], cell)
    if not len(cells := cells[plan.is_free(cells)]):
        raise InputError(f"no cell of {cell:g} m is in the free space of the floor plan; use a smaller --cell")
    return cells
