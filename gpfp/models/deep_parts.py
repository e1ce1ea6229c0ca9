"""One floor's trained deep GP, less the signal's regression. It computes in NumPy or in TensorFlow."""

from typing import Any, NamedTuple, Self

import numpy as np
import tensorflow as tf
from scipy import sparse

from gpfp.core.twins import Twins
from gpfp.models.base import Parameters
from gpfp.models.hidden_layers import bent
from gpfp.models.inducing import Inducing
from gpfp.models.variance_fields import Field

TWIN_MISMATCH = 2.0
"""In dB², how far the true maps of two BSSIDs of one radio differ, beyond their usual offset."""


class DeepParts(NamedTuple):
    inducing: Inducing
    hidden: np.ndarray
    """[hidden layers, M, 2]"""
    noise: Field
    """On the noise of a scan."""
    signal: Field
    """On the variances of the signal and of a point's offset."""
    twins: Twins

    def to_arrays(self) -> Parameters:
        groups = {name: part._asdict() for name, part in self._asdict().items() if name != "hidden"}
        return {f"{name}_{key}": array for name in groups for key, array in groups[name].items()} | {
            "hidden": self.hidden
        }

    @classmethod
    def from_arrays(cls, arrays: Parameters) -> Self:
        def part(name: str, kind: Any) -> Any:
            return kind(*(arrays[f"{name}_{key}"] for key in kind._fields))

        fields = part("noise", Field), part("signal", Field)
        return cls(part("inducing", Inducing), arrays["hidden"], *fields, part("twins", Twins))

    def bent(self, xy: Any) -> tf.Tensor:
        """[Q, 2] where the last layer sees these places."""
        return bent(self.inducing, self.hidden, xy)

    def features(self, hidden: Any) -> tf.Tensor:
        """[Q, F] of the fields. With a constant noise, there is only the constant."""
        return tf.pad(self.inducing.features(hidden), [[0, 0], [1, 0]], constant_values=1)[
            :, : self.noise.weights.shape[1]
        ]

    def room_to_drift(self, level: Any, maths: Any = np) -> Any:
        """The share of the drift that a reading has at this level above a weak one. Were it to fall, it would be
        missed. With a constant noise, it has all of it everywhere."""
        return maths.clip((level + 5) / 15, 1 / 3, 1) if self.noise.weights.shape[1] > 1 else 1.0

    def twin_tables(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """[A, A] each: the weight that an AP (row) gives to another's map, and that times their offset."""
        first, second, likeness, offset = self.twins
        shape = (len(self.noise.weights),) * 2
        weight, shifted = (sparse.csr_array((v * likeness**2, (first, second)), shape, np.float32) for v in (1, offset))
        return weight, shifted


def with_twins(mean: Any, variance: Any, weight: Any, shifted: Any, rows: slice = slice(None)) -> Any:
    """These rows of the means [A, Q], averaged with their twins' by precision. The tables are `twin_tables`' rows."""
    precision, own = 1 / (variance + TWIN_MISMATCH), variance[rows]
    return (mean[rows] + own * (weight @ (precision * mean) + shifted @ precision)) / (1 + own * (weight @ precision))
