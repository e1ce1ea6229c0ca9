"""RadioLocSeer folders (Yapar, Levie, Kutyniok and Caire, arXiv 2212.11777): ray-traced maps as 8-bit PNGs.

    FOLDER/buildings/<city>.png
    FOLDER/<simulation>/<city>_<transmitter>.png    or    FOLDER/gain/<simulation>/...

Grey g stands for floor_db + range_db * g / 255. The files do not state that scale, so it is a parameter.
"""

import re
from pathlib import Path

import numpy as np
import xarray as xr
from PIL import Image

from gpfp.core.errors import InputError
from gpfp.core.outputs import PathLike
from gpfp.datasets.city_maps import FLOOR_DB, RANGE_DB, City, Scenario, check_scenario

# The simulations behind a positioner's maps and behind the measurements (priors paper, section I-E).
SIMULATIONS = {"gaussian": ("DPM/true", "DPM/true"), "robustness": ("DPM/estimate", "IRT2cars/true")}
MAP_NAME = re.compile(r"(\d+)_(\d+)\.png")


def read_radiolocseer(
    folder: PathLike,
    city: int = 0,
    simulation: str = "DPM/true",
    floor_db: float = FLOOR_DB,
    range_db: float = RANGE_DB,
) -> xr.DataArray:
    """One city's maps as (ap, y, x) in dBm, NaN below the noise floor. The coordinate `free` is False indoors.

    x is a pixel's column and y its row, in metres. Transmitter 7 is named tx7.
    """
    return _read(folder, city, simulation, simulation, floor_db, range_db).grid()


def read_city(
    folder: PathLike,
    city: int = 0,
    scenario: Scenario = "gaussian",
    floor_db: float = FLOOR_DB,
    range_db: float = RANGE_DB,
) -> City:
    """One city in one of the priors paper's scenarios, with the transmitters that both its simulations have."""
    check_scenario(scenario)
    return _read(folder, city, *SIMULATIONS[scenario], floor_db, range_db)


def city_numbers(folder: PathLike, simulation: str = "DPM/true") -> list[int]:
    """The cities that have maps in the folder."""
    return sorted(_map_files(_root(folder), simulation))


def _read(folder: PathLike, city: int, given: str, measured: str, floor_db: float, range_db: float) -> City:
    if not (np.isfinite([floor_db, range_db]).all() and range_db > 0):
        raise InputError(f"the grey scale needs a finite floor and a positive range, not {floor_db} and {range_db} dB")
    root = _root(folder)
    files = {simulation: _city_files(root, simulation, city) for simulation in (given, measured)}
    transmitters = sorted(files[given].keys() & files[measured].keys())
    if not transmitters:
        raise InputError(f"{given} and {measured} in {root} have no transmitter of city {city} in common")
    buildings = _read_grey(root / "buildings" / f"{city}.png") > 0
    # Some wall pixels have a level, but no receiver is indoors.
    grey = {
        simulation: np.stack([_read_grey(paths[number], buildings.shape) for number in transmitters]) * ~buildings
        for simulation, paths in files.items()
    }
    aps = tuple(f"tx{number}" for number in transmitters)
    return City(buildings, grey[given], grey[measured], aps, floor_db, range_db)


def _root(folder: PathLike) -> Path:
    """The folder that holds buildings/. The archive unpacks to dataset/, so its parent will do too."""
    if not Path(folder).is_dir():
        raise InputError(f"there is no folder {folder}; unpack RadioLocSeer and give its folder")
    for root in (Path(folder), Path(folder) / "dataset"):
        if (root / "buildings").is_dir():
            return root
    raise InputError(f"{folder} has no buildings folder; give the top folder of RadioLocSeer")


def _map_files(root: Path, simulation: str) -> dict[int, dict[int, Path]]:
    """A simulation's files by city and transmitter."""
    for parent in (root, root / "gain"):
        files: dict[int, dict[int, Path]] = {}
        for path in (parent / simulation).glob("*.png"):
            if name := MAP_NAME.fullmatch(path.name):
                files.setdefault(int(name[1]), {})[int(name[2])] = path
        if files:
            return files
    present = {
        path.parent.relative_to(parent).as_posix()
        for parent in (root, root / "gain")
        for path in parent.glob("*/*/*_*.png")
    }
    raise InputError(
        f"{root} has no maps under {simulation}; its simulations are: {', '.join(sorted(present)) or 'none'}"
    )


def _city_files(root: Path, simulation: str, city: int) -> dict[int, Path]:
    files = _map_files(root, simulation)
    if city not in files:
        listed = ", ".join(map(str, sorted(files))) if len(files) <= 10 else f"{min(files)} to {max(files)}"
        raise InputError(f"{simulation} in {root} has no city {city}; its cities are: {listed}")
    return files[city]


def _read_grey(path: Path, shape: tuple[int, ...] | None = None) -> np.ndarray:
    if not path.is_file():
        raise InputError(f"{path} is missing")
    try:
        with Image.open(path, formats=["PNG"]) as image:
            mode, grey = image.mode, np.asarray(image.convert("L"))
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} is not a readable PNG image: {error}") from error
    if mode.startswith("I"):
        raise InputError(f"{path} has more than 8 bits a pixel; RadioLocSeer's maps have 8")
    if shape and grey.shape != shape:
        raise InputError(
            f"{path} is {grey.shape[1]} x {grey.shape[0]} pixels, but the city's buildings are {shape[1]} x {shape[0]}"
        )
    return grey
