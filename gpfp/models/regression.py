"""What the two exact GPs share: a kernel and a mean function of the user's choice, and the fit of the mean."""

from collections.abc import Callable, Sequence
from typing import Any

import gpflow
import numpy as np

from gpfp.core.repeats import PointStatistics
from gpfp.models.ascent import Score, maximise
from gpfp.models.base import Model
from gpfp.models.kernels import Kernel
from gpfp.models.means import Mean
from gpfp.models.recipes import recipe_of
from gpfp.models.scoring import Problems, Scoring, WeakPriors


class ExactModel(Model):
    def __init__(
        self,
        kernel: gpflow.kernels.Kernel,
        mean_function: gpflow.functions.Function | None,
        own_mean: Callable[[], gpflow.functions.Function],
        priors: WeakPriors,
    ) -> None:
        self.has_own_mean = mean_function is None
        """Then the model sets the mean's parameters itself, and does not train them."""
        if mean_function is None:
            gpflow.set_trainable(mean_function := own_mean(), False)
        self.kernel, self.mean = Kernel(kernel), Mean(mean_function)
        self.scoring = Scoring(self.kernel, self.mean, priors)

    def __repr__(self) -> str:
        mean = None if self.has_own_mean else type(self.mean.module).__name__
        return f"{type(self).__name__}(kernel={type(self.kernel.module).__name__}, mean_function={mean})"

    def recipe(self) -> dict[str, Any] | None:
        return recipe_of(kernel=self.kernel, mean_function=None if self.has_own_mean else self.mean)

    def mean_prior(self, floors: Sequence[PointStatistics], spacing: float) -> Callable[[np.ndarray, Score], Score]:
        """A function that adds the priors on each row's mean function to a score."""
        boxes = [(floor.points.min(axis=0) - spacing, floor.points.max(axis=0) + spacing) for floor in floors]
        corners = [[(x, y) for x in (low[0], high[0]) for y in (low[1], high[1])] for low, high in boxes]
        of_rows = np.repeat(corners, [floor.ap_count for floor in floors], axis=0)
        average = np.concatenate([average_readings(floor) for floor in floors])
        return lambda rows, score: self.scoring.mean_prior(rows, of_rows, average, score)

    def with_fitted_means(
        self, floors: Sequence[PointStatistics], regions: Sequence[np.ndarray], rows: np.ndarray, spacing: float
    ) -> np.ndarray:
        """The rows with each AP's best mean function under their covariances: generalised least squares."""
        if not self.mean.trainable.any():
            return rows
        problems, prior, scoring = Problems.of(floors, regions), self.mean_prior(floors, spacing), self.scoring

        def objective(rows: np.ndarray, active: np.ndarray) -> Score:
            return prior(rows, scoring.evidence(problems, rows, active))

        return maximise(objective, rows, scoring.trainable & scoring.in_mean, scoring.is_log)


def average_readings(floor: PointStatistics) -> np.ndarray:
    """[APs] over the points where each was heard."""
    return floor.total(floor.mean) / np.maximum(np.diff(floor.starts), 1)
