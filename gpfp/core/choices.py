"""The names that a user chooses among, and checks of what was chosen."""

import math
from numbers import Integral, Real

from gpfp.core.errors import InputError

MODELS = ("hgp", "gp", "dgp")
KERNELS = ("matern12", "matern32", "matern52", "rbf", "rational-quadratic")
MEANS = ("constant", "linear", "path-loss")
NOISES = ("varying", "constant")
LIKELIHOODS = ("calibrated", "gaussian", "flat", "mismatch", "histogram")
ESTIMATORS = ("median", "mean", "map")
PRIORS = (
    "uniform, floor:FLOOR, building:BUILDING, window:X0,Y0,X1,Y1, polygon:X,Y,X,Y,X,Y..., mask:FILE, surveyed, "
    "density, strongest, strongest-soft"
)
LAYERS = ("mean", "variance", "noise_variance", "detection")
METRICS = ("sorensen-powed", "sorensen", "euclidean", "manhattan")
PORT, MOST_WALKERS, IDLE_SECONDS = 8000, 10_000, 600.0
"""The service's defaults."""


def check_choice(what: str, value: object, choices: tuple) -> None:
    if value not in choices:
        raise InputError(f"{what} must be one of {', '.join(map(str, choices))}, not {value!r}")


def check_positive(what: str, value: float | None) -> None:
    if value is not None and not (isinstance(value, Real) and 0 < value < math.inf):
        raise InputError(f"{what} must be a positive number, not {value!r}")


def check_count(what: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{what} must be {least} or more, and a whole number, not {value!r}")
