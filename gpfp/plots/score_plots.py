"""Pictures of scores: error CDFs, calibration curves, predicted against observed spread, and Levene's box plots."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gpfp.analysis.levene import AT_POINTS, grouped_readings
from gpfp.analysis.reliability import coverage, spread_table
from gpfp.core.errors import InputError
from gpfp.plots.drawing import SKY, axes_or_new, line_style, plain
from gpfp.positioning.heard import Matcher
from gpfp.readers import Source, read_survey

BOXES = 9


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


def plot_levene(survey: Source, ap: str | None = None, ax: Axes | None = None, **reading: Any) -> Axes:
    """The DGP paper's figure 1: an AP's readings at nine places, one from each ninth by spread.

    Args:
        survey: A path, a DataFrame or a Survey.
        ap: The AP's name. By default the one with most readings.
        ax: The axes to draw on. By default, those of a new figure.
        **reading: The options of `read_survey`.

    >>> ax = gpfp.plot_levene(survey)
    """
    survey = read_survey(survey, **reading)
    number = None if ap is None else Matcher(survey.aps).columns((ap,))[0]
    if number is not None and number < 0:
        raise InputError(f"the survey has no AP named {ap}")
    readings, method = grouped_readings(survey)
    readings = readings if number is None else readings[readings["ap"] == number]
    if readings.empty:
        raise InputError(f"{'no AP has' if ap is None else f'the AP {ap} does not have'} enough readings for box plots")
    number = readings["ap"].mode()[0]
    return draw_boxes(axes_or_new(ax), readings[readings["ap"] == number], method, survey.aps[number])


def draw_boxes(ax: Axes, readings: pd.DataFrame, method: str, ap: str) -> Axes:
    """From one AP's rows of `grouped_readings`."""
    groups = readings.groupby("group")
    order = groups["value"].std().sort_values().index
    shown = [groups.get_group(order[n]) for n in np.unique((np.arange(BOXES) + 0.5) * len(order) // BOXES).astype(int)]
    ax.boxplot(
        [group["value"] for group in shown],
        tick_labels=[f"{group['x'].mean():.1f}, {group['y'].mean():.1f}" for group in shown],
        patch_artist=True,
        boxprops={"facecolor": SKY},
        medianprops={"color": "black"},
        flierprops={"markersize": 2},
    )
    ax.tick_params("x", labelsize=7, labelrotation=90)
    ax.set(title=plain(ap), xlabel="place: x, y (m)", ylabel="RSS (dBm)" if method == AT_POINTS else "residual (dB)")
    return ax


def _finished(ax: Axes, corner: Literal["best", "lower right"]) -> Axes:
    ax.grid(alpha=0.3)
    ax.legend(fontsize="small", loc=corner)
    return ax
