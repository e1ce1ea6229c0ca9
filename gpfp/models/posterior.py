"""The exact GP's posterior for all APs of a floor, given their hyperparameters."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from gpfp.core.parallel import in_threads
from gpfp.core.repeats import PointStatistics
from gpfp.models.batches import Region, batches, regions
from gpfp.models.kernels import Graphs, Kernel

VALUES_AT_ONCE = 2**21


class Posterior(NamedTuple):
    mean: np.ndarray
    """[APs, places], less the prior mean."""
    variance: np.ndarray
    """[APs, places] of the latent signal."""
    residual: np.ndarray
    """[E] each entry less its prediction from the other points (Rasmussen and Williams, 5.12)."""
    residual_variance: np.ndarray


class Regression(NamedTuple):
    """All that defines the GPs of one floor."""

    kernel: Kernel
    coordinates: np.ndarray
    """[APs, the kernel's columns]"""
    floor: PointStatistics
    region: np.ndarray
    """[P] see `split_floor`."""
    y: np.ndarray
    """[E] less the prior mean."""
    noise: np.ndarray
    """[E] the variance of y."""

    def posterior(self, xy: np.ndarray, precision: tf.DType = tf.float32) -> Posterior:
        mean = np.zeros((self.floor.ap_count, len(xy)), precision.as_numpy_dtype)
        prior = mean + self.kernel.variance(self.coordinates, xy).astype(mean.dtype)
        result, graphs = Posterior(mean, prior, *np.zeros((2, len(self.y)))), self.kernel.graphs(precision)
        list(in_threads(lambda part: self._solve(graphs, part, xy, result), list(regions(self.floor, self.region, xy))))
        np.maximum(result.variance, 0, out=result.variance)
        return result

    def left_out(self) -> Posterior:
        """With the residuals alone."""
        return self.posterior(np.zeros((0, 2)))

    def _solve(self, graphs: Graphs, region: Region, xy: np.ndarray, result: Posterior) -> None:
        centre = np.median(self.floor.points[region.points], axis=0) * self.kernel.is_stationary
        points = self.floor.points[region.points] - centre
        sizes = np.bincount(self.floor.ap[region.entries], minlength=self.floor.ap_count)
        # With one kernel, the APs share one covariance with the places, and their means are one product.
        shared = (self.coordinates == self.coordinates[0]).all()
        weights = np.zeros((self.floor.ap_count, len(points)), result.mean.dtype)
        solved = []
        for aps, slots, real in batches(np.cumsum(sizes) - sizes, sizes):
            entries = region.entries[slots]
            at = np.searchsorted(region.points, self.floor.point[entries])
            alpha, precision, whiten = graphs.condition(
                self.coordinates[aps], points[at], self.y[entries] * real, self.noise[entries], real.astype(float)
            )
            alpha, precision, own = alpha.numpy(), precision.numpy(), real & region.own[slots]
            result.residual[entries[own]] = alpha[own] / precision[own]
            result.residual_variance[entries[own]] = 1 / precision[own]
            weights[np.broadcast_to(aps[:, None], at.shape)[real], at[real]] = alpha[real]
            solved.append((aps, at, alpha.astype(weights.dtype), whiten))
        step = max(256, 2 * VALUES_AT_ONCE // len(points))
        for start in range(0, len(region.places), step):
            columns = region.places[start : start + step]
            places = xy[columns] - centre
            if shared:
                table = graphs.cross(self.coordinates[:1], points[None], places)[0]
                result.mean[np.ix_(region.aps, columns)] = tf.matmul(weights[region.aps], table).numpy()
            for aps, at, alpha, whiten in solved:
                pieces = min(len(aps), -(-at.size * len(places) // VALUES_AT_ONCE))
                for part in np.array_split(np.arange(len(aps)), pieces):
                    block, rows = np.ix_(aps[part], columns), slice(part[0], part[-1] + 1)
                    if shared:
                        cross = tf.gather(table, at[rows])
                    else:
                        cross = graphs.cross(self.coordinates[aps[rows]], points[at[rows]], places)
                        result.mean[block] = tf.matmul(alpha[rows, None], cross).numpy()[:, 0]
                    result.variance[block] -= graphs.explained_variance(whiten[rows], cross).numpy()
