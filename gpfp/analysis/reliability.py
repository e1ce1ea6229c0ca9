"""Do a map's probabilities hold? Calibration of readings and of positions, and predicted against observed spread."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from gpfp.analysis.metrics import reading_scores
from gpfp.core.errors import InputError
from gpfp.core.outputs import PathLike
from gpfp.core.parallel import in_threads
from gpfp.core.radio_map import RadioMap, as_map
from gpfp.core.survey import Survey
from gpfp.mapping.prediction import on_grid
from gpfp.positioning.positioner import Positioner
from gpfp.readers import Source, read_survey

CLAIMS = np.linspace(0, 1, 21).round(2)
MOST_POSTERIORS = 1500
TIE = 5e-7
"""Distances that differ by fewer metres are equal."""
SPREAD_BINS, READINGS_A_BIN = 12, 30


def as_read(fixes: Source) -> Source:
    """Our own table of fixes, in a form that the metrics take as it is instead of reading it like a user's file."""
    if not isinstance(fixes, pd.DataFrame):
        return fixes
    return Survey(fixes.reset_index(drop=True), sparse.csr_array((len(fixes), 0)), ())


def on_mapped_floors(radio_map: RadioMap, scans: Survey) -> np.ndarray:
    """Each scan's floor index in the map, or -1 if the map lacks its floor."""
    floor_index, labels = scans.floors()
    numbers = np.full(len(labels), -1)
    for row in range(len(labels)):
        try:
            numbers[row] = radio_map.floor_indices_of(labels.iloc[[row]])[0]
        except InputError:
            if row == len(labels) - 1 and (numbers < 0).all():
                raise
    return numbers[floor_index]


def score_readings(
    radio_map: RadioMap | PathLike, scans: Source, from_grid: bool = False, **reading: Any
) -> pd.DataFrame:
    """Score a map's mean and variance on labelled scans, with a row for each reading that it can predict.

    The columns are the `scan`'s number, `ap`, `rss`, the predicted `mean` and `variance`, the standard score `z`,
    `log_density`, and `claim`: the probability of the narrowest central interval that holds the reading.

    Args:
        radio_map: A map, or the path of its file.
        scans: A path, a DataFrame or a Survey, with true positions.
        from_grid: Interpolate between cells, which needs no TensorFlow.
        **reading: The options of `read_survey`.

    >>> share_inside = (gpfp.score_readings(radio_map, test)["claim"] < 0.9).mean()
    """
    radio_map = as_map(radio_map)
    scans = read_survey(scans, radio_map.conventions, **reading)
    rows = np.flatnonzero(on_mapped_floors(radio_map, scans) >= 0)
    table = reading_scores(on_grid(radio_map) if from_grid else radio_map, scans.take(rows))
    return with_variance(table.assign(scan=rows[table["scan"]]), table["variance"])


def with_variance(readings: pd.DataFrame, variance: pd.Series | float) -> pd.DataFrame:
    """Scored readings, scored again under another variance."""
    z = (readings["rss"] - readings["mean"]) / np.sqrt(variance)
    density = -(z**2 + np.log(2 * np.pi * variance)) / 2
    return readings.assign(variance=variance, z=z, log_density=density, claim=special.erf(z.abs() / np.sqrt(2)))


def score_posteriors(
    positioner: Positioner | RadioMap | PathLike, scans: Source, seed: int = 0, **reading: Any
) -> pd.DataFrame:
    """Score the posteriors of up to 1,500 labelled scans.

    The columns are the `scan`'s number; `claim`, the posterior's mass that is nearer to the fix than the truth is;
    and `log_density`, per m² at the true position.

    Args:
        positioner: A Positioner, or a map for the default one.
        scans: A path, a DataFrame or a Survey, with true positions.
        seed: Decides which scans are scored.
        **reading: The options of `read_survey`.

    >>> list(gpfp.score_posteriors(radio_map, test))
    ['scan', 'claim', 'log_density']
    """
    positioner = positioner if isinstance(positioner, Positioner) else Positioner(positioner)
    return posterior_scores(
        positioner, read_survey(scans, positioner.map.conventions, **reading), seed, MOST_POSTERIORS
    )


def posterior_scores(
    positioner: Positioner, scans: Survey, seed: int, most: int, fixes: pd.DataFrame | None = None
) -> pd.DataFrame:
    """As `score_posteriors`. `fixes` are the positioner's for these scans, if they are at hand."""
    radio_map, random = positioner.map, np.random.default_rng(seed)
    floor_index = on_mapped_floors(radio_map, scans)
    rows = np.sort(random.permutation(np.flatnonzero(floor_index >= 0))[:most])
    heard, floor_index, luck = positioner.read(scans.take(rows))[1], floor_index[rows], random.random(len(rows))
    found = positioner.fixes(heard).xy if fixes is None else fixes[["x", "y"]].to_numpy(float)[rows]
    cells, starts = radio_map.all_cells()[0], radio_map.cell_starts
    true_cell = np.zeros(len(rows), int)
    for number in np.unique(floor_index):
        here = floor_index == number
        true_cell[here] = starts[number] + KDTree(radio_map.floors[number].cells).query(scans.xy[rows[here]])[1]

    def score(chunk: np.ndarray) -> np.ndarray:
        weights = positioner.on_cells(positioner.log_posterior(heard.take(chunk)), len(chunk))
        distance = cdist(found[chunk], cells)
        to_truth = distance[np.arange(len(chunk)), true_cell[chunk], None]
        # Cells at just the truth's distance count by a random share, or a coarse grid would bend the curve.
        below, up_to = (np.einsum("sc,sc->s", weights, distance < to_truth + tie) for tie in (-TIE, TIE))
        nearer = below + luck[chunk] * (up_to - below)
        density = (weights[np.arange(len(chunk)), true_cell[chunk]] + 1e-300) / radio_map.cell**2
        return np.column_stack([nearer, np.log(density)])

    scores, chunks = np.full((len(rows), 2), np.nan), positioner.chunks(heard)
    for chunk, part in zip(chunks, in_threads(score, chunks), strict=True):
        scores[chunk] = part
    table = pd.DataFrame({"scan": rows, "claim": scores[:, 0], "log_density": scores[:, 1]})
    return table[~np.isnan(found[:, 0])].dropna()


def coverage(scores: pd.DataFrame) -> pd.Series:
    """For each claimed probability of CLAIMS, the share of readings or positions that fell inside."""
    inside = np.searchsorted(np.sort(scores["claim"]), CLAIMS) / max(len(scores), 1)
    return pd.Series(np.append(inside[:-1], 1.0), CLAIMS)


def spread_table(readings: pd.DataFrame) -> pd.DataFrame:
    """`predicted` standard deviation and `observed` root mean square error in dB, in bins of the prediction."""
    count = np.clip(len(readings) // READINGS_A_BIN, 1, SPREAD_BINS)
    # Equal predictions share a rank, so a flat variance gives one point.
    bins = np.ceil(readings["variance"].round(3).rank(pct=True) * count)
    squares = pd.DataFrame({"predicted": readings["variance"], "observed": (readings["rss"] - readings["mean"]) ** 2})
    return (squares.groupby(bins).mean() ** 0.5).reset_index(drop=True)
