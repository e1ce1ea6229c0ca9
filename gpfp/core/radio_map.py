"""RadioMap: mean, variance and detection rate per AP over a grid. The one thing that passes from fitting to use."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields, is_dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, get_args

import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from gpfp.core import kept_survey, map_file, migration
from gpfp.core.calibration import Calibration, Mismatch
from gpfp.core.crs import with_crs
from gpfp.core.errors import InputError
from gpfp.core.floor_map import CELL_VALUES, MAPS, SURVEY_ARRAYS, FloorMap
from gpfp.core.floor_plan import FloorPlan, Room
from gpfp.core.map_file import parted
from gpfp.core.outputs import PathLike
from gpfp.core.parallel import in_threads
from gpfp.core.settings import Settings
from gpfp.core.stored_rows import stored_parts
from gpfp.core.summaries import FEWEST_APS, SUMMARIES
from gpfp.core.survey import Conventions, Survey, floor_keys
from gpfp.core.tuning import Tuning

if TYPE_CHECKING:
    import xarray as xr

NO_CELL = "no cell"
"""Marks an array whose NaN is outside the map, and not below the noise floor."""


@dataclass(frozen=True, eq=False)
class RadioMap:
    """Made by `gpfp.fit`, `gpfp.import_map` or `gpfp.load`."""

    aps: tuple[str, ...]
    floors: tuple[FloorMap, ...]
    cell: float
    """The side of a cell, in metres."""
    spacing: float
    """The usual distance between survey points, in metres."""
    weak: float
    """A reading at the edge of hearing: the mean of an AP on a floor where it was never heard."""
    settings: Settings = field(default_factory=Settings)
    gain_variance: float = 0.0
    """The part of the noise variance that all APs of a scan share, such as the phone's gain."""
    twins: sparse.csr_array | None = None
    """[APs, APs] from 0 to 1: how far two different APs are one radio."""
    calibration: Calibration = field(default_factory=Calibration)
    mismatch: Mismatch | None = None
    conventions: Conventions = field(default_factory=Conventions)
    tuning: Tuning = field(default_factory=Tuning)
    imported: bool = False
    """Whether the map was made elsewhere. It then has no survey, and a scan may report only some transmitters."""
    model_object: Any = None
    """The model that fitted the map. It is not saved: a loaded map has `settings.recipe` in its place."""
    drift_variance: float = 0.0
    """The part of the noise variance that another day and phone add, in dB²."""
    trust: np.ndarray | None = None
    """[APs] from 0 to 1, if a later visit found APs and listened for them on only part of their ground."""
    survey: Survey | None = None
    """The scans that it was fitted to, without names and dates; see `kept_survey`."""

    def __repr__(self) -> str:
        counts = {"AP": len(self.aps), "floor": len(self.floors), "cell": self.cell_starts[-1]}
        sizes = ", ".join(f"{count} {noun}{'' if count == 1 else 's'}" for noun, count in counts.items())
        return f"RadioMap({self.model}: {sizes} of {self.cell:g} m)"

    @property
    def model(self) -> str:
        return self.settings.model

    @property
    def usual_error(self) -> float:
        """The median error of a single fix in metres, as far as it is known."""
        return max(self.calibration.held_out.get("median_error", 2 * self.spacing), self.cell)

    @cached_property
    def pitch(self) -> tuple[float, float]:
        """From cell to cell along x and along y. Only on an imported grid can they differ."""
        if not self.imported:
            return self.cell, self.cell
        from scipy.spatial import KDTree  # slow to import

        cells = max((floor.cells for floor in self.floors), key=len)
        some = cells[:: len(cells) // 200 + 1]
        gaps = np.abs(cells[KDTree(cells).query(some, range(1, min(len(cells), 25) + 1))[1]] - some[:, None])
        along = np.where(gaps > 2 * gaps[:, :, ::-1], gaps, np.inf).min(axis=1)
        x, y = np.nan_to_num(np.median(along, axis=0), posinf=self.cell).tolist()
        return x, y

    @property
    def floor_labels(self) -> pd.DataFrame:
        """One row a floor, with `building` and `floor` as far as the survey had them."""
        return pd.DataFrame([floor.label for floor in self.floors])

    @cached_property
    def cell_starts(self) -> np.ndarray:
        """[floors + 1] where each floor begins in `all_cells`."""
        return np.cumsum([0, *(len(floor.cells) for floor in self.floors)])

    @cached_property
    def at_places(self) -> "RadioMap":
        """The map with each floor's `places` for its cells."""
        return replace(self, floors=tuple(floor.places for floor in self.floors))

    @cached_property
    def vote_shares(self) -> np.ndarray:
        """[APs] each AP's share of its radio's one vote, if all its twins are heard."""
        trust = np.ones(len(self.aps)) if self.trust is None else self.trust
        return trust if self.twins is None else trust / (1 + self.twins.sum(axis=1))

    @cached_property
    def shared(self) -> dict[Any, Any]:
        """Tables that are worked out from the map, for all who use it. They go when the map does."""
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "shared"}

    def all_cells(self) -> tuple[np.ndarray, np.ndarray]:
        """Every floor's cells [C, 2], one floor after the other, and the floor number of each."""
        cells = np.concatenate([floor.cells for floor in self.floors])
        return cells, np.repeat(np.arange(len(self.floors)), np.diff(self.cell_starts))

    def floor_indices_of(self, table: pd.DataFrame) -> np.ndarray:
        """For each row, the number of the floor that its `building` and `floor` name."""
        labels = floor_keys(self.floor_labels)
        columns = [name for name in labels if name in table]
        if len(self.floors) > 1 and (not columns or labels.duplicated(columns).any()):
            needed = " and ".join(name for name in labels if name not in columns)
            raise InputError(f"the map has {len(self.floors)} floors; give the {needed}")
        if not columns:
            return np.zeros(len(table), int)
        wanted = floor_keys(table[columns])
        numbers = pd.MultiIndex.from_frame(labels[columns]).get_indexer(pd.MultiIndex.from_frame(wanted))
        if (numbers < 0).any():
            asked = ", ".join(f"{key} {value}" for key, value in wanted.iloc[numbers.argmin()].items())
            raise InputError(f"the map has no {asked}; it has {'; '.join(floor.name for floor in self.floors[:20])}")
        return numbers

    def floor(self, floor: object = None, building: object = None) -> FloorMap:
        given = {key: [value] for key, value in (("floor", floor), ("building", building)) if value is not None}
        chosen = self.floors[self.floor_indices_of(pd.DataFrame(given, index=[0]))[0]]
        for key in given:
            if key not in chosen.label:  # the survey may well be of that one, and not say so
                message = "The map's survey had no %ss, so all of it is taken to be %s %s."
                logging.getLogger("gpfp").warning(message, key, key, *given[key])
        return chosen

    def to_xarray(self, floor: object = None, building: object = None) -> "xr.Dataset":
        """One floor's maps over (ap, y, x), NaN where it has no cell. `import_map` takes them back.

        If the map has a place on Earth, the coordinate `crs` is its CF grid mapping.

        Args:
            floor: The floor, if the map has several.
            building: The building, if the map has several.
        """
        import xarray as xr

        chosen, variables = self.floor(floor, building), {}
        for name, units in MAPS.items():
            x, y, image = chosen.raster(getattr(chosen, name), self.pitch)
            variables[name] = ("ap", "y", "x"), image, {"units": units, "empty_means": NO_CELL}
        coordinates = {"ap": [self.aps[ap] for ap in chosen.aps], "x": x, "y": y, **chosen.label}
        return with_crs(xr.Dataset(variables, coordinates), self.conventions)

    def save(self, path: PathLike) -> None:
        """Write the map as NetCDF, whole or not at all.

        Args:
            path: The file to write, usually ending in .nc.
        """
        extras = [_extras(floor) for floor in self.floors]
        if not self.imported and max(len(floor.aps) for floor in self.floors) > FEWEST_APS:
            for extra, summaries in zip(extras, in_threads(self._summaries, self.floors), strict=True):
                extra |= summaries
        description = {name: getattr(self, name) for name in _NUMBERS}
        description |= {name: (part := getattr(self, name)) and asdict(part) for name in _PARTS}
        description["floors"] = [floor.label for floor in self.floors]
        description["rooms"] = [floor.plan.rooms if floor.plan else [] for floor in self.floors]
        description["shapes"] = [{name: array.shape for name, array in extra.items()} for extra in extras]
        map_file.write(path, self._variables(extras), description)

    def _summaries(self, floor: FloorMap) -> dict[str, np.ndarray]:
        return {name: kind(self, floor.places) for name, kind in SUMMARIES.items()}

    def _variables(self, extras: list[dict[str, np.ndarray]]) -> Iterator[map_file.Variable]:
        floors, twins = self.at_places.floors, sparse.coo_array(self.twins if self.twins is not None else (1, 1))
        yield "ap", ("ap",), np.array(self.aps, object), ""
        yield "ap_count", ("floor",), np.array([len(floor.aps) for floor in floors]), ""
        yield "cell_count", ("floor",), np.array([len(floor.cells) for floor in floors]), ""
        yield "grid_count", ("floor",), np.diff(self.cell_starts), ""
        yield "row_ap", ("row",), [floor.aps for floor in floors], ""
        yield "twins", ("twin", "twin_field"), np.column_stack([twins.row, twins.col, twins.data]), ""
        for axis, name in enumerate("xy"):
            yield name, ("cell",), [floor.cells[:, axis] for floor in floors], "m"
        for dimension, names in (("value", MAPS), ("cell", CELL_VALUES)):
            for name, units in names.items():
                yield name, (dimension,), [getattr(floor, name) for floor in floors], units
        for name in sorted({name for extra in extras for name in extra}):
            yield name, (f"{name}_value",), [extra[name] for extra in extras if name in extra], ""
        if self.trust is not None:
            yield "trust", ("ap",), self.trust, ""
        if self.survey is not None:
            yield from kept_survey.variables(self.survey)

    @classmethod
    def load(cls, path: PathLike) -> "RadioMap":
        with map_file.read(path) as contents, map_file.blamed_on(path):
            return cls._read(*contents, whole=True)

    @classmethod
    def _read(cls, file: h5py.File, description: dict[str, Any], version: int, whole: bool) -> "RadioMap":
        """Unless it is read `whole`, it has no model and no survey, and its large arrays are StoredRows."""

        def parts_of(name: str, shapes: Any) -> list[np.ndarray]:
            if whole or name not in (*MAPS, "point_detection", "summary_rates_by_level"):
                return parted(map_file.array(file, name), shapes)
            return stored_parts(file[name], shapes)

        description = migration.described(description, version)
        labels, shapes = description.pop("floors"), description.pop("shapes")
        rooms = description.pop("rooms", [[]] * len(labels))
        aps, rows, cells = tuple(file["ap"].asstr()[:]), file["ap_count"][:], file["cell_count"][:]
        columns = {name: parts_of(name, np.column_stack([rows, cells])) for name in MAPS}
        for name in ("x", "y", *CELL_VALUES):
            values = file[name][:] if version > 1 or name in file else np.zeros(cells.sum(), np.float32)
            columns[name] = parted(values, cells[:, None])
        columns["aps"] = parted(file["row_ap"][:], rows[:, None])
        extras = {
            name: iter(parts_of(name, [shape[name] for shape in shapes if name in shape]))
            for name in {name for shape in shapes for name in shape}
            if name not in SUMMARIES and (whole or not name.startswith("model_"))
        }
        floors = tuple(
            _floor(
                label,
                {name: parts[n] for name, parts in columns.items()},
                {key: next(extras[key]) for key in shape if key in extras},
                rooms[n],
            ).cut_to_grid(count)
            for n, (label, shape, count) in enumerate(
                zip(labels, shapes, file["grid_count"][:] if version > 1 else cells, strict=True)
            )
        )
        first, second, likeness = file["twins"][:].T
        twins = sparse.csr_array((likeness, (first.astype(int), second.astype(int))), shape=(len(aps), len(aps)))
        description |= {name: _part(kind, description[name]) for name, kind in _PARTS.items()}
        trust = file["trust"][:] if "trust" in file else None
        survey = kept_survey.read(file, description["conventions"]) if whole else None
        radio_map = migration.migrated(
            cls(aps, floors, twins=twins, trust=trust, survey=survey, **description), version
        )
        for name in () if whole else SUMMARIES:
            radio_map.at_places.shared[SUMMARIES[name]] = parts_of(name, [shape[name] for shape in shapes])
        return radio_map


