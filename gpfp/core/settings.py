"""How a map was fitted."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Settings:
    model: str = "imported"
    """The name of the model's kind: hgp, gp, dgp or custom."""
    recipe: dict[str, Any] | None = None
    """Plain data from which the model can be built again. Without it, a loaded map predicts from its grid."""
    seed: int = 0
    calibrate: bool = False
