"""A GPflow kernel for a batch of APs, each with a row of coordinates (see Template).

The usual isotropic kernels take the whole batch in each operation. Any other goes through the batch in a loop inside
the graph, so it too is traced once.
"""

import copy
from collections.abc import Callable, Hashable, Iterator
from functools import cache, cached_property, partial
from typing import NamedTuple, cast

import numpy as np
import tensorflow as tf
from gpflow import kernels

from gpfp.core.errors import InputError
from gpfp.models import exact
from gpfp.models.graphs import RUNS, row_by_row, run_by_run, spec, squared_distances, traced, with_derivatives
from gpfp.models.templates import Template, check_runs

ISOTROPIC = (kernels.SquaredExponential, kernels.Matern12, kernels.Matern32, kernels.Matern52, kernels.Exponential)
STATIONARY = (kernels.Stationary, kernels.Static, kernels.Periodic)
LENGTH, VARIANCE = range(2)
"""The columns of an ISOTROPIC kernel, both logs."""


@cache
def _stock(kind: type) -> kernels.IsotropicStationary:
    with tf.init_scope():
        return kind()


def of_squared_distance(kind: type, r2: tf.Tensor, variance: tf.Tensor | float = 1.0) -> tf.Tensor:
    """An ISOTROPIC kernel at distances that are in length scales. It works in the precision of `r2`."""
    kernel = copy.copy(_stock(kind))
    object.__setattr__(kernel, "variance", tf.cast(variance, r2.dtype))
    return kernel.K_r2(r2)


class Graphs(NamedTuple):
    """The first three take coordinates [B, columns], points [E, 2] and `starts`, as in `exact`."""

    covariance: Callable
    """Gives [T]."""
    differentiated: Callable
    """Gives [1 + columns, T]: the covariance and its derivatives."""
    cross: Callable
    """Also takes places [Q, 2], and gives their covariance [E, Q] with the points."""
    padded: Callable
    """From coordinates and points [B, N, 2] to [B, N, N]. It is not traced, so that it can be part of another graph."""


