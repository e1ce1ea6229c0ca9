"""gpfp as a scikit-learn estimator, and a splitter that suits surveys. They need the `sklearn` extra."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from gpfp.calibration.holdout import fold_numbers, scan_groups
from gpfp.core.choices import check_count
from gpfp.core.errors import InputError
from gpfp.core.survey import SCAN_COLUMNS, Conventions, Survey
from gpfp.mapping.fitting import fit
from gpfp.positioning.positioner import locate
from gpfp.readers import read_scans, read_survey

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.model_selection import BaseCrossValidator
    from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("gpfp.sklearn needs scikit-learn 1.6 or later: install gpfp with its `sklearn` extra") from error

PLACE_COLUMNS = ("x", "y", "floor", "building")


def _places(where: Any) -> pd.DataFrame:
    """`where` with the plain layout's names: its own in any letter case, or else PLACE_COLUMNS in order."""
    table = pd.DataFrame(where).reset_index(drop=True).infer_objects()
    named = table.rename(columns=lambda name: str(name).strip().lower())
    if {"x", "y"} <= set(named):
        return named[[name for name in named if name in SCAN_COLUMNS]]
    if not 2 <= table.shape[1] <= len(PLACE_COLUMNS) or any(isinstance(name, str) for name in table):
        raise InputError("`where` must have columns named x and y, or be an array of x, y and any floor and building")
    return table.set_axis(PLACE_COLUMNS[: table.shape[1]], axis=1)


def _table(rss: np.ndarray) -> pd.DataFrame:
    """Under plain names, so that the reader takes no AP for something else."""
    return pd.DataFrame(rss).add_prefix("ap_")


class Localizer(RegressorMixin, BaseEstimator):
    """Fits a radio map, and predicts where scans were taken.

    Args:
        model: As in `gpfp.fit`.
        kernel: As in `gpfp.fit`.
        mean: As in `gpfp.fit`.
        cell: As in `gpfp.fit`.
        seed: As in `gpfp.fit`.
        calibrate: As in `gpfp.fit`. Calibration changes only the error bars, so a search is quicker without it.
        likelihood: As in `gpfp.Positioner`.
        estimator: As in `gpfp.Positioner`.

    Attributes:
        radio_map_: The fitted map.

    >>> from sklearn.model_selection import GridSearchCV
    >>> from gpfp.sklearn import Localizer, SurveySplit
    >>> table = survey.to_frame()
    >>> search = GridSearchCV(Localizer(calibrate=False), {"kernel": ["matern12", "rbf"]}, cv=SurveySplit(3))
    >>> search.fit(table[list(survey.aps)], table[["x", "y"]]).predict(table[list(survey.aps)][:5]).shape
    (5, 2)
    """

    def __init__(
        self,
        model: Any = "hgp",
        kernel: Any = None,
        mean: Any = None,
        cell: float | None = None,
        seed: int = 0,
        calibrate: bool = True,
        likelihood: str | None = None,
        estimator: str = "median",
    ) -> None:
        self.model, self.kernel, self.mean, self.cell, self.seed = model, kernel, mean, cell, seed
        self.calibrate, self.likelihood, self.estimator = calibrate, likelihood, estimator

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.target_tags.multi_output, tags.target_tags.single_output = True, True, False
        return tags

    def _named(self, survey: Survey) -> Survey:
        names = getattr(self, "feature_names_in_", None)
        aps = survey.aps if names is None else tuple(names[int(ap.removeprefix("ap_"))] for ap in survey.aps)
        return replace(survey, aps=aps)

    def fit(self, readings: Any, where: Any) -> Self:
        """Fit the map.

        Args:
            readings: An array or DataFrame [scans, APs] in dBm, NaN where an AP was not heard.
            where: An array of x, y in metres and any floor and building; or a DataFrame with those names, which may
                also have `trajectory`, `time` and `device`.
        """
        rss, places = validate_data(self, readings, dtype=float, ensure_all_finite="allow-nan"), _places(where)
        check_consistent_length(rss, places)
        survey = self._named(read_survey(pd.concat([places, _table(rss)], axis=1), coordinates="metres"))
        choices = {name: getattr(self, name) for name in ("kernel", "mean", "cell", "seed", "calibrate")}
        self.radio_map_ = fit(survey, self.model, **choices)
        self.columns_ = [name for name in places if name in PLACE_COLUMNS and name in survey.scans]
        usual = survey.scans[self.columns_]
        self.usual_place_ = usual.mode().iloc[0].to_dict() | usual[["x", "y"]].median().to_dict()
        return self

    def locate(self, readings: Any) -> pd.DataFrame:
        """The whole table of `gpfp.locate`, with `radius90` and `status`.

        Args:
            readings: With the same APs as in `fit`.
        """
        check_is_fitted(self)
        rss = validate_data(self, readings, dtype=float, ensure_all_finite="allow-nan", reset=False)
        like: Conventions = self.radio_map_.conventions
        scans = read_scans(_table(rss).assign(id=range(len(rss))), like)
        return locate(self.radio_map_, self._named(scans), self.likelihood, self.estimator).drop(columns="id")

    def predict(self, readings: Any) -> np.ndarray:
        """An array with the columns of `where`. Metrics refuse NaN, so a scan with no fix gets the survey's middle.

        Args:
            readings: With the same APs as in `fit`.
        """
        fixes = self.locate(readings)[self.columns_]
        return (
            fixes.astype(object).where(fixes.notna(), pd.Series(self.usual_place_), axis=1).infer_objects().to_numpy()
        )

    def score(self, readings: Any, where: Any, sample_weight: Any = None) -> float:
        """Minus the mean 2-D error in metres, so that higher is better.

        Args:
            readings: With the same APs as in `fit`.
            where: The true places, as in `fit`.
            sample_weight: A weight for each scan.
        """
        found = pd.DataFrame(self.predict(readings), columns=self.columns_)[["x", "y"]].to_numpy(float)
        errors = np.hypot(*(found - _places(where)[["x", "y"]].to_numpy(float)).T)
        return -float(np.average(errors, weights=sample_weight))


class SurveySplit(BaseCrossValidator):
    """K-fold cross-validation that keeps each point, with its repeats and close neighbours, and each walk whole.

    A plain `KFold` would test on near copies of training scans. Walks are `where`'s `trajectory` column or, if they
    are given, scikit-learn's `groups`.

    Args:
        n_splits: The number of folds.
        seed: Decides which points or walks share a fold.

    >>> from gpfp.sklearn import SurveySplit
    >>> len(list(SurveySplit(4).split(survey.dense(), survey.xy)))
    4
    """

    def __init__(self, n_splits: int = 5, seed: int = 0) -> None:
        self.n_splits, self.seed = n_splits, seed

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def _iter_test_masks(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[np.ndarray]:
        check_count("n_splits", self.n_splits, 2)
        if y is None:
            raise InputError("SurveySplit needs the scans' places: give `where` as y")
        places = _places(y) if groups is None else _places(y).assign(trajectory=np.asarray(groups))
        rss = np.asarray(X, float)
        whole = scan_groups(Survey.from_dense(places, rss, list(_table(rss))), self.n_splits, may_cut_walks=False)
        if whole.size < self.n_splits:
            raise InputError(
                f"the survey has {whole.size} walks or groups of points, too few for {self.n_splits} folds"
            )
        number = fold_numbers(whole, self.n_splits, self.seed)
        return (number == fold for fold in range(self.n_splits))
