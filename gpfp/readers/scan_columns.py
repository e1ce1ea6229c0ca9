"""The columns that describe a scan: its position, floor, device, trajectory, time and id."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from gpfp.core.survey import FLOOR_COLUMNS
from gpfp.readers.cells import NO_VALUE, Part, tidy, to_number
from gpfp.readers.markers import Scale
from gpfp.readers.options import Options
from gpfp.readers.roles import Layout
from gpfp.readers.times import Clock
from gpfp.readers.vocabulary import COORDINATES, LABELS

Columns = dict[str, np.ndarray]
"""One array a role, and `line`: where each scan begins in the file."""

_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")


@dataclass
class Scans:
    """What any layout comes to, before positions are put into metres."""

    columns: Columns
    readings: sparse.csr_array
    aps: tuple[str, ...]
    scale: Scale
    used: set[int]
    """The table's columns that went into the readings."""


class ScanColumns:
    """Reads those columns from each part of a table."""

    def __init__(self, layout: Layout, options: Options) -> None:
        self.roles = layout.roles
        streams = [self.roles[role] for role in ("bssid", "walker", "device", "trajectory") if role in self.roles]
        self.clock = (
            Clock(self.roles["time"], self.roles.get("date"), streams, options) if "time" in self.roles else None
        )

    def read(self, part: Part) -> Columns:
        columns = {"line": part.lines}
        for role, column in self.roles.items():
            if role in (*COORDINATES, "z", "radius90", "survey_scale"):
                columns[role] = part.try_numbers([column])[0][:, 0] if role == "z" else part.numbers(column)
            elif role in LABELS:
                columns[role] = part.labels(column, NO_VALUE if role in FLOOR_COLUMNS else ("",))
        if self.clock:
            columns["time"] = self.clock.seconds(part)
        return columns


def separate_walkers(columns: Columns) -> None:
    """A user or a tag is the device, or beside a device, part of the walk's name wherever two walks would be one."""
    if (walker := columns.pop("walker", None)) is None or pd.isna(walker).all():
        return
    if columns.setdefault("device", walker) is walker:
        return
    keys = [role for role in ("device", "trajectory") if role in columns]
    table = pd.DataFrame({role: columns[role] for role in keys} | {"walker": walker}).fillna("")
    spans = table.assign(time=columns.get("time", 0.0)).groupby([*keys, "walker"])["time"].agg(["min", "max"])
    spans = spans.fillna(0).sort_values("min")
    if (spans["min"] <= spans.groupby(keys)["max"].shift()).any():
        names = table["walker"] + "/" + table["trajectory"] if "trajectory" in keys else table["walker"]
        columns["trajectory"] = names.to_numpy(object)


def pick(columns: Columns, rows: np.ndarray) -> Columns:
    return {role: values[rows] for role, values in columns.items()}


def join(parts: list[Columns]) -> Columns:
    """The parts end to end. They are emptied on the way, to keep one copy in memory."""
    return {role: np.concatenate([part.pop(role) for part in parts]) for role in list(parts[0])}


def typed_labels(role: str, labels: np.ndarray) -> np.ndarray | pd.api.extensions.ExtensionArray:
    """Integers where nothing is lost by that, otherwise text. Floor 2.0 is floor 2, but device 007 is not device 7."""
    codes, distinct = pd.factorize(labels)
    texts = distinct.tolist()
    if role in FLOOR_COLUMNS:
        values = [to_number(tidy(text), ".") for text in texts]
        if all(value is not None and value.is_integer() and abs(value) < 1e15 for value in values):
            texts = [str(int(value or 0)) for value in values]
    if not all(map(_WHOLE_NUMBER.fullmatch, texts)):
        return pd.array(labels, dtype="str")
    integers = np.array([*map(int, texts), 0], np.int64)[codes]
    return pd.arrays.IntegerArray(integers, codes < 0) if (codes < 0).any() else integers