@cache
def _isotropic_graphs(kind: type, precision: tf.DType) -> Graphs:
    def differentiated(r2: tf.Tensor, variance: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            tape.watch(r2)
            covariance = of_squared_distance(kind, r2, variance)
        return tf.stack([covariance, tape.gradient(covariance, r2, -2 * r2), covariance])

    def of_pairs(function: Callable) -> Callable:
        graph = traced(function, spec(1), spec(1))

        def call(coordinates: np.ndarray, xy: np.ndarray, starts: np.ndarray) -> tf.Tensor:
            (length, variance), sizes = np.exp(coordinates).T.copy(), np.diff(starts)
            return graph(exact.squared_distances(xy, starts, length), variance.repeat(sizes * (sizes + 1) // 2))

        return call

    def cross(coordinates: tf.Tensor, xy: tf.Tensor, starts: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
        of_points = tf.repeat(tf.cast(tf.exp(coordinates), precision), starts[1:] - starts[:-1], axis=0)
        squares = squared_distances(tf.cast(xy, precision), tf.cast(places, precision))
        return of_squared_distance(kind, squares * of_points[:, LENGTH, None] ** -2, of_points[:, VARIANCE, None])

    def padded(coordinates: tf.Tensor, xy: tf.Tensor) -> tf.Tensor:
        length, variance = tf.unstack(tf.exp(coordinates)[:, :, None, None], 2, axis=1)
        return of_squared_distance(kind, squared_distances(xy / length, xy / length), variance)

    covariance = of_pairs(partial(of_squared_distance, kind))
    return Graphs(covariance, of_pairs(differentiated), traced(cross, *RUNS, spec(2)), padded)


def _triangles(matrices: list[tf.Tensor]) -> tf.Tensor:
    """[T, matrices] their lower triangles, row by row."""
    index = tf.range(tf.shape(matrices[0])[0])
    return tf.gather_nd(tf.stack(matrices, axis=2), tf.where(index[:, None] >= index))


class Kernel(Template):
    def __init__(self, kernel: kernels.Kernel, prefix: str = "kernel") -> None:
        if not isinstance(kernel, kernels.Kernel) or isinstance(kernel, kernels.MultioutputKernel):
            raise InputError(f"the kernel must be a GPflow kernel of one output, such as Matern32(), not {kernel!r}")
        super().__init__(kernel, prefix)
        all_of_xy = isinstance(kernel.active_dims, slice) and kernel.active_dims == slice(None)
        self.is_isotropic = type(kernel) in ISOTROPIC and all_of_xy and self.sizes == [1, 1] and self.bounds == [0, 0]
        self.is_stationary = all(isinstance(part, STATIONARY) for part, _, _ in _parts(self.module))
        """Then positions may be centred, and GPflow's distances keep their digits."""
        self._graphs: dict[tf.DType, Graphs] = {}
        if not self.is_isotropic:
            check_runs("kernel", lambda: self.module(np.eye(3, 2), np.eye(4, 2)), (3, 4))

    def graphs(self, precision: tf.DType = tf.float64) -> Graphs:
        """`precision` is for covariances with places, the bulk of the work. Factors are always float64."""
        if self.is_isotropic:
            return _isotropic_graphs(cast(Hashable, type(self.module)), precision)
        return self._graphs.setdefault(precision, self._looped_graphs(precision))

    def _looped_graphs(self, precision: tf.DType) -> Graphs:
        def matrix(row: tf.Tensor, *points: tf.Tensor) -> tf.Tensor:
            return self._call(self.scalars(row), *points)

        def derivatives(row: tf.Tensor, points: tf.Tensor) -> list[tf.Tensor]:
            return with_derivatives(lambda scalars: self._call(scalars, points), self.scalars(row))

        def covariance(*runs: tf.Tensor) -> tf.Tensor:
            return run_by_run(lambda *ap: _triangles([matrix(*ap)])[:, 0], runs, 1)

        def differentiated(*runs: tf.Tensor) -> tf.Tensor:
            return tf.transpose(run_by_run(lambda *ap: _triangles(derivatives(*ap)), runs, 2))

        def cross(*tensors: tf.Tensor) -> tf.Tensor:
            return tf.cast(run_by_run(lambda *ap: matrix(*ap, tensors[3]), tensors[:3], 2), precision)

        def padded(coordinates: tf.Tensor, xy: tf.Tensor) -> tf.Tensor:
            return row_by_row(lambda *ap: [matrix(*ap)], (coordinates, xy), 2)[0]

        return Graphs(traced(covariance, *RUNS), traced(differentiated, *RUNS), traced(cross, *RUNS, spec(2)), padded)

    def _call(self, scalars: list[tf.Tensor], *points: tf.Tensor, full_cov: bool = True) -> tf.Tensor:
        inputs = [tf.ensure_shape(part, [None, 2]) for part in points]
        return self.with_tensors(scalars)(*inputs, full_cov=full_cov)

    def variance(self, coordinates: np.ndarray, places: np.ndarray) -> np.ndarray:
        """[B, Q] the prior variance, or [B, 1] if it is the same everywhere."""
        if self.is_isotropic:
            return np.exp(coordinates[:, [VARIANCE]])
        return self._variance(coordinates, places[:1] if self.is_stationary else places).numpy()

    @cached_property
    def _variance(self) -> Callable:
        def variance(coordinates: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
            return row_by_row(lambda row: [self._call(self.scalars(row), places, full_cov=False)], [coordinates], 1)[0]

        return traced(variance, spec(2), spec(2))

    @cached_property
    def scales(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """[columns] each: which are lengths in metres; and for each variance, the power and share of the signal's
        variance that give the whole kernel that variance. The power is 0 for any other column."""
        is_length, (power, share) = np.zeros(len(self.names), bool), np.zeros((2, len(self.names)))
        for part, its_power, its_share in _parts(self.module):
            if not isinstance(part, kernels.Periodic):
                is_length |= self.columns_of(getattr(part, "lengthscales", None))
            if isinstance(part, STATIONARY) or hasattr(part, "lengthscales"):
                columns = self.columns_of(getattr(getattr(part, "base_kernel", part), "variance", None))
                power[columns], share[columns] = its_power, its_share
        free = self.trainable & self.is_log
        return is_length & free, power * free, share

    def scaled_to(self, length: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """[rows, columns] the given coordinates, with lengths and variances brought to these [rows]."""
        (is_length, power, share), rows = self.scales, np.tile(self.given, (len(length), 1))
        if is_length.any():
            rows[:, is_length] += np.log(length)[:, None] - self.given[is_length].mean()
        rows[:, power > 0] = np.log(variance)[:, None] * power[power > 0] + np.log(share[power > 0])
        return rows


def _parts(kernel: kernels.Kernel, power: float = 1.0, share: float = 1.0) -> Iterator[tuple]:
    """The kernels inside sums and products. With variances of share * v ** power, the whole has variance v."""
    if isinstance(kernel, kernels.Sum):
        for part in kernel.kernels:
            yield from _parts(part, power, share / len(kernel.kernels))
    elif isinstance(kernel, kernels.Product):
        for part in kernel.kernels:
            yield from _parts(part, power / len(kernel.kernels), share ** (1 / len(kernel.kernels)))
    else:
        yield kernel, power, share
