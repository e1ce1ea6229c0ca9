"""A GPflow kernel for a batch of APs, each with a row of coordinates (see Template).

The usual isotropic kernels take the whole batch in each operation. Any other goes through the batch in a loop inside
the graph, so it too is traced once.
"""

import copy
from collections.abc import Callable, Hashable, Iterator
from functools import cache, cached_property
from typing import NamedTuple, cast

import numpy as np
import tensorflow as tf
from gpflow import kernels

from gpfp.core.errors import InputError
from gpfp.models import exact
from gpfp.models.graphs import row_by_row, spec, traced, with_derivatives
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
    """Each takes coordinates [B, columns] and points [B, N, 2] first."""

    score: Callable
    """Then the arguments of `exact.score` from `y` on."""
    condition: Callable
    """Then those of `exact.condition` from `y` on."""
    cross: Callable
    """Then places [Q, 2], and gives the covariance [B, N, Q]."""
    explained_variance: Callable
    """Is `exact.explained_variance`."""
    covariance: Callable
    """Gives [B, N, N]. It is not traced, so that it can be part of another graph."""

    @classmethod
    def of(cls, differentiated: Callable, between: Callable, precision: tf.DType) -> "Graphs":
        def score(coordinates: tf.Tensor, xy: tf.Tensor, *rest: tf.Tensor) -> tuple[tf.Tensor, ...]:
            covariance, *derivatives = differentiated(coordinates, xy)
            return exact.score(covariance, derivatives, *rest)

        def condition(coordinates: tf.Tensor, xy: tf.Tensor, *rest: tf.Tensor) -> tuple[tf.Tensor, ...]:
            return exact.condition(between(coordinates, xy, None, tf.float64), *rest)

        def cross(coordinates: tf.Tensor, xy: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
            return between(coordinates, xy, places, precision)

        return cls(
            traced(score, spec(2), spec(3), spec(2), spec(3), *[spec(2)] * 3),
            traced(condition, spec(2), spec(3), *[spec(2)] * 3),
            traced(cross, spec(2), spec(3), spec(2)),
            traced(exact.explained_variance, spec(3), spec(3, precision)),
            lambda coordinates, xy: between(coordinates, xy, None, precision),
        )


@cache
def _isotropic_graphs(kind: type, precision: tf.DType) -> Graphs:
    def differentiated(coordinates: tf.Tensor, xy: tf.Tensor) -> list[tf.Tensor]:
        length, variance = tf.unstack(tf.exp(coordinates)[:, :, None, None], 2, axis=1)
        r2 = exact.squared_distances(xy / length, xy / length)
        with tf.GradientTape() as tape:
            tape.watch(r2)
            covariance = of_squared_distance(kind, r2, variance)
        return [covariance, tape.gradient(covariance, r2, -2 * r2), covariance]

    def between(coordinates: tf.Tensor, xy: tf.Tensor, places: tf.Tensor | None, dtype: tf.DType) -> tf.Tensor:
        length, variance = tf.unstack(tf.exp(coordinates)[:, :, None, None], 2, axis=1)
        scaled = (tf.cast(points / length, dtype) for points in (xy, xy if places is None else places))
        return of_squared_distance(kind, exact.squared_distances(*scaled), variance)

    return Graphs.of(differentiated, between, precision)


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
        return self._graphs.setdefault(precision, Graphs.of(self._differentiated, self._between, precision))

    def _differentiated(self, coordinates: tf.Tensor, xy: tf.Tensor) -> list[tf.Tensor]:
        def of_ap(row: tf.Tensor, points: tf.Tensor) -> list[tf.Tensor]:
            return with_derivatives(lambda scalars: self._call(scalars, points), self.scalars(row))

        return row_by_row(of_ap, (coordinates, xy), *[2] * (1 + len(self.names)))

    def _between(self, coordinates: tf.Tensor, xy: tf.Tensor, places: tf.Tensor | None, dtype: tf.DType) -> tf.Tensor:
        matrices = row_by_row(lambda row, points: [self._call(self.scalars(row), points, places)], (coordinates, xy), 2)
        return tf.cast(matrices[0], dtype)

    def _call(self, scalars: list[tf.Tensor], *points: tf.Tensor | None, full_cov: bool = True) -> tf.Tensor:
        inputs = [tf.ensure_shape(part, [None, 2]) for part in points if part is not None]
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
