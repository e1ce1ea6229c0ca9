"""Tables I to IV of the priors paper, from simulated cities or from a RadioLocSeer folder, as Markdown.

python -m experiments.priors_paper --cache DIR [--radiolocseer FOLDER]
"""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from experiments.priors_paper.cities import Cities
from experiments.priors_paper.methods import Trial, radio_map_of
from experiments.priors_paper.report import markdown
from experiments.priors_paper.tables import TABLES, Table
from gpfp.core.calibration import Mismatch
from gpfp.core.errors import InputError
from gpfp.core.outputs import check_output, write_table
from gpfp.datasets.city_maps import FLOOR_DB, RANGE_DB, WHITE, City
from gpfp.datasets.city_scans import CityScans, draw_scans

MISMATCH_SCANS = 1000
NEIGHBOURS = (1, 3, 10, 30, 100, 300, 1000)
TUNING_CITIES = 4


@dataclass(frozen=True)
class Learned:
    """All that one table's methods take from the training cities."""

    mismatches: dict[int, Mismatch]
    """By transmitter count. Empty where the noise is known."""
    neighbours: dict[tuple[str, float], int]
    """kNN's k, by method and cell size."""
    network: Callable[[CityScans], tuple[np.ndarray, np.ndarray]] | None


def learn_mismatches(table: Table, cities: Cities) -> dict[int, Mismatch]:
    if table.scenario == "gaussian":
        return {}
    rng = np.random.default_rng(0)
    residuals: dict[int, list[np.ndarray]] = {count: [] for count in table.transmitters}
    for number in cities.split()[0]:
        city = cities.load(number, table.scenario)
        for count, parts in residuals.items():
            parts.append(draw_scans(city, rng, MISMATCH_SCANS, count, table.assignment).residuals().ravel())
    return {count: Mismatch.of(np.concatenate(parts), cities.range_db / WHITE) for count, parts in residuals.items()}


def tune_neighbours(table: Table, cities: Cities, coarsen: int, scans: int) -> dict[tuple[str, float], int]:
    """The k with the least mean error in the first training cities."""
    methods = [method for method in table.published if method.startswith("kNN")]
    errors: dict[tuple[str, float], np.ndarray] = {}
    for number in cities.split()[0][:TUNING_CITIES] if methods else []:
        for city in both_grids(cities.load(number, table.scenario), coarsen):
            drawn = draw_scans(city, np.random.default_rng(number), scans, table.transmitters[0], table.assignment)
            trial = Trial(drawn, table.assignment, radio_map_of(city, noise_variance=1.0))  # kNN uses no variance
            for method in methods:
                by_k = np.array([distances(trial.fixes(method, k), drawn).mean() for k in NEIGHBOURS])
                errors[method, city.cell] = errors.get((method, city.cell), 0) + by_k
    return {key: NEIGHBOURS[by_k.argmin()] for key, by_k in errors.items()}


def train_network(table: Table, cities: Cities, coarsen: int, steps: int) -> partial:
    from experiments.priors_paper import locunet  # TensorFlow is slow to load, and --steps 0 needs none

    training = [cities.load(number, table.scenario).coarsened(coarsen) for number in cities.split()[0]]
    name = f"locunet-{table.scenario}-{table.assignment}-{cities.training_digest()}-{coarsen}m-{steps}.npz"
    return partial(
        locunet.locate, locunet.trained_network(cities.cache / name, training, table.assignment, table.kinds, steps)
    )


def both_grids(city: City, coarsen: int) -> list[City]:
    return [city] if coarsen == 1 else [city, city.coarsened(coarsen)]


def distances(fixes: np.ndarray, scans: CityScans) -> np.ndarray:
    return np.linalg.norm(fixes - scans.xy, axis=1)


