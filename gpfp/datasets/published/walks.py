"""The walks of the Indoor Location Competition 2.0: one tab-separated log a walk."""

import re
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from gpfp.core.errors import InputError
from gpfp.core.outputs import PathLike
from gpfp.datasets.published.download import Download
from gpfp.readers.names import counted, some

WALK = r"[0-9a-f]{24}\.txt"
OLDEST_ENTRY_MS = 2500


def location_competition(download: Download, split: str, notes: list[str]) -> pd.DataFrame:
    """A row a reading, with each scan placed between the waypoints before and after it."""
    if split != "train":
        raise InputError("the competition's test walks have no waypoints; hold out some of the training walks")
    parts, sites = [], set()
    entries = outside = 0
    for name in [download.single] if download.single else download.all(WALK, "walks"):
        text = download.content(name).decode(errors="replace")
        wifi, waypoints = _records(text, name)
        entries += len(wifi)
        fresh = _fresh(wifi)
        inside = fresh["time"].between(waypoints["time"].min(), waypoints["time"].max())
        outside += fresh.loc[~inside, "delivered"].nunique()
        if inside.any():
            fresh = fresh[inside]
            position = {axis: np.interp(fresh["time"], waypoints["time"], waypoints[axis]) for axis in "xy"}
            parts.append(fresh.assign(**position, floor=_field(text, "FloorName"), trajectory=PurePosixPath(name).stem))
            sites.add(_field(text, "SiteID"))
    if len(sites) > 1:
        raise InputError(f"{download.source} has several sites ({some(sorted(sites), 3)}); choose one with --select")
    if not parts:
        raise InputError(f"{download.source} has no WiFi scans between waypoints")
    table = pd.concat(parts, ignore_index=True)
    notes.append(
        f"Kept {len(table):,} of {entries:,} WiFi entries: the others are repeats, "
        f"over {OLDEST_ENTRY_MS / 1000} s old, or in the {counted(outside, 'scan')} outside the span of the waypoints."
    )
    # A single floor needs no name, and its plan then applies to the whole map.
    floor = ["floor"] if table["floor"].nunique() > 1 else []
    return table.assign(time=table["time"] / 1000)[["x", "y", *floor, "trajectory", "time", "bssid", "rss"]]


def read_published_odometry(source: PathLike, select: str | None = None) -> pd.DataFrame:
    """The steps of the competition's walks as `trajectory`, `time`, `dx` and `dy`, from the phone's sensors.

    `source` and `select` are as in `read_published`.
    """
    from gpfp.datasets.published.steps import steps  # scipy.signal is slow to import

    download, parts = Download(source, select), []
    for name in [download.single] if download.single else download.all(WALK, "walks"):
        text = download.content(name).decode(errors="replace")
        sensors = (_sensor(text, kind, name) for kind in ("TYPE_ACCELEROMETER", "TYPE_ROTATION_VECTOR"))
        parts.append(steps(*sensors).assign(trajectory=PurePosixPath(name).stem))
    if (table := pd.concat(parts, ignore_index=True)).empty:
        raise InputError(f"{source} has no walk whose accelerometer and rotation vector show steps")
    return table[["trajectory", "time", "dx", "dy"]]


def _sensor(text: str, kind: str, name: str) -> np.ndarray:
    """[readings, 4] seconds, x, y and z."""
    rows = re.findall(rf"^(\d+)\t{kind}\t(\S+)\t(\S+)\t(\S+)", text, re.MULTILINE)
    try:
        readings = np.array(rows, float).reshape(-1, 4) / [1000, 1, 1, 1]
    except ValueError:
        raise InputError(f"{name}: a {kind} row is not as published") from None
    return readings[np.isfinite(readings).all(axis=1)]


def _field(text: str, key: str) -> str:
    found = re.search(rf"\t{key}:([^\t\r\n]*)", text[:5000])
    return found[1] if found else ""


def _records(text: str, name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    wifi, waypoints = [], []
    for number, line in enumerate(text.split("\n"), 1):
        cells = line.strip().split("\t")
        try:
            if cells[1:2] == ["TYPE_WIFI"]:  # counted from the end, since an SSID can hold a tab
                wifi.append((float(cells[0]), cells[-4], float(cells[-3]), float(cells[-1])))
            elif cells[1:2] == ["TYPE_WAYPOINT"]:
                waypoints.append((float(cells[0]), float(cells[2]), float(cells[3])))
        except (ValueError, IndexError):
            raise InputError(f"{name}, line {number}: a {cells[1]} row is not as published") from None
    return (
        pd.DataFrame(wifi, columns=["delivered", "bssid", "rss", "seen"]).astype({"delivered": float, "seen": float}),
        pd.DataFrame(waypoints, columns=["time", "x", "y"], dtype=float).sort_values("time"),
    )


def _fresh(wifi: pd.DataFrame) -> pd.DataFrame:
    """Phones list APs long after they last heard them. The entries that are new, dated by their scan's median."""
    wifi = wifi.sort_values("delivered", kind="stable").drop_duplicates(["bssid", "seen"])
    wifi = wifi[wifi["delivered"] - wifi["seen"] <= OLDEST_ENTRY_MS]
    return wifi.assign(time=wifi.groupby("delivered")["seen"].transform("median"))
