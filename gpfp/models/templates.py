"""A GPflow kernel or mean function as a function of a row of numbers, so that one graph serves every AP."""

import copy
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import gpflow
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp
from check_shapes.exceptions import ShapeMismatchError
from gpflow.base import PriorOn

from gpfp.core.errors import InputError
from gpfp.models.graphs import spec, traced

bijectors = tfp.bijectors


def leaves(module: tf.Module, prefix: str = "") -> dict[str, Any]:
    """The module's parameters under GPflow's names, such as `kernel.lengthscales`. A shared one is listed once."""
    by_identity = {id(leaf): (name, leaf) for name, leaf in reversed(gpflow.utilities.parameter_dict(module).items())}
    return dict(sorted(((prefix + name).lstrip("."), leaf) for name, leaf in by_identity.values()))


def scalar_names(name: str, shape: Sequence[int]) -> list[str]:
    size = int(np.prod(shape))
    return [name] if size == 1 else [f"{name}[{index}]" for index in range(size)]


def check_runs(what: str, call: Callable[[], tf.Tensor], shape: tuple[int, ...]) -> None:
    """Refuse a user's module now, and not in the middle of a batch, if it cannot take positions of x and y."""
    try:
        found = tuple(call().shape)
    except (tf.errors.InvalidArgumentError, ValueError, ShapeMismatchError) as error:
        cause = str(error).strip().splitlines()[0]
        raise InputError(f"the {what} must take positions [N, 2], and this one fails on them: {cause}") from error
    if found != shape:
        raise InputError(f"the {what} gives the shape {list(found)} where {list(shape)} is needed")


def _lower_bound(leaf: Any) -> float | None:
    """The bound of a parameter that may take any value above it."""
    if (transform := getattr(leaf, "transform", None)) is None:
        return None
    low, high = (np.ravel(transform.forward(tf.fill(leaf.shape, np.float64(far))))[0] for far in (-1e9, 1e9))
    return float(low) if low > -1e8 and high > 1e8 else None


