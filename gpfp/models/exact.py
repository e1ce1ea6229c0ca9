"""Exact GP algebra for a batch of APs, each with its own points and hyperparameters.

The B problems' E points come one problem after the other, from `starts` [B + 1]. So do their covariance matrices, of
which only the lower triangles are given, row by row: T pairs of points in all.
Equation numbers are from Rasmussen and Williams, Gaussian Processes for Machine Learning.
"""

import numpy as np

from gpfp.core.compiling import compiled_with_nan as compiled
from gpfp.core.kernels import across
from gpfp.models.lapack import invert_factor, multiply_out

JITTER = 1e-9
"""Relative to the signal variance; part of the noise, so that no Cholesky factorisation can fail."""
NEGLIGIBLE = 1e-18
"""Smaller numbers count as 0, since their products would be denormal, and very slow."""


@compiled
def squared_distances(xy: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """[T] in units of each problem's length."""
    sizes, x, y = starts[1:] - starts[:-1], xy[:, 0].copy(), xy[:, 1].copy()
    squares, pair = np.empty((sizes * (sizes + 1) // 2).sum()), np.uintp(0)
    for problem in range(len(sizes)):
        unit = lengths[problem] ** -2
        for one in range(starts[problem], starts[problem + 1]):
            for other in across(one + 1, starts[problem]):
                squares[pair] = ((x[one] - x[other]) ** 2 + (y[one] - y[other]) ** 2) * unit
                pair += np.uintp(1)
    return squares


@compiled
def picked(triangle: np.ndarray, rows: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """[T] from one covariance matrix that has all the problems' points, at these rows [E]. A problem's rows ascend."""
    sizes = starts[1:] - starts[:-1]
    covariance, pair = np.empty((sizes * (sizes + 1) // 2).sum()), np.uintp(0)
    for problem in range(len(sizes)):
        for one in range(starts[problem], starts[problem + 1]):
            first = rows[one] * (rows[one] + 1) // 2
            for other in across(one + 1, starts[problem]):
                covariance[pair] = triangle[np.uintp(first + rows[other])]
                pair += np.uintp(1)
    return covariance


@compiled
def _whitening(triangle: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """[N, N] L⁻¹, for K + diag(noise) = L Lᵀ."""
    matrix = np.zeros((len(noise), len(noise)))
    for row in range(len(noise)):
        first = np.uintp(row * (row + 1) // 2)
        for column in across(row + 1):
            matrix[row, column] = 0 if abs(triangle[first + column]) < NEGLIGIBLE else triangle[first + column]
        matrix[row, row] = matrix[row, row] * (1 + JITTER) + noise[row]
    invert_factor(matrix)
    return matrix


@compiled
def score(
    matrices: np.ndarray,
    starts: np.ndarray,
    y: np.ndarray,
    mean_derivatives: np.ndarray,
    nugget: np.ndarray,
    noise: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The log marginal likelihood [B] (2.30, without its 2π), its gradient (5.9) and its information: by the kernel's
    parameters, the log nugget, the log noise and the mean function's parameters.

    `matrices` [1 + H, T] are the kernel's and its derivatives, `mean_derivatives` is [E, M], and the two variances are
    [E]. The information is the average of the observed and Fisher's (Gilmour et al., 1995), which needs no more
    matrix products.
    """
    count, of_kernel = len(starts) - 1, len(matrices) - 1
    of_covariance, columns, pair = of_kernel + 2, of_kernel + 2 + mean_derivatives.shape[1], 0
    value, gradient, information = np.zeros(count), np.zeros((count, columns)), np.zeros((count, columns, columns))
    for problem in range(count):
        first, last = starts[problem], starts[problem + 1]
        size, own_y = last - first, y[first:last]
        inverse = _whitening(matrices[0, pair:], nugget[first:last] + noise[first:last])
        for row in range(size):
            value[problem] += np.log(inverse[row, row])
        multiply_out(inverse)
        for row in range(size):
            for column in across(row):
                inverse[column, row] = inverse[row, column]
        alpha = inverse @ own_y
        # For a parameter of the covariance, dK α and tr(K⁻¹ dK). For one of the mean, dm.
        pulls, traces = np.zeros((columns, size)), np.zeros(columns)
        for row in range(size):
            value[problem] -= alpha[row] * own_y[row] / 2
            for parameter in range(of_kernel):
                pull, trace, own_alpha, diagonal = 0.0, 0.0, alpha[row], matrices[1 + parameter, pair + row]
                for column in across(row):
                    derivative = matrices[1 + parameter, np.uintp(pair) + column]
                    pull += derivative * alpha[column]
                    trace += derivative * inverse[row, column]
                    pulls[parameter, column] += derivative * own_alpha
                pulls[parameter, row] += pull + diagonal * own_alpha
                traces[parameter] += 2 * trace + diagonal * inverse[row, row]
            for parameter, variance in enumerate((nugget[first + row], noise[first + row]), of_kernel):
                pulls[parameter, row] = variance * alpha[row]
                traces[parameter] += variance * inverse[row, row]
            for parameter in range(of_covariance, columns):
                pulls[parameter, row] = mean_derivatives[first + row, parameter - of_covariance]
            pair += row + 1
        slopes, products = pulls @ alpha, pulls @ inverse @ pulls.T
        for one in range(columns):
            share = 0.5 if one < of_covariance else 1.0
            gradient[problem, one] = share * (slopes[one] - traces[one])
            for other in range(columns):
                if (one < of_covariance) == (other < of_covariance):
                    information[problem, one, other] = share * products[one, other]
    return value, gradient, information


@compiled
def condition(
    covariance: np.ndarray, starts: np.ndarray, y: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """K⁻¹y [E], the diagonal of K⁻¹ [E], and the whole matrices L⁻¹, one after the other."""
    sizes, alpha, precision = starts[1:] - starts[:-1], np.zeros(len(y)), np.zeros(len(y))
    whitenings, pair, element = np.zeros((sizes**2).sum()), 0, 0
    for problem, size in enumerate(sizes):
        first = np.uintp(starts[problem])
        whiten = _whitening(covariance[pair:], noise[starts[problem] : starts[problem + 1]])
        for row in range(size):
            white = 0.0
            for column in across(row + 1):
                white += whiten[row, column] * y[first + column]
            for column in across(row + 1):
                entry = whiten[row, column]
                alpha[first + column] += entry * white
                precision[first + column] += entry * entry
                whitenings[np.uintp(element) + column] = 0 if abs(entry) < NEGLIGIBLE else entry
            pair, element = pair + row + 1, element + size
    return alpha, precision, whitenings


@compiled
def predict(
    whitenings: np.ndarray, starts: np.ndarray, alpha: np.ndarray, cross: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """[2, B, Q] the mean (2.25), and what the survey takes off the prior variance (2.26).

    Each point's covariance with the Q places is in its row [E] of `cross`. All numbers have one precision.
    """
    count, element = cross.shape[1], 0
    moments = np.zeros((2, len(starts) - 1, count), cross.dtype)
    for problem in range(len(starts) - 1):
        first, size = starts[problem], starts[problem + 1] - starts[problem]
        own, mean, explained = np.empty((size, count), cross.dtype), moments[0, problem], moments[1, problem]
        for point in range(size):
            row, weight = rows[first + point], alpha[first + point]
            for place in across(count):
                own[point, place] = 0 if abs(cross[row, place]) < NEGLIGIBLE else cross[row, place]
                mean[place] += weight * own[point, place]
        white = whitenings[element : element + size * size].reshape(size, size) @ own
        for point in range(size):
            for place in across(count):
                explained[place] += white[point, place] * white[point, place]
        element += size * size
    return moments
