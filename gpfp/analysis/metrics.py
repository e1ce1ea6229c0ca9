"""How good fixes and predicted readings are."""

from typing import Any

import numpy as np
import pandas as pd

from gpfp.core.errors import InputError
from gpfp.core.radio_map import RadioMap
from gpfp.core.survey import FLOOR_COLUMNS, floor_keys
from gpfp.mapping.prediction import at_points
from gpfp.positioning.heard import Matcher
from gpfp.readers import Source, read_points, read_survey

Z90 = 1.6448536269514722


def fix_errors(fixes: Source, truth: Source, **reading: Any) -> pd.DataFrame:
    """A row a scan: the 2-D `error`, NaN without a fix; `radius90` and `right_floor` if they are known.

    Rows pair by `id` if both tables have the same distinct ids, else by order. `reading` applies to the truth.
    """
    found = read_points(fixes)
    true = read_points(truth, found.attrs["conventions"], **reading)
    if len(found) != len(true):
        raise InputError(f"there are {len(found):,} fixes and {len(true):,} true positions; they must pair row by row")
    if "id" in found and "id" in true and found["id"].is_unique and true["id"].is_unique:
        order = pd.Index(true["id"].astype(str)).get_indexer(found["id"].astype(str))
        if (order < 0).any():
            raise InputError(f"the truth has no scan with the id {found['id'].iloc[order.argmin()]}")
        true = true.iloc[order].reset_index(drop=True)
    if (unplaced := true[["x", "y"]].isna().any(axis=1)).any():
        raise InputError(f"scan {unplaced.argmax() + 1} of the truth has no position")
    table = pd.DataFrame({"error": np.hypot(found["x"] - true["x"], found["y"] - true["y"])})
    _check_scale(*(part.loc[table["error"].notna(), ["x", "y"]].to_numpy(float) for part in (found, true)))
    if "radius90" in found and found["radius90"].notna().any():
        table["radius90"] = found["radius90"]
    if labels := [name for name in FLOOR_COLUMNS if name in found and name in true]:
        table["right_floor"] = (floor_keys(found[labels]) == floor_keys(true[labels])).all(axis=1)
    return table


def _check_scale(found: np.ndarray, true: np.ndarray) -> None:
    """Fixes are in metres, and do not say that their survey was in pixels or feet. Its truth then is too."""
    if len(found) >= 10 and true.any():
        scale = (found * true).sum() / np.square(true).sum()
        spread = min(np.linalg.norm(true - true.mean(axis=0)) * scale, np.linalg.norm(found - true) / 3)
        if not 0.7 < scale < 1.4 and np.linalg.norm(found - scale * true) < spread:
            raise InputError(f"the fixes are about {scale:.2g} times the true positions; give the survey's --scale")


def evaluate(fixes: Source, truth: Source, **reading: Any) -> dict[str, float]:
    """Error, floor and calibration figures. Errors are 2-D, in metres, over the scans that have a fix."""
    table = fix_errors(fixes, truth, **reading)
    error = table["error"].dropna()
    figures: dict[str, float] = {"scans": len(table), "without_fix": len(table) - len(error)}
    figures |= {"mean": error.mean(), "median": error.median(), "rmse": np.sqrt((error**2).mean())}
    figures |= {"p75": error.quantile(0.75), "p95": error.quantile(0.95)}
    if "right_floor" in table:
        figures["floor_hit_rate"] = table["right_floor"].mean()
    if "radius90" in table:
        radius = table["radius90"][error.index]
        figures |= {"inside_radius90": (error <= radius).mean(), "median_radius90": radius.median()}
        varied = radius.nunique() > 1 and error.nunique() > 1
        figures["radius90_rank_correlation"] = radius.rank().corr(error.rank()) if varied else np.nan
    return {name: value if isinstance(value, int) else float(value) for name, value in figures.items()}


def reading_scores(radio_map: RadioMap, scans: Source, **reading: Any) -> pd.DataFrame:
    """A row for each reading of labelled scans whose AP the map has on that floor: its `scan` number, `ap`, `rss`,
    the predicted `mean` and `variance`, its standard score `z`, and its `log_density`."""
    survey = read_survey(scans, radio_map.conventions, **reading)
    heard, floor_indices, parts = Matcher(radio_map.aps).split(survey)[0], radio_map.floor_indices_of(survey.scans), []
    for floor_index in np.unique(floor_indices):
        floor, part = radio_map.floors[floor_index], heard.take(np.flatnonzero(floor_indices == floor_index))
        known = np.isin(part.ap, floor.aps)
        values = at_points(radio_map, floor, survey.xy[part.numbers])
        mean, noise, unknown = values[:, np.searchsorted(floor.aps, part.ap[known]), part.scan[known]].astype(float)
        columns = {"scan": part.numbers[part.scan[known]], "ap": np.array(radio_map.aps, object)[part.ap[known]]}
        parts.append(pd.DataFrame(columns | {"rss": part.rss[known], "mean": mean, "variance": noise + unknown}))
    table = pd.concat(parts, ignore_index=True)
    z = (table["rss"] - table["mean"]) / np.sqrt(table["variance"])
    return table.assign(z=z, log_density=-(z**2 + np.log(2 * np.pi * table["variance"])) / 2)
