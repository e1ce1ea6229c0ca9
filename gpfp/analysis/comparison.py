"""Models side by side on one survey: fit each once, then score readings, fixes and tracks on the same test scans."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gpfp.analysis.knn_tuning import KnnSetting, tune_knn
from gpfp.analysis.levene import levene_table
from gpfp.analysis.metrics import evaluate, fix_errors
from gpfp.analysis.reliability import as_read, score_posteriors, score_readings, with_variance
from gpfp.calibration.holdout import Groups, scan_groups, split
from gpfp.core.errors import InputError
from gpfp.core.radio_map import RadioMap
from gpfp.core.survey import Survey
from gpfp.mapping.fitting import fit
from gpfp.positioning.heard import Matcher
from gpfp.positioning.knn import knn
from gpfp.positioning.positioner import Positioner
from gpfp.readers import Source, read_survey
from gpfp.readers.floor_plans import Plans, read_plans
from gpfp.tracking.walks import track

if TYPE_CHECKING:
    from gpfp.models.base import Model

log = logging.getLogger("gpfp")

COMPARED = ("gp", "dgp", "hgp")
FLAT, KNN = "flat", "kNN"
RULES = {"default": ("calibrated", "median"), "paper": ("gaussian", "map")}
"""The likelihood and estimator of `gpfp locate`, and of the DGP paper's equation 4."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """How one method placed the test scans."""

    fixes: pd.DataFrame
    errors: pd.Series
    figures: dict[str, float]
    posteriors: pd.DataFrame | None = None

    @classmethod
    def of(cls, fixes: pd.DataFrame, test: Survey, posteriors: pd.DataFrame | None = None) -> "Outcome":
        return cls(fixes, fix_errors(as_read(fixes), test)["error"], evaluate(as_read(fixes), test), posteriors)


@dataclass(frozen=True, eq=False)
class Comparison:
    """Made by `gpfp.compare`. Methods are the models, "flat" and "kNN"."""

    train: Survey
    test: Survey
    held_out: bool
    """Whether the test scans were split from the survey."""
    groups: Groups
    """Of the test scans."""
    maps: dict[str, RadioMap]
    fit_seconds: dict[str, float]
    knn_setting: KnnSetting
    levene: pd.DataFrame
    seed: int
    readings: dict[str, pd.DataFrame] = field(default_factory=dict)
    outcomes: dict[str, dict[str, Outcome]] = field(default_factory=dict)
    """By rule ("default", "paper", and "track" if the test scans are walks), then by method."""

    def __repr__(self) -> str:
        return f"Comparison({', '.join(self.maps)}: {len(self.train)} training and {len(self.test)} test scans)"

    def table(self, rule: str = "default") -> pd.DataFrame:
        """One row a method, with the figures of `gpfp.evaluate`."""
        return pd.DataFrame.from_dict({name: part.figures for name, part in self.outcomes[rule].items()}, "index")


def compare(
    train: Source,
    test: Source | None = None,
    models: "Mapping[str, Model | str] | Sequence[Model | str] | str" = COMPARED,
    *,
    cell: float | None = None,
    seed: int = 0,
    floor_plan: Plans = None,
    **reading: Any,
) -> Comparison:
    """Fit several models and score them on the same scans, with a flat variance and a tuned kNN beside them.

    Args:
        train: The survey: a path, a DataFrame or a Survey.
        test: Scans with their true positions. Without them, a fifth of the survey's points or walks are held out.
        models: Models or their names, as in `fit`. A dict gives each the name under which it is reported.
        cell: The side of a grid cell in metres, for all the maps.
        seed: Decides the split, the fits and the bootstrap.
        floor_plan: As in `fit`.
        **reading: The options of `read_survey`.

    >>> import gpflow
    >>> result = gpfp.compare(survey, test, {"rough": "hgp", "smooth": gpfp.GP(gpflow.kernels.Matern52())})
    >>> list(result.table().index)
    ['rough', 'smooth', 'flat', 'kNN']
    """
    survey = read_survey(train, **reading)
    training, testing = (
        split(survey, seed=seed) if test is None else (survey, read_survey(test, survey.conventions, **reading))
    )
    _check_test(training, testing)
    maps, seconds, plans, named = {}, {}, read_plans(floor_plan, survey.conventions), _named(models)
    for number, (name, model) in enumerate(named.items(), 1):
        log.info("Fitting %s (%d of %d)...", name, number, len(named))
        start = time.perf_counter()
        maps[name] = fit(training, model, cell=cell, seed=seed, floor_plan=plans)
        seconds[name] = time.perf_counter() - start
    return assess(maps, seconds, training, testing, test is None, seed)


