"""The exact GP's posterior for all APs of a floor, given their hyperparameters."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from gpfp.core.parallel import in_threads, one_blas_thread
from gpfp.core.repeats import PointStatistics
from gpfp.models import exact
from gpfp.models.batches import Region, batches, regions
from gpfp.models.kernels import Graphs, Kernel

PLACES_AT_ONCE, VALUES_AT_ONCE = 256, 2**19
MOST_SHARED_POINTS = 2000
"""The covariance of more would be too large to pick from quickly."""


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

    @one_blas_thread()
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
        rows = np.searchsorted(region.points, self.floor.point[region.entries])
        # With one kernel, the APs share one covariance with the places; and that of the points, if it is less work.
        shared, solved, of_all = (self.coordinates == self.coordinates[0]).all(), [], None
        whole = self.coordinates[:1], points, np.array([0, len(points)])
        if shared and len(points) < MOST_SHARED_POINTS and len(points) ** 2 < (sizes**2).sum():
            of_all = np.asarray(graphs.covariance(*whole))
        for aps, slots, starts in batches(np.cumsum(sizes) - sizes, sizes):
            entries, own = region.entries[slots], region.own[slots]
            if of_all is None:
                covariance = np.array(graphs.covariance(self.coordinates[aps], points[rows[slots]], starts))
            else:
                covariance = exact.picked(of_all, rows[slots], starts)
            alpha, precision, whitenings = exact.condition(covariance, starts, self.y[entries], self.noise[entries])
            result.residual[entries[own]] = alpha[own] / precision[own]
            result.residual_variance[entries[own]] = 1 / precision[own]
            if len(region.places):
                alpha, whitenings = (values.astype(result.mean.dtype, copy=False) for values in (alpha, whitenings))
                solved.append((aps, rows[slots], starts, alpha, whitenings))
        longest = len(points) if shared else max((len(at) for _, at, *_ in solved), default=1)
        step = max(PLACES_AT_ONCE, VALUES_AT_ONCE // longest)
        for start in range(0, len(region.places), step):
            columns = region.places[start : start + step]
            places = xy[columns] - centre
            if shared:
                cross = graphs.cross(*whole, places)
            for aps, at, starts, alpha, whitenings in solved:
                if not shared:
                    cross, at = graphs.cross(self.coordinates[aps], points[at], starts, places), np.arange(len(at))
                mean, explained = exact.predict(whitenings, starts, alpha, np.asarray(cross), at)
                result.mean[np.ix_(aps, columns)] = mean
                result.variance[np.ix_(aps, columns)] -= explained
