"""The pictures of `gpfp plot`, each as a whole figure. They use the maps' grids, and so need no TensorFlow."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpfp.analysis.metrics import fix_errors
from gpfp.analysis.reliability import as_read, score_posteriors, score_readings
from gpfp.analysis.selection import on_floor, walk_rows
from gpfp.core.errors import InputError
from gpfp.core.radio_map import RadioMap
from gpfp.core.survey import Survey
from gpfp.plots.drawing import panels, plain
from gpfp.plots.fix_plots import plot_errors, plot_posterior, plot_track
from gpfp.plots.map_plots import choose_ap, plot_maps
from gpfp.plots.score_plots import plot_calibration, plot_error_cdf, plot_levene, plot_spread
from gpfp.positioning.positioner import Positioner, locate
from gpfp.tracking.walks import track


class Picks(NamedTuple):
    ap: str | None
    floor: str | None
    building: str | None
    scan: int
    trajectory: str | None
    live: bool


def figure_of(kind: str, maps: Mapping[str, RadioMap], scans: Survey | None, picks: Picks) -> Figure:
    if scans is None:
        return plot_maps(
            maps, picks.ap, ("mean", "variance") if kind == "maps" else (kind,), picks.floor, picks.building
        )
    if kind not in ("posterior", "track"):
        scans = on_floor(scans, picks.floor, picks.building)
        scans = scans if picks.trajectory is None else scans.take(walk_rows(scans.scans, picks.trajectory))
    if kind in ("posterior", "track", "errors"):
        figure, axes = panels(1, len(maps), 6.5, 5)
        for ax, (name, radio_map) in zip(axes[0], maps.items(), strict=True):
            _draw_on_floor(kind, radio_map, scans, picks, ax)
            ax.set_title(f"{plain(name)}: {ax.get_title()}")
        return figure
    of_positions = kind == "calibration" and picks.ap is None  # a position is no one AP's
    figure, (row,) = panels(1, 1 + of_positions, 5, 4.2)
    if kind == "levene":
        plot_levene(scans, picks.ap, row[0])
    elif kind == "cdf":
        errors = {name: fix_errors(as_read(locate(each, scans)), scans)["error"] for name, each in maps.items()}
        plot_error_cdf(errors, row[0])
    else:
        readings = {name: _readings(each, scans, picks.ap) for name, each in maps.items()}
        draw = plot_spread if kind == "spread" else plot_calibration
        draw(readings, row[0]).set_title("Readings" if picks.ap is None else f"Readings of {plain(picks.ap)}")
    if of_positions:
        posteriors = {name: score_posteriors(Positioner(each), scans) for name, each in maps.items()}
        plot_calibration(posteriors, row[1]).set_title("Positions")
    return figure


def _readings(radio_map: RadioMap, scans: Survey, ap: str | None) -> pd.DataFrame:
    table = score_readings(radio_map, scans, from_grid=True)
    table = table if ap is None else table[table["ap"] == choose_ap(radio_map, ap)[0]]
    if table.empty:
        raise InputError(f"the scans have no reading{'' if ap is None else f' of {ap}'} that the map can predict")
    return table


def _draw_on_floor(kind: str, radio_map: RadioMap, scans: Survey, picks: Picks, ax: Axes) -> None:
    if kind == "posterior":
        plot_posterior(radio_map, scans, picks.scan, ax)
    elif kind == "track":
        truth = scans if "x" in scans.scans else None
        plot_track(radio_map, track(radio_map, scans, picks.live), truth, picks.trajectory, ax)
    else:
        plot_errors(radio_map, locate(radio_map, scans), scans, ax=ax)