_NUMBERS = "cell", "spacing", "weak", "gain_variance", "drift_variance", "imported"
_PARTS = {
    "settings": Settings,
    "calibration": Calibration,
    "mismatch": Mismatch,
    "conventions": Conventions,
    "tuning": Tuning,
}


def _part(kind: type, values: dict[str, Any] | None) -> Any:
    """A dataclass from its JSON."""
    if values is None:
        return None
    kinds = {part.name: (get_args(part.type) or [part.type])[0] for part in fields(kind)}  # X of X | None
    nested = {name: part for name, part in kinds.items() if isinstance(part, type) and is_dataclass(part)}
    plain = {key: tuple(value) if isinstance(value, list) else value for key, value in values.items()}
    return kind(**plain | {key: _part(nested[key], values[key]) for key in nested.keys() & values.keys()})


def _extras(floor: FloorMap) -> dict[str, np.ndarray]:
    """The arrays whose shapes differ from floor to floor in ways of their own."""
    arrays = {name: getattr(floor.places, name) for name in SURVEY_ARRAYS}
    arrays |= {f"model_{name}": array for name, array in floor.parameters.items() if array.dtype != object}
    if plan := floor.plan:
        arrays |= {"plan_free": plan.free.astype(np.uint8), "plan_frame": np.array([*plan.origin, plan.resolution])}
    return arrays


