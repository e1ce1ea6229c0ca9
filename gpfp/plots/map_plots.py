"""Pictures of radio maps, and of a survey plan."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from gpfp.analysis.planning import SurveyPlan
from gpfp.core.choices import check_choice
from gpfp.core.errors import InputError
from gpfp.core.floor_map import FloorMap
from gpfp.core.outputs import PathLike
from gpfp.core.radio_map import RadioMap, as_map
from gpfp.plots import drawing
from gpfp.plots.drawing import plain, titled
from gpfp.positioning.heard import Matcher
from gpfp.readers.names import some

QUANTITIES = {
    "mean": ("mean (dBm)", "viridis"),
    "variance": ("variance (dB²)", "magma"),
    "noise_variance": ("noise variance (dB²)", "magma"),
    "survey_variance": ("survey variance (dB²)", "magma"),
    "detection": ("share of scans that hear it", "cividis"),
}
WIDEST_LINEAR, WIDEST_RANGE = 4, 1000
"""A scale of variance is logarithmic if its top is over so many times the median; and then spans at most this."""


def plot_map(
    radio_map: RadioMap | PathLike,
    ap: str | None = None,
    quantity: str = "mean",
    floor: object = None,
    building: object = None,
    ax: Axes | None = None,
) -> Axes:
    """One map of one AP, with the survey's points.

    Args:
        radio_map: A map, or the path of its file.
        ap: The AP's name. By default the most heard.
        quantity: ``"mean"``, ``"variance"``, ``"noise_variance"``, ``"survey_variance"`` or ``"detection"``.
        floor: The floor to draw. By default where the AP is heard most.
        building: And its building.
        ax: The axes to draw on. By default, those of a new figure.

    >>> ax = gpfp.plot_map(radio_map, "ap_1", "variance")
    """
    radio_map = as_map(radio_map)
    check_choice("the quantity", quantity, tuple(QUANTITIES))
    ap, chosen = choose_ap(radio_map, ap, floor, building)
    ax = drawing.axes_or_new(ax)
    _draw_row([ax], [(radio_map, chosen)], ap, quantity)
    ax.set_title(titled(chosen, plain(ap)))
    return ax


def plot_maps(
    maps: Mapping[str, RadioMap | PathLike],
    ap: str | None = None,
    quantities: Sequence[str] = ("mean", "variance"),
    floor: object = None,
    building: object = None,
) -> Figure:
    """Several maps of one AP side by side: a row for each quantity, on one colour scale.

    Args:
        maps: Maps or their paths, each under its title.
        ap: The AP's name. By default the most heard.
        quantities: Any of those of `plot_map`.
        floor: The floor to draw. By default where the AP is heard most.
        building: And its building.

    >>> figure = gpfp.plot_maps({"hgp": radio_map}, "ap_1")
    """
    for quantity in quantities:
        check_choice("the quantity", quantity, tuple(QUANTITIES))
    loaded = [as_map(each) for each in maps.values()]
    first = loaded[0]
    ap, chosen = choose_ap(first, ap, floor, building)
    floors = [(radio_map, choose_ap(radio_map, ap, **chosen.label)[1]) for radio_map in loaded]
    width = 4.0 if len(maps) > 1 else 5.5
    shape = (len(quantities), len(maps)) if len(maps) > 1 else (1, len(quantities))
    figure, axes = drawing.panels(*shape, width, drawing.panel_height(chosen, first.cell, width) + 0.2)
    for row, quantity in zip(axes.reshape(len(quantities), -1), quantities, strict=True):
        _draw_row(list(row), floors, ap, quantity)
        for ax, name in zip(row, maps, strict=True):
            ax.set_title(f"{plain(name)}: {quantity.replace('_', ' ')}")
            ax.label_outer()
    figure.suptitle(titled(chosen, plain(ap)))
    return figure


def plot_plan(
    plan: SurveyPlan, quantity: str = "expected", floor: object = None, building: object = None, ax: Axes | None = None
) -> Axes:
    """The `expected` error or its `removable` part, with the points to survey next, numbered.

    Args:
        plan: What `plan` gave.
        quantity: ``"expected"`` or ``"removable"``.
        floor: The floor, if the map has several.
        building: And its building.
        ax: The axes to draw on. By default, those of a new figure.

    >>> ax = gpfp.plot_plan(gpfp.plan(radio_map, 5))
    """
    check_choice("the quantity", quantity, ("expected", "removable"))
    radio_map = plan.radio_map
    chosen = radio_map.floor(floor, building)
    floor_index, ax = radio_map.floors.index(chosen), drawing.axes_or_new(ax)
    values = getattr(plan, quantity)
    top = np.quantile(np.concatenate(values), 0.99) or 1.0
    drawn = drawing.draw_cells(ax, chosen, radio_map.cell, values[floor_index], cmap="viridis", vmin=0, vmax=top)
    drawing.add_colour_bar(ax, drawn, f"{quantity} error (m)", extend="max")
    drawing.draw_survey_points(ax, chosen)
    box = {"boxstyle": "circle,pad=0.15", "facecolor": drawing.ORANGE, "linewidth": 0.5}
    points = plan.points[radio_map.floor_indices_of(plan.points) == floor_index] if len(plan.points) else plan.points
    for rank, x, y in points[["rank", "x", "y"]].itertuples(index=False):
        ax.text(x, y, str(rank), fontsize="x-small", ha="center", va="center", bbox=box)
    ax.set_title(titled(chosen, "Error to expect" if quantity == "expected" else "What surveying could remove"))
    return ax


def plan_figure(plan: SurveyPlan, floors: Sequence[FloorMap]) -> Figure:
    """A row a floor."""
    height = max(drawing.panel_height(floor, plan.radio_map.cell, 5.5) for floor in floors)
    figure, axes = drawing.panels(len(floors), 2, 6.2, height)
    for row, floor in zip(axes, floors, strict=True):
        for ax, quantity in zip(row, ("expected", "removable"), strict=True):
            plot_plan(plan, quantity, **floor.label, ax=ax)
    return figure


def choose_ap(
    radio_map: RadioMap, ap: str | None = None, floor: object = None, building: object = None
) -> tuple[str, FloorMap]:
    """Whatever is not given is where most is heard."""
    floors = radio_map.floors if floor is None and building is None else (radio_map.floor(floor, building),)
    number = None if ap is None else Matcher(radio_map.aps).columns((ap,))[0]
    if number is not None and number < 0:
        raise InputError(f"the map has no AP named {ap}; it has {some(radio_map.aps, 5)}")
    heard = [prominence(radio_map, each) for each in floors]
    pairs = [
        (floor_index, row)
        for floor_index, each in enumerate(floors)
        for row, n in enumerate(each.aps)
        if number in (None, n)
    ]
    if not pairs:
        raise InputError(f"{'no AP was' if ap is None else f'the AP {ap} was never'} heard on {floors[0].name}")
    floor_index, row = max(pairs, key=lambda pair: heard[pair[0]][pair[1]])
    return radio_map.aps[floors[floor_index].aps[row]], floors[floor_index]


def prominence(radio_map: RadioMap, floor: FloorMap) -> np.ndarray:
    """[A] how widely and loudly each AP is heard: at the survey's points, if there was one, since a map may spread
    two loud readings over the whole floor."""
    loudness = np.einsum("ac,ac->a", floor.detection, np.maximum(floor.mean - np.float32(radio_map.weak), 1))
    if not floor.point_detection.size:
        return loudness
    return floor.point_detection.sum(axis=1) * loudness / (floor.detection.sum(axis=1) + 1e-9)


def colour_scale(layers: Sequence[np.ndarray], quantity: str) -> Normalize:
    """It reaches the largest value. Far from the survey a variance is the prior's, and may dwarf the rest."""
    if quantity == "detection":
        return Normalize(0, 1)
    values = np.concatenate(layers)
    low, high = float(values.min()), float(values.max())
    if quantity == "mean":
        return Normalize(low, max(high, low + 1))
    if high > WIDEST_LINEAR * np.median(values) > 0:
        return LogNorm(max(low, high / WIDEST_RANGE), high, clip=True)
    return Normalize(0, high or 1)


def _draw_row(axes: list[Axes], floors: Sequence[tuple[RadioMap, FloorMap]], ap: str, quantity: str) -> None:
    layers = []
    for radio_map, floor in floors:
        row = np.searchsorted(floor.aps, Matcher(radio_map.aps).columns((ap,))[0])
        unknown = floor.variance[row] - floor.noise_variance[row]
        layers.append(unknown if quantity == "survey_variance" else getattr(floor, quantity)[row])
    (label, colours), scale = QUANTITIES[quantity], colour_scale(layers, quantity)
    for ax, (radio_map, floor), values in zip(axes, floors, layers, strict=True):
        drawn = drawing.draw_cells(ax, floor, radio_map.cell, values, cmap=colours, norm=scale)
        drawing.draw_survey_points(ax, floor)
    bar = axes[0].figure.colorbar(drawn, ax=axes, label=label)
    if isinstance(scale, LogNorm):
        bar.set_ticks(LogLocator(subs=(1, 2, 5)))
        bar.ax.yaxis.set_major_formatter("{x:g}")
        bar.ax.yaxis.set_minor_formatter(NullFormatter())
