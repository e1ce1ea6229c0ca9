"""Matched controls: the deep GP without its hidden layer or its varying noise, to tell what its gain is owed to."""

from collections.abc import Mapping
from copy import copy
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from gpfp.models.base import Model


class Pair(NamedTuple):
    """The GP and the deep GP that are set against each other, by their names."""

    plain: str
    deep: str
    variants: dict[tuple[bool, bool], str]
    """The deep GP's name or a control's, by whether it keeps the hidden layer and the varying noise. May be empty."""

    def steps(self) -> dict[str, tuple[str, str]]:
        """What the gain is owed to, each as the methods after and before. The three add up to the whole gain."""
        if not (variant := self.variants):
            return {}
        return {
            "varying_noise": (variant[False, True], variant[False, False]),
            "hidden_layer": (variant[True, True], variant[False, True]),
            "rest": (variant[False, False], self.plain),
        }


def pair_of(models: "Mapping[str, Model]", with_controls: bool) -> Pair | None:
    """The first GP and the first deep GP, if there are both."""
    names = {model.name: name for name, model in reversed(list(models.items()))}
    if not names.keys() >= {"gp", "dgp"}:
        return None
    deep: Any = models[names["dgp"]]
    variants = {}
    for hidden, varying in product((True, False), repeat=2) if with_controls else ():
        lacks = {
            "hidden layer": not hidden and deep.layers > 1,
            "varying noise": not varying and deep.noise != "constant",
        }
        removed = " or ".join(part for part, lacking in lacks.items() if lacking)
        variants[hidden, varying] = f"{names['dgp']} without {removed}" if removed else names["dgp"]
    return Pair(names["gp"], names["dgp"], variants)


def controls_of(pair: Pair | None, models: "Mapping[str, Model]") -> "dict[str, Model]":
    """Copies of the deep GP, so that they keep its kernel, mean, inducing points and steps."""
    controls: dict[str, Any] = {}
    for (hidden, varying), name in pair.variants.items() if pair else ():
        if pair and name != pair.deep:
            control: Any = copy(models[pair.deep])
            controls[name] = control
            control.layers, control.noise = control.layers if hidden else 1, control.noise if varying else "constant"
    return controls
