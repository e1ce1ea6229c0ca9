"""The settings of a fit, and the names of the choices in positioning."""

import math
from dataclasses import dataclass

from gpfp.core.errors import InputError

MODELS = ("hgp", "gp", "dgp")
NOISES = ("varying", "constant")
LIKELIHOODS = ("calibrated", "gaussian", "flat", "mismatch", "histogram")
ESTIMATORS = ("median", "mean", "map")
PRIORS = "uniform, window:X0,Y0,X1,Y1, polygon:X,Y,X,Y,X,Y..., mask:FILE, surveyed, density, strongest, strongest-soft"
METRICS = ("sorensen-powed", "sorensen", "euclidean", "manhattan")


def check_choice(what: str, value: object, choices: tuple) -> None:
    if value not in choices:
        raise InputError(f"{what} must be one of {', '.join(map(str, choices))}, not {value!r}")


def check_positive(what: str, value: float | None) -> None:
    if value is not None and not 0 < value < math.inf:
        raise InputError(f"{what} must be a positive number, not {value}")


@dataclass(frozen=True)
class Settings:
    model: str = "hgp"
    cell: float | None = None
    """The side of a grid cell in metres. By default it is chosen from the survey."""
    seed: int = 0
    layers: int = 2
    """Of the deep GP, the output layer included."""
    noise: str = "varying"
    """The deep GP's output noise."""
    calibrate: bool = True

    def __post_init__(self) -> None:
        check_choice("the model", self.model, MODELS)
        check_choice("the number of layers", self.layers, (1, 2, 3))
        check_choice("the noise", self.noise, NOISES)
        check_positive("the cell size", self.cell)
        if self.seed < 0:
            raise InputError(f"the seed must be 0 or more, not {self.seed}")
        if self.model != "dgp" and (self.layers, self.noise) != (2, "varying"):
            raise InputError("--layers and --noise are settings of --model dgp")
