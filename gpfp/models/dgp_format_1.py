"""Predictions of a deep GP in a map of format version 1, where each AP has sparse variational layers of its own.

The APs with M inducing points are stacked under names like `m32_bias`. Each has the GPs `hidden0`, `hidden1`...,
`signal` and perhaps `noise`, in its own `frame`: centre x, centre y, extent, mean and standard deviation.
"""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from gpfp.core.repeats import PointStatistics
from gpfp.models.base import Parameters, Prediction

JITTER, FARTHEST, LOG_VARIANCE_RANGE = 1e-4, 30.0, (-9.0, 1.0)


def holds(parameters: Parameters) -> bool:
    return "inducing_count" in parameters


def predict(parameters: Parameters, xy: np.ndarray) -> Prediction:
    floor, counts = PointStatistics.from_arrays(parameters), parameters["inducing_count"]
    layers = np.ones((4, len(counts), len(xy)))
    for count in np.unique(counts[counts > 0]):
        stacked = {name.partition("_")[2]: array for name, array in parameters.items() if name.startswith(f"m{count}_")}
        for place, ap in enumerate(np.flatnonzero(counts == count)):
            layers[:, ap] = _through_layers({name: array[place].astype(float) for name, array in stacked.items()}, xy)
    # Near a survey point, its own offset is partly known.
    distance, nearest = KDTree(floor.points).query(xy)
    shared = np.exp(-((distance / parameters["reach"]) ** 2) / 2) * (distance < 3 * parameters["reach"])
    count, average = (floor.table(values)[:, nearest].toarray() for values in (floor.count, floor.mean))
    mean, variance, noise, nugget = layers
    trust = shared * nugget * count / (nugget * count + noise)
    return Prediction(
        mean + trust * (average - mean), noise + nugget * (1 - shared * trust), variance * (1 - trust) ** 2
    )


def _through_layers(model: Parameters, xy: np.ndarray) -> list[np.ndarray]:
    """The signal's mean and variance, the noise and the offset's variance, by cubature over the hidden layers."""
    (*centre, extent, level, sd), bias = model["frame"], model["bias"]
    size = 2 * sum(name.startswith("hidden") and name.endswith("_q_mu") for name in model)
    results = []
    for node in np.sqrt(size) * np.vstack([np.eye(size), -np.eye(size)]) if size else np.zeros((1, 0)):
        x = np.clip((xy - centre) / extent, -FARTHEST, FARTHEST)
        for number, draw in enumerate(node.reshape(-1, 2)):
            mean, variance = _marginals(model, f"hidden{number}", x)
            x = x + mean + np.sqrt(variance) * draw
        log_variances = np.tile([bias[1], -np.inf], (len(x), 1))
        if "noise_q_mu" in model:
            mean, variance = _marginals(model, "noise", x)
            log_variances = mean + bias[1:] + variance / 2
        results.append(
            np.hstack([*_marginals(model, "signal", x), np.exp(np.clip(log_variances, *LOG_VARIANCE_RANGE))])
        )
    (mean, variance, noise, nugget), spread = np.mean(results, axis=0).T, np.var(results, axis=0)[:, 0]
    return [(mean + bias[0]) * sd + level, (variance + spread) * sd**2, noise * sd**2, nugget * sd**2]


def _marginals(model: Parameters, layer: str, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[Q, outputs] each, under the whitened q."""
    length, scale, sd = (np.exp(model[f"{layer}_{name}"]) for name in ("log_length", "log_scale", "q_log_sd"))
    inducing = model[f"{layer}_inducing"] / length
    own, cross = (np.exp(-cdist(inducing, other, "sqeuclidean") / 2) for other in (inducing, x / length))
    projected = np.linalg.solve(np.linalg.cholesky(own + JITTER * np.eye(len(own))), cross).T
    if layer == "signal":
        kept = np.square(projected @ (np.tril(model["signal_q_lower"], -1) + np.diag(sd[:, 0]))).sum(1, keepdims=True)
    else:
        kept = projected**2 @ sd**2
    variance = np.maximum(1 + kept - np.square(projected).sum(axis=1, keepdims=True), 1e-7)
    return scale * (projected @ model[f"{layer}_q_mu"]), scale**2 * variance
