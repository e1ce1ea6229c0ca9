"""The logs of the GetSensorData app, which the IPIN competitions use: a line for each event of each sensor."""

import re

import numpy as np
import pandas as pd

from gpfp.core.errors import InputError
from gpfp.readers.cells import Table, frame_table
from gpfp.readers.names import counted, is_bssid
from gpfp.readers.options import Options
from gpfp.readers.paths import join_positions

_EVENT = re.compile(r"[A-Z]{3}[A-Z4];-?\d+[.,]\d+;")
_WANTED = ("WIFI;", "BLE4;", "BLUE;", "POSI;")
_BURST_SECONDS, _NEAR_SECONDS, _WINDOW_SECONDS = 0.3, 3.0, 2.0


def is_sensor_log(lines: list[str]) -> bool:
    tags = {line[:4] for line in lines if _EVENT.match(line)}
    is_known = not tags.isdisjoint(("ACCE", "GYRO", "MAGN", "WIFI", "POSI"))
    return is_known and lines[0][:4] in tags and 2 * sum(line[:4] in tags for line in lines) > len(lines)


def read_sensor_log(text: str, name: str, options: Options) -> Table:
    readings, marks, bad = [], [], []
    for number, line in enumerate(text.split("\n"), 1):
        if line.startswith(_WANTED):
            tag, *cells = line.strip().rstrip(";").replace(",", ".").split(";")
            try:
                if tag == "POSI":
                    marks.append((*map(float, (cells[0], cells[3], cells[2])), cells[4], cells[5]))
                else:
                    readings.append(
                        (number, float(cells[0]), "WiFi" if tag == "WIFI" else "BLE", *_reading(tag, cells))
                    )
            except (ValueError, IndexError):
                bad.append(number)
    if not readings:
        raise InputError(f"{name} is a GetSensorData log without WiFi or Bluetooth readings")
    frame = pd.DataFrame(readings, columns=["line", "time", "kind", "bssid", "rssi"]).sort_values("time", kind="stable")
    if not options.scan_seconds:
        frame["time"] = _scan_times(frame["time"].to_numpy(), (frame["kind"] == "WiFi").to_numpy())
    log = pd.DataFrame(marks, columns=["time", "x", "y", "floor", "building"])
    log = log[(log["x"] != 0) | (log["y"] != 0)]  # the app writes 0, 0 for a mark whose place is filled in later
    if len(log):
        placed = {"time": frame["time"].to_numpy()}
        join_positions(placed, {role: log[role].to_numpy() for role in log}, (name, "its POSI marks"))
        frame = frame.assign(**{{"x": "longitude", "y": "latitude"}.get(role, role): v for role, v in placed.items()})
    table = frame_table(
        frame.reset_index(drop=True).drop(columns="line").rename(columns={"time": "time (s)"}),
        name,
        frame["line"].to_numpy(),
    )
    table.form, table.scan_of_row = ["GetSensorData log"], pd.factorize(frame["time"])[0]
    table.notes += [f"Skipped {counted(len(bad), 'broken line')}, first line {line}." for line in bad[:1]]
    return table


def _reading(tag: str, cells: list[str]) -> tuple[str, float]:
    """The transmitter and its dBm. The app's versions differ in their fields, and a name may hold semicolons."""
    addresses = [place for place, cell in enumerate(cells[:-1]) if is_bssid(cell)]
    if tag == "BLE4" and not addresses:  # major, minor, dBm
        return f"{cells[1]}/{cells[2]}", float(cells[3])
    place = addresses[0 if tag == "BLE4" else -1]
    return cells[place], float(cells[place + 1 if tag == "BLE4" else -1])


def _scan_times(times: np.ndarray, is_wifi: np.ndarray) -> np.ndarray:
    """The time of each reading's scan. Bluetooth joins the nearest WiFi scan or, far from any, a window of its own."""
    wifi = times[is_wifi]
    starts = wifi[np.diff(wifi, prepend=-np.inf) > _BURST_SECONDS]
    windows = (np.floor(times / _WINDOW_SECONDS) + 0.5) * _WINDOW_SECONDS
    if not len(starts):
        return windows
    nearest = starts[np.searchsorted((starts[1:] + starts[:-1]) / 2, times)]
    nearest[is_wifi] = starts[np.searchsorted(starts, wifi, "right") - 1]
    return np.where(is_wifi | (np.abs(nearest - times) <= _NEAR_SECONDS), nearest, windows)