def all_fixes(table: Table, trial: Trial, learned: Learned, with_network: bool) -> dict[str, np.ndarray]:
    fixes = {
        method: trial.fixes(method, learned.neighbours.get((method, trial.scans.city.cell), 1))
        for method in table.published
        if not method.startswith("LocUNet")
    }
    if learned.network and with_network:
        fixes["LocUNet"], fixes["LocUNet win"] = learned.network(trial.scans)
    return fixes


def measure(table: Table, cities: Cities, coarsen: int, steps: int, scans: int) -> Iterator[dict[str, object]]:
    """One row of results for each test city, grid, kind of scan and method. All methods get the same scans."""
    learned = Learned(
        learn_mismatches(table, cities),
        tune_neighbours(table, cities, coarsen, scans),
        train_network(table, cities, coarsen, steps) if steps else None,
    )
    for (method, cell), k in learned.neighbours.items():
        print(f"{method} at {cell:g} m: k = {k}", file=sys.stderr)
    for count, mismatch in learned.mismatches.items():
        print(
            f"Mismatch, {count} Tx: mean {mismatch.mean:.1f} dB, variance {mismatch.variance:.1f} dB²", file=sys.stderr
        )
    for number in cities.split()[1]:
        rng = np.random.default_rng([TABLES.index(table), number])
        for city in both_grids(cities.load(number, table.scenario), coarsen):
            for count, variance in table.kinds:
                drawn = draw_scans(city, rng, scans, count, table.assignment, variance)
                trial = Trial(drawn, table.assignment, radio_map_of(city, variance, learned.mismatches.get(count)))
                where = dict(table=table.name, variance=variance, transmitters=count, cell=city.cell, city=number)
                for method, fixes in all_fixes(table, trial, learned, city.cell == coarsen).items():
                    errors = distances(fixes, drawn)
                    yield where | {"method": method, "mae": errors.mean(), "mse": np.mean(errors**2)}


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--cache", type=Path, required=True, help="folder for simulated cities and trained networks")
    parser.add_argument("--radiolocseer", type=Path, metavar="FOLDER", help="use these cities, not simulated ones")
    parser.add_argument("--floor-db", type=float, default=FLOOR_DB, help="level of grey 0 in FOLDER")
    parser.add_argument("--range-db", type=float, default=RANGE_DB, help="dB from grey 0 to 255 in FOLDER")
    parser.add_argument("--train-cities", type=int, default=40, help="the paper has 84")
    parser.add_argument("--test-cities", type=int, default=15, help="the last ones")
    parser.add_argument("--scans", type=int, default=200, help="per test city and column")
    parser.add_argument("--coarsen", type=int, default=4, choices=[1, 2, 4, 8, 16], help="LocUNet's cell, in metres")
    parser.add_argument("--steps", type=int, default=6000, help="training steps of each LocUNet; 0 leaves it out")
    parser.add_argument("--csv", type=Path, help="also write the errors per city")
    options = parser.parse_args(arguments)
    if min(options.train_cities, options.scans) < 1 or options.test_cities < 2 or options.steps < 0:
        parser.error("give at least 1 training city, 2 test cities, 1 scan and 0 steps")
    if not options.radiolocseer and (options.floor_db, options.range_db) != (FLOOR_DB, RANGE_DB):
        parser.error("--floor-db and --range-db need --radiolocseer")
    return options


def main(arguments: Sequence[str] | None = None) -> None:
    options = parse(arguments)
    options.cache.mkdir(parents=True, exist_ok=True)
    if options.csv:
        check_output(options.csv)
    cities = Cities(
        options.cache,
        options.train_cities,
        options.test_cities,
        options.radiolocseer,
        options.floor_db,
        options.range_db,
    )
    rows: list[dict[str, object]] = []
    for table in TABLES:
        print(f"Table {table.name}", file=sys.stderr)
        rows.extend(measure(table, cities, options.coarsen, options.steps, options.scans))
    results = pd.DataFrame(rows)
    if options.csv:
        write_table(results, options.csv)
    print(markdown(results))


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(f"error: {error}")