class Template:
    """Each scalar of each parameter is a column. The optimiser works in `coordinates`: the log of a positive
    parameter, so that a step is a factor, and GPflow's unconstrained value of any other."""

    def __init__(self, module: tf.Module, prefix: str) -> None:
        self.module, self.prefix = gpflow.utilities.deepcopy(module), prefix
        named = leaves(self.module, prefix)
        self.leaves, self.sizes = list(named.values()), [int(np.prod(leaf.shape)) for leaf in named.values()]
        for name, leaf in named.items():
            if leaf.dtype != tf.float64 or getattr(leaf, "unconstrained_variable", leaf).shape != leaf.shape:
                raise InputError(f"{name} must be float64, with a transform that keeps its shape; or use CustomModel")
        self.names = [scalar for name, leaf in named.items() for scalar in scalar_names(name, leaf.shape)]
        self.bounds = [_lower_bound(leaf) for leaf in self.leaves]
        self.is_log = self._per_column([bound is not None for bound in self.bounds])
        self.trainable = self._per_column([leaf.trainable for leaf in self.leaves])
        self.has_prior = self._per_column([getattr(leaf, "prior", None) is not None for leaf in self.leaves])
        self.has_prior &= self.trainable
        self.given = self.to_coordinates(np.concatenate([[], *map(np.ravel, self.leaves)])[None])[0]
        """[columns] the coordinates of the module as it came."""

    def __reduce__(self) -> tuple:
        """For Dask. Graphs are traced again on the worker."""
        return type(self), (gpflow.utilities.deepcopy(self.module), self.prefix)

    def _per_column(self, flags: list[bool]) -> np.ndarray:
        return np.repeat(np.array(flags, bool), self.sizes)

    def columns_of(self, parameter: Any) -> np.ndarray:
        """[columns] which ones are this parameter of `module`."""
        return self._per_column([leaf is parameter for leaf in self.leaves])

    def to_coordinates(self, values: np.ndarray) -> np.ndarray:
        """[rows, columns] both."""
        with np.errstate(divide="ignore"):
            return self._converted(values, lambda part, bound: np.log(part - bound), "inverse")

    def to_values(self, coordinates: np.ndarray) -> np.ndarray:
        return self._converted(coordinates, lambda part, bound: np.exp(part) + bound, "forward")

    def _converted(self, table: np.ndarray, of_positive: Any, direction: str) -> np.ndarray:
        table = np.array(table, float)
        for part, leaf, bound in zip(np.split(table, np.cumsum(self.sizes), 1), self.leaves, self.bounds, strict=False):
            if bound is not None:
                part[:] = of_positive(part, bound)
            elif not isinstance(transform := getattr(leaf, "transform", None), bijectors.Identity | None):
                part[:] = np.reshape(getattr(transform, direction)(part.reshape(-1, *leaf.shape)), part.shape)
        return table

    def _tensors(self, coordinates: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        """Each parameter's value, from one scalar a column."""
        tensors = []
        for end, size, leaf, bound in zip(np.cumsum(self.sizes), self.sizes, self.leaves, self.bounds, strict=True):
            raw = tf.reshape(tf.stack(coordinates[end - size : end]), leaf.shape)
            transform = getattr(leaf, "transform", None) or bijectors.Identity()
            tensors.append(transform.forward(raw) if bound is None else tf.exp(raw) + bound)
        return tensors

    def with_tensors(self, coordinates: Sequence[tf.Tensor]) -> Any:
        """A copy of the module with a tensor in the place of each parameter, as `gpflow.utilities.freeze` makes."""
        return copy.deepcopy(self.module, dict(zip(map(id, self.leaves), self._tensors(coordinates), strict=True)))

    def with_values(self, values: np.ndarray) -> Any:
        """A copy of the module that holds these values [columns], and that GPflow can go on training."""
        module = gpflow.utilities.deepcopy(self.module)
        for leaf, part in zip(leaves(module).values(), np.split(values, np.cumsum(self.sizes)), strict=False):
            leaf.assign(part.reshape(leaf.shape))
        return module

    def scalars(self, row: tf.Tensor) -> list[tf.Tensor]:
        return tf.unstack(row, len(self.names)) if self.names else []

    def log_prior(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The log density [rows] of the parameters' own priors, with its slope and curvature [rows, columns]."""
        if not self.has_prior.any():
            return np.zeros(len(coordinates)), np.zeros_like(coordinates), np.zeros_like(coordinates)
        value, slope, curvature = (tensor.numpy() for tensor in self._log_prior(coordinates))
        return value, slope, curvature

    @cached_property
    def _log_prior(self) -> Any:
        def of_row(row: tf.Tensor) -> tf.Tensor:
            total = tf.zeros([], tf.float64)
            for leaf, value in zip(self.leaves, self._tensors(self.scalars(row)), strict=True):
                if leaf.trainable and getattr(leaf, "prior", None) is not None:
                    total += _log_prior_density(leaf, value)
            return total

        def of_rows(rows: tf.Tensor) -> tuple[tf.Tensor, ...]:
            return tf.map_fn(lambda row: slope_and_curvature(of_row, row), rows, fn_output_signature=(tf.float64,) * 3)

        return traced(of_rows, spec(2))


def _log_prior_density(parameter: Any, value: tf.Tensor) -> tf.Tensor:
    """What `Parameter.log_prior_density` gives when the parameter holds this value."""
    if parameter.prior_on == PriorOn.CONSTRAINED:
        return tf.reduce_sum(parameter.prior.log_prob(value))
    transform, value = parameter.transform, tf.identity(value)
    jacobian = transform.inverse_log_det_jacobian(value, value.shape.rank)
    return tf.reduce_sum(parameter.prior.log_prob(transform.inverse(value))) + jacobian


def slope_and_curvature(log_density: Any, x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Of a density of independent elements: its value, gradient, and minus its second derivatives where positive."""
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            inner.watch(x)
            value = log_density(x)
        slope = inner.gradient(value, x, unconnected_gradients="zero")
    return value, slope, tf.maximum(-outer.gradient(slope, x, unconnected_gradients="zero"), 0)
