"""How fast the reader is, and how much memory it takes.

    python -m experiments.speed.reading [--wide trainingData.csv] [--readings 10000000]

Without --wide, a file of UJIIndoorLoc's shape is made up.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from gpfp.readers import read_scans, read_survey

# ru_maxrss would start from this process's own peak, so the child reads its high-water mark from Linux.
MEASURE_LONG = """
import re, sys, time
from gpfp.readers import read_survey
start = time.process_time()
survey = read_survey(sys.argv[1])
peak = int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) * 1024
seconds = time.process_time() - start
print(f"{survey.readings.nnz:,} readings in {len(survey):,} scans: {seconds:.1f} s, {peak / 1e9:.2f} GB")
"""


def fastest(*jobs: Callable[[], object], repeats: int) -> list[float]:
    """The least processor time of each job. They take turns, so that a busy machine slows all alike."""
    seconds = np.empty((repeats, len(jobs)))
    for repeat, number in np.ndindex(seconds.shape):
        start = time.process_time()
        jobs[number]()
        seconds[repeat, number] = time.process_time() - start
    return seconds.min(axis=0).tolist()


def made_up_wide(rng: np.random.Generator, scans: int, aps: int) -> pd.DataFrame:
    rss = np.where(rng.random((scans, aps)) < 0.035, rng.integers(-95, -35, (scans, aps)), 100)
    table = pd.DataFrame(rss, columns=[f"WAP{number:03}" for number in range(aps)])
    return table.assign(x=rng.random(scans) * 400, y=rng.random(scans) * 300, time=np.arange(scans))


def write_long(rng: np.random.Generator, path: Path, readings: int, own_times: bool) -> None:
    """Scans of 20 of 5,000 APs. With `own_times`, each reading has a time of its own."""
    names = [f"02:00:00:00:{number // 256:02x}:{number % 256:02x}" for number in range(5000)]
    with path.open("w") as file:
        file.write("timestamp,x,y,floor,device,ssid,bssid,rssi\n")
        for scan in range(readings // 20):
            x, y, first = rng.random() * 900, rng.random() * 900, int(rng.integers(4980))
            place = f"{x:.2f},{y:.2f},{scan % 5},phone {scan % 7},campus"
            stamp = 1_700_000_000_000 + 5000 * scan
            file.writelines(f"{stamp + k * own_times},{place},{names[first + k]},{-40 - 2 * k}\n" for k in range(20))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--wide", type=Path, help="a wide CSV file, such as UJIIndoorLoc's trainingData.csv")
    parser.add_argument("--readings", type=int, default=10_000_000, help="the size of the long files")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        wide, small, long = (
            options.wide or Path(folder, "wide.csv"),
            Path(folder, "small.csv"),
            Path(folder, "long.csv"),
        )
        if not options.wide:
            made_up_wide(rng, 20_000, 520).to_csv(wide, index=False)
        bare, ours = fastest(lambda: pd.read_csv(wide), lambda: read_survey(wide), repeats=5)
        print(f"Wide, {wide.stat().st_size / 1e6:.0f} MB: {ours:.2f} s, {ours / bare:.2f} times pandas' {bare:.2f} s")

        row = made_up_wide(rng, 1, 1000).drop(columns=["x", "y"]).replace(100, np.nan)
        row.iloc[:, -21:].fillna(-70).to_csv(small, index=False)
        from_frame, from_file = fastest(lambda: read_scans(row), lambda: read_scans(small), repeats=50)
        print(f"One scan: {1e3 * from_frame:.1f} ms (DataFrame, 1,000 APs), {1e3 * from_file:.1f} ms (file, 20 APs)")

        for own_times in (False, True) if options.readings else ():
            write_long(rng, long, options.readings, own_times)
            print(f"Long, a time for each {'reading' if own_times else 'scan'}, ", end="", flush=True)
            subprocess.run([sys.executable, "-c", MEASURE_LONG, long], check=True)


if __name__ == "__main__":
    main()
