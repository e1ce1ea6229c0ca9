"""What a map has learned about positioning on it, from labelled scans."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

TERMS = ("absolute", "relative", "spread", "heard", "count", "silent", "likeness")
"""The terms of the calibrated likelihood; `positioning.calibrated` defines them."""
USUAL_WEIGHTS = (0.25, 1.05, 1.1, 1.2, 0.4, 0.65, 0.4)
USUAL_PRIOR_WEIGHTS = (0.7, 0.6)


@dataclass(frozen=True)
class Calibration:
    """The defaults are the cautious settings of a survey that is too small to hold scans out."""

    weights: tuple[float, ...] = tuple(0.6 * weight for weight in USUAL_WEIGHTS)
    """Of TERMS. Their overall size is the inverse temperature."""
    prior_weights: tuple[float, ...] = USUAL_PRIOR_WEIGHTS
    """Of the survey's density and of the surveyed area."""
    inflation: float = 1.5
    """The variance of a held-out reading over the map's noise variance."""
    radius_factor: float = 2.2
    """radius90 over the posterior's mean distance from the fix."""
    worst_misfit: float = 6.0
    worst_unlikeness: float = 0.7
    """A scan beyond either of these fits nowhere; `positioning.fit_check` defines them."""
    track_radius_factor: float = 1.3
    """On radius90, along a track."""
    speed: float | None = None
    """Of the survey's walks, in m/s."""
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
