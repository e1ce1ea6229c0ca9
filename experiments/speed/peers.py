"""Other ways to fit radio maps. Each takes series, one an AP and floor, and gives a way to predict them.

None of these libraries is a dependency of gpfp: pip install scikit-learn gpytorch; pip install --no-deps gpflux
"""

import warnings
from collections.abc import Callable, Sequence
from itertools import groupby, product
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.spatial.distance import cdist

from gpfp.core.repeats import distinct_rows

NOT_HEARD_DBM = -105.0


class Series(NamedTuple):
    """One AP's heard readings on one floor, in the floor's centred coordinates."""

    floor_index: int
    ap: int
    xy: np.ndarray
    rss: np.ndarray
    mean: float
    """The constant mean that gpfp uses."""
    floor_xy: np.ndarray
    """Of all the floor's scans."""
    scans: np.ndarray
    """Which of those heard the AP."""


class Fitted(NamedTuple):
    predict: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    """The mean and variance of a new reading."""
    log_marginal_likelihood: float = np.nan


def _start(series: Series) -> tuple[float, float]:
    """A sensible length scale and variance to start from."""
    return max(float(series.xy.std(axis=0).mean()), 1.0), max(float(series.rss.var()), 1.0)


def own_kernel(variance: float = 1.0, length: float = 1.0) -> Any:
    """A kernel that neither GPflow nor gpfp has, written as a user would."""
    import gpflow

    class Cauchy(gpflow.kernels.IsotropicStationary):
        def K_r2(self, r2: Any) -> Any:
            return self.variance / (1 + r2)

    return Cauchy(variance, length)


