"""The data sets that are published as tables with 100 for "not heard"."""

import re
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from gpfp.core.errors import InputError
from gpfp.datasets.published.download import Download
from gpfp.readers.times import from_digits

NOT_HEARD = 100
TAMPERE_FLOOR_HEIGHT = 3.7

UJI_INDOORLOC = {"train": r"trainingData\.csv", "test": r"validationData\.csv"}
UJI_LIBRARY = {"train": r"trn\d\drss\.csv", "test": r"tst\d\drss\.csv"}
TAMPERE = {"train": r"Training_rss.*\.csv", "test": r"Test_rss.*\.csv"}
SOD = {"train": r"Training_(?!rss|coord|date|device).*\.csv", "test": r"Testing_.*\.csv"}


def uji_indoorloc(download: Download, split: str, notes: list[str]) -> pd.DataFrame:
    name = download.single or download.one(UJI_INDOORLOC[split], f"UJIIndoorLoc {split} file")
    notes.append(f"From {name}. LONGITUDE and LATITUDE are projected coordinates, taken as metres.")
    roles = {"LONGITUDE": "x", "LATITUDE": "y", "FLOOR": "floor", "BUILDINGID": "building"}
    return _renamed(download.table(name), name, roles | {"PHONEID": "device", "TIMESTAMP": "time"}, "WAP")


def sod(download: Download, split: str, notes: list[str]) -> pd.DataFrame:
    name = download.single or download.one(SOD[split], f"SODIndoorLoc {split} file")
    notes.append(f"From {name}.")
    roles = {"ECoord": "x", "NCoord": "y", "FloorID": "floor", "PhoneID": "device"}
    return _renamed(download.table(name), name, roles, "MAC")


def tampere(download: Download, split: str, notes: list[str]) -> pd.DataFrame:
    name = download.single or download.one(TAMPERE[split], f"Tampere {split} readings")
    notes.append(f"From {name}. Floors are {TAMPERE_FLOOR_HEIGHT} m apart; times have no zone and are taken as UTC.")
    table = _numbered(download, name)
    x, y, z = _aligned(download, name, "coordinates", len(table), 3, float)
    scans = {"x": x, "y": y, "floor": np.round(z / TAMPERE_FLOOR_HEIGHT)}
    for role, word in (("device", "device"), ("time", "date")):
        if download.has(_beside(name, word)):
            (scans[role],) = _aligned(download, name, word, len(table), 1, str)
    return pd.concat([pd.DataFrame(scans), table], axis=1)


def uji_library(download: Download, split: str, notes: list[str]) -> pd.DataFrame:
    names = [download.single] if download.single else download.all(UJI_LIBRARY[split], f"UJI library {split} readings")
    months = sorted({PurePosixPath(name).parent for name in names})
    if len(months) > 1 and not download.select:
        names = [name for name in names if PurePosixPath(name).parent == months[0]]
        notes.append(f"Only the first of {len(months)} months, {months[0]}; choose others with --select, such as /12/.")
    parts = []
    for name in names:
        table = _numbered(download, name)
        x, y, floor = _aligned(download, name, "crd", len(table), 3, float)
        (stamps,) = _aligned(download, name, "tms", len(table), 1, str)
        scans = pd.DataFrame({"x": x, "y": y, "floor": floor, "time": from_digits(stamps)})
        parts.append(pd.concat([scans, table], axis=1))
    table = pd.concat(parts, ignore_index=True)
    if (stray := table["floor"] == 0).any():
        notes.append(f"Dropped {stray.sum()} scans labelled floor 0: the survey covers floors 3 and 5.")
    return table[~stray]


def _ap_name(number: int | str) -> str:
    return f"ap_{int(number):04}"


def _renamed(table: pd.DataFrame, name: str, roles: dict[str, str], prefix: str) -> pd.DataFrame:
    aps = {column: _ap_name(column[len(prefix) :]) for column in table if re.fullmatch(f"{prefix}[0-9]+", column)}
    if absent := [column for column in roles if column not in table] + ([] if aps else [f"{prefix}1"]):
        raise InputError(f"{name} is not as published: it has no column {', '.join(absent)}")
    return table[[*roles, *aps]].rename(columns=roles | aps)


def _numbered(download: Download, name: str) -> pd.DataFrame:
    return download.table(name, header=None, dtype=float).rename(columns=lambda column: _ap_name(column + 1))


def _beside(name: str, word: str) -> str:
    """The name of the file that goes with a file of readings."""
    return word.join(name.rsplit("rss", 1))


def _aligned(download: Download, name: str, word: str, rows: int, columns: int, kind: type) -> list[pd.Series]:
    """The columns of a file that has a row for each row of readings."""
    table = download.table(_beside(name, word), header=None, dtype=kind)
    if table.shape != (rows, columns):
        raise InputError(
            f"{_beside(name, word)} has {len(table):,} rows and {table.shape[1]} columns, "
            f"where {name} calls for {rows:,} and {columns}"
        )
    return [table[column] for column in table]
