"""Pictures of positioning: one scan's posterior, a track against the truth, and errors over the floor."""

from typing import Any

import numpy as np
import pandas as pd
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm
from matplotlib.patches import Circle, PathPatch
from matplotlib.path import Path

from gpfp.analysis.metrics import fix_errors
from gpfp.analysis.reliability import as_read, on_mapped_floors
from gpfp.analysis.selection import walk_rows
from gpfp.core.errors import InputError
from gpfp.core.outputs import PathLike
from gpfp.core.radio_map import RadioMap, as_map
from gpfp.plots import drawing
from gpfp.plots.drawing import BLUE, RED, SKY, plain, titled
from gpfp.positioning.positioner import Positioner
from gpfp.readers import Options, Source, read_points, read_scans, read_survey

POSTERIOR_DECADES = 4
MOST_DISCS = 2000


def plot_posterior(
    positioner: Positioner | RadioMap | PathLike, scans: Source, scan: int = 0, ax: Axes | None = None, **reading: Any
) -> Axes:
    """Where the scan in row `scan` may be, on the floor of its fix, with its radius90 and any true position.

    Args:
        positioner: A Positioner, or a map for the default one.
        scans: A path, a DataFrame or a Survey.
        scan: The row to draw, from 0.
        ax: The axes to draw on. By default, those of a new figure.
        **reading: The options of `read_survey`.

    >>> ax = gpfp.plot_posterior(radio_map, test, 40)
    """
    positioner = positioner if isinstance(positioner, Positioner) else Positioner(positioner)
    radio_map = positioner.map
    survey = read_scans(scans, radio_map.conventions, **reading)
    if not 0 <= scan < len(survey):
        raise InputError(f"there is no such scan: the table has {len(survey):,}")
    one = survey.take(np.array([scan]))
    fixes = positioner.locate(one)
    if np.isnan((fix := fixes.iloc[0])["x"]):
        raise InputError(f"that scan has no fix: {fix['status']}")
    floor_index = radio_map.floor_indices_of(fixes)[0]
    floor, start = radio_map.floors[floor_index], sum(len(each.cells) for each in radio_map.floors[:floor_index])
    density = positioner.posterior(one).to_numpy()[0, start : start + len(floor.cells)] / radio_map.cell**2
    least, ax = density.max() / 10**POSTERIOR_DECADES, drawing.axes_or_new(ax)
    drawn = drawing.draw_cells(ax, floor, radio_map.cell, np.maximum(density, least), norm=LogNorm(), cmap="cividis")
    drawing.add_colour_bar(ax, drawn, "probability (1/m²)", extend="min")
    ax.plot(fix["x"], fix["y"], "o", color=SKY, markeredgecolor="black", label="fix")
    ax.add_patch(Circle((fix["x"], fix["y"]), fix["radius90"], fill=False, color=SKY, label="radius90"))
    if "x" in one.scans and not np.isnan(one.xy).any():
        ax.plot(*one.xy[0], "X", color=RED, markeredgecolor="white", markersize=9, label="truth")
    ax.legend(fontsize="small")
    ax.set_title(titled(floor, "Posterior"))
    return ax