def gpflow_loop(all_series: Sequence[Series], make_kernel: Callable | None = None) -> list[Fitted]:
    import gpflow

    def fit(series: Series) -> Fitted:
        length, variance = _start(series)
        kernel = (make_kernel or gpflow.kernels.SquaredExponential)(variance, length)
        model = gpflow.models.GPR((series.xy, series.rss[:, None] - series.mean), kernel, noise_variance=variance / 2)
        gpflow.optimizers.Scipy().minimize(model.training_loss, model.trainable_variables)

        def predict(xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            mean, variance = model.predict_y(xy)
            return mean.numpy()[:, 0] + series.mean, variance.numpy()[:, 0]

        return Fitted(predict, float(model.log_marginal_likelihood()))

    return [fit(series) for series in all_series]


def sklearn_loop(all_series: Sequence[Series]) -> list[Fitted]:
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF, WhiteKernel

    def fit(series: Series) -> Fitted:
        length, variance = _start(series)
        model = GaussianProcessRegressor(variance * RBF(length) + WhiteKernel(variance / 2))
        with warnings.catch_warnings(action="ignore"):
            model.fit(series.xy, series.rss - series.mean)

        def predict(xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            mean, sd = model.predict(xy, return_std=True)
            return mean + series.mean, sd**2

        return Fitted(predict, model.log_marginal_likelihood_value_)

    return [fit(series) for series in all_series]


def gpflux_loop(all_series: Sequence[Series], steps: int = 2000) -> list[Fitted]:
    """GPflux's stock two layers, on standardised data."""
    import tensorflow as tf
    import tf_keras
    from gpflux.architectures import Config, build_constant_input_dim_deep_gp

    def fit(series: Series) -> Fitted:
        (length, variance), centre = _start(series), series.xy.mean(axis=0)
        x, y = (series.xy - centre) / length, (series.rss[:, None] - series.mean) / variance**0.5
        config = Config(min(25, len(x)), inner_layer_qsqrt_factor=1e-5, likelihood_noise_variance=0.5, whiten=True)
        with warnings.catch_warnings(action="ignore"):
            model = build_constant_input_dim_deep_gp(x, 2, config)
        optimiser = tf_keras.optimizers.Adam(0.01)
        step = tf.function(lambda: optimiser.minimize(lambda: -model.elbo((x, y)), model.trainable_variables))
        for _ in range(steps):
            step()

        def predict(xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            means, variances = np.moveaxis([model.predict_f((xy - centre) / length) for _ in range(30)], 1, 0)[..., 0]
            total = variances.mean(0) + means.var(0) + float(model.likelihood_layer.likelihood.variance.numpy())
            return means.mean(0) * variance**0.5 + series.mean, total * variance

        return Fitted(predict)

    return [fit(series) for series in all_series]


def _point_means(xy: np.ndarray, rss: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Also the variance within points, which a model of the means has to add to predict one reading."""
    points, point = distinct_rows(xy)
    means = np.bincount(point, rss) / np.bincount(point)
    return points, means, float(np.square(rss - means[point]).mean())


def gpytorch_batches(all_series: Sequence[Series], steps: int = 50) -> list[Fitted]:
    """Exact GPs on per-point means, in batches of like size; padding is points with a huge noise."""
    import gpytorch
    import torch

    class Model(gpytorch.models.ExactGP):
        def __init__(self, x: torch.Tensor, y: torch.Tensor, noise: torch.Tensor) -> None:
            shape = x.shape[:1]
            super().__init__(x, y, gpytorch.likelihoods.FixedNoiseGaussianLikelihood(noise, True, shape))
            self.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel(batch_shape=shape), batch_shape=shape)

        def forward(self, x: torch.Tensor) -> gpytorch.distributions.MultivariateNormal:
            return gpytorch.distributions.MultivariateNormal(torch.zeros_like(x[..., 0]), self.kernel(x))

    reduced = [(*_point_means(series.xy, series.rss), *_start(series), series.mean) for series in all_series]
    order, fitted = sorted(range(len(reduced)), key=lambda n: len(reduced[n][0])), {}
    for _, group in groupby(order, lambda n: int(np.log(max(len(reduced[n][0]), 8)) / np.log(1.4))):
        members = list(group)
        x, y, noise = (np.zeros((len(members), len(reduced[members[-1]][0]), *tail)) for tail in ((2,), (), ()))
        for row, (points, means, _, length, variance, mean) in enumerate(reduced[n] for n in members):
            x[row, : len(points)], y[row, : len(points)] = points / length, (means - mean) / variance**0.5
            noise[row], noise[row, len(points) :] = 1e-4, 1e6
        model = Model(*map(torch.tensor, (x, y, noise))).double()
        objective = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
        optimiser = torch.optim.Adam(model.parameters(), 0.1)
        for _ in range(steps):
            optimiser.zero_grad()
            (-objective(model(*model.train_inputs), model.train_targets).sum()).backward()
            optimiser.step()
        learned = model.kernel.base_kernel.lengthscale, model.kernel.outputscale, model.likelihood.second_noise
        for n, (stretch, signal, rest) in zip(
            members, np.transpose([t.detach().numpy().ravel() for t in learned]), strict=True
        ):
            points, means, within, length, variance, mean = reduced[n]
            fitted[n] = _plain_gp(points, means, mean, length * stretch, signal * variance, rest / signal, within)
    return [fitted[n] for n in range(len(reduced))]


def _plain_gp(
    points: np.ndarray, y: np.ndarray, mean: float, length: float, signal: float, ratio: float, within: float
) -> Fitted:
    def predict(xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own, cross = (np.exp(-cdist(points, other, "sqeuclidean") / 2 / length**2) for other in (points, xy))
        factor = cholesky(own + ratio * np.eye(len(points)), lower=True)
        explained = np.square(solve_triangular(factor, cross, lower=True)).sum(axis=0)
        return mean + cho_solve((factor, True), y - mean) @ cross, signal * (1 + ratio - explained) + within

    return Fitted(predict)


def grid_search(all_series: Sequence[Series]) -> list[Fitted]:
    """One Cholesky factor for all APs of a floor, for each of 16 length scales and 9 noise ratios.

    It works on per-point means, with not-heard filled in. The series must be sorted by floor.
    """
    fitted = []
    for _, group in groupby(all_series, lambda series: series.floor_index):
        floor = list(group)
        points, point = distinct_rows(floor[0].floor_xy)
        heard = [np.bincount(point[series.scans], series.rss - NOT_HEARD_DBM, len(points)) for series in floor]
        y = np.column_stack(heard) / np.bincount(point)[:, None] + NOT_HEARD_DBM
        centred, squared = y - y.mean(axis=0), cdist(points, points, "sqeuclidean")
        lengths, ratios = np.geomspace(0.005, 0.5, 16) * np.sqrt(squared.max() + 1), np.geomspace(1e-3, 10, 9)
        signals, costs = [], []
        for length in lengths:
            # Cut off, since denormal numbers would slow the factorisation many times.
            kernel = np.exp(-np.minimum(squared / (2 * length**2), 40))
            for ratio in ratios:
                factor = cholesky(kernel + ratio * np.eye(len(points)), lower=True, check_finite=False)
                white = solve_triangular(factor, centred, lower=True, check_finite=False)
                signals.append(np.einsum("pa,pa->a", white, white) / len(points) + 1e-6)
                costs.append(len(points) / 2 * np.log(signals[-1]) + np.log(factor.diagonal()).sum())
        settings = list(product(lengths, ratios))
        for ap, (series, best) in enumerate(zip(floor, np.argmin(costs, axis=0), strict=True)):
            at = point[series.scans]
            means = np.bincount(at, series.rss)[at] / np.bincount(at)[at]
            (length, ratio), within = settings[best], float(np.square(series.rss - means).mean())
            fitted.append(_plain_gp(points, y[:, ap], y[:, ap].mean(), length, signals[best][ap], ratio, within))
    return fitted
