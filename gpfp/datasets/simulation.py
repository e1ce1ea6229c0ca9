"""What the simulators give."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from gpfp.core.errors import InputError
from gpfp.core.floor_map import FloorMap
from gpfp.core.floor_plan import FloorPlan
from gpfp.core.outputs import PathLike, whole_file, write_table
from gpfp.core.radio_map import RadioMap
from gpfp.core.survey import Survey
from gpfp.readers import write_survey


@dataclass(frozen=True, eq=False)
class Simulation:
    train: Survey
    test: Survey
    true_map: RadioMap

    def write(self, folder: PathLike, overwrite: bool = False) -> list[Path]:
        """The surveys, the true map, and its mean and variance as grids in the plain layout.

        Args:
            folder: Where to write them.
            overwrite: Replace files of the same names that hold something else, as a user's own train.csv would.
        """
        Path(folder).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as drafts:
            paths = {draft: Path(folder) / draft.name for draft in self._write(Path(drafts))}
            for draft, path in paths.items():
                if not overwrite and path.exists() and not _holds_the_same(path, draft):
                    raise InputError(f"{path} exists and holds something else; choose another folder, or --overwrite")
            for draft, path in paths.items():
                with whole_file(path) as scratch:
                    shutil.copyfile(draft, scratch)
        return list(paths.values())

    def _write(self, folder: Path) -> list[Path]:
        paths = [
            folder / name for name in ("train.csv", "test.csv", "true_map.nc", "true_mean.csv", "true_variance.csv")
        ]
        write_survey(self.train, paths[0])
        write_survey(self.test, paths[1])
        self.true_map.save(paths[2])
        floor = self.true_map.floors[0]
        for values, path in zip((floor.mean, floor.variance), paths[3:], strict=True):
            table = pd.DataFrame(np.where(floor.detection > 0, values, np.nan).T, columns=list(self.true_map.aps))
            write_table(pd.concat([pd.DataFrame(floor.cells, columns=["x", "y"]), table], axis=1), path)
        return paths


def _holds_the_same(path: Path, draft: Path) -> bool:
    if draft.suffix != ".nc":
        return path.read_bytes() == draft.read_bytes()
    try:  # HDF5 writes the time into a file, so equal maps need not have equal bytes
        return RadioMap.load(path).to_xarray().identical(RadioMap.load(draft).to_xarray())
    except InputError:
        return False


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
