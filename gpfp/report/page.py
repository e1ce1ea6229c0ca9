"""A comparison as one self-contained HTML page, and its figures as JSON."""

import json
from functools import partial
from operator import call
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import colormaps
from matplotlib.colors import to_hex
from plotly.offline import get_plotlyjs

from gpfp.analysis.comparison import Comparison
from gpfp.analysis.figures import figures
from gpfp.analysis.reliability import on_mapped_floors
from gpfp.core.errors import InputError
from gpfp.core.outputs import PathLike, whole_file
from gpfp.core.parallel import in_threads
from gpfp.plots.map_plots import QUANTITIES
from gpfp.report.atlas import atlas, observations
from gpfp.report.charts import OWED_TO, RULE_TITLES, charts
from gpfp.report.packing import packed, packed_json
from gpfp.report.whereabouts import error_places, walks

SCRIPTS = ("figures.js", "explorer.js", "errors.js", "walks.js", "controls.js")


def json_beside(path: PathLike) -> Path:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the name of the report must end in .html, and {path} does not")
    return Path(path).with_suffix(".json")


def write_report(comparison: Comparison, path: PathLike, title: str | None = None) -> dict[str, Any]:
    """Write the page, and the JSON beside it. Returns what the JSON holds.

    Args:
        comparison: What `compare` gave.
        path: The page's file, ending in .html.
        title: The survey's name, for the heading. By default that of its file.

    >>> gpfp.write_report(gpfp.compare(survey, test, "hgp"), "report.html")["recommended"]
    'hgp'
    """
    beside = json_beside(path)
    data, maps = in_threads(call, [partial(figures, comparison), partial(_atlas, comparison)])
    drawn = _drawn(comparison, maps, data)
    plotly = get_plotlyjs().encode()
    library, content = in_threads(call, [partial(packed, plotly, effort=1), partial(packed_json, drawn)])
    environment = Environment(loader=PackageLoader("gpfp.report"), autoescape=True, undefined=StrictUndefined)
    environment.filters["show"] = _shown
    page = environment.get_template("report.html").render(
        data,
        title=title or data["train"]["file"] or "a survey",
        kinds={name: each.model for name, each in comparison.maps.items()},
        at_points=comparison.levene_groups.at_points,
        rule_titles=RULE_TITLES,
        owed_titles=OWED_TO,
        drawn=drawn,
        library=library,
        content=content,
        scripts=SCRIPTS,
    )
    with whole_file(path) as page_scratch, whole_file(beside) as json_scratch:
        page_scratch.write_text(page, encoding="utf-8")
        json_scratch.write_text(json.dumps(data, indent=1, allow_nan=False), encoding="utf-8")
    return data


def _atlas(comparison: Comparison) -> dict[str, Any]:
    floor_indices = on_mapped_floors(next(iter(comparison.maps.values())), comparison.train)
    return atlas(comparison.maps, observations(comparison.train, comparison.levene_groups, floor_indices))


def _drawn(comparison: Comparison, maps: dict[str, Any], data: dict[str, Any]) -> dict[str, Any]:
    """What the page's scripts draw. `maps` is the atlas."""
    radio_map = comparison.maps[data["recommended"]]
    of_test = on_mapped_floors(radio_map, comparison.test)
    number = {ap["name"]: number for number, ap in enumerate(maps["aps"])}
    floors = radio_map.floor_indices_of(comparison.levene).tolist() if data["levene"] else []
    return {
        "recommended": data["recommended"],
        "charts": charts(comparison, data),
        "colours": {name: _colour_scale(name) for name in ("mean", "variance")},
        "atlas": maps,
        "levene": [
            row | {"number": number[row["ap"]], "on": on} for row, on in zip(data["levene"], floors, strict=True)
        ],
        "places": error_places(comparison, of_test, data["recommended"]),
        "walks": walks(comparison, of_test),
    }


def _colour_scale(quantity: str) -> list[tuple[float, str]]:
    return [(share, to_hex(colormaps[QUANTITIES[quantity][1]](share))) for share in np.linspace(0, 1, 17)]


def _shown(value: float | None, layout: str) -> str:
    return "–" if value is None else format(value, ".1e" if isinstance(value, float) and abs(value) > 1e7 else layout)
