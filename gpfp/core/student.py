"""Points that stand for a round, heavy-tailed distribution in the plane."""

import numpy as np


def student_radius(share: np.ndarray | float, degrees_of_freedom: float) -> np.ndarray:
    """The radius that holds this share of a bivariate Student's t whose scale is 1 / sqrt(degrees of freedom)."""
    return np.sqrt((1 - np.asarray(share)) ** (-2 / degrees_of_freedom) - 1)


def student_disc(count: int, degrees_of_freedom: float) -> np.ndarray:
    """[2, count] equally likely points of that distribution, laid out like a sunflower's seeds."""
    angle = np.pi * (3 - np.sqrt(5)) * np.arange(count)
    radius = student_radius((np.arange(count) + 0.5) / count, degrees_of_freedom)
    return radius * np.array([np.cos(angle), np.sin(angle)])
