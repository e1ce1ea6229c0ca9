"""Positioning against kNN, and the commands against bare imports."""

import compileall
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

import gpfp
from experiments.speed.fitting import alone, peak_gigabytes
from gpfp.core.survey import Survey

NEIGHBOURS = 5
SINGLE_SCANS, SORENSEN_SCANS = 40, 100


def best_time(run: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.perf_counter) -> float:
    return min(timeit.repeat(run, timer=clock, number=1, repeat=repeats))


def command_time(*arguments: object, repeats: int = 1) -> float:
    command = [sys.executable, *map(str, arguments)]
    return best_time(lambda: subprocess.run(command, check=True, capture_output=True), repeats)


def fit_commands(data: Path, names: list[str], maps: Path, model: str) -> pd.DataFrame:
    """Leaves the maps in `maps`."""
    bare, rows = command_time("-c", "import gpflow", repeats=3), []
    for name in names:
        output = maps / f"{name}.{model}.nc"
        seconds = command_time("-m", "gpfp", "fit", data / name / "train.csv.gz", "--model", model, "-o", output)
        rows.append(
            {"survey": name, "s": seconds, "times import gpflow": seconds / bare, "MB": output.stat().st_size / 1e6}
        )
    return pd.DataFrame(rows)


def fitted_map(data: Path, name: str, maps: Path) -> Path:
    if not (path := maps / f"{name}.hgp.nc").exists():
        command_time("-m", "gpfp", "fit", data / name / "train.csv.gz", "-o", path)
    return path


def start_up(data: Path, names: list[str], maps: Path) -> pd.DataFrame:
    compileall.compile_dir(Path(gpfp.__file__).parent, quiet=1)  # as installing does, and did for pandas and xarray
    rows = []
    for name in names:
        gpfp.write_survey(gpfp.read_survey(data / name / "test.csv.gz").take(slice(1)), scan := maps / "one.csv")
        command = "-m", "gpfp", "locate", fitted_map(data, name, maps), scan, "-o", maps / "fix.csv"
        # The two take turns, so that a busy spell slows both.
        rounds = [(command_time("-c", "import pandas, xarray"), command_time(*command)) for _ in range(3)]
        bare, seconds = np.min(rounds, axis=0)
        rows.append({"survey": name, "import pandas, xarray": bare, "gpfp locate": seconds, "ratio": seconds / bare})
    return pd.DataFrame([*rows, {"gpfp --help": command_time("-m", "gpfp", "--help", repeats=5)}])


def _contender(folder: Path, map_file: Path, name: str) -> dict[str, float]:
    """All start from readings in memory, in their own layout."""
    train, test = (gpfp.read_survey(folder / f"{part}.csv.gz") for part in ("train", "test"))
    if name == "gpfp":
        positioner, scans = gpfp.Positioner(gpfp.load(map_file)), test
        singles = [scan.dropna().to_dict() for _, scan in test.take(slice(SINGLE_SCANS)).to_frame().iterrows()]

        def locate(scans: Survey | dict) -> np.ndarray:
            fixes = positioner.locate(scans)
            return np.array([fixes["x"], fixes["y"]]).T
    else:
        heard, zero = np.unique(train.readings.indices), train.readings.data.min() - 1
        prints, scans = (np.nan_to_num(np.maximum(part.dense()[:, heard] - zero, 0)) for part in (train, test))
        locate = (_euclidean if name == "Euclidean kNN" else _sorensen)(prints, train.xy)
        singles = [scans[row : row + 1] for row in range(SINGLE_SCANS)]
    timed = scans[:SORENSEN_SCANS] if name == "Sørensen kNN" else scans
    with threadpool_limits(1):  # for one scan, threads only wait for each other, and far longer on a busy machine
        error = np.nanmean(np.hypot(*(locate(scans) - test.xy).T))
        single = best_time(lambda: [locate(scan) for scan in singles], 5, time.process_time)
        processor = best_time(lambda: locate(timed), 3, time.process_time)
    batch = best_time(lambda: locate(timed), 5)
    return {
        "batch ms": 1e3 * batch / len(timed),
        "batch CPU ms": 1e3 * processor / len(timed),
        "single ms": 1e3 * single / SINGLE_SCANS,
        "GB": peak_gigabytes(),
        "error": error,
    }


def _euclidean(prints: np.ndarray, xy: np.ndarray) -> Callable:
    from sklearn.neighbors import KNeighborsRegressor

    return KNeighborsRegressor(NEIGHBOURS, weights="distance", algorithm="brute").fit(prints, xy).predict


def _sorensen(prints: np.ndarray, xy: np.ndarray) -> Callable:
    prints = np.ascontiguousarray(prints**np.e)
    sizes = prints.sum(axis=1)

    def locate(scans: np.ndarray) -> np.ndarray:
        distance = cdist(scans := scans**np.e, prints, "cityblock") / (scans.sum(axis=1)[:, None] + sizes + 1e-12)
        near = np.argpartition(distance, NEIGHBOURS, axis=1)[:, :NEIGHBOURS]
        weight = 1 / (np.take_along_axis(distance, near, 1) + 1e-9)
        return (xy[near] * weight[..., None]).sum(axis=1) / weight.sum(axis=1)[:, None]

    return locate


def locating(data: Path, names: list[str], maps: Path) -> pd.DataFrame:
    rows = []
    for name in names:
        run = partial(alone, _contender, data / name, fitted_map(data, name, maps))
        rows.append({"survey": name, "method": "gpfp", **(ours := run("gpfp"))})
        for peer in ("Euclidean kNN", "Sørensen kNN"):
            theirs = run(peer)
            ratios = {
                f"{way} ratio": theirs[f"{way} ms"] / ours[f"{way} ms"] for way in ("batch", "batch CPU", "single")
            }
            rows.append({"survey": name, "method": peer, **theirs, **ratios})
    means = np.log(pd.DataFrame(rows).set_index("method").filter(like="ratio").dropna()).groupby("method").mean()
    return pd.concat([pd.DataFrame(rows), np.exp(means).reset_index().assign(survey="geometric mean")])
