"""A simulated campus as a long table, fitted, updated and located through the commands."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

import gpfp
from experiments.speed.fitting import alone
from gpfp.core.outputs import write_table

WIDTH, DEPTH, STOREY, STOREYS = 100.0, 50.0, 4.0, 5
SENSITIVITY_DBM, TEST_SHARE = -88.0, 0.02
FLOORS, APS, SCANS = 50, 100, 20_000
"""The last two are for each floor."""


def campus(floors: int, aps: int, scans: int, seed: int) -> Iterator[pd.DataFrame]:
    """Readings floor by floor: path loss, slabs, smooth shadowing and noise. Every scan has a position of its own."""
    world, random = np.random.default_rng(0), np.random.default_rng(seed)
    for building in range(-(-floors // STOREYS)):
        storey = np.repeat(np.arange(STOREYS), aps)
        places, waves = world.random((len(storey), 2)) * (WIDTH, DEPTH), world.normal(0, 0.25, (2, 40))
        shadows = world.normal(0, 4 / np.sqrt(40), (80, len(storey)))
        names = np.array([f"b{building}_ap{ap}" for ap in range(len(storey))])
        for floor in range(min(STOREYS, floors - building * STOREYS)):
            xy = (random.random((scans, 2)) * (WIDTH, DEPTH)).round(2)
            distance = np.hypot(np.linalg.norm(xy[:, None] - places, axis=2), 2 + STOREY * np.abs(storey - floor))
            rss = -35 - 38 * np.log10(distance) - 15 * np.abs(storey - floor) + random.normal(0, 4, distance.shape)
            rss += np.hstack([np.sin(xy @ waves), np.cos(xy @ waves)]) @ shadows
            scan, ap = np.nonzero((rss > SENSITIVITY_DBM) & (np.abs(storey - floor) < 3))
            where = {"x": xy[scan, 0] + 2 * WIDTH * building, "y": xy[scan, 1], "building": building, "floor": floor}
            number = scan + (building * STOREYS + floor) * scans
            yield pd.DataFrame({"id": number, **where, "bssid": names[ap], "rss": rss[scan, ap].round().astype(int)})


def _command(*arguments: object) -> tuple[float, float]:
    """Seconds and peak gigabytes."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "gpfp", *map(str, arguments)], stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"gpfp {arguments[0]} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1e6


def _write_files(floors: int, train: Path, test: Path, one: Path, new: Path) -> None:
    readings = campus(floors + 1, APS, SCANS, 1)
    write_table(islice(readings, floors), train)
    write_table(readings, new)
    write_table(campus(floors, APS, int(SCANS * TEST_SHARE), 2), test)
    gpfp.write_survey(gpfp.read_survey(test).take(slice(1)), one)


def scaling(folder: Path) -> pd.DataFrame:
    """The full campus, then a tenth of its floors. `update` adds a floor of a new building."""
    names = "train.csv", "test.csv", "one.csv", "new.csv", "campus.nc", "fixes.csv"
    (train, test, one, new, radio_map, fixes), rows = (folder / name for name in names), []
    for floors in (FLOORS, FLOORS // 10):
        alone(_write_files, floors, train, test, one, new)  # a command's peak memory starts at that of this process
        costs = {
            "fit": _command("fit", train, "-o", radio_map),
            "update": _command("update", radio_map, new, "-o", folder / "updated.nc"),
            "one scan": _command("locate", radio_map, one, "-o", fixes),
            "locate": _command("locate", radio_map, test, "-o", fixes),
        }
        figures = {f"{step} {unit}": cost[n] for step, cost in costs.items() for n, unit in enumerate(("s", "GB"))}
        figures |= {"update / fit": figures["update s"] / figures["fit s"], "map MB": radio_map.stat().st_size / 1e6}
        scores = alone(gpfp.evaluate, fixes, test)
        rows.append({"floors": floors, **figures, "error": scores["mean"], "inside": scores["inside_radius90"]})
    return pd.DataFrame(rows)