def plot_track(
    radio_map: RadioMap | PathLike,
    fixes: Source,
    truth: Source | None = None,
    trajectory: object = None,
    ax: Axes | None = None,
    **reading: Any,
) -> Axes:
    """One walk's fixes with their radius90, against the true positions of the same rows. By default the longest.

    Args:
        radio_map: A map, or the path of its file.
        fixes: The table of `track` or `locate`, or its path.
        truth: The same scans with their true positions.
        trajectory: The walk's name.
        ax: The axes to draw on. By default, those of a new figure.
        **reading: The options of `read_survey`.

    >>> ax = gpfp.plot_track(radio_map, gpfp.track(radio_map, test), test)
    """
    radio_map = as_map(radio_map)
    Options.checked(reading)
    fixes = fixes if isinstance(fixes, pd.DataFrame) else read_points(fixes)
    fixes = fixes if "radius90" in fixes else fixes.assign(radius90=np.nan)
    rows = walk_rows(fixes, trajectory)
    walk = fixes.iloc[rows]
    if (placed := walk.dropna(subset="x")).empty:
        raise InputError("no scan of that walk has a fix")
    floor, ax = radio_map.floors[np.bincount(radio_map.floor_indices_of(placed)).argmax()], drawing.axes_or_new(ax)
    xy, radius = placed[["x", "y"]].to_numpy(float), placed["radius90"].fillna(0).to_numpy(float)
    drawing.draw_plan(ax, floor.plan)
    ax.scatter(floor.points[:, 0], floor.points[:, 1], s=2, color="#999999", linewidths=0, rasterized=True)
    every = len(xy) // MOST_DISCS + 1
    # One shape, since discs that overlap would add up to hide the plan.
    band = shapely.orient_polygons(shapely.union_all(shapely.buffer(shapely.points(xy[::every]), radius[::every])))
    if rings := [Path(ring.coords, closed=True) for ring in shapely.get_rings(shapely.get_parts(band))]:
        ax.add_patch(PathPatch(Path.make_compound_path(*rings), color=SKY, alpha=0.3, linewidth=0, label="radius90"))
    shown, title = [xy], f"Walk {plain(walk['trajectory'].iloc[0])}" if "trajectory" in walk else "Walk"
    if truth is not None:
        true = read_scans(truth, radio_map.conventions, **reading)
        if len(true) != len(fixes) or "x" not in true.scans:
            raise InputError("the truth must have a position for each row of the fixes")
        pairs = np.stack([walk[["x", "y"]].to_numpy(float), true.xy[rows]], axis=1)
        ax.add_collection(LineCollection(list(pairs), colors="#888888", linewidths=0.4))
        ax.plot(*pairs[:, 1].T, color="black", linewidth=1.2, label="truth")
        shown.append(pairs[:, 1])
        title += f"\nmean error {pd.Series(np.hypot(*(pairs[:, 0] - pairs[:, 1]).T)).mean():.2f} m"
    ax.plot(*xy.T, ".-", color=BLUE, linewidth=1, markersize=3, label="fixes")
    drawing.frame(ax, drawing.around(np.concatenate(shown), np.median(radius) + 2 * radio_map.cell))
    ax.legend(fontsize="small", loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    ax.set_title(titled(floor, title))
    return ax


def plot_errors(
    radio_map: RadioMap | PathLike,
    fixes: Source,
    truth: Source,
    floor: object = None,
    building: object = None,
    ax: Axes | None = None,
    **reading: Any,
) -> Axes:
    """The mean error at each true position on a floor, by default the one with most scans. Floors share a scale.

    Args:
        radio_map: A map, or the path of its file.
        fixes: The table of `locate` or `track`, or its path.
        truth: The same scans with their true positions.
        floor: The floor to draw. By default the one with most scans.
        building: And its building.
        ax: The axes to draw on. By default, those of a new figure.
        **reading: The options of `read_survey`.

    >>> ax = gpfp.plot_errors(radio_map, gpfp.locate(radio_map, test), test)
    """
    radio_map = as_map(radio_map)
    survey = read_survey(truth, radio_map.conventions, **reading)
    floor_indices = on_mapped_floors(radio_map, survey)
    busiest = radio_map.floors[np.bincount(floor_indices[floor_indices >= 0]).argmax()]
    chosen = busiest if floor is None and building is None else radio_map.floor(floor, building)
    table = survey.scans[["x", "y"]].assign(
        floor_index=floor_indices, error=fix_errors(as_read(fixes), survey)["error"]
    )
    table = table.groupby(["floor_index", "x", "y"], as_index=False).mean().dropna().sort_values("error")
    top, ax = table["error"].quantile(0.95) or 1.0, drawing.axes_or_new(ax)
    table = table[table["floor_index"] == radio_map.floors.index(chosen)]
    drawing.draw_plan(ax, chosen.plan)
    ax.scatter(chosen.points[:, 0], chosen.points[:, 1], s=3, color="#999999", linewidths=0, rasterized=True)
    size = float(np.clip(5000 / max(len(table), 1), 8, 40))
    dots = ax.scatter(table["x"], table["y"], size, table["error"], cmap="viridis", vmin=0, vmax=top, linewidths=0)
    drawing.add_colour_bar(ax, dots, "error (m)", extend="max")
    corners = np.reshape(drawing.floor_extent(chosen, radio_map.cell), (2, 2)).T
    drawing.frame(ax, drawing.around(np.vstack([corners, table[["x", "y"]]]), radio_map.cell))
    ax.set_title(plain(chosen.name) if chosen.label else "Errors")
    return ax
