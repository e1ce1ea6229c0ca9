"""The pictures of `gpfp plot`, each as a whole figure. They use the maps' grids, and so need no TensorFlow."""

from collections.abc import Mapping
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpfp.analysis.metrics import fix_errors
from gpfp.analysis.reliability import as_read, score_posteriors, score_readings
from gpfp.core.radio_map import RadioMap
from gpfp.core.survey import Survey
from gpfp.plots.drawing import panels, plain
from gpfp.plots.fix_plots import plot_errors, plot_posterior, plot_track
from gpfp.plots.map_plots import plot_maps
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
    if kind in ("posterior", "track", "errors"):
        figure, axes = panels(1, len(maps), 6.5, 5)
        for ax, (name, radio_map) in zip(axes[0], maps.items(), strict=True):
            _draw_on_floor(kind, radio_map, scans, picks, ax)
            ax.set_title(f"{plain(name)}: {ax.get_title()}")
        return figure
    figure, (row,) = panels(1, 2 if kind == "calibration" else 1, 5, 4.2)
    if kind == "levene":
        plot_levene(scans, picks.ap, row[0])
    elif kind == "cdf":
        errors = {name: fix_errors(as_read(locate(each, scans)), scans)["error"] for name, each in maps.items()}
        plot_error_cdf(errors, row[0])
    else:
        readings = {name: score_readings(each, scans, from_grid=True) for name, each in maps.items()}
        (plot_spread if kind == "spread" else plot_calibration)(readings, row[0]).set_title("Readings")
    if kind == "calibration":
        posteriors = {name: score_posteriors(Positioner(each), scans) for name, each in maps.items()}
        plot_calibration(posteriors, row[1]).set_title("Positions")
    return figure


def _draw_on_floor(kind: str, radio_map: RadioMap, scans: Survey, picks: Picks, ax: Axes) -> None:
    if kind == "posterior":
        plot_posterior(radio_map, scans, picks.scan, ax)
    elif kind == "track":
        truth = scans if "x" in scans.scans else None
        plot_track(radio_map, track(radio_map, scans, picks.live), truth, picks.trajectory, ax)
    else:
        plot_errors(radio_map, locate(radio_map, scans), scans, picks.floor, picks.building, ax)
