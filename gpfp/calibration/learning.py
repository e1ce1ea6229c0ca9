"""Learning a Calibration from scans that the maps have not seen."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.spatial import KDTree

from gpfp.calibration.folds import SCATTERED
from gpfp.calibration.trials import Trial, other_kinds_of_scan
from gpfp.core.calibration import Mismatch
from gpfp.core.parallel import in_threads
from gpfp.core.radio_map import RadioMap
from gpfp.core.tuning import FixTuning
from gpfp.positioning.error_bars import usual_weights
from gpfp.positioning.positioner import Positioner

COVER, USUAL_HEARD = 0.9, 20


def calibrated(radio_map: RadioMap, trials: Sequence[Trial]) -> RadioMap:
    """The map with error bars that hold on the trials, and with the accuracy to expect."""
    if not (scattered := [trial for trial in trials if trial.kind == SCATTERED]):
        return radio_map
    tuning = radio_map.tuning.fix
    every = pd.concat(in_threads(outcomes, trials), ignore_index=True)
    plain = every[every["kind"] == SCATTERED]
    usual_heard = float(np.median(np.concatenate([trial.scans.heard_counts for trial in scattered])))
    calibration = replace(
        radio_map.calibration,
        radius_weights=radius_weights(every, usual_heard, tuning),
        worst_misfit=max(2 * float(plain["misfit"].quantile(0.995)), radio_map.calibration.worst_misfit),
        outskirts_odds=float(plain["outskirts_odds"].quantile(COVER)),
        held_out=accuracy(plain) | {"kind": scattered[0].groups},
    )
    residuals = np.concatenate([_residuals(trial) for trial in scattered])
    return replace(
        radio_map, calibration=calibration, mismatch=Mismatch.of(residuals if len(residuals) else np.zeros(1))
    )


def outcomes(trial: Trial) -> pd.DataFrame:
    """A row for each of the trial's scans, and for each made from them, with all that calibration learns from."""
    positioner, tables = Positioner(trial.map), []
    versions = {trial.kind: (np.arange(len(trial.scans)), trial.scans)}
    for kind, (rows, scans) in (versions | other_kinds_of_scan(trial)).items():
        heard = positioner.matcher.split(scans)[0]
        fixes = positioner.fixes(heard)
        at_fix = positioner.error_bars.at_fix(heard, fixes)
        table = pd.DataFrame(positioner.error_bars.signs(heard, at_fix)).add_prefix("sign ")
        table["error"], table["right_floor"] = (
            np.hypot(*(fixes.xy - scans.xy).T),
            fixes.floor_index == trial.floor_index[rows],
        )
        columns = {name: getattr(fixes, name) for name in ("open_spread", "outskirts_odds")}
        tables.append(table.assign(kind=kind, group=trial.group[rows], misfit=at_fix.misfit, **columns))
    return pd.concat(tables).dropna(subset="error")


def radius_weights(table: pd.DataFrame, usual_heard: float, tuning: FixTuning) -> tuple[float, ...]:
    """Quantile regression of the log error on the signs, drawn towards the usual weights.

    Held-out scans share the survey's days and phones and later ones will not, so however many there are, they have
    only part of the say. Each kind of scan has an equal share of it.
    """
    weight = 1 / table.groupby("kind")["kind"].transform("size")
    weight, signs = weight.to_numpy(float) / weight.sum(), table.filter(like="sign ").to_numpy()
    usual = usual_weights(tuning)
    usual[0] += tuning.many_aps * np.log(max(usual_heard / USUAL_HEARD, 1))
    excess = np.log(table["error"] / table["open_spread"] + 1e-3).to_numpy() - signs @ usual
    centre = np.append(0, weight @ signs[:, 1:])

    def loss(change: np.ndarray) -> tuple[float, np.ndarray]:
        """The pinball loss, with its corner rounded."""
        left = excess - (signs - centre) @ change
        size, tilt = np.hypot(left, 0.1), COVER - 0.5
        value = weight @ (tilt * left + size / 2) + tuning.shrinkage * change @ change
        return value, 2 * tuning.shrinkage * change - (weight * (tilt + left / size / 2)) @ (signs - centre)

    change = minimize(loss, np.zeros(len(usual)), jac=True, method="L-BFGS-B").x
    change[0] -= centre @ change
    return tuple((usual + change).tolist())


def accuracy(table: pd.DataFrame) -> dict[str, Any]:
    """With a 95% interval of the mean error. A group's scans err together, so it counts as one observation."""
    error, mean = table["error"], table["error"].mean()
    totals = (error - mean).groupby(table["group"]).sum()
    half = 2 * np.sqrt((totals**2).sum() * len(totals) / max(len(totals) - 1, 1)) / len(error)
    figures = {"scans": len(error), "groups": len(totals), "mean_error": mean, "median_error": error.median()}
    figures |= {"mean_error_low": max(mean - half, 0), "mean_error_high": mean + half}
    figures |= {"p90_error": error.quantile(0.9), "floor_hit_rate": table["right_floor"].mean()}
    return {name: value if isinstance(value, int) else float(value) for name, value in figures.items()}


def _residuals(trial: Trial) -> np.ndarray:
    """Each held-out reading less the map's mean at its position, where the map knows the AP."""
    positioner, cell = Positioner(trial.map), np.zeros(len(trial.scans), int)
    for number in np.unique(trial.floor_index):
        on_floor = trial.floor_index == number
        cell[on_floor] = KDTree(trial.map.floors[number].cells).query(trial.scans.xy[on_floor])[1]
    heard = positioner.matcher.split(trial.scans)[0]
    mean, detection, _ = positioner.error_bars.at_places(heard, trial.floor_index, cell)
    return (heard.rss - mean)[detection > 0]
