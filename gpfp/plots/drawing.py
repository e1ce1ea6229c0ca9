"""What all pictures share: colours, axes in metres, the floor plan underneath, and saving."""

import io
import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator

from gpfp.core.errors import InputError
from gpfp.core.floor_map import FloorMap
from gpfp.core.floor_plan import FloorPlan
from gpfp.core.outputs import PathLike, whole_file
from gpfp.readers.names import shorten

# Okabe and Ito's palette, which colour-blind readers can tell apart; the dashes help in print.
ORANGE, BLUE, GREEN, PURPLE, RED, SKY, GREY = (
    "#e69f00",
    "#0072b2",
    "#009e73",
    "#cc79a7",
    "#d55e00",
    "#56b4e9",
    "#555555",
)
STYLES = {"gp": (ORANGE, "-"), "dgp": (BLUE, "-"), "hgp": (GREEN, "-"), "flat": (PURPLE, "--"), "kNN": (GREY, ":")}
OTHER_STYLES = ((RED, "-."), (SKY, "--"), ("black", ":"), ("black", "-."), (GREY, "--"))
WALL = "#d4d4d4"
FORMATS = (".png", ".svg", ".pdf")
MOST_PIXELS_A_SIDE = 1500

Extent = tuple[float, float, float, float]
"""x0, x1, y0, y1, as Matplotlib has it."""


def plain(text: object) -> str:
    """A user's text, which Matplotlib must not take for mathematics."""
    return "".join(letter if letter.isprintable() else " " for letter in shorten(str(text))).replace("$", r"\$")


def line_style(name: str, number: int) -> dict[str, Any]:
    colour, dashes = STYLES.get(name, OTHER_STYLES[number % len(OTHER_STYLES)])
    # Matplotlib leaves labels that begin with an underscore out of legends.
    return {"color": colour, "linestyle": dashes, "label": " " * name.startswith("_") + plain(name)}


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # so that a notebook or `pyplot.show()` shows it

    return pyplot.subplots(layout="constrained")[1]


def panels(rows: int, columns: int, width: float = 4.6, height: float = 3.7) -> tuple[Figure, np.ndarray]:
    """A figure that pyplot knows nothing of, and its axes [rows, columns]. Sizes are of one panel, in inches."""
    figure = Figure(figsize=(width * columns, height * rows), layout="compressed")
    return figure, figure.subplots(rows, columns, squeeze=False)


def panel_height(floor: FloorMap, cell: float, width: float) -> float:
    """Inches for a panel of this floor, with its labels."""
    x0, x1, y0, y1 = floor_extent(floor, cell)
    return (width - 1.0) * float(np.clip((y1 - y0) / (x1 - x0), 0.2, 1.4)) + 0.9


def floor_extent(floor: FloorMap, cell: float) -> Extent:
    """Around the cells, but for those of stray points, which would shrink the rest to a dot."""
    distance = np.hypot(*(floor.cells - np.median(floor.cells, axis=0)).T)
    cells = floor.cells[distance <= 10 * np.quantile(distance, 0.9) + cell]
    (x0, y0), (x1, y1) = cells.min(axis=0) - cell / 2, cells.max(axis=0) + cell / 2
    return x0, x1, y0, y1


def to_image(floor: FloorMap, cell: float, values: np.ndarray, step: int = 1) -> tuple[np.ndarray, Extent]:
    """Values [N, C] as images [N, y, x] of even pixels, each the mean of `step` x `step` cells; NaN without any."""
    x0, x1, y0, y1 = floor_extent(floor, cell)
    step = max(step, math.ceil(max(x1 - x0, y1 - y0) / cell / MOST_PIXELS_A_SIDE))
    side = step * cell
    columns, rows = (math.ceil(length / side - 1e-6) for length in (x1 - x0, y1 - y0))
    column, row = np.floor((floor.cells - (x0, y0)) / side).T
    shown = (column >= 0) & (column < columns) & (row >= 0) & (row < rows)
    pixel = (row * columns + column)[shown].astype(int)
    totals = np.array([np.bincount(pixel, layer[shown], rows * columns) for layer in values])
    counts = np.bincount(pixel, minlength=rows * columns)
    images = totals / np.where(counts, counts, np.nan)
    return images.reshape(-1, rows, columns), (x0, x0 + columns * side, y0, y0 + rows * side)


def draw_cells(ax: Axes, floor: FloorMap, cell: float, values: np.ndarray, **style: Any) -> AxesImage:
    """Values [C] over the floor plan."""
    (image,), extent = to_image(floor, cell, values[None])
    draw_plan(ax, floor.plan)
    drawn = ax.imshow(image, extent=extent, origin="lower", interpolation="nearest", **style)
    frame(ax, extent)
    return drawn


def draw_plan(ax: Axes, plan: FloorPlan | None) -> None:
    if plan is not None:
        x0, y0, x1, y1 = plan.extent
        ax.set_facecolor(WALL)
        walls = ListedColormap([WALL, "white"])
        ax.imshow(plan.free, walls, vmin=0, vmax=1, extent=(x0, x1, y0, y1), origin="lower", zorder=-1)


def draw_survey_points(ax: Axes, floor: FloorMap) -> None:
    (x, y), size = floor.points.T, float(np.clip(1500 / max(len(floor.points), 1), 1.5, 9))
    ax.scatter(x, y, s=size, c="white", edgecolors="black", linewidths=size / 16, rasterized=True)


def frame(ax: Axes, extent: Extent) -> None:
    ax.set(xlim=extent[:2], ylim=extent[2:], xlabel="x (m)", ylabel="y (m)", aspect="equal")
    ax.ticklabel_format(useOffset=False, style="plain")
    ax.xaxis.set_major_locator(MaxNLocator(4 if max(map(abs, extent[:2])) > 999 else "auto", steps=[1, 2, 5, 10]))


def around(xy: np.ndarray, margin: float) -> Extent:
    (x0, y0), (x1, y1) = np.nanmin(xy, axis=0) - margin, np.nanmax(xy, axis=0) + margin
    return x0, x1, y0, y1


def add_colour_bar(ax: Axes, drawn: Any, label: str, **style: Any) -> None:
    ax.figure.colorbar(drawn, ax=ax, label=label, **style)


def titled(floor: FloorMap, text: str) -> str:
    return f"{text}, {plain(floor.name)}" if floor.label else text


def check_format(path: PathLike) -> None:
    if Path(path).suffix.lower() not in FORMATS:
        raise InputError(f"the name of a picture must end in {', '.join(FORMATS)}, and {path} does not")


def save(figure: Figure, path: PathLike, dpi: int = 130) -> None:
    """Whole or not at all."""
    check_format(path)
    with whole_file(path) as scratch:
        _render(figure, scratch, dpi=dpi)


def png_bytes(figure: Figure, dpi: int = 130) -> bytes:
    _render(figure, buffer := io.BytesIO(), format="png", dpi=dpi)
    return buffer.getvalue()


def _render(figure: Figure, target: Path | io.BytesIO, **options: Any) -> None:
    with warnings.catch_warnings():
        # A letter that the font lacks shows as a box, which says as much as a warning for each.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(target, bbox_inches="tight", **options)