def assess(
    maps: dict[str, RadioMap], seconds: dict[str, float], train: Survey, test: Survey, held_out: bool, seed: int
) -> Comparison:
    """Score maps that were fitted to `train` on one grid."""
    log.info("Tuning kNN on the training scans...")
    setting, groups, source = tune_knn(train, seed), scan_groups(test), flat_source(maps)
    result = Comparison(train, test, held_out, groups, maps, seconds, setting, levene_table(train), seed)
    flat = flattened(maps[source])
    for name, radio_map in (maps | {FLAT: flat}).items():
        log.info("Scoring %s...", name)
        if name == FLAT:
            result.readings[name] = with_variance(result.readings[source], float(flat.floors[0].variance[0, 0]))
        else:
            result.readings[name] = score_readings(radio_map, test)
        for rule, choices in RULES.items():
            positioner = Positioner(radio_map, *choices)
            outcome = Outcome.of(positioner.locate(test), test, score_posteriors(positioner, test, seed))
            result.outcomes.setdefault(rule, {})[name] = outcome
        if groups.kind != "points":
            result.outcomes.setdefault("track", {})[name] = Outcome.of(track(radio_map, test), test)
    result.outcomes["default"][KNN] = result.outcomes["paper"][KNN] = Outcome.of(knn(train, test, *setting), test)
    return result


def flat_source(maps: dict[str, RadioMap]) -> str:
    """The model whose means "flat" uses. The DGP paper (section VI) advises those of a GP with constant noise."""
    varies = {name: np.ptp(radio_map.floors[0].noise_variance, axis=1).any() for name, radio_map in maps.items()}
    return min(maps, key=lambda name: varies[name])


def flattened(radio_map: RadioMap) -> RadioMap:
    """The same means, with one variance for all APs and places: that of held-out training readings, if known."""

    def usual(name: str) -> float:
        totals = [np.sum(getattr(floor, name) * floor.detection) for floor in radio_map.floors]
        return float(np.sum(totals) / np.sum([floor.detection.sum() for floor in radio_map.floors]))

    values = {name: usual(name) for name in ("noise_variance", "variance")}
    if radio_map.mismatch:
        values["variance"] = radio_map.mismatch.variance
    floors = []
    for floor in radio_map.floors:
        flat: dict[str, Any] = {
            name: np.broadcast_to(np.float32(value), floor.places.mean.shape) for name, value in values.items()
        }
        floors.append(replace(floor.places, **flat).cut_to_grid(len(floor.cells)))
    return replace(radio_map, floors=tuple(floors))


def _named(models: Any) -> "dict[str, Model]":
    from gpfp.models.base import Model
    from gpfp.models.catalogue import chosen_model

    if isinstance(models, Mapping):
        named = {str(name): chosen_model(model) for name, model in models.items()}
    else:
        given = models.split(",") if isinstance(models, str) else [models] if isinstance(models, Model) else models
        chosen = list(dict.fromkeys(chosen_model(m.strip() if isinstance(m, str) else m) for m in given))
        if len(named := {model.name: model for model in chosen}) < len(chosen):
            raise InputError("two of the models are of one kind; give them in a dict, each under its own name")
    if not named:
        raise InputError("give at least one model to compare")
    if taken := named.keys() & {FLAT, KNN}:
        raise InputError(f"{min(taken)} is the name of a baseline; give the model another")
    return named


def _check_test(train: Survey, test: Survey) -> None:
    """Before minutes are spent on fitting."""
    matcher, (_, floors), (_, test_floors) = Matcher(train.aps, "survey"), train.floors(), test.floors()
    matcher.check_shared(test)
    if not np.isin(matcher.split(test)[0].ap, train.readings.indices).any():
        raise InputError("no test scan heard an AP that the training scans heard")
    given = [name for name in floors if name in test_floors]
    if len(floors) > 1 and (not given or floors.duplicated(given).any()):
        needed = " and ".join(name for name in floors if name not in given)
        raise InputError(f"the survey has {len(floors)} floors, so the test scans need their {needed}")
