"""Models side by side on one survey: fit each, then score readings, fixes and tracks on the same test scans."""

import logging
import os
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from gpfp.analysis.controls import Pair, controls_of, pair_of
from gpfp.analysis.knn_tuning import KnnSetting, tune_knn
from gpfp.analysis.levene import tested
from gpfp.analysis.levene_groups import Grouped, grouped_readings
from gpfp.analysis.metrics import figures_of, fix_errors
from gpfp.analysis.reliability import as_read, with_variance
from gpfp.analysis.scoring import RULES, Scorer, Tables, logging_only, side_by_side
from gpfp.analysis.trials import check_test, cross_validation, tracked_rows, well_surveyed
from gpfp.calibration.holdout import POINTS, Groups, scan_groups
from gpfp.core.choices import check_count
from gpfp.core.errors import InputError
from gpfp.core.radio_map import RadioMap
from gpfp.core.survey import FLOOR_COLUMNS, Survey
from gpfp.mapping.fitting import fit
from gpfp.positioning.knn import knn
from gpfp.readers import Source, read_survey
from gpfp.readers.floor_plans import Plans, read_plans

if TYPE_CHECKING:
    from gpfp.models.base import Model

log = logging.getLogger("gpfp")

COMPARED = ("gp", "dgp", "hgp")
FLAT, KNN = "flat", "kNN"
MOST_POSTERIORS = 400
"""Enough for a curve of calibration."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """How one method placed the test scans."""

    fixes: pd.DataFrame
    errors: pd.Series
    figures: dict[str, float]
    posteriors: pd.DataFrame | None = None

    @classmethod
    def of(cls, fixes: pd.DataFrame, test: Survey, posteriors: pd.DataFrame | None = None) -> "Outcome":
        """Fixes with a `scan` column are of those scans only, and get their numbers as the index."""
        if "scan" in fixes:
            fixes, test = fixes.set_index("scan").rename_axis(None), test.take(fixes["scan"].to_numpy())
        in_order = fixes.filter(["x", "y", "radius90", *FLOOR_COLUMNS])
        table = fix_errors(as_read(in_order), test).set_axis(fixes.index)
        return cls(fixes, table["error"], figures_of(table), posteriors)


@dataclass(frozen=True, eq=False)
class Comparison:
    """Made by `gpfp.compare`. Methods are the models, "flat" and "kNN"."""

    train: Survey
    test: Survey
    files: tuple[str | None, str | None]
    """The names of the two, where they were files."""
    folds: int
    """How many folds of the survey make up the test scans; 0 if those were given."""
    groups: Groups
    """Of the test scans."""
    maps: dict[str, RadioMap]
    """Fitted to all of `train`."""
    fit_seconds: dict[str, float]
    """Of each model and control, over all its fits."""
    knn_setting: KnnSetting
    levene: pd.DataFrame
    levene_groups: Grouped
    seed: int
    pair: Pair | None
    readings: dict[str, pd.DataFrame]
    unscored: int
    """How many readings those leave out, since the survey barely heard their APs."""
    controls: dict[str, pd.DataFrame]
    """As `readings`, for the deep GP's matched controls."""
    outcomes: dict[str, dict[str, Outcome]]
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
    controls: bool = True,
    **reading: Any,
) -> Comparison:
    """Fit several models and score them on the same scans, with a flat variance and a tuned kNN beside them.

    Args:
        train: The survey: a path, a DataFrame or a Survey.
        test: Scans with their true positions. Without them, the survey is cross-validated by whole points or walks.
        models: Models or their names, as in `fit`. A dict gives each the name under which it is reported.
        cell: The side of a grid cell in metres, for all the maps.
        seed: Decides the folds, the fits and the bootstrap.
        floor_plan: As in `fit`.
        controls: Whether a deep GP that is compared with a GP is also fitted without its hidden layer, its varying
            noise and both, which tells what its gain is owed to.
        **reading: The options of `read_survey`.

    >>> import gpflow
    >>> result = gpfp.compare(survey, test, {"rough": "hgp", "smooth": gpfp.GP(gpflow.kernels.Matern52())})
    >>> list(result.table().index)
    ['rough', 'smooth', 'flat', 'kNN']
    """
    check_count("the seed", seed, 0)
    survey = read_survey(train, **reading)
    if test is None:
        trials, testing, groups = cross_validation(survey, seed)
    else:
        check_test(survey, testing := read_survey(test, survey.conventions, **reading))
        trials, groups = [(survey, testing)], scan_groups(testing)
    fitter = _Fitter(
        {"cell": cell, "seed": seed, "floor_plan": read_plans(floor_plan, survey.conventions)}, defaultdict(float)
    )
    pair = pair_of(named := _named(models), controls)
    maps = fitter.maps(survey, named)
    # A fold's maps get the cells of the whole survey's, which they stand for.
    fitter.choices["cell"] = next(iter(maps.values())).cell
    setting, source, parts, unscored = cache(partial(tune_knn, survey, seed)), flat_source(maps), [], 0

    def by_knn(training: Survey, held: Survey) -> pd.DataFrame:
        return knn(training, held, *setting())

    for number, (training, held) in enumerate(trials, 1):
        fold = f" without fold {number} of {len(trials)}" if test is None else ""
        fitted = fitter.maps(training, named, fold) if test is None else maps
        matched = fitter.maps(training, controls_of(pair, named), fold, calibrate=False)
        tracked = None if groups.kind == POINTS else tracked_rows(held, fitted[source], len(trials), seed)
        scorer = Scorer(held, seed, MOST_POSTERIORS // len(trials))
        part = _scores(fitted, matched, source, scorer, tracked, partial(by_knn, training, held))
        scored = well_surveyed(part["readings", FLAT], fitted[source], training, held)
        parts.append(part | {key: table[scored] for key, table in part.items() if key[0] in ("readings", "controls")})
        unscored += int((~scored).sum())
    tables = _joined(parts, [len(held) for _, held in trials])
    outcomes = {
        rule: {
            name: Outcome.of(fixes, testing, tables.get(f"{rule} posteriors", {}).get(name))
            for name, fixes in tables[rule].items()
        }
        for rule in (*RULES, "track")
        if rule in tables
    }
    return Comparison(
        train=survey,
        test=testing,
        files=file_names(train, test),
        folds=len(trials) if test is None else 0,
        groups=groups,
        maps=maps,
        fit_seconds=dict(fitter.seconds),
        knn_setting=setting(),
        levene=tested(survey, grouped := grouped_readings(survey)),
        levene_groups=grouped,
        seed=seed,
        pair=pair,
        readings=tables["readings"],
        unscored=unscored,
        controls=tables.get("controls", {}),
        outcomes=outcomes,
    )


def file_names(train: Source, test: Source | None) -> tuple[str | None, str | None]:
    """With their folders, since many surveys are called train.csv; but no more, since a report is passed on."""
    first, second = (
        "/".join(Path(source).parts[-2:]).replace("//", "/") if isinstance(source, str | os.PathLike) else None
        for source in (train, test)
    )
    return first, second


class _Fitter(NamedTuple):
    choices: dict[str, Any]
    seconds: defaultdict[str, float]

    def maps(self, survey: Survey, models: "dict[str, Model]", fold: str = "", **more: Any) -> dict[str, RadioMap]:
        maps = {}
        for name, model in models.items():
            log.info("Fitting %s%s...", name, fold)
            start = time.perf_counter()
            # What `fit` says of a fold's map or of a control is not about the maps that the user gets.
            with logging_only(lambda record: not (fold or more) or record.levelno > logging.INFO):
                maps[name] = fit(survey, model, **self.choices, **more)
            self.seconds[name] += time.perf_counter() - start
        return maps


def _scores(
    maps: dict[str, RadioMap],
    controls: dict[str, RadioMap],
    source: str,
    scorer: Scorer,
    tracked: np.ndarray | None,
    by_knn: Callable[[], pd.DataFrame],
) -> Tables:
    """The flat baseline takes the means of `source`. `tracked` are the test scans to track, if they are walks."""
    log.info("Scoring...")
    flat = flattened(maps[source])
    by_default = partial(scorer.positions, "default")
    if tracked is not None:
        by_default = partial(scorer.positions_and_tracks, tracked)
    # The longest jobs come first, so that the cores finish together.
    tables = side_by_side(
        [
            *(partial(by_default, *named) for named in maps.items()),
            partial(scorer.positions, "default", FLAT, flat),
            *(partial(scorer.positions, "paper", *named) for named in (maps | {FLAT: flat}).items()),
            lambda: dict.fromkeys([(rule, KNN) for rule in RULES], by_knn()),
            *(partial(scorer.readings, "readings", *named) for named in maps.items()),
            *(partial(scorer.readings, "controls", *named) for named in controls.items()),
        ]
    )
    tables["readings", FLAT] = with_variance(tables["readings", source], float(flat.floors[0].variance[0, 0]))
    return tables


def _joined(parts: list[Tables], sizes: list[int]) -> dict[str, dict[str, pd.DataFrame]]:
    """The folds' tables end to end, with their scans numbered through."""
    tables: dict[str, dict[str, pd.DataFrame]] = {}
    for kind, name in parts[0]:
        pieces = [part[kind, name] for part in parts]
        if "scan" in pieces[0]:
            starts = np.cumsum([0, *sizes[:-1]])
            pieces = [piece.assign(scan=piece["scan"] + start) for piece, start in zip(pieces, starts, strict=True)]
        tables.setdefault(kind, {})[name] = pd.concat(pieces, ignore_index=True)
    return tables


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
