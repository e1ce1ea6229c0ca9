"""The maps of every AP, packed small enough for one page: a palette PNG for each AP and floor."""

import base64
import io
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_rgb
from matplotlib.ticker import MaxNLocator
from PIL import Image

from gpfp.core.floor_map import FloorMap
from gpfp.core.radio_map import RadioMap
from gpfp.plots.drawing import WALL, floor_extent, to_image
from gpfp.plots.map_plots import QUANTITIES, colour_limits, prominence
from gpfp.readers.names import natural_order

SHOWN = ("mean", "variance")
SHADES = 40
# The most heard APs get fine pictures. The others share a budget of pixels, down to a limit of coarseness.
FINE_PICTURES, FINE_PIXELS, COARSE_BUDGET, FEWEST_PIXELS = 60, 8000, 1_500_000, 300
MOST_PICTURES = 2500
MOST_POINTS, PLAN_PIXELS = 2000, 700


def atlas(maps: Mapping[str, RadioMap], levene: pd.DataFrame) -> dict[str, Any]:
    """What the page's script needs. The maps are fits to one survey, so they share APs and cells."""
    first = next(iter(maps.values()))
    pairs = chosen_pairs(first)
    coarse = int(np.clip(COARSE_BUDGET / max(len(pairs), 1), FEWEST_PIXELS, FINE_PIXELS))
    palette = np.concatenate([[[255, 255, 255]], *(_shades(quantity) for quantity in SHOWN)]).astype(np.uint8).tobytes()
    p_values = dict(zip(levene["ap"], levene["p_adjusted"], strict=True))
    aps: dict[str, dict[str, Any]] = {}
    for rank, (floor_index, row) in enumerate(pairs):
        name = first.aps[first.floors[floor_index].aps[row]]
        floors = [radio_map.floors[floor_index] for radio_map in maps.values()]
        picture = _picture(floors, row, first.cell, FINE_PIXELS if rank < FINE_PICTURES else coarse, palette)
        entry = aps.setdefault(name, {"name": name, "levene": p_values.get(name), "pictures": []})
        entry["pictures"].append(picture | {"floor": floor_index})
    names = sorted(aps, key=natural_order)
    return {
        "models": list(maps),
        "quantities": [
            {"label": QUANTITIES[quantity][0], "shades": [f"#{bytes(rgb).hex()}" for rgb in _shades(quantity)]}
            for quantity in SHOWN
        ],
        "floors": [_floor(floor, first.cell) for floor in first.floors],
        "aps": [aps[name] for name in names],
        "first": names.index(next(iter(aps))),
        "left_out": sum(len(floor.aps) for floor in first.floors) - len(pairs),
    }


def chosen_pairs(radio_map: RadioMap) -> list[tuple[int, int]]:
    """Levels and rows, the most heard first. If there are too many, each AP's best floor comes before any second."""
    table = pd.concat(
        pd.DataFrame(
            {"floor_index": floor_index, "row": range(len(f.aps)), "ap": f.aps, "heard": prominence(radio_map, f)}
        )
        for floor_index, f in enumerate(radio_map.floors)
    ).sort_values("heard", ascending=False, kind="stable", ignore_index=True)
    kept = np.sort(np.argsort(table["ap"].duplicated().to_numpy(), kind="stable")[:MOST_PICTURES])
    return list(table.iloc[kept][["floor_index", "row"]].itertuples(index=False, name=None))


def data_url(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()


def _shades(quantity: str) -> np.ndarray:
    return colormaps[QUANTITIES[quantity][1]](np.linspace(0, 1, SHADES), bytes=True)[:, :3]


def _picture(floors: list[FloorMap], row: int, cell: float, pixels: int, palette: bytes) -> dict[str, Any]:
    """Each quantity's panels, model by model, from top to bottom. Colour 0 is clear."""
    step, detections = math.ceil(math.sqrt(len(floors[0].cells) / pixels)), [floor.detection[row] for floor in floors]
    layers = np.array([[getattr(floor, quantity)[row] for floor in floors] for quantity in SHOWN])
    images, (x0, x1, y0, y1) = to_image(floors[0], cell, np.concatenate(layers), step)
    limits = [colour_limits(list(values), detections, name) for values, name in zip(layers, SHOWN, strict=True)]
    codes = [
        1 + number * SHADES + np.clip((panels[:, ::-1] - low) / (high - low) * SHADES, 0, SHADES - 1)
        for number, (panels, (low, high)) in enumerate(zip(np.split(images, len(SHOWN)), limits, strict=True))
    ]
    image = Image.fromarray(np.nan_to_num(codes).astype(np.uint8).reshape(-1, images.shape[2]))
    image.putpalette(palette)
    return {
        "image": _png(image, transparency=0),
        "size": [round(x1 - x0, 4), round(y1 - y0, 4)],
        "pixel": round((x1 - x0) / images.shape[2], 4),
        "limits": np.round(limits, 2).tolist(),
    }


def _floor(floor: FloorMap, cell: float) -> dict[str, Any]:
    """Positions are from the lower left corner, since browsers draw in single precision."""
    x0, x1, y0, y1 = floor_extent(floor, cell)
    points = floor.points[:: len(floor.points) // MOST_POINTS + 1] - (x0, y0)
    described = {
        "name": floor.name,
        "size": [x1 - x0, y1 - y0],
        "points": points.round(2).tolist(),
        "ticks": [_ticks(x0, x1), _ticks(y0, y1)],
    }
    if (plan := floor.plan) is None:
        return described
    left, bottom, right, top = plan.extent
    image = Image.fromarray(plan.free[::-1].astype(np.uint8))
    image.putpalette([*(round(255 * part) for part in to_rgb(WALL)), 255, 255, 255])
    image.thumbnail((PLAN_PIXELS, PLAN_PIXELS))
    return described | {"plan": {"image": _png(image), "box": [left - x0, bottom - y0, right - left, top - bottom]}}


def _ticks(low: float, high: float) -> list[tuple[float, str]]:
    ticks = MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(low, high)
    return [(tick - low, f"{round(tick, 6) + 0:.10g}") for tick in ticks if low <= tick <= high]


def _png(image: Image.Image, **options: Any) -> str:
    image.save(buffer := io.BytesIO(), "png", **options)
    return data_url(buffer.getvalue())
