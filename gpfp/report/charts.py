"""The report's fixed charts, as Plotly's traces and layouts."""

import html
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gpfp.analysis.comparison import Comparison
from gpfp.analysis.levene_groups import groups_by_spread
from gpfp.analysis.reliability import CLAIMS, coverage
from gpfp.analysis.scoring import RULES
from gpfp.analysis.selection import floor_names
from gpfp.plots.drawing import BLUE, GREY, SKY, line_style
from gpfp.readers.names import shorten
from gpfp.report.packing import numbers

Chart = dict[str, Any]
RULE_TITLES = {"default": "As gpfp locate does", "paper": "By the DGP paper's rule"}
OWED_TO = {"varying_noise": "varying noise", "hidden_layer": "hidden layer", "rest": "the rest"}
DASHES = {"-": "solid", "--": "dash", ":": "dot", "-.": "dashdot"}
BOX_PLOTS = 3


def charts(comparison: Comparison, data: dict[str, Any]) -> dict[str, Chart]:
    """By the id of each one's figure. `data` is from `figures`."""
    drawn = {"calibration": _calibration(comparison.readings, "Calibration of readings")}
    drawn["spread"] = _spread(data["readings"])
    for rule in RULES:
        outcomes = comparison.outcomes[rule]
        drawn[f"errors-{rule}"] = _errors({name: part.errors for name, part in outcomes.items()}, RULE_TITLES[rule])
        posteriors = {name: part.posteriors for name, part in outcomes.items() if part.posteriors is not None}
        drawn[f"posteriors-{rule}"] = _calibration(posteriors, RULE_TITLES[rule])
    if "owed" in data["findings"]:
        drawn["owed"] = _owed(data["uncertainty"])
    boxes = _boxes(comparison) if data["levene"] else []
    return drawn | {f"boxes-{number}": chart for number, chart in enumerate(boxes)}


def _text(name: str) -> str:
    """Plotly reads tags in a label, and users' names are not to be read."""
    return html.escape(shorten(name), quote=False)


def _chart(traces: list[Any], title: str, x: dict[str, Any], y: dict[str, Any], **more: Any) -> Chart:
    x, y = (axis | {"title": {"text": axis.get("title", "")}} for axis in (x, y))
    return {"data": traces, "layout": {"title": {"text": title}, "xaxis": x, "yaxis": y, **more}}


def _line(name: str, number: int, x: Any, y: Any, mode: str = "lines") -> dict[str, Any]:
    style = line_style(name, number)
    line = {"color": style["color"], "dash": DASHES[style["linestyle"]]}
    return {"name": _text(name), "x": numbers(x, 3), "y": numbers(y, 3), "mode": mode, "line": line}


def _diagonal(end: float) -> list[dict[str, Any]]:
    return [{"type": "line", "x0": 0, "y0": 0, "x1": end, "y1": end, "line": {"width": 1}, "layer": "below"}]


def _errors(errors: Mapping[str, pd.Series], title: str) -> Chart:
    shares = np.linspace(0, 1, 201)
    traces = [_line(name, n, values.quantile(shares), shares) for n, (name, values) in enumerate(errors.items())]
    end = 1.2 * np.nanmax([0, *(values.quantile(0.95) for values in errors.values())]) or 1
    y = {"title": "scans with less error", "range": [0, 1], "tickformat": ".0%"}
    return _chart(traces, title, {"title": "error (m)", "range": [0, end]}, y, hovermode="y")


def _calibration(scores: Mapping[str, pd.DataFrame], title: str) -> Chart:
    traces = [_line(name, number, CLAIMS, coverage(table)) for number, (name, table) in enumerate(scores.items())]
    x, y = ({"title": text, "range": [0, 1], "tickformat": ".0%"} for text in ("claimed probability", "fell inside"))
    return _chart(traces, title, x, y, shapes=_diagonal(1), hovermode="x")


def _spread(readings: Mapping[str, Any]) -> Chart:
    bins = {
        name: pd.DataFrame(of["spread"], columns=["predicted", "observed"], dtype=float)
        for name, of in readings.items()
    }
    traces = [
        _line(name, n, t["predicted"], t["observed"], "lines+markers") for n, (name, t) in enumerate(bins.items())
    ]
    end = 1.05 * max(table.to_numpy().max(initial=1) for table in bins.values())
    x, y = ({"title": text, "range": [0, end]} for text in ("predicted spread (dB)", "observed RMS error (dB)"))
    return _chart(traces, "Predicted against observed spread", x, y, shapes=_diagonal(end))


def _owed(uncertainty: dict[str, Any]) -> Chart:
    parts = {"in all": uncertainty["gain"]} | {OWED_TO[part]: gain for part, gain in uncertainty["owed_to"].items()}
    mean, low, high = (np.array([gain[key] for gain in parts.values()], float) for key in ("mean", "low", "high"))
    bars = {
        "type": "bar",
        "orientation": "h",
        "y": list(parts),
        "x": numbers(mean, 4),
        "marker": {"color": [BLUE, SKY, SKY, SKY]},
        "error_x": {"array": numbers(high - mean, 4), "arrayminus": numbers(mean - low, 4), "color": "black"},
    }
    x = {"title": "nats a reading, with 95% intervals", "zeroline": True, "zerolinecolor": GREY}
    return _chart([bars], "The deep GP's gain over the GP", x, {"autorange": "reversed"}, showlegend=False, height=250)


def _boxes(comparison: Comparison) -> list[Chart]:
    """Of the APs with most readings, not the most striking ones."""
    (values, at_points), floors, drawn = comparison.levene_groups, floor_names(comparison.train), []
    for floor_index, ap in values.groupby(["floor_index", "ap"]).size().nlargest(BOX_PLOTS).index:
        groups = groups_by_spread(values[(values["floor_index"] == floor_index) & (values["ap"] == ap)])
        style = {"type": "box", "line": {"color": BLUE, "width": 1}, "marker": {"size": 3}}
        traces = [
            style | {"name": f"{g['x'].mean():.1f}, {g['y'].mean():.1f}", "y": numbers(g["value"])} for g in groups
        ]
        title = ", ".join(map(_text, filter(None, [comparison.train.aps[ap], floors[floor_index]])))
        x = {"title": "place: x, y (m)", "type": "category", "tickangle": -90}
        drawn.append(
            _chart(traces, title, x, {"title": "RSS (dBm)" if at_points else "residual (dB)"}, showlegend=False)
        )
    return drawn
