"""Tracking against the length of a walk, live updates against release 0.1.0's, and against the number of floors."""

import json
import os
import subprocess
import sys
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import gpfp
from experiments.speed.fitting import alone, peak_gigabytes
from experiments.speed.positioning import fitted_map
from gpfp.core.radio_map import RadioMap

RELEASE = "7ddfc6b"
"""The commit of 0.1.0."""
ROOT = Path(__file__).parents[2]
ROUNDS, TRACKERS, FLOORS, STOREYS = 3, 100, 50, 5
# Any release can run this. It prints the processor's milliseconds an update, once the map's tables are built.
UPDATES = """
import json, sys, time, gpfp
tracker, walks = gpfp.Tracker(gpfp.load(sys.argv[1])), json.load(open(sys.argv[2]))
for _ in range(2):
    start = time.process_time()
    for walk in walks:
        tracker.reset()
        for scan, seconds in walk:
            tracker.update(scan, seconds)
print(1e3 * (time.process_time() - start) / sum(map(len, walks)))
"""


def _walk(folder: Path, map_file: Path, count: int) -> dict[str, float]:
    """The test walks over and over as one, with a scan every 2 s."""
    test, radio_map = gpfp.read_survey(folder / "test.csv.gz"), gpfp.load(map_file)
    walk = replace(test.take(np.arange(count) % len(test)), scans=pd.DataFrame({"time": 2.0 * np.arange(count)}))
    start = time.perf_counter()
    gpfp.track(radio_map, walk)
    seconds = time.perf_counter() - start
    return {"scans": count, "s": seconds, "ms a scan": 1e3 * seconds / count, "GB": peak_gigabytes()}


def tracking(data: Path, names: list[str], maps: Path) -> pd.DataFrame:
    sizes = (1_000, 10_000, 100_000)
    return pd.DataFrame([alone(_walk, data / name, fitted_map(data, name, maps), n) for name in names for n in sizes])


def _test_walks(folder: Path) -> list[list[tuple[dict[str, float], float]]]:
    test = pd.read_csv(folder / "test.csv.gz").sort_values("time")
    return [
        [(scan.dropna().to_dict(), walk["time"][row]) for row, scan in walk.filter(like="ap_").iterrows()]
        for _, walk in test.groupby("trajectory")
    ]


def _python(package: Path, *arguments: object) -> str:
    """With gpfp from this folder."""
    command = [sys.executable, *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(package), "OPENBLAS_NUM_THREADS": "1"}  # or idle threads would count
    return subprocess.run(command, cwd=package, env=environment, check=True, capture_output=True, text=True).stdout


def _megabytes(radio_map: RadioMap, walks: list[list[tuple[dict[str, float], float]]]) -> list[float]:
    """What each of many trackers adds, part of the way along a walk."""
    trackers, sizes = [], []
    for measured in (False, True):  # the first round builds the map's tables
        if measured:
            tracemalloc.start()
        for number in range(TRACKERS):
            before = tracemalloc.get_traced_memory()[0]
            trackers.append(tracker := gpfp.Tracker(radio_map))
            for scan in walks[number % len(walks)][: 1 + number % 10]:
                tracker.update(*scan)
            sizes.append((tracemalloc.get_traced_memory()[0] - before) / 1e6)
    tracemalloc.stop()
    return sizes[TRACKERS:]


def live_updates(data: Path, names: list[str], maps: Path) -> pd.DataFrame:
    """The two releases take turns, and the best round of each counts."""
    (old := maps.resolve() / RELEASE).mkdir(exist_ok=True)
    archive = subprocess.run(["git", "archive", RELEASE, "gpfp"], cwd=ROOT, check=True, capture_output=True).stdout
    subprocess.run(["tar", "-x"], cwd=old, input=archive, check=True)
    rows = []
    for name in names:
        (scans := old / "walks.json").write_text(json.dumps(walks := _test_walks(data / name)))
        if not (old_map := old / f"{name}.nc").exists():
            _python(old, "-m", "gpfp", "fit", (data / name / "train.csv.gz").resolve(), "-o", old_map)
        releases = (old, old_map), (ROOT, new_map := fitted_map(data, name, maps).resolve())
        rounds = [[float(_python(code, "-c", UPDATES, file, scans)) for code, file in releases] for _ in range(ROUNDS)]
        (before, now), sizes = np.min(rounds, axis=0), _megabytes(gpfp.load(new_map), walks)
        row = {"survey": name, "0.1.0 ms": before, "ms": now, "times faster": before / now}
        rows.append(row | {"MB a tracker": np.mean(sizes), "most MB": max(sizes)})
    return pd.DataFrame(rows)


def _campus(radio_map: RadioMap) -> RadioMap:
    """Copies of a map's one floor in buildings of several storeys, each with APs of its own. The third is the map's."""
    count, floor = len(radio_map.aps), radio_map.floors[0].places
    floors = tuple(
        replace(floor, aps=floor.aps + n * count, label={"building": n // STOREYS, "floor": n % STOREYS})
        .cut_to_grid(len(radio_map.floors[0].cells))
        for n in range(FLOORS)
    )  # fmt: skip
    aps = tuple(name if n == 2 else f"{name} on {n}" for n in range(FLOORS) for name in radio_map.aps)
    twins = None if radio_map.twins is None else sparse.csr_array(sparse.block_diag([radio_map.twins] * FLOORS))
    return replace(radio_map, aps=aps, floors=floors, twins=twins)


def live_floors(data: Path, names: list[str], maps: Path) -> pd.DataFrame:
    rows = []
    for name in names:
        walks, radio_map = _test_walks(data / name), gpfp.load(fitted_map(data, name, maps))

        def milliseconds(tracker: gpfp.Tracker, walks: list = walks) -> float:
            start = time.process_time()
            for walk in walks:
                tracker.reset()
                for scan in walk:
                    tracker.update(*scan)
            return 1e3 * (time.process_time() - start) / sum(map(len, walks))

        trackers = gpfp.Tracker(radio_map), gpfp.Tracker(_campus(radio_map))
        one, many = np.min([list(map(milliseconds, trackers)) for _ in range(ROUNDS)], axis=0)
        rows.append({"survey": name, "ms, 1 floor": one, f"ms, {FLOORS} floors": many, "ratio": many / one})
    return pd.DataFrame(rows)
