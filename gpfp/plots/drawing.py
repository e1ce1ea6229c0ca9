"""What all pictures share: colours, axes in metres, the floor plan underneath, and saving."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
from matplotlib import font_manager, rc_context
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator
from scipy import sparse

from gpfp.core.errors import InputError
from gpfp.core.floor_map import FloorMap
from gpfp.core.floor_plan import FloorPlan
from gpfp.core.outputs import PathLike, whole_file
from gpfp.readers.names import shorten, some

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
DPI, MOST_PIXELS, MOST_PIXELS_A_SIDE = 130, 100_000_000, 1500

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


class Pixels(NamedTuple):
    """A floor's cells as an image of even pixels, whose rows go up from the lower left."""

    shape: tuple[int, int]
    extent: Extent
    filled: np.ndarray
    """[P] the flat numbers of the pixels that hold cells."""
    averaging: sparse.csr_array
    """[P, C] takes the mean of each one's cells."""


def pixels_of(floor: FloorMap, cell: float, step: int = 1) -> Pixels:
    """Each of `step` x `step` cells."""
    x0, x1, y0, y1 = floor_extent(floor, cell)
    step = max(step, math.ceil(max(x1 - x0, y1 - y0) / cell / MOST_PIXELS_A_SIDE))
    side = step * cell
    columns, rows = (math.ceil(length / side - 1e-6) for length in (x1 - x0, y1 - y0))
    column, row = np.floor((floor.cells - (x0, y0)) / side).T
    shown = (column >= 0) & (column < columns) & (row >= 0) & (row < rows)
    filled, pixel, counts = np.unique(
        (row * columns + column)[shown].astype(int), return_inverse=True, return_counts=True
    )
    averaging = sparse.csr_array((1 / counts[pixel], (pixel, np.flatnonzero(shown))), shape=(len(filled), len(shown)))
    return Pixels((rows, columns), (x0, x0 + columns * side, y0, y0 + rows * side), filled, averaging)


def draw_cells(ax: Axes, floor: FloorMap, cell: float, values: np.ndarray, **style: Any) -> AxesImage:
    """Values [C] over the floor plan."""
    shape, extent, filled, averaging = pixels_of(floor, cell)
    image = np.full(shape, np.nan)
    image.flat[filled] = averaging @ values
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
        if plan.rooms:
            rings = shapely.get_rings([room.shape for room in plan.rooms])
            outlines = LineCollection([ring.coords for ring in rings], colors="0.5", linewidths=0.3, zorder=0.5)
            ax.add_collection(outlines, autolim=False)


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


@contextmanager
def lettering(font: str | None, points: float | None) -> Iterator[None]:
    """The font of figures that are drawn and saved within the block."""
    known = sorted(font_manager.get_font_names())
    if font is not None and font.lower() not in {*map(str.lower, known), *font_manager.font_family_aliases}:
        raise InputError(f"no font named {font} is installed; try serif, sans-serif, {some(known, 8)}")
    given = {"font.family": font, "font.size": points}
    with rc_context({name: value for name, value in given.items() if value is not None}):  # type: ignore[misc]
        yield


def save(figure: Figure, path: PathLike, dpi: float = DPI, inches: tuple[float, float] | None = None) -> None:
    """Whole or not at all. With `inches`, the file has just that width and height; without, its margins are cut."""
    check_format(path)
    if inches:
        figure.set_size_inches(inches)
    if figure.get_size_inches().prod() * dpi**2 > MOST_PIXELS:
        raise InputError(f"a picture has at most {MOST_PIXELS:,} pixels; give a smaller --size or --dpi")
    # Journals refuse Type 3 fonts, which are Matplotlib's default. 42 is TrueType.
    with whole_file(path) as scratch, rc_context({"pdf.fonttype": 42}), warnings.catch_warnings():
        # A letter that the font lacks shows as a box, which says as much as a warning for each.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        warnings.filterwarnings("error" if inches else "default", "constrained_layout not applied")
        try:
            figure.savefig(scratch, dpi=dpi, bbox_inches=None if inches else "tight")
        except UserWarning as error:
            raise InputError("there is no room to draw; give a larger --size or a smaller --font-size") from error
