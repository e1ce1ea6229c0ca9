"""One AP's trained deep GP as a GPflow model."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from gpfp.models.deep_parts import DeepParts, with_twins
from gpfp.models.fitted import Signal, VaryingNoiseModel


class FittedDeepGP(VaryingNoiseModel):
    """`kernel` is the last layer's, and `parts` has the hidden layers and the variance fields.

    `signals` are those of the APs in `rows`: this one, then its twins. `variances` are those of a point's offset,
    the noise, the drift and the gain.
    """

    def __init__(
        self, signals: Sequence[Signal], rows: np.ndarray, parts: DeepParts, variances: Sequence[float], weak: float
    ) -> None:
        super().__init__(signals[0])
        self.signals, self.variances, self.weak = list(signals), list(variances), weak
        self.tables = [tf.constant(table[rows[:1]].toarray()[:, rows].astype(float)) for table in parts.twin_tables()]
        noise, signal = (field._replace(weights=field.weights[rows[:1]]) for field in (parts.noise, parts.signal))
        self.parts = parts._replace(noise=noise, signal=signal)

    def moments(self, X: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        hidden, (nugget, noise, drift, gain) = self.parts.bent(X), self.variances
        means, variances = map(tf.stack, zip(*(signal.at(X, hidden) for signal in self.signals), strict=True))
        mean, features = (
            with_twins(means, variances, self.tables[0], self.tables[1], slice(1)),
            self.parts.features(hidden),
        )
        of_noise, of_signal = (
            field.at(features, mean - self.weak, tf.experimental.numpy)[0]
            for field in (self.parts.noise, self.parts.signal)
        )
        room = self.parts.room_to_drift(mean[0] - self.weak, tf.experimental.numpy)
        return mean[0], of_signal * variances[0], of_signal * nugget + of_noise * noise + drift * room + gain
