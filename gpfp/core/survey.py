"""Survey: scans, with whatever positions, floors, devices and times are known."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

FLOOR_COLUMNS = ("building", "floor")
SCAN_COLUMNS = ("id", "x", "y", "latitude", "longitude", "floor", "building", "device", "trajectory", "time")
_WHOLE_NUMBER = re.compile(r"^(-?)0*(\d+?)(?:\.0*)?$")


def floor_keys(labels: pd.DataFrame) -> pd.DataFrame:
    """Floors and buildings as text that matches between files, where one may have read 01 as a name and one as 1."""
    keys = labels.astype(str)
    for name, texts in keys.items():
        keys[name] = texts.map({text: _WHOLE_NUMBER.sub(r"\1\2", text) for text in texts.dropna().unique()})
    return keys.astype(str)


def floor_key(*names: object) -> tuple[str, ...]:
    """`floor_keys` of one label's values."""
    return tuple(floor_keys(pd.DataFrame([names])).iloc[0]) if names else ()


@dataclass(frozen=True)
class Conventions:
    """How a survey's file was understood. A map keeps this, so that later files are read the same way."""

    missing: tuple[float, ...] = ()
    """The numbers that stood for "not heard"."""
    origin: tuple[float, float] | None = None
    """Latitude and longitude of the projection's centre, if the frame is on Earth. Unless aligned, it is x = y = 0."""
    scale: float = 1.0
    """Metres per unit of the file's coordinates."""
    rss_unit: str = "dbm"
    """Or "negated" if the file left out the minus signs, "db" if it is uncalibrated, or "as-is" on another scale."""
    weakest: float | None = field(default=None, compare=False)
    """The weakest reading, below which the likes of -110 in later scans mean "not heard"."""
    absence_is_silence: bool = True
    """False for a log such as WiGLE's, which leaves out networks that were heard, so that absence says nothing."""
    alignment: tuple[float, ...] | None = None
    """If georeferenced, a to f of x = a + b east + c north and y = d + e east + f north, in metres from `origin`."""


@dataclass(frozen=True, eq=False)
class Survey:
    """Scans and their readings. Scans that are still to be located have no `x` and `y`. See `read_survey`."""

    scans: pd.DataFrame
    """One row a scan, indexed from 0, with any of SCAN_COLUMNS. Metres and seconds."""
    readings: sparse.csr_array
    """[scans, APs] in dBm, float64 with sorted indices. Exactly the heard readings are stored, even zeros."""
    aps: tuple[str, ...]
    conventions: Conventions = field(default_factory=Conventions)
    notes: tuple[str, ...] = ()
    """How the file was read, in sentences for the user."""
    index: pd.Index | None = None
    """The index of the DataFrame whose rows these scans are, for their fixes."""

    @classmethod
    def from_dense(cls, scans: pd.DataFrame, rss: np.ndarray, aps: Sequence[str]) -> Self:
        """From readings [scans, APs] that are NaN where an AP was not heard."""
        heard = ~np.isnan(rss)
        starts = np.concatenate([[0], np.cumsum(heard.sum(axis=1))])
        readings = sparse.csr_array((rss[heard].astype(float), heard.nonzero()[1], starts), shape=rss.shape)
        return cls(scans.reset_index(drop=True), readings, tuple(aps))

    def __len__(self) -> int:
        return len(self.scans)

    def __repr__(self) -> str:
        return f"Survey({len(self)} scans, {len(self.aps)} APs, columns {list(self.scans.columns)})"

    @property
    def xy(self) -> np.ndarray:
        """[scans, 2] the positions in metres."""
        return self.scans[["x", "y"]].to_numpy(float)

    @property
    def heard_counts(self) -> np.ndarray:
        """How many APs each scan heard."""
        return np.diff(self.readings.indptr)

    def floors(self) -> tuple[np.ndarray, pd.DataFrame]:
        """Each scan's floor, as a row number in a table of the distinct buildings and floors."""
        columns = [name for name in FLOOR_COLUMNS if name in self.scans]
        if not columns:
            return np.zeros(len(self), int), pd.DataFrame(index=range(1))
        groups = self.scans.groupby(columns, sort=True, dropna=False, observed=True)
        return groups.ngroup().to_numpy(), groups.size().index.to_frame(index=False)

    def take(self, rows: np.ndarray | slice) -> Self:
        """The scans picked by row numbers, a mask or a slice.

        Args:
            rows: Any of those.
        """
        rows = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else np.asarray(rows)
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        scans, index = self.scans.iloc[rows].reset_index(drop=True), None if self.index is None else self.index[rows]
        return replace(self, scans=scans, readings=self.readings[rows], index=index)

    def dense(self) -> np.ndarray:
        """Readings [scans, APs], NaN where an AP was not heard."""
        rss = np.full(self.readings.shape, np.nan)
        rss[np.repeat(np.arange(len(self)), self.heard_counts), self.readings.indices] = self.readings.data
        return rss

    def to_frame(self) -> pd.DataFrame:
        """The scans in the plain layout."""
        return pd.concat([self.scans, pd.DataFrame(self.dense(), columns=list(self.aps))], axis=1)
