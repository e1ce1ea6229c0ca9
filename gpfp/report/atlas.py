"""The maps of every AP and what the survey observed, packed small enough for one page."""

import base64
import io
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgb
from PIL import Image

from gpfp.analysis.levene_groups import Grouped
from gpfp.core.floor_map import FloorMap
from gpfp.core.radio_map import RadioMap
from gpfp.core.survey import Survey
from gpfp.plots.drawing import WALL, Pixels, floor_extent, pixels_of
from gpfp.plots.map_plots import prominence
from gpfp.readers.names import natural_order
from gpfp.report.packing import numbers, packed

# The most heard APs get fine pictures. The others share a budget of pixels, down to a limit of coarseness.
FINE_PICTURES, FINE_PIXELS, COARSE_BUDGET, FEWEST_PIXELS = 30, 6000, 600_000, 200
MOST_PICTURES = 2500
MOST_POINTS, PLAN_PIXELS = 1000, 700
LEAST_VARIANCE = 0.01

Observed = dict[tuple[str, int], dict[str, Any]]


def atlas(maps: Mapping[str, RadioMap], observed: Observed) -> dict[str, Any]:
    """What the explorer needs. The maps are fits to one survey, so they share APs and cells."""
    first = next(iter(maps.values()))
    pairs = chosen_pairs(first)
    coarse = int(np.clip(COARSE_BUDGET / max(len(pairs), 1), FEWEST_PIXELS, FINE_PIXELS))
    rows_of_grid = defaultdict(list)
    for rank, (floor_index, row) in enumerate(pairs):
        budget = FINE_PIXELS if rank < FINE_PICTURES else coarse
        rows_of_grid[floor_index, math.ceil(math.sqrt(len(first.floors[floor_index].cells) / budget))].append(row)
    heard = defaultdict(list)
    for floor_index, floor in enumerate(first.floors):
        for ap in floor.aps:
            heard[first.aps[ap]].append(floor_index)
    grids, pictures = [], defaultdict[str, dict[int, Any]](dict)
    for number, ((floor_index, step), rows) in enumerate(rows_of_grid.items()):
        floors = [radio_map.floors[floor_index] for radio_map in maps.values()]
        pixels = pixels_of(floors[0], first.cell, step)
        grids.append(
            {"shape": pixels.shape, "extent": pixels.extent, "gaps": np.diff(pixels.filled, prepend=0).tolist()}
        )
        for row, picture in zip(rows, _pictures(floors, rows, pixels), strict=True):
            name = first.aps[floors[0].aps[row]]
            pictures[name][floor_index] = picture | {"grid": number} | observed.get((name, floor_index), {})
    for rank, (floor_index, row) in enumerate(pairs):
        pictures[first.aps[first.floors[floor_index].aps[row]]][floor_index]["rank"] = rank
    names = sorted(heard, key=natural_order)
    return {
        "models": list(maps),
        "floors": [_floor(floor, first.cell) for floor in first.floors],
        "grids": grids,
        "aps": [{"name": name, "floors": heard[name], "pictures": pictures[name]} for name in names],
        "first_floor": pairs[0][0],
        "left_out": sum(len(floor.aps) for floor in first.floors) - len(pairs),
    }


def chosen_pairs(radio_map: RadioMap) -> list[tuple[int, int]]:
    """Floors and rows, the most heard first. If there are too many, each AP's best floor comes before any second."""
    table = pd.concat(
        pd.DataFrame(
            {"floor_index": floor_index, "row": range(len(f.aps)), "ap": f.aps, "heard": prominence(radio_map, f)}
        )
        for floor_index, f in enumerate(radio_map.floors)
    ).sort_values("heard", ascending=False, kind="stable", ignore_index=True)
    kept = np.sort(np.argsort(table["ap"].duplicated().to_numpy(), kind="stable")[:MOST_PICTURES])
    return list(table.iloc[kept][["floor_index", "row"]].itertuples(index=False, name=None))


def observations(survey: Survey, grouped: Grouped, floor_indices: np.ndarray) -> Observed:
    """By AP and floor of the map, [x, y, value] of the `means` at the survey's points and of the `spreads` in
    Levene's groups. `floor_indices` are the scans' in the map."""
    scan = np.repeat(np.arange(len(survey)), survey.heard_counts)
    x, y = survey.xy[scan].round(1).T
    readings = {"ap": survey.readings.indices, "floor_index": floor_indices[scan], "x": x, "y": y}
    means = pd.DataFrame(readings | {"value": survey.readings.data}).groupby(list(readings), as_index=False).mean()
    groups = grouped.values.assign(square=grouped.values["value"] ** 2).groupby(["ap", "floor_index", "group"])
    spreads = groups[["x", "y"]].mean()
    spreads["value"] = groups["value"].std() if grouped.at_points else np.sqrt(groups["square"].mean())
    spreads = spreads.reset_index()
    in_map = floor_indices[np.unique(survey.floors()[0], return_index=True)[1]]
    spreads["floor_index"] = in_map[spreads["floor_index"].to_numpy(int)]
    observed: Observed = defaultdict(dict)
    for kind, table in (("means", means), ("spreads", spreads)):
        values = table[["x", "y", "value"]].to_numpy(float)
        for (ap, floor_index), rows in table.groupby(["ap", "floor_index"]).indices.items():
            observed[survey.aps[ap], floor_index][kind] = numbers(values[rows[:: len(rows) // MOST_POINTS + 1]].T, 1)
    return observed


def _pictures(floors: list[FloorMap], rows: list[int], pixels: Pixels) -> Iterator[dict[str, Any]]:
    """For each row, every model's mean and the logs of its noise and survey variances. Each of these layers is 256
    steps between its own `limits`, and is stored as the change from pixel to pixel, which packs better."""
    layers = []
    for floor in floors:
        mean, noise, total = (
            getattr(floor, name)[rows] @ pixels.averaging.T for name in ("mean", "noise_variance", "variance")
        )
        layers += [mean, *np.log(np.maximum([noise, total - noise], LEAST_VARIANCE))]
    for values in np.stack(layers, axis=1):
        low, high = values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True)
        codes = np.rint((values - low) / np.maximum(high - low, 1e-3) * 255).astype(np.uint8)
        changes = np.diff(codes.ravel(), prepend=np.uint8(0))
        yield {"codes": packed(changes.tobytes()), "limits": numbers(np.hstack([low, high]), 3)}


def _floor(floor: FloorMap, cell: float) -> dict[str, Any]:
    points = floor.points[:: len(floor.points) // MOST_POINTS + 1]
    described = {"name": floor.name, "extent": floor_extent(floor, cell), "points": numbers(points.T)}
    if (plan := floor.plan) is None:
        return described
    image = Image.fromarray(plan.free[::-1].astype(np.uint8))
    image.putpalette([*(round(255 * part) for part in to_rgb(WALL)), 255, 255, 255])
    image.thumbnail((PLAN_PIXELS, PLAN_PIXELS))
    image.save(png := io.BytesIO(), "png")
    source = "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
    return described | {"plan": {"source": source, "box": plan.extent}}
