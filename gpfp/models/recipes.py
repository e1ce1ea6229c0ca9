"""Kernels and mean functions as plain data, for a map's file. Only GPflow's own classes and ours are ever rebuilt."""

import inspect
from typing import Any

import gpflow
import numpy as np
import tensorflow as tf

from gpfp.models.path_loss import PathLoss
from gpfp.models.templates import Template, leaves


def _stock(namespace: Any, base: type, prefix: str) -> dict[str, type]:
    found = (kind for kind in vars(namespace).values() if isinstance(kind, type) and issubclass(kind, base))
    return {f"{prefix}.{kind.__name__}": kind for kind in found}


CLASSES = {
    **_stock(gpflow.kernels, gpflow.kernels.Kernel, "kernels"),
    **_stock(gpflow.functions, gpflow.functions.Function, "functions"),
    "gpfp.PathLoss": PathLoss,
}
# Constructors whose arguments have other names than the attributes that keep them.
ATTRIBUTES = {"Additive": {"first_part": "add_1", "second_part": "add_2"}}
ATTRIBUTES["Product"] = {"first_part": "prod_1", "second_part": "prod_2"}


def recipe_of(**templates: Template | None) -> dict[str, Any] | None:
    """Plain data for the modules that were given, or None if one of them would not come back the same."""
    recipe = {}
    for name, template in templates.items():
        if template is not None:
            try:
                recipe[name] = _plain(template.module)
            except TypeError:
                return None
            rebuilt = leaves(built(recipe[name]))
            if {key: leaf.shape for key, leaf in leaves(template.module).items()} != {
                key: leaf.shape for key, leaf in rebuilt.items()
            }:
                return None
    return recipe


def _plain(value: Any) -> Any:
    if isinstance(value, gpflow.Parameter | np.ndarray | np.generic):
        return np.asarray(value).tolist()
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    if isinstance(value, slice):
        return None if value == slice(None) else list(range(2)[value])
    if isinstance(value, int | float | None):
        return value
    name = next((name for name, kind in CLASSES.items() if type(value) is kind), None)
    if name is None:
        raise TypeError(f"{type(value).__name__} is not plain data")
    arguments, kind = {}, type(value)
    # Stationary kernels pass `active_dims` on as a keyword, and do not list it.
    signatures = [inspect.signature(kind).parameters, ["active_dims"] * isinstance(value, gpflow.kernels.Stationary)]
    for argument in {argument for signature in signatures for argument in signature} - {"name", "kwargs"}:
        attribute = ATTRIBUTES.get(kind.__name__, {}).get(argument, argument)
        if not hasattr(value, attribute):
            raise TypeError(f"{name} does not keep its {argument}")
        arguments[argument] = _plain(getattr(value, attribute))
    return {"class": name, "arguments": dict(sorted(arguments.items()))}


def built(plain: Any) -> tf.Module | Any:
    if isinstance(plain, list):
        return [built(part) for part in plain]
    if not isinstance(plain, dict):
        return plain
    arguments = {name: built(part) for name, part in plain["arguments"].items()}
    numbers = {name: np.array(part) for name, part in arguments.items() if isinstance(part, list) and name != "kernels"}
    return CLASSES[plain["class"]](**arguments | numbers)
