"""A simulated campus as a long table, fitted and located through the commands at several sizes."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import gpfp
from gpfp.core.outputs import write_table

WIDTH, DEPTH, STOREY, STOREYS = 100.0, 50.0, 4.0, 5
SENSITIVITY_DBM, TEST_SHARE = -88.0, 0.02
FULL = {"floors": 50, "APs a floor": 100, "scans a floor": 20_000}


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


def scaling(folder: Path) -> pd.DataFrame:
    """The full campus, then a tenth of its floors, of its APs and of its scans."""
    rows = []
    train, test, radio_map, fixes = (folder / name for name in ("train.csv", "test.csv", "campus.nc", "fixes.csv"))
    for smaller in (None, *FULL):
        size = {name: value // (10 if name == smaller else 1) for name, value in FULL.items()}
        floors, aps, scans = size.values()
        write_table(campus(floors, aps, scans, 1), train)
        write_table(campus(floors, aps, int(scans * TEST_SHARE), 2), test)
        fit, locate = _command("fit", train, "-o", radio_map), _command("locate", radio_map, test, "-o", fixes)
        figures = dict(zip(("fit s", "fit GB", "locate s", "locate GB"), (*fit, *locate), strict=True))
        gpfp.write_survey(gpfp.read_survey(test).take(slice(1)), one := folder / "one.csv")
        figures["one scan s"], figures["one scan GB"] = _command("locate", radio_map, one, "-o", folder / "fix.csv")
        rows.append(size | figures | {"error": gpfp.evaluate(fixes, test)["mean"]})
    table = pd.DataFrame(rows)
    return table.assign(
        **{f"full / this, {step}": table[f"{step} s"][0] / table[f"{step} s"] for step in ("fit", "locate")}
    )
