"""What the simulators give."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from gpfp.core.floor_map import FloorMap
from gpfp.core.floor_plan import FloorPlan
from gpfp.core.outputs import PathLike, write_csv
from gpfp.core.radio_map import RadioMap
from gpfp.core.survey import Survey
from gpfp.readers import write_survey


@dataclass(frozen=True, eq=False)
class Simulation:
    train: Survey
    test: Survey
    true_map: RadioMap

    def write(self, folder: PathLike) -> list[Path]:
        """The surveys, the true map, and its mean and variance as grids in the plain layout."""
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        paths = [
            folder / name for name in ("train.csv", "test.csv", "true_map.nc", "true_mean.csv", "true_variance.csv")
        ]
        write_survey(self.train, paths[0])
        write_survey(self.test, paths[1])
        self.true_map.save(paths[2])
        floor = self.true_map.floors[0]
        for values, path in zip((floor.mean, floor.variance), paths[3:], strict=True):
            table = pd.DataFrame(np.where(floor.detection > 0, values, np.nan).T, columns=list(self.true_map.aps))
            write_csv(pd.concat([pd.DataFrame(floor.cells, columns=["x", "y"]), table], axis=1), path)
        return paths


def true_map(
    aps: list[str],
    cells: np.ndarray,
    cell: float,
    mean: np.ndarray,
    variance: np.ndarray,
    plan: FloorPlan | None = None,
) -> RadioMap:
    """A map of one floor from its known mean and variance [APs, cells]."""
    mean, variance = mean.astype(np.float32), variance.astype(np.float32)
    floor = FloorMap.unsurveyed({}, cells, mean, variance, variance, np.ones_like(mean), plan=plan)
    return RadioMap(tuple(aps), (floor,), cell, cell, float(mean.min()), imported=True)
