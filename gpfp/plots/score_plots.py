"""Pictures of scores: error CDFs, calibration curves, predicted against observed spread, and Levene's box plots."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gpfp.analysis.levene_groups import grouped_readings, groups_by_spread
from gpfp.analysis.reliability import coverage, spread_table
from gpfp.analysis.selection import floor_names, on_floor
from gpfp.core.errors import InputError
from gpfp.plots.drawing import SKY, axes_or_new, line_style, plain
from gpfp.positioning.heard import Matcher
from gpfp.readers import Source, read_survey


def plot_error_cdf(errors: Mapping[str, pd.Series | np.ndarray], ax: Axes | None = None) -> Axes:
    """A curve for each method's errors in metres. Scans without a fix are left out.

    Args:
        errors: Each method's errors, under its name.
        ax: The axes to draw on. By default, those of a new figure.

    >>> ax = gpfp.plot_error_cdf({"kNN": [1.2, 3.0, 2.4]})
    """
    ax, shares, ends = axes_or_new(ax), np.linspace(0, 1, 501), [0.0]
    for number, (name, values) in enumerate(errors.items()):
        if len(known := pd.Series(values).dropna()):
            style = line_style(name, number)
            style["label"] += f" (mean {known.mean():.2f} m)"
            ax.plot(np.quantile(known, shares), shares, **style)
            ends.append(known.quantile(0.95))
    ax.set(xlim=(0, 1.2 * max(ends) or 1), ylim=(0, 1), xlabel="error (m)", ylabel="share of scans with less error")
    return _finished(ax, "lower right")


def plot_calibration(scores: Mapping[str, pd.DataFrame], ax: Axes | None = None) -> Axes:
    """Claimed against observed coverage, from `score_readings` or `score_posteriors`. Below the line is too sure.

    Args:
        scores: Each map's scores, under its name.
        ax: The axes to draw on. By default, those of a new figure.

    >>> ax = gpfp.plot_calibration({"hgp": gpfp.score_readings(radio_map, test)})
    """
    ax = axes_or_new(ax)
    ax.axline((0, 0), slope=1, color="black", linewidth=0.6)
    for number, (name, table) in enumerate(scores.items()):
        ax.plot(coverage(table), **line_style(name, number))
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="claimed probability", ylabel="share that fell inside", aspect="equal")
    return _finished(ax, "best")


def plot_spread(readings: Mapping[str, pd.DataFrame], ax: Axes | None = None) -> Axes:
    """Readings from `score_readings`, binned by predicted spread. A telling variance follows the diagonal.

    Args:
        readings: Each map's scores, under its name.
        ax: The axes to draw on. By default, those of a new figure.

    >>> ax = gpfp.plot_spread({"hgp": gpfp.score_readings(radio_map, test)})
    """
    ax, ends = axes_or_new(ax), [1.0]
    ax.axline((0, 0), slope=1, color="black", linewidth=0.6)
    for number, (name, table) in enumerate(readings.items()):
        bins = spread_table(table)
        ax.plot(bins["predicted"], bins["observed"], marker="o", markersize=4, **line_style(name, number))
        predicted, observed = bins.to_numpy().max(axis=0, initial=0)
        ends.append(max(observed, min(predicted, 2 * observed)))  # a wild prediction may run off the edge
    limits = (0, 1.05 * max(ends))
    ax.set(xlim=limits, ylim=limits, aspect="equal")
    ax.set(xlabel="predicted standard deviation (dB)", ylabel="observed RMS error (dB)")
    return _finished(ax, "best")


def plot_levene(
    survey: Source,
    ap: str | None = None,
    ax: Axes | None = None,
    floor: object = None,
    building: object = None,
    **reading: Any,
) -> Axes:
    """The DGP paper's figure 1: an AP's readings at nine places, one from each ninth by spread.

    Args:
        survey: A path, a DataFrame or a Survey.
        ap: The AP's name. By default the one with most readings.
        ax: The axes to draw on. By default, those of a new figure.
        floor: The floor to draw. By default where the AP has most readings.
        building: And its building.
        **reading: The options of `read_survey`.

    >>> ax = gpfp.plot_levene(survey)
    """
    survey = on_floor(read_survey(survey, **reading), floor, building)
    number = None if ap is None else Matcher(survey.aps).columns((ap,))[0]
    if number is not None and number < 0:
        raise InputError(f"the survey has no AP named {ap}")
    readings, at_points = grouped_readings(survey)
    readings = readings if number is None else readings[readings["ap"] == number]
    if readings.empty:
        raise InputError(f"{'no AP has' if ap is None else f'the AP {ap} does not have'} enough readings for box plots")
    floor_index, number = readings.groupby(["floor_index", "ap"]).size().idxmax()
    shown = groups_by_spread(readings[(readings["floor_index"] == floor_index) & (readings["ap"] == number)])
    ax, title = axes_or_new(ax), ", ".join(filter(None, [survey.aps[number], floor_names(survey)[floor_index]]))
    ax.boxplot(
        [group["value"] for group in shown],
        tick_labels=[f"{group['x'].mean():.1f}, {group['y'].mean():.1f}" for group in shown],
        patch_artist=True,
        boxprops={"facecolor": SKY},
        medianprops={"color": "black"},
        flierprops={"markersize": 2},
    )
    ax.tick_params("x", labelsize="x-small", labelrotation=90)
    ax.set(title=plain(title), xlabel="place: x, y (m)", ylabel="RSS (dBm)" if at_points else "residual (dB)")
    return ax


def _finished(ax: Axes, corner: Literal["best", "lower right"]) -> Axes:
    ax.grid(alpha=0.3)
    ax.legend(fontsize="small", loc=corner)
    return ax
