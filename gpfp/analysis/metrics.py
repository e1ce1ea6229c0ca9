"""How good fixes and predicted readings are."""

from typing import Any, Literal, overload

import numpy as np
import pandas as pd

from gpfp.analysis.pairing import rows_of_truth
from gpfp.core.errors import InputError
from gpfp.core.radio_map import RadioMap
from gpfp.core.survey import FLOOR_COLUMNS, floor_keys
from gpfp.mapping.prediction import at_points
from gpfp.positioning.heard import Matcher
from gpfp.readers import Source, read_points, read_survey

Z90 = 1.6448536269514722
# The IPIN competitions' penalties.
IPIN_FLOOR_METRES, IPIN_BUILDING_METRES = 15.0, 50.0


def fix_errors(fixes: Source, truth: Source, **reading: Any) -> pd.DataFrame:
    """A row a scan: the true place, the fix's `dx`, `dy` and 2-D `error`, which are NaN without a fix, and
    `ipin_error`; and `radius90`, `right_floor` and `floors_off` if they are known.

    Rows pair as in `evaluate`. `reading` applies to the truth.
    """
    found = read_points(fixes)
    true = read_points(truth, found.attrs["conventions"], **reading)
    given = ((fixes, found), (truth, true))
    indexes = [one.index if isinstance(one, pd.DataFrame) and len(one) == len(read) else None for one, read in given]
    if (unplaced := true[["x", "y"]].isna().any(axis=1)).any():
        raise InputError(f"scan {unplaced.argmax() + 1} of the truth has no position")
    true = true.iloc[rows_of_truth(found, true, indexes)].reset_index(drop=True)
    table = true[[name for name in ("id", "trajectory", "time", "x", "y", *FLOOR_COLUMNS) if name in true]]
    table = table.assign(dx=found["x"] - true["x"], dy=found["y"] - true["y"])
    table["error"] = table["ipin_error"] = np.hypot(table["dx"], table["dy"])
    _check_scale(*(part.loc[table["error"].notna(), ["x", "y"]].to_numpy(float) for part in (found, true)))
    if "radius90" in found and found["radius90"].notna().any():
        table["radius90"] = found["radius90"]
    if labels := [name for name in FLOOR_COLUMNS if name in found and name in true]:
        wrong = floor_keys(found[labels]) != floor_keys(true[labels])
        table["right_floor"] = ~wrong.any(axis=1)
        if "floor" in labels:  # floors that have names and not numbers are one apart
            apart = pd.to_numeric(found["floor"], errors="coerce") - pd.to_numeric(true["floor"], errors="coerce")
            table["floors_off"] = apart.astype(float).abs().fillna(1.0) * wrong["floor"]
        table["ipin_error"] += IPIN_FLOOR_METRES * table.get("floors_off", 0) + IPIN_BUILDING_METRES * wrong.get(
            "building", 0
        )
    return table


def _check_scale(found: np.ndarray, true: np.ndarray) -> None:
    """Fixes are in metres. A truth in pixels or feet, whose scale the fixes do not record, shows as a common factor."""
    if len(found) >= 10 and (sizes := np.square(true).sum(axis=1)).any():
        scale = np.median((found * true).sum(axis=1)[sizes > 0] / sizes[sizes > 0])
        error, scaled, spread = (
            np.median(np.hypot(*apart.T)) for apart in (found - true, found - scale * true, true - true.mean(axis=0))
        )
        if abs(scale - 1) > 0.02 and scaled < min(spread * scale / 2, error / 3):
            raise InputError(
                f"the fixes are about {scale:.2g} times the true positions; give the truth's metres a unit with --scale"
            )


@overload
def evaluate(fixes: Source, truth: Source, *, per_scan: Literal[False] = False, **reading: Any) -> dict[str, float]: ...
@overload
def evaluate(fixes: Source, truth: Source, *, per_scan: Literal[True], **reading: Any) -> pd.DataFrame: ...
def evaluate(
    fixes: Source, truth: Source, *, per_scan: bool = False, **reading: Any
) -> dict[str, float] | pd.DataFrame:
    """Compare fixes with the true positions. Errors are 2-D, in metres, over the scans that have a fix.

    The figures are the `mean`, `median`, `rmse`, `p75` and `p95` of the error; `ipin_score`, the 75th percentile of
    the error plus 15 m a floor and 50 m for the wrong building; how `radius90` held; and ISO/IEC 18305's horizontal
    figures: `cep`, `ce95`, `bias_x`, `bias_y`, `bias`, `covariance_xx`, `covariance_xy`, `covariance_yy`,
    `error_variance` and `floor_hit_rate`.

    Args:
        fixes: A table of fixes, or its path.
        truth: The same scans with their true positions. Rows pair by `id`, `trajectory`, `device` and `time`,
            as far as both tables have them, and beyond that by a DataFrame's index or by order.
        per_scan: Give a DataFrame with each scan's error, in the order and index of the fixes, and not the figures.
        **reading: The options of `read_survey`, for the truth.

    >>> fixes, truth = pd.DataFrame({"x": [3, 9], "y": [4, 2]}), pd.DataFrame({"x": [0, 9], "y": [0, 1]})
    >>> gpfp.evaluate(fixes, truth)["mean"]
    3.0
    >>> gpfp.evaluate(fixes, truth, per_scan=True)["error"].tolist()
    [5.0, 1.0]
    """
    table = fix_errors(fixes, truth, **reading)
    if not per_scan:
        return figures_of(table)
    return table.set_axis(fixes.index) if isinstance(fixes, pd.DataFrame) and len(fixes) == len(table) else table


def figures_of(table: pd.DataFrame) -> dict[str, float]:
    """From the table of `fix_errors`."""
    error = table["error"].dropna()
    figures: dict[str, float] = {"scans": len(table), "without_fix": len(table) - len(error)}
    figures |= {"mean": error.mean(), "median": error.median(), "rmse": np.sqrt((error**2).mean())}
    figures |= {"p75": error.quantile(0.75), "p95": error.quantile(0.95)}
    figures |= {"ipin_score": table["ipin_error"].quantile(0.75), "cep": figures["median"], "ce95": figures["p95"]}
    bias, off = table[["dx", "dy"]].mean(), table[["dx", "dy"]] - table[["dx", "dy"]].mean()
    figures |= {"bias_x": bias["dx"], "bias_y": bias["dy"], "bias": np.hypot(*bias)}
    figures |= {f"covariance_{a}{b}": (off[f"d{a}"] * off[f"d{b}"]).mean() for a, b in ("xx", "xy", "yy")}
    figures["error_variance"] = error.var(ddof=0)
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
