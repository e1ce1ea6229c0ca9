"""The log-distance law as a mean function, and the search that fits it to all APs of a floor at once."""

import math
from typing import Any

import gpflow
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp
from gpflow.utilities import positive, to_default_float
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from gpfp.core.geometry import centres_of, diameter, without_strays
from gpfp.core.repeats import PointStatistics, distinct_rows
from gpfp.core.tuning import ModelTuning

KNEE_DB = 3.0
"""The law bends into the noise floor over about this many dB."""
POSITIONS, SILENT_POINTS = 400, 400


class PathLoss(gpflow.functions.MeanFunction):
    """The log-distance law of one transmitter, as a GPflow mean function::

        level = power - 10 * exponent * log10(distance), or the noise floor if that is higher

    A search over the floor gives each AP its starting values, for the parameters that are trainable.

    Args:
        position: The transmitter's x and y, in metres.
        power: The level at a distance of 1 m, in dBm.
        exponent: How fast the level falls: 2 in free space, and more indoors.
        height: The transmitter's distance from the plane of the survey, in metres. It rounds the peak off.
        noise_floor: The level far away, in dBm. It is not trainable.

    >>> model = gpfp.GP(mean_function=gpfp.PathLoss())
    """

    def __init__(
        self,
        position: tuple[float, float] = (0, 0),
        power: float = -35,
        exponent: float = ModelTuning.exponent,
        height: float = ModelTuning.height,
        noise_floor: float = -100,
    ) -> None:
        super().__init__()

        def near(value: float, log_sd: float) -> gpflow.Parameter:
            prior = tfp.distributions.LogNormal(to_default_float(math.log(value)), log_sd)
            return gpflow.Parameter(value, transform=positive(), prior=prior)

        self.position, self.power = gpflow.Parameter(np.array(position, float)), gpflow.Parameter(power)
        self.exponent, self.height = near(exponent, 0.5), near(height, 1.0)
        self.noise_floor = gpflow.Parameter(noise_floor, trainable=False)

    def __call__(self, X: tf.Tensor) -> tf.Tensor:
        x, y = tf.unstack(X - self.position, 2, axis=-1)
        return level(x, y, self.power, self.exponent, self.height, self.noise_floor, tf.experimental.numpy)[..., None]


def level(x: Any, y: Any, power: Any, exponent: Any, height: Any, noise_floor: Any, maths: Any = np) -> Any:
    """The law at x and y from the transmitter, in NumPy or in TensorFlow's."""
    above = (power - noise_floor) - 5 * exponent * maths.log10(x * x + y * y + height * height)
    return noise_floor + (above + maths.sqrt(above * above + KNEE_DB**2)) / 2


def search(floor: PointStatistics, noise_floor: float, tuning: ModelTuning) -> dict[str, np.ndarray]:
    """PathLoss's parameters for each AP. Given a position and a range, the level is linear in the exponent, so a
    lattice of positions and ranges costs a few matrix products for all APs, and has no local optimum to fall into."""
    inner = without_strays(floor.points)
    margin = (diameter(inner) or tuning.height) / 5
    low, high = inner.min(axis=0) - margin, inner.max(axis=0) + margin
    pitch = np.sqrt(np.prod(high - low) / POSITIONS)
    axes = (np.arange(first, last, pitch) for first, last in zip(low, high, strict=True))
    positions, height = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2), max(tuning.height, pitch / 2)
    # On a dense floor, points far nearer to each other than the positions are count together, at their centre.
    square = distinct_rows(np.round(floor.points / (pitch / 4)))[1]
    loss = 5 * np.log10(cdist(centres_of(floor.points, square), positions, "sqeuclidean") + height**2).astype(
        np.float32
    )
    heard, level = (
        sparse.csr_array((values.astype(np.float32), (floor.ap, square[floor.point])), (floor.ap_count, len(loss)))
        for values in (np.ones(len(floor.ap)), floor.mean - noise_floor)
    )
    some, silent = _silence(floor, tuning.silence_weight)
    counts = np.maximum(np.diff(floor.starts), 1)
    precision = (np.minimum(1, (tuning.independent_points / counts) ** 0.7) / tuning.shadowing**2).astype(np.float32)[
        :, None
    ]
    best, found, aps = np.full(floor.ap_count, -np.inf), np.zeros((3, floor.ap_count)), np.arange(floor.ap_count)
    for reach in 10 * np.log10(height * 2.0 ** np.arange(1.5, 9, 0.75)):
        above = np.float32(reach) - loss
        shape = (above + np.sqrt(above**2 + np.float32(KNEE_DB / tuning.exponent) ** 2)) / 2
        # Bayesian linear regression of the level on the shape, with a Normal prior on the exponent.
        curvature = (heard @ shape**2 + silent @ shape[square[some]] ** 2) * precision + tuning.exponent_sd**-2
        exponent = ((level @ shape) * precision + tuning.exponent / tuning.exponent_sd**2) / curvature
        evidence = np.maximum(exponent, 0) ** 2 * curvature - np.log(curvature)
        at = evidence.argmax(axis=1)
        better = evidence[aps, at] > best
        best[better] = evidence[aps, at][better]
        found[:, better] = np.array([at, exponent[aps, at], 0 * at + reach])[:, better]
    exponent = np.maximum(found[1], 0.01)
    constants = {"height": np.full(floor.ap_count, height), "noise_floor": np.full(floor.ap_count, noise_floor)}
    power = noise_floor + exponent * found[2]
    return {"position": positions[found[0].astype(int)], "exponent": exponent, "power": power, **constants}


def _silence(floor: PointStatistics, weight: float) -> tuple[np.ndarray, np.ndarray]:
    """Some points from all over the floor, and each AP's weight [APs, those points] of silence at them.

    Phones miss even loud APs now and then, so a point is silent only if its neighbours are too.
    """
    tree, every = KDTree(floor.points), -(-len(floor.points) // SILENT_POINTS)
    some = tree.indices[::every]
    near = tree.query(floor.points[some], range(1, min(8, len(floor.points)) + 1))[1]
    heard = floor.table(np.ones(len(floor.ap), bool)).toarray()
    silent = ~heard[:, near].any(axis=2) * np.float32(weight * every)
    return some, silent if floor.exposure is None else silent * floor.exposure[:, some]
