"""The posterior mean on a 256 x 256 city with 5 transmitters a scan: gpfp against plain NumPy.

It counts CPU time over all threads, so more cores do not raise the ratio.

python -m experiments.speed.pme
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

import gpfp
from gpfp.datasets.city import make_city
from gpfp.datasets.city_maps import City
from gpfp.datasets.city_scans import Assignment, CityScans, draw_scans

NOISE_VARIANCE = 5.0
TRANSMITTERS = 5
ASSIGNMENTS: tuple[Assignment, ...] = ("strongest", "random")


def plain_positioner(city: City) -> Callable[[CityScans], np.ndarray]:
    """The priors paper's equation 4 over the whole grid, a scan at a time, on the reported transmitters' maps."""
    means = city.dbm(city.maps).reshape(len(city.maps), -1)
    cells = np.indices(city.buildings.shape)[::-1].reshape(2, -1) * city.cell

    def locate(scans: CityScans) -> np.ndarray:
        fixes = []
        for transmitters, readings in zip(scans.transmitters, scans.readings, strict=True):
            squares = ((readings[:, None] - means[transmitters]) ** 2).sum(axis=0)
            weights = np.exp(-(squares - squares.min()) / (2 * NOISE_VARIANCE))
            fixes.append(cells @ weights / weights.sum())
        return np.array(fixes)

    return locate


def compare(scans: CityScans, repeats: int) -> dict[str, float]:
    """CPU milliseconds a scan, the least of interleaved runs so that neither side pays for its set-up."""
    plain, survey = plain_positioner(scans.city), scans.survey()
    radio_map = gpfp.import_map(scans.city.grid(), NOISE_VARIANCE, noise_floor=scans.city.floor_db)
    positioner = gpfp.Positioner(radio_map, "gaussian", "mean")
    sides = {"numpy": lambda: plain(scans), "gpfp": lambda: positioner.locate(survey)[["x", "y"]].to_numpy()}
    figures, fixes = dict.fromkeys(sides, np.inf), {}
    for _ in range(repeats):
        for name, run in sides.items():
            start = time.process_time()
            fixes[name] = run()
            figures[name] = min(figures[name], 1000 * (time.process_time() - start) / len(survey))
    return figures | {"gap": float(np.linalg.norm(fixes["gpfp"] - fixes["numpy"], axis=1).max())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=int, default=1000)
    options = parser.parse_args()
    city = make_city(0)
    print("| Assignment | NumPy, ms a scan | gpfp, ms a scan | Ratio | Largest gap between fixes |")
    print("| --- | --- | --- | --- | --- |")
    for assignment in ASSIGNMENTS:
        scans = draw_scans(city, np.random.default_rng(0), options.scans, TRANSMITTERS, assignment, NOISE_VARIANCE)
        with threadpool_limits(1):
            figures = compare(scans, repeats=3)
        plain, ours = figures["numpy"], figures["gpfp"]
        print(f"| {assignment} | {plain:.3f} | {ours:.3f} | {plain / ours:.1f} | {1000 * figures['gap']:.2f} mm |")


if __name__ == "__main__":
    main()
