"""Where a deep GP's training starts."""

import numpy as np
import tensorflow as tf

from gpfp.models.base import Parameters
from gpfp.models.deep_layers import projection

HIDDEN_INDUCING, NOISE_INDUCING = 16, 24
"""The most inducing points that these GPs have."""
# A hidden layer that starts much smaller never learns to bend.
HIDDEN_SCALE, LOG_NOISE_SCALE, NOISE_LENGTH, NUGGET_SHARE = 0.4, 0.7, 0.8, 0.5
SHORTEST_START = 0.8
"""The signal's length scale starts no shorter than this, in units of the AP's extent."""


def _spread_out(x: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """[B, count, 2] points, each the farthest from those before it; and [B] how far the farthest of the rest is."""
    rows, distance, chosen = np.arange(len(x)), np.full(x.shape[:2], np.inf), []
    for _ in range(count):
        chosen.append(x[rows, distance.argmax(axis=1)])
        distance = np.minimum(distance, np.linalg.norm(x - chosen[-1][:, None], axis=2))
    return np.stack(chosen, axis=1), distance.max(axis=1)


def starting_weights(
    data: Parameters,
    inducing: int,
    length: np.ndarray,
    signal: np.ndarray,
    noise: np.ndarray,
    layers: int,
    varying: bool,
    kernel: type,
) -> Parameters:
    """Hidden layers that change nothing, before the best sparse GP with the exact GP's hyperparameters."""
    points, gap = _spread_out(data["x"], inducing)
    aps = len(points)

    def layer(name: str, count: int, outputs: int, length: np.ndarray, scale: np.ndarray, log_sd: float) -> Parameters:
        shape = (aps, min(count, inducing), outputs)
        return {
            f"{name}_inducing": points[:, : shape[1]],
            f"{name}_log_length": np.log(length)[:, None].repeat(2, 1),
            f"{name}_log_scale": np.log(scale)[:, None].repeat(outputs, 1),
            f"{name}_q_mu": np.zeros(shape),
            f"{name}_q_log_sd": np.full(shape, log_sd),
        }

    # Inducing points cannot carry a length scale that is shorter than their gaps.
    model, one = (
        layer("signal", inducing, 1, np.clip(length, np.maximum(1.5 * gap, SHORTEST_START), 5), np.sqrt(signal), 0),
        np.ones(aps),
    )
    for number in range(layers - 1):
        model |= layer(f"hidden{number}", HIDDEN_INDUCING, 2, one, one * HIDDEN_SCALE, -2)
    if varying:
        model |= layer("noise", NOISE_INDUCING, 2, one * NOISE_LENGTH, one * LOG_NOISE_SCALE, -1.5)
    model = {name: values.astype(np.float32) for name, values in model.items()}
    features = projection(model, "signal", tf.constant(data["x"]), kernel).numpy() * np.sqrt(signal)[:, None, None]
    weighted = features * (data["weight"] * data["count"] / noise[:, None])[:, None]
    covariance = np.linalg.inv(np.eye(inducing) + weighted @ features.swapaxes(1, 2))
    lower = np.linalg.cholesky((covariance + covariance.swapaxes(1, 2)) / 2 + 1e-8 * np.eye(inducing))
    model["signal_q_mu"][:, :, :1] = covariance @ weighted @ data["mean"][:, :, None]
    model["signal_q_log_sd"][:, :, 0] = np.log(lower.diagonal(axis1=1, axis2=2))
    model["signal_q_lower"] = np.tril(lower, -1).astype(np.float32)
    bias = np.log([one, noise, noise * NUGGET_SHARE][: 3 if varying else 2]).T
    return model | {"bias": bias.astype(np.float32)}