def _floor(label: dict[str, Any], columns: dict[str, Any], extras: dict[str, np.ndarray], rooms: list) -> FloorMap:
    plan = None
    if "plan_free" in extras:
        x, y, resolution = extras["plan_frame"].tolist()
        plan = FloorPlan(extras["plan_free"].astype(bool), (x, y), resolution, tuple(Room(*room) for room in rooms))
    parameters = {name.removeprefix("model_"): array for name, array in extras.items() if name.startswith("model_")}
    columns |= {name: extras[name] for name in SURVEY_ARRAYS if name in extras}
    cells = np.column_stack([columns.pop("x"), columns.pop("y")])
    return FloorMap(label, cells, parameters=parameters, plan=plan, **columns)


def load(path: PathLike) -> RadioMap:
    """Read a map that `RadioMap.save` or the command line wrote, in this release or an earlier one.

    Args:
        path: The map's file.

    >>> radio_map.save("map.nc")
    >>> gpfp.load("map.nc").aps == radio_map.aps
    True
    """
    return RadioMap.load(path)


def as_map(source: RadioMap | PathLike) -> RadioMap:
    """The map itself, or the one in this file."""
    if not isinstance(source, RadioMap | str | os.PathLike):
        raise InputError(f"a map is a RadioMap or the path of its file, not {type(source).__name__}; see gpfp.fit")
    return source if isinstance(source, RadioMap) else load(source)


@contextmanager
def opened_for_locating(source: RadioMap | PathLike) -> Iterator[RadioMap]:
    """`as_map`, but of a large map's file only the floors and rows that are used meanwhile are read."""
    if not isinstance(source, str | os.PathLike):
        yield as_map(source)
        return
    with map_file.read(source) as (file, description, version):
        with map_file.blamed_on(source):
            radio_map = RadioMap._read(file, description, version, whole=not all(name in file for name in SUMMARIES))
        yield radio_map
