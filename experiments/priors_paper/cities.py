"""The training and test cities of the priors experiment: simulated, or from a RadioLocSeer folder."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gpfp.core.errors import InputError
from gpfp.core.outputs import whole_file
from gpfp.datasets.city import make_city
from gpfp.datasets.city_maps import FLOOR_DB, RANGE_DB, City, Scenario
from gpfp.datasets.radiolocseer import city_numbers, read_city


@dataclass(frozen=True)
class Cities:
    cache: Path
    train_count: int
    test_count: int
    folder: Path | None = None
    floor_db: float = FLOOR_DB
    range_db: float = RANGE_DB

    def split(self) -> tuple[list[int], list[int]]:
        """The numbers of the training cities and of the test cities, which are the last ones."""
        numbers = city_numbers(self.folder) if self.folder else list(range(self.train_count + self.test_count))
        if len(numbers) <= self.test_count:
            raise InputError(
                f"{self.folder} has {len(numbers)} cities: too few to test on {self.test_count} and train on others"
            )
        return numbers[: -self.test_count][: self.train_count], numbers[-self.test_count :]

    def load(self, number: int, scenario: Scenario) -> City:
        if self.folder:
            return read_city(self.folder, number, scenario, self.floor_db, self.range_db)
        city = self._simulated(number)
        return city if scenario == "robustness" else replace(city, truth=city.maps)

    def training_digest(self) -> str:
        """Names what was learned from these training cities, so that a cache never serves it for others."""
        source = (str(self.folder.resolve()), self.floor_db, self.range_db) if self.folder else "simulated"
        return hashlib.sha256(repr((source, self.split()[0])).encode()).hexdigest()[:8]

    def _simulated(self, seed: int) -> City:
        path = self.cache / f"city-{seed}.npz"
        if not path.exists():
            city = make_city(seed, "robustness")
            with whole_file(path) as scratch:
                np.savez(scratch, buildings=city.buildings, maps=city.maps, truth=city.truth, aps=city.aps)
        with np.load(path) as saved:
            return City(saved["buildings"], saved["maps"], saved["truth"], tuple(saved["aps"].tolist()))
