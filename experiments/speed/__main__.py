"""gpfp beside its peers: time, peak memory and quality, as ratios within one run.

python -m experiments.speed DATA [--parts gp dgp ...]

DATA has a folder for each survey, with train.csv.gz and test.csv.gz. peers.py says what to install.
"""

import argparse
import tempfile
from pathlib import Path

from tabulate import tabulate

from experiments.speed.campus import scaling
from experiments.speed.comparing import comparing
from experiments.speed.fitting import fitting
from experiments.speed.positioning import fit_commands, locating, start_up
from experiments.speed.tracking import live_floors, live_updates, tracking

PARTS = ("gp", "kernel", "dgp", "fit", "fit-dgp", "compare", "locate", "start", "track", "live", "floors", "campus")
LARGE = ["uji_indoorloc", "tut3", "mall1_b1"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--surveys", nargs="+", help="instead of each part's usual ones")
    parser.add_argument("--maps", type=Path, help="a folder in which to keep and reuse the fitted maps")
    options = parser.parse_args()
    data, given = options.data, options.surveys
    every = given or sorted(path.parent.name for path in data.glob("*/train.csv.gz"))
    with tempfile.TemporaryDirectory() as scratch:
        maps = options.maps or Path(scratch)
        maps.mkdir(exist_ok=True)
        parts = {
            "gp": lambda: fitting(data, given or LARGE, "gp"),
            "kernel": lambda: fitting(data, given or LARGE[2:], "kernel"),
            "dgp": lambda: fitting(data, given or LARGE[::2], "dgp"),
            "fit": lambda: fit_commands(data, every, maps, "hgp"),
            "fit-dgp": lambda: fit_commands(data, every, maps, "dgp"),
            "compare": lambda: comparing(data, every),
            "locate": lambda: locating(data, every, maps),
            "start": lambda: start_up(data, every, maps),
            "track": lambda: tracking(data, given or LARGE[2:], maps),
            "live": lambda: live_updates(data, given or LARGE[2:], maps),
            "floors": lambda: live_floors(data, given or LARGE[2:], maps),
            "campus": lambda: scaling(Path(scratch)),
        }
        for part in options.parts:
            table = parts[part]().dropna(axis=1, how="all").astype(object)
            text = tabulate(table.where(table.notna(), None), "keys", "github", floatfmt=".3f", showindex=False)
            print(f"\n{part}\n\n{text}", flush=True)


if __name__ == "__main__":
    main()
