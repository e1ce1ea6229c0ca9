"""TensorFlow functions that are traced once, for all shapes."""

import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import tensorflow as tf


def spec(rank: int, dtype: tf.DType = tf.float64) -> tf.TensorSpec:
    return tf.TensorSpec([None] * rank, dtype)


RUNS = spec(2), spec(2), spec(1, tf.int64)
"""The `runs` of `run_by_run`."""


def traced(function: Callable, *specs: tf.TensorSpec) -> Callable:
    """Traced at its first call. Calling the graph itself saves a millisecond of dispatch each time."""
    graph, lock = cache(tf.function(function, specs, autograph=False).get_concrete_function), threading.Lock()

    def call(*arrays: Any) -> Any:
        with lock:
            concrete = graph()
        return concrete(*map(tf.convert_to_tensor, arrays))

    return call


def row_by_row(function: Callable, rows: Sequence[tf.Tensor], *ranks: int) -> list[tf.Tensor]:
    """Stack the results, of these ranks, of a function that takes one row of each tensor. The loop is in the graph."""
    outputs = [spec(rank) for rank in ranks]
    return tf.map_fn(lambda row: list(function(*row)), list(rows), fn_output_signature=outputs, parallel_iterations=1)


def run_by_run(function: Callable, runs: Sequence[tf.Tensor], rank: int) -> tf.Tensor:
    """Join the results, of this rank, of a function of a row of coordinates and its run of points.

    `runs` are the coordinates [B, columns], the points [E, 2], and where each run of them starts [B + 1].
    """
    coordinates, xy, starts = runs

    def step(number: tf.Tensor, results: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
        return number + 1, results.write(number, function(coordinates[number], xy[starts[number] : starts[number + 1]]))

    count = tf.shape(coordinates)[0]
    results = tf.TensorArray(tf.float64, count, infer_shape=False, element_shape=[None] * rank)
    return tf.while_loop(lambda number, _: number < count, step, (0, results), parallel_iterations=1)[1].concat()


def squared_distances(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """[..., N, 2], [..., Q, 2] -> [..., N, Q]. From differences, which keep their digits far from the origin."""
    return sum(tf.math.squared_difference(a[..., :, None, axis], b[..., None, :, axis]) for axis in range(2))


def with_derivatives(function: Callable[[list[tf.Tensor]], tf.Tensor], inputs: list[tf.Tensor]) -> list[tf.Tensor]:
    """The function's value, then its derivative by each scalar input.

    The gradient of <u, f> is linear in u, and differentiating it by u gives a whole derivative in one pass.
    """
    with tf.GradientTape(persistent=True) as outer:
        with tf.GradientTape() as inner:
            inner.watch(inputs)
            value = function(inputs)
        outer.watch(direction := tf.zeros_like(value))
        gradients = inner.gradient(value, inputs, direction, unconnected_gradients="zero")
    return [value, *(outer.gradient(gradient, direction, unconnected_gradients="zero") for gradient in gradients)]
