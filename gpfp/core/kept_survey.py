"""The scans that a map keeps, so that it can be updated without the survey's files.

They have positions, floors and readings. Walks and devices are numbers, and times count from the start of the survey
without the pauses between visits, so that they name no person and no date.
"""

from collections.abc import Iterator
from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from gpfp.core import map_file
from gpfp.core.survey import FLOOR_COLUMNS, Conventions, Survey

COLUMNS = ("x", "y", *FLOOR_COLUMNS, "device", "trajectory", "time", "file", "visit", "labelled")


def kept(survey: Survey) -> Survey:
    scans = survey.scans[[name for name in COLUMNS if name in survey.scans]]
    for name in (name for name in ("device", "trajectory") if name in scans):
        scans[name] = np.where((number := scans[name].factorize()[0]) < 0, np.nan, number)
    if "time" in scans:
        first, last = (scans.groupby("visit")["time"].agg(end) for end in ("min", "max"))
        scans["time"] += scans["visit"].map((last - first + 1).cumsum() - last - 1)
    return replace(survey, scans=scans, notes=(), index=None)


def variables(survey: Survey) -> Iterator[map_file.Variable]:
    for name, column in survey.scans.items():
        values = column.to_numpy(np.int8 if name == "labelled" else None)
        yield f"scan_{name}", ("scan",), np.array(values.tolist()) if values.dtype == object else values, ""
    yield "scan_heard", ("scan",), survey.heard_counts, ""
    yield "scan_ap", ("scan_ap",), np.array(survey.aps, object), ""
    yield "reading_ap", ("reading",), survey.readings.indices, ""
    yield "reading_rss", ("reading",), survey.readings.data, "dBm"


def read(file: h5py.File, conventions: Conventions) -> Survey | None:
    if "scan_heard" not in file:
        return None
    scans = pd.DataFrame({name: map_file.array(file, f"scan_{name}") for name in COLUMNS if f"scan_{name}" in file})
    aps, starts = tuple(file["scan_ap"].asstr()[:]), np.append(0, np.cumsum(file["scan_heard"][:]))
    rss, ap = (map_file.array(file, f"reading_{name}") for name in ("rss", "ap"))
    readings = sparse.csr_array((rss, ap, starts.astype(ap.dtype)), (len(scans), len(aps)))
    return Survey(scans.astype({"labelled": bool}), readings, aps, conventions)
