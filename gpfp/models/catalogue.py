"""Models by name: for the command line, and for a map that was loaded from its file."""

import json
from functools import cache, lru_cache
from typing import Any

import gpflow
from gpflow import functions, kernels

from gpfp.core.choices import KERNELS, MEANS, MODELS, check_choice
from gpfp.core.errors import InputError
from gpfp.models.base import Model
from gpfp.models.dgp import DeepGP
from gpfp.models.gp import GP
from gpfp.models.hgp import HeteroscedasticGP
from gpfp.models.path_loss import PathLoss
from gpfp.models.recipes import built

CLASSES: dict[str, Any] = {kind.name: kind for kind in (HeteroscedasticGP, GP, DeepGP)}
KERNEL_CLASSES = {
    "matern12": kernels.Matern12,
    "matern32": kernels.Matern32,
    "matern52": kernels.Matern52,
    "rbf": kernels.SquaredExponential,
    "rational-quadratic": kernels.RationalQuadratic,
}
MEAN_CLASSES = {"constant": functions.Constant, "linear": functions.Linear, "path-loss": PathLoss}


def chosen_model(model: Model | str, **choices: Any) -> Model:
    """The model itself, or the one of this name. `choices` are `kernel`, `mean`, `layers` and `noise`, or None."""
    choices = {name: value for name, value in choices.items() if value is not None}
    if isinstance(model, Model):
        if choices:
            raise InputError(f"{min(choices)} goes with a model's name; give it to {type(model).__name__}() instead")
        return model
    check_choice("the model", model, MODELS)
    if CLASSES[model] is not DeepGP and (choices.pop("layers", 2), choices.pop("noise", "varying")) != (2, "varying"):
        raise InputError("--layers and --noise are settings of --model dgp")
    if isinstance(kernel := choices.get("kernel"), str):
        choices["kernel"] = _named_kernel(kernel)
    if (mean := choices.pop("mean", None)) is not None:
        if isinstance(mean, str):
            check_choice("the mean", name := mean.strip().lower().replace("_", "-"), MEANS)
            mean = MEAN_CLASSES[name]()
        choices["mean_function"] = mean
    return CLASSES[model](**choices) if choices else _default(model)


@cache
def _default(name: str) -> Model:
    return CLASSES[name]()


def _named_kernel(text: str) -> gpflow.kernels.Kernel:
    """One of KERNELS, each with `-ard` for a length along x and one along y; or a sum such as `matern12+rbf-ard`."""
    parts = []
    for name in (part.strip().lower().replace("_", "-") for part in text.split("+")):
        plain = name.removesuffix("-ard").replace("squared-exponential", "rbf")
        check_choice("the kernel", plain, KERNELS)
        parts.append(KERNEL_CLASSES[plain](lengthscales=[1.0, 1.0] if name.endswith("-ard") else 1.0))
    return kernels.Sum(parts) if len(parts) > 1 else parts[0]


@lru_cache(maxsize=16)
def rebuilt_model(name: str, recipe: str) -> Model:
    """The model that a map's file describes, from its recipe as JSON. It is kept, since it holds traced graphs."""
    try:
        return CLASSES[name](**{argument: built(plain) for argument, plain in json.loads(recipe).items()})
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"the map's model cannot be rebuilt ({error!r}); fit it again") from error
