"""A GPflow mean function for a batch of APs, each with a row of coordinates (see Template)."""

import math
from collections.abc import Callable
from functools import cached_property

import gpflow
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp
from gpflow import functions
from gpflow.utilities import positive

from gpfp.core.errors import InputError
from gpfp.core.repeats import PointStatistics
from gpfp.models.graphs import row_by_row, spec, traced, with_derivatives
from gpfp.models.templates import Template, check_runs


class PathLoss(functions.MeanFunction):
    """The log-distance law of one transmitter, ``power - 10 exponent log10(distance)``, as a GPflow mean function.

    Fitting starts each AP at its loudest point, unless `position` is not trainable.

    Args:
        position: The transmitter's x and y, in metres.
        power: The level at a distance of 1 m, in dBm.
        exponent: How fast the level falls: 2 in free space, and more indoors.
        height: The transmitter's distance from the plane of the survey, in metres. It rounds the peak off.

    >>> model = gpfp.GP(mean_function=gpfp.PathLoss())
    """

    def __init__(
        self, position: tuple[float, float] = (0, 0), power: float = -35, exponent: float = 3, height: float = 3
    ) -> None:
        super().__init__()
        around, to_float = tfp.distributions.LogNormal, gpflow.utilities.to_default_float
        self.position, self.power = gpflow.Parameter(np.array(position, float)), gpflow.Parameter(power)
        self.exponent = gpflow.Parameter(
            exponent, transform=positive(), prior=around(to_float(math.log(exponent)), 0.5)
        )
        self.height = gpflow.Parameter(height, transform=positive(), prior=around(to_float(math.log(height)), 1.0))

    def __call__(self, X: tf.Tensor) -> tf.Tensor:
        squared = tf.reduce_sum(tf.square(X - self.position), axis=-1, keepdims=True) + tf.square(self.height)
        return self.power - 5 / math.log(10) * self.exponent * tf.math.log(squared)


class Mean(Template):
    def __init__(self, mean_function: functions.Function, prefix: str = "mean_function") -> None:
        if not isinstance(mean_function, functions.Function):
            raise InputError(f"the mean function must be one of GPflow's, such as Constant(), not {mean_function!r}")
        # GPflow's default slope is for one input, and positions have two.
        if type(mean_function) is functions.Linear and mean_function.A.shape == (1, 1):
            mean_function, slope = gpflow.utilities.deepcopy(mean_function), mean_function.A
            mean_function.A = gpflow.Parameter(np.repeat(slope, 2, 0), prior=slope.prior, trainable=slope.trainable)
        super().__init__(mean_function, prefix)
        self.is_constant = type(mean_function) is functions.Constant and self.sizes == [1] and self.bounds == [None]
        if not self.is_constant:
            check_runs("mean function", lambda: self.module(tf.eye(3, 2, dtype=tf.float64)), (3, 1))

    def start(self, floor: PointStatistics) -> np.ndarray:
        """[APs, columns] where the search for each AP's mean starts."""
        rows = np.tile(self.given, (floor.ap_count, 1))
        if isinstance(self.module, PathLoss) and self.module.position.trainable:
            heard, order = np.diff(floor.starts) > 0, np.lexsort([floor.mean, floor.ap])
            loudest = floor.points[floor.point[order[floor.starts[1:][heard] - 1]]]
            rows[np.ix_(heard, self.columns_of(self.module.position))] = loudest
        return rows

    def at(self, coordinates: np.ndarray, xy: np.ndarray) -> np.ndarray:
        """[B, Q] at places [Q, 2] or [B, Q, 2]; or [B, 1] if the mean is the same everywhere."""
        if self.is_constant:
            return self.to_values(coordinates)
        return self._at(coordinates, np.broadcast_to(xy, (len(coordinates), *xy.shape[-2:]))).numpy()

    def at_entries(self, coordinates: np.ndarray, floor: PointStatistics) -> np.ndarray:
        """[E] each AP's mean at the points where it was heard."""
        return np.broadcast_to(self.at(coordinates, floor.points), (floor.ap_count, len(floor.points)))[
            floor.ap, floor.point
        ]

    def differentiated(self, coordinates: np.ndarray, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean [B, N] at points [B, N, 2], and its derivatives [B, N, columns]."""
        if self.is_constant and not self.trainable.any():
            return self.at(coordinates, xy), np.zeros((*xy.shape[:2], 1))
        stacked = self._differentiated(coordinates, xy).numpy()
        return stacked[:, :, 0], stacked[:, :, 1:]

    def _call(self, scalars: list[tf.Tensor], points: tf.Tensor) -> tf.Tensor:
        return self.with_tensors(scalars)(tf.ensure_shape(points, [None, 2]))[:, 0]

    @cached_property
    def _at(self) -> Callable:
        def at(coordinates: tf.Tensor, xy: tf.Tensor) -> tf.Tensor:
            return row_by_row(lambda row, points: [self._call(self.scalars(row), points)], (coordinates, xy), 1)[0]

        return traced(at, spec(2), spec(3))

    @cached_property
    def _differentiated(self) -> Callable:
        def of_ap(row: tf.Tensor, points: tf.Tensor) -> list[tf.Tensor]:
            return [tf.stack(with_derivatives(lambda scalars: self._call(scalars, points), self.scalars(row)), 1)]

        return traced(lambda coordinates, xy: row_by_row(of_ap, (coordinates, xy), 2)[0], spec(2), spec(3))


def fixed_constant() -> functions.Constant:
    """A mean that the model sets itself."""
    mean_function = functions.Constant(0.0)
    gpflow.set_trainable(mean_function, False)
    return mean_function
