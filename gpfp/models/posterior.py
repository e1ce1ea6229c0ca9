"""The exact GP's posterior for all APs of a floor, given their hyperparameters."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from gpfp.core.parallel import in_threads
from gpfp.core.repeats import PointStatistics
from gpfp.models.batches import Region, batches, regions
from gpfp.models.exact import ExactGP

VALUES_AT_ONCE = 2**21


class Posterior(NamedTuple):
    mean: np.ndarray
    """[APs, places], less the prior mean."""
    variance: np.ndarray
    """[APs, places] of the latent signal. The prior's, if it was not asked for."""
    residual: np.ndarray
    """[E] each entry less its prediction from the other points (Rasmussen and Williams, 5.12)."""
    residual_variance: np.ndarray


class Regression(NamedTuple):
    """All that defines the GPs of one floor."""

    gp: ExactGP
    floor: PointStatistics
    region: np.ndarray
    """[P] see `split_floor`."""
    y: np.ndarray
    """[E] less the prior mean."""
    noise: np.ndarray
    """[E] the variance of y."""
    length: np.ndarray
    """[APs]"""
    signal: np.ndarray
    """[APs]"""

    def posterior(self, xy: np.ndarray, variance: bool) -> Posterior:
        shape, dtype = (self.floor.ap_count, len(xy)), self.gp.precision.as_numpy_dtype
        result = Posterior(np.zeros(shape, dtype), np.ones(shape, dtype), *np.zeros((2, len(self.y))))
        list(
            in_threads(
                lambda region: self._solve(region, xy, variance, result), list(regions(self.floor, self.region, xy))
            )
        )
        np.maximum(result.variance, 0, out=result.variance)
        np.multiply(result.variance, self.signal[:, None].astype(dtype), out=result.variance)
        return result

    def _solve(self, region: Region, xy: np.ndarray, variance: bool, result: Posterior) -> None:
        centre = np.median(self.floor.points[region.points], axis=0)
        points = self.floor.points[region.points] - centre
        sizes = np.bincount(self.floor.ap[region.entries], minlength=self.floor.ap_count)
        # With one length scale, the APs share one covariance with the places, and their means are one product.
        shared = np.ptp(self.length) == 0
        weights = np.zeros((self.floor.ap_count, len(points)), result.mean.dtype)
        solved = []
        for aps, slots, real in batches(np.cumsum(sizes) - sizes, sizes):
            entries, signal = region.entries[slots], self.signal[aps, None]
            at = np.searchsorted(region.points, self.floor.point[entries])
            scaled = points[at] / self.length[aps, None, None]
            alpha, precision, whiten = self.gp.condition(
                scaled, self.y[entries] * real, self.noise[entries] / signal, real.astype(float)
            )
            alpha, precision, own = alpha.numpy(), precision.numpy(), real & region.own[slots]
            result.residual[entries[own]] = (alpha / precision)[own]
            result.residual_variance[entries[own]] = (signal / precision)[own]
            weights[np.broadcast_to(aps[:, None], at.shape)[real], at[real]] = alpha[real]
            if variance or not shared:
                solved.append((aps, at, scaled, alpha, whiten if variance else None))
        step = max(256, 2 * VALUES_AT_ONCE // len(points))
        for start in range(0, len(region.places), step):
            columns = region.places[start : start + step]
            places = xy[columns] - centre
            if shared:
                table = self.gp.correlate(points[None] / self.length[0], places[None] / self.length[0])[0]
                result.mean[np.ix_(region.aps, columns)] = tf.matmul(weights[region.aps], table).numpy()
            for aps, at, scaled, alpha, whiten in solved:
                for part in np.array_split(
                    np.arange(len(aps)), min(len(aps), -(-at.size * len(places) // VALUES_AT_ONCE))
                ):
                    block, rows = np.ix_(aps[part], columns), slice(part[0], part[-1] + 1)
                    if shared:
                        cross = tf.gather(table, at[rows])
                    else:
                        cross = self.gp.correlate(scaled[rows], places / self.length[aps[rows], None, None])
                        result.mean[block] = tf.matmul(alpha[rows, None], cross).numpy()[:, 0]
                    if whiten is not None:
                        result.variance[block] = 1 - self.gp.explain(whiten[rows], cross).numpy()
