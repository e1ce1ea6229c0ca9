"""A comparison as one self-contained HTML page, and its figures as JSON."""

import json
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpfp.analysis.comparison import Comparison
from gpfp.analysis.levene import grouped_readings
from gpfp.analysis.reliability import on_mapped_floors
from gpfp.analysis.verdict import figures
from gpfp.core.errors import InputError
from gpfp.core.outputs import PathLike, whole_file
from gpfp.plots import drawing
from gpfp.plots.fix_plots import plot_errors, plot_track
from gpfp.plots.score_plots import draw_boxes, plot_calibration, plot_error_cdf, plot_spread
from gpfp.report.atlas import atlas, data_url

RULE_TITLES = {"default": "As gpfp locate does", "paper": "By the DGP paper's rule"}
MOST_FLOORS, MOST_WALKS, BOX_PLOTS, LEVENE_ROWS = 15, 4, 3, 10


def json_beside(path: PathLike) -> Path:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the name of the report must end in .html, and {path} does not")
    return Path(path).with_suffix(".json")


def write_report(comparison: Comparison, path: PathLike, title: str = "survey") -> dict[str, Any]:
    """Write the page, and the JSON beside it. Returns what the JSON holds.

    Args:
        comparison: What `compare` gave.
        path: The page's file, ending in .html.
        title: The survey's name, for the heading.

    >>> gpfp.write_report(gpfp.compare(survey, test, "hgp"), "report.html")["recommended"]
    'hgp'
    """
    beside, data = json_beside(path), figures(comparison)
    environment = Environment(loader=PackageLoader("gpfp.report"), autoescape=True, undefined=StrictUndefined)
    environment.filters["show"] = _shown
    page = environment.get_template("report.html").render(
        data,
        title=title,
        kinds={name: radio_map.model for name, radio_map in comparison.maps.items()},
        pictures={name: data_url(drawing.png_bytes(figure)) for name, figure in _pictures(comparison, data).items()},
        atlas=atlas(comparison.maps, comparison.levene),
        rule_titles=RULE_TITLES,
        levene_rows=comparison.levene.sort_values("p_value").head(LEVENE_ROWS).to_dict("records"),
        most_floors=MOST_FLOORS,
    )
    with whole_file(path) as page_scratch, whole_file(beside) as json_scratch:
        page_scratch.write_text(page, encoding="utf-8")
        json_scratch.write_text(json.dumps(data, indent=1, allow_nan=False), encoding="utf-8")
    return data


def _shown(value: float | None, layout: str) -> str:
    return "–" if value is None else format(value, ".1e" if isinstance(value, float) and abs(value) > 1e6 else layout)


def _pictures(comparison: Comparison, data: dict[str, Any]) -> dict[str, Figure]:
    (errors, error_axes), (positions, position_axes), (readings, reading_axes) = (
        drawing.panels(1, 2) for _ in range(3)
    )
    for column, (rule, title) in enumerate(RULE_TITLES.items()):
        outcomes = comparison.outcomes[rule]
        plot_error_cdf({name: part.errors for name, part in outcomes.items()}, error_axes[0, column]).set_title(title)
        posteriors = {name: part.posteriors for name, part in outcomes.items() if part.posteriors is not None}
        plot_calibration(posteriors, position_axes[0, column]).set_title(title)
    plot_calibration(comparison.readings, reading_axes[0, 0]).set_title("Calibration of readings")
    plot_spread(comparison.readings, reading_axes[0, 1]).set_title("Predicted against observed spread")
    pictures = {"errors": errors, "positions": positions, "readings": readings}
    pictures["error_map"] = _error_map(comparison, data["recommended"])
    if len(comparison.levene):
        pictures["boxes"] = _boxes(comparison)
    if "track" in comparison.outcomes:
        pictures["tracks"] = _tracks(comparison, data["recommended"])
    return pictures


def _error_map(comparison: Comparison, model: str) -> Figure:
    radio_map, fixes = comparison.maps[model], comparison.outcomes["default"][model].fixes
    floor_indices = on_mapped_floors(radio_map, comparison.test)
    counts = np.bincount(floor_indices[floor_indices >= 0])
    floors = [
        radio_map.floors[floor_index]
        for floor_index in np.sort(np.argsort(-counts)[:MOST_FLOORS])
        if counts[floor_index]
    ]
    width = 4.6 if len(floors) > 1 else 7.0
    height = max(drawing.panel_height(floor, radio_map.cell, width - 0.8) for floor in floors)
    return _grid(
        floors, 3, width, height, lambda f, ax: plot_errors(radio_map, fixes, comparison.test, **f.label, ax=ax)
    )


def _tracks(comparison: Comparison, model: str) -> Figure:
    fixes = comparison.outcomes["track"][model].fixes
    walks = list(fixes.dropna(subset="x")["trajectory"].convert_dtypes().value_counts().index[:MOST_WALKS])
    return _grid(
        walks, 2, 5.6, 3.6, lambda walk, ax: plot_track(comparison.maps[model], fixes, comparison.test, walk, ax)
    )


def _boxes(comparison: Comparison) -> Figure:
    """Of the APs with most readings, not the most striking ones."""
    (readings, method), aps = grouped_readings(comparison.train), comparison.train.aps
    names = list(comparison.levene.nlargest(BOX_PLOTS, "readings")["ap"])
    return _grid(
        names, 3, 3.6, 3.8, lambda ap, ax: draw_boxes(ax, readings[readings["ap"] == aps.index(ap)], method, ap)
    )


def _grid(items: Sequence[Any], columns: int, width: float, height: float, draw: Callable[[Any, Axes], Any]) -> Figure:
    columns = min(columns, len(items))
    figure, axes = drawing.panels(math.ceil(len(items) / columns), columns, width, height)
    figure.set_layout_engine("constrained")
    for item, ax in zip(items, axes.flat, strict=False):
        draw(item, ax)
    for ax in axes.flat[len(items) :]:
        ax.set_axis_off()
    return figure
