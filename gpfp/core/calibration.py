"""What a map has learned about positioning on it, from labelled scans."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from gpfp.core.walking import WalkCalibration


@dataclass(frozen=True)
class Calibration:
    """The defaults are the cautious settings of a survey that is too small to hold scans out."""

    radius_weights: tuple[float, ...] = ()
    """One for each of `gpfp.positioning.error_bars.SIGNS`."""
    worst_misfit: float = 6.0
    """A scan fits nowhere if its readings' mean squared standard score is above this."""
    outskirts_odds: float = 0.0
    """The log odds of the outskirts that nine held-out fixes in ten stayed below."""
    walks: WalkCalibration = field(default_factory=WalkCalibration)
    held_out: dict[str, Any] = field(default_factory=dict)
    """What was held out, and the accuracy on it. Empty if nothing was."""


@dataclass(frozen=True)
class Mismatch:
    """How readings differ from a map's mean, in dB (priors paper, section I-E2)."""

    mean: float
    variance: float
    first_bin: float
    """The centre of the histogram's first bin."""
    bin_width: float
    counts: tuple[float, ...]

    @classmethod
    def of(cls, residuals: np.ndarray, bin_width: float = 1.0) -> Self:
        """From readings less the map's mean at their true positions. Bins are centred on multiples of their width."""
        bins = np.round(residuals / bin_width).astype(int)
        counts = tuple(np.bincount(bins - bins.min()).tolist())
        variance = max(float(residuals.var()), bin_width**2 / 12)
        return cls(float(residuals.mean()), variance, float(bins.min() * bin_width), bin_width, counts)

    def log_histogram(self, margin: int) -> np.ndarray:
        """Log probabilities, with `margin` more bins on each side.

        One more residual is spread over all bins with Cauchy tails, so that no mismatch is impossible.
        """
        counts = np.pad(np.array(self.counts, float), margin)
        centres = self.first_bin + self.bin_width * (np.arange(len(counts)) - margin)
        unseen = 1 / (1 + (centres - self.mean) ** 2 / self.variance)
        return np.log((counts + unseen / unseen.sum()) / (counts.sum() + 1))
