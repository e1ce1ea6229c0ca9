"""Survey to calibrated RadioMap: joins the models and positioning."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from gpfp.calibration.folds import FEWEST_GROUPS, FEWEST_SCANS, choose_folds
from gpfp.calibration.learning import calibrated
from gpfp.calibration.trials import held_out_trials
from gpfp.calibration.walks import with_walks
from gpfp.core.choices import check_count, check_positive
from gpfp.core.kept_survey import kept
from gpfp.core.outputs import PathLike
from gpfp.core.radio_map import RadioMap
from gpfp.core.settings import Settings
from gpfp.core.tuning import Tuning
from gpfp.mapping import stages
from gpfp.mapping.history import History, anchors, follow, joined, read_each
from gpfp.mapping.layout import Layout, lay_out
from gpfp.mapping.receivers import twin_radios
from gpfp.readers import Source, read_survey
from gpfp.readers.floor_plans import Plans, read_plans
from gpfp.readers.georeferencing import georeference, placed_by_plans
from gpfp.readers.names import counted
from gpfp.readers.odometry import read_odometry

if TYPE_CHECKING:
    import gpflow
    import pandas as pd

    from gpfp.models.base import Model

log = logging.getLogger("gpfp")


def fit(
    survey: Source | Sequence[Source],
    model: "Model | str" = "hgp",
    *,
    kernel: "gpflow.kernels.Kernel | str | None" = None,
    mean: "gpflow.functions.Function | str | None" = None,
    layers: int | None = None,
    noise: str | None = None,
    cell: float | None = None,
    seed: int = 0,
    calibrate: bool = True,
    floor_plan: Plans = None,
    control_points: Source | None = None,
    odometry: "PathLike | pd.DataFrame | None" = None,
    tuning: Tuning | None = None,
    scheduler: Any = None,
    **reading: Any,
) -> RadioMap:
    """Fit radio maps for all APs and floors of a survey, and calibrate positioning on them.

    Args:
        survey: A path, a DataFrame or a Survey; or a list of them, the oldest first unless they have times.
        model: A `GP`, `HeteroscedasticGP`, `DeepGP` or `CustomModel`; or ``"gp"``, ``"hgp"`` or ``"dgp"`` for the
            first three with their defaults. The next four arguments go with a name.
        kernel: A GPflow kernel, or its name on the command line, such as ``"matern32"`` or ``"matern12+rbf-ard"``.
        mean: A GPflow mean function, or ``"constant"``, ``"linear"`` or ``"path-loss"``.
        layers: The deep GP's number of layers.
        noise: The deep GP's noise, ``"varying"`` or ``"constant"``.
        cell: The side of a grid cell in metres. By default it is chosen from the survey.
        seed: Decides the folds and the deep GP's training. One seed always gives the same map.
        calibrate: Whether to hold parts of the survey out and learn the error bars on them.
        floor_plan: A FloorPlan or its file, for all floors; or a dict of them by floor, or by (building, floor).
            GeoJSON in degrees also gives a survey in metres its place on Earth.
        control_points: A table that gives it one; see `georeference`.
        odometry: The steps of the survey's walks, as in `track`. The map learns their scale and heading.
        tuning: Other constants than the usual ones, for an ablation.
        scheduler: The address of a Dask scheduler, or a Client, that fits the floors.
        **reading: The options of `read_survey`.

    >>> radio_map = gpfp.fit(survey, kernel="matern32", cell=1)
    >>> radio_map.model, radio_map.cell
    ('hgp', 1)
    """
    check_positive("the cell size", cell)
    check_count("the seed", seed, 0)
    scans = stages.clean(joined(read_each(read_survey, survey, None, **reading)))
    steps = None if odometry is None else read_odometry(odometry, **reading)
    if control_points is not None:
        scans = georeference(scans, control_points)
    plans = read_plans(floor_plan, scans.conventions)
    scans = replace(scans, conventions=placed_by_plans(scans.conventions, plans.values()))
    history, tuning = follow(scans), tuning or Tuning()
    layout = lay_out(history.survey, cell, plans, tuning.survey)

    from gpfp.models.catalogue import chosen_model  # imports TensorFlow, so only once the survey is known to be good

    model = chosen_model(model, kernel=kernel, mean=mean, layers=layers, noise=noise)
    gains, settings = (
        stages.find_gains(history.survey, layout, model, tuning),
        Settings(model.name, model.recipe(), int(seed), bool(calibrate)),
    )
    radio_map = calibrated_map(history, layout, gains, model, settings, tuning, steps, scheduler)
    radio_map = stages.without_retired(replace(radio_map, survey=kept(scans)))
    log.info("%s", summary(radio_map))
    return radio_map


def calibrated_map(
    history: History,
    layout: Layout,
    gains: stages.Gains,
    model: "Model",
    settings: Settings,
    tuning: Tuning,
    steps: "pd.DataFrame | None" = None,
    scheduler: Any = None,
) -> RadioMap:
    """The last stages: folds, maps and calibration."""
    scans, values = history.survey, [len(floor.aps) * len(floor.cells) for floor in layout.floors]
    labelled = scans.scans["labelled"].to_numpy()
    truth, point_xy = scans if labelled.all() else scans.take(labelled), layout.point_xy[labelled]
    folds = choose_folds(truth, point_xy, values, model.refits_quickly, settings.seed, settings.calibrate)
    of_all = folds._replace(held_out=folds.held_out[:, anchors(scans, layout.point_xy)])
    maps = stages.fit_maps(history, layout, gains, of_all, model, tuning, settings.seed, scheduler)
    radio_map = RadioMap(
        scans.aps,
        tuple(floor[0] for floor in maps),
        layout.cell,
        layout.spacing,
        gains.weak,
        settings,
        gains.variance,
        twin_radios(scans, tuning.survey.twin_variance),
        conventions=scans.conventions,
        tuning=tuning,
        model_object=model,
        trust=stages.trust([floor[0] for floor in maps], len(scans.aps)),
        drift_variance=stages.drift_variance(maps),
    )
    trials = held_out_trials(radio_map, truth, point_xy, folds, {number: maps[number][1:] for number in folds.floors})
    return with_walks(calibrated(radio_map, trials), truth, folds.groups, steps)


def summary(radio_map: RadioMap) -> str:
    """What was fitted, and the accuracy to expect."""
    cells = int(radio_map.cell_starts[-1])
    text = (
        f"Fitted {radio_map.model} maps of {counted(len(radio_map.aps), 'AP')} on "
        f"{counted(len(radio_map.floors), 'floor')}, "
        f"in {counted(cells, 'cell')} of {radio_map.cell:g} m.\n"
    )
    if not (held := radio_map.calibration.held_out):
        if not radio_map.settings.calibrate:
            return text + "The map is not calibrated, so it has cautious settings."
        return text + (
            f"The survey is too small to calibrate on (that takes {FEWEST_GROUPS} points or stretches of walks and "
            f"{FEWEST_SCANS} scans), so the map has cautious settings and its accuracy is unknown."
        )
    floors = f", and the right floor {held['floor_hit_rate']:.1%} of the time" if len(radio_map.floors) > 1 else ""
    return text + (
        f"Expect a mean error of about {held['mean_error']:.2f} m (95% interval {held['mean_error_low']:.2f} to "
        f"{held['mean_error_high']:.2f} m; median {held['median_error']:.2f} m, 90% within "
        f"{held['p90_error']:.2f} m){floors}, as on {held['scans']:,.0f} scans from held-out {held['kind']}."
    )
