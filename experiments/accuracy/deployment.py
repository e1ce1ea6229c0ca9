"""Zone probabilities against the observed rate, and AP positions against the truth.

python -m experiments.accuracy.deployment DATA [--maps FOLDER]

DATA has a folder for each survey, with train.csv.gz, test.csv.gz and perhaps ap_positions.csv. That of mall1_b1 also
has published.zip, with the floor plan.
"""

import argparse
import tempfile
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from tabulate import tabulate

import gpfp
from experiments.speed.positioning import fitted_map
from gpfp.readers.zones import read_zones

MALL, SQUARE = "mall1_b1", 20
WAYS = {"locate": gpfp.locate, "track": gpfp.track, "track --live": partial(gpfp.track, live=True)}


def zone_rows(data: Path, maps: Path) -> Iterator[dict]:
    with zipfile.ZipFile(data / MALL / "published.zip") as archive:
        archive.extractall(maps, ["geojson_map.json", "floor_info.json"])
    radio_map, test = gpfp.load(fitted_map(data, MALL, maps)), gpfp.read_survey(data / MALL / "test.csv.gz")
    parts = pd.DataFrame(read_zones(maps / "geojson_map.json", radio_map.conventions))
    shops = parts.groupby("name")["shape"].agg(lambda shapes: shapely.union_all(shapely.make_valid(shapes)))
    middles = shapely.multipoints(shapely.centroid(shops).to_numpy())
    nearest = dict(zip(shops.index, shapely.voronoi_polygons(middles, ordered=True).geoms, strict=True))
    corners = SQUARE * np.mgrid[:17, :13].reshape(2, -1).T
    squares = {f"{x},{y}": shapely.box(x, y, x + SQUARE, y + SQUARE) for x, y in corners}
    for kind, zones in {"shops": shops.to_dict(), "nearest shop": nearest, f"{SQUARE} m squares": squares}.items():
        truth = np.full(len(test), "", object)
        for name, shape in sorted(zones.items(), key=lambda zone: -zone[1].area):
            truth[shapely.contains_xy(shape, *test.xy.T)] = name
        for way, position in WAYS.items():
            fixes = position(radio_map, test, zones=zones)
            claim, right = fixes["zone_probability"], fixes["zone"].fillna("") == truth
            excess = (claim - right).groupby(np.minimum(claim // 0.2, 4)).sum()
            yield {
                "zones": kind,
                "fixes": way,
                "truly in a zone": 100 * np.mean(truth != ""),
                "claimed": 100 * claim.mean(),
                "right": 100 * right.mean(),
                "gap in five bins": 100 * excess.abs().sum() / len(claim),
            }


def ap_rows(data: Path, maps: Path) -> Iterator[dict]:
    for file in sorted(data.glob("*/ap_positions.csv")):
        table = gpfp.ap_positions(fitted_map(data, file.parent.name, maps)).set_index("ap")
        truth = pd.read_csv(file, index_col="ap").loc[table.index, ["x", "y"]].to_numpy()
        means = pd.read_csv(file.with_name("train.csv.gz")).groupby(["x", "y"])[table.index].mean()
        error = np.hypot(*(table[["x", "y"]].to_numpy() - truth).T)
        loudest = np.hypot(*(np.array(means.idxmax().tolist()) - truth).T)
        yield {
            "survey": file.parent.name,
            "APs": len(table),
            "mean error": error.mean(),
            "of the loudest point": loudest.mean(),
            "median radius": table["radius"].median(),
            "within it": (error <= table["radius"]).sum(),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--maps", type=Path, help="a folder in which to keep and reuse the fitted maps")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (maps := options.maps or Path(scratch)).mkdir(exist_ok=True)
        for rows, digits in ((zone_rows, ".1f"), (ap_rows, ".2f")):
            print(tabulate(list(rows(options.data, maps)), "keys", "github", floatfmt=digits), end="\n\n")
