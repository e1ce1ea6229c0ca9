"""A GPflow mean function for a batch of APs, each with a row of coordinates (see Template)."""

from collections.abc import Callable
from functools import cached_property

import gpflow
import numpy as np
import tensorflow as tf
from gpflow import functions

from gpfp.core.errors import InputError
from gpfp.core.repeats import PointStatistics
from gpfp.models import path_loss
from gpfp.models.base import Context
from gpfp.models.graphs import RUNS, row_by_row, run_by_run, spec, traced, with_derivatives
from gpfp.models.templates import Template, check_runs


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

    def start(self, floor: PointStatistics, context: Context, everything: bool = False) -> np.ndarray:
        """[APs, columns] where each AP's mean starts. With `everything`, fixed parameters are set too."""
        values = self.to_values(np.tile(self.given, (floor.ap_count, 1)))
        if isinstance(self.module, path_loss.PathLoss):
            noise_floor = context.weak if everything else float(self.module.noise_floor.numpy())
            for name, found in path_loss.search(floor, noise_floor, context.tuning.model).items():
                if (parameter := getattr(self.module, name)).trainable or everything:
                    values[:, self.columns_of(parameter)] = found.reshape(floor.ap_count, -1)
        return self.to_coordinates(values)

    def at(self, coordinates: np.ndarray, xy: np.ndarray) -> np.ndarray:
        """[B, Q] at places [Q, 2] or [B, Q, 2]; or [B, 1] if the mean is the same everywhere."""
        if self.is_constant:
            return self.to_values(coordinates)
        if type(self.module) is path_loss.PathLoss:
            return self._path_loss(coordinates, np.arange(len(coordinates))[:, None], xy, np.float32)
        return self._at(coordinates, np.broadcast_to(xy, (len(coordinates), *xy.shape[-2:]))).numpy()

    def at_entries(self, coordinates: np.ndarray, floor: PointStatistics) -> np.ndarray:
        """[E] each AP's mean at the points where it was heard."""
        if type(self.module) is path_loss.PathLoss:
            return self._path_loss(coordinates, floor.ap, floor.points[floor.point], np.float64)
        at_points = np.broadcast_to(self.at(coordinates, floor.points), (floor.ap_count, len(floor.points)))
        return at_points[floor.ap, floor.point]

    def _path_loss(self, coordinates: np.ndarray, rows: np.ndarray, xy: np.ndarray, dtype: type) -> np.ndarray:
        """The default model's mean, for all APs in each operation."""
        values, law = self.to_values(coordinates), self.module
        offsets = (
            xy[..., axis] - values[rows, column]
            for axis, column in enumerate(np.flatnonzero(self.columns_of(law.position)))
        )
        rest = (
            values[rows, self.columns_of(part).argmax()]
            for part in (law.power, law.exponent, law.height, law.noise_floor)
        )
        return path_loss.level(*(part.astype(dtype) for part in (*offsets, *rest)))

    def differentiated(self, coordinates: np.ndarray, xy: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, ...]:
        """The mean [E] at each row's run of the points [E, 2], and its derivatives [E, columns]."""
        if self.is_constant and not self.trainable.any():
            return coordinates[:, 0].repeat(np.diff(starts)), np.zeros((len(xy), 1))
        stacked = self._differentiated(coordinates, xy, starts).numpy()
        return stacked[:, 0], stacked[:, 1:].copy()

    def _call(self, scalars: list[tf.Tensor], points: tf.Tensor) -> tf.Tensor:
        return self.with_tensors(scalars)(tf.ensure_shape(points, [None, 2]))[:, 0]

    @cached_property
    def _at(self) -> Callable:
        def at(coordinates: tf.Tensor, xy: tf.Tensor) -> tf.Tensor:
            return row_by_row(lambda row, points: [self._call(self.scalars(row), points)], (coordinates, xy), 1)[0]

        return traced(at, spec(2), spec(3))

    @cached_property
    def _differentiated(self) -> Callable:
        def of_ap(row: tf.Tensor, points: tf.Tensor) -> tf.Tensor:
            return tf.stack(with_derivatives(lambda scalars: self._call(scalars, points), self.scalars(row)), 1)

        return traced(lambda *runs: run_by_run(of_ap, runs, 2), *RUNS)


def fixed_constant() -> functions.Constant:
    """A mean that the model sets itself."""
    mean_function = functions.Constant(0.0)
    gpflow.set_trainable(mean_function, False)
    return mean_function
