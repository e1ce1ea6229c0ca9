"""The DGP paper's claim that the GP's variance pulls fixes towards surveyed ground (sections III and V-B).

"gp" and "flat" have the same means, so whatever differs between them is the variance's doing.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from experiments.dgp_paper.methods import distances, fit_maps, papers_fixes
from gpfp.core.radio_map import RadioMap
from gpfp.core.survey import Survey

Region = Callable[[np.ndarray], np.ndarray]
CUT_SHARE = 0.25


def pull(maps: dict[str, RadioMap], test: Survey, unsurveyed: Region) -> pd.DataFrame:
    """A pull would show as fewer fixes in the gaps."""
    inside, rows = unsurveyed(test.xy), {}
    for name, radio_map in maps.items():
        fixes = papers_fixes(radio_map, test)
        placed, error = np.isfinite(fixes[:, 0]), distances(fixes, test)
        landed, truly, error = unsurveyed(fixes[placed]), inside[placed], error[placed]
        rows[name] = {
            "Scans in gaps placed in a gap": landed[truly].mean(),
            "Other scans placed in a gap": landed[~truly].mean(),
            "Error in gaps (m)": error[truly].mean(),
            "Error elsewhere (m)": error[~truly].mean(),
        }
    return pd.DataFrame.from_dict(rows, "index")


def cut_holes(train: Survey, radius: float, seed: int) -> tuple[Survey, Region]:
    """Discs around random survey points, apart from each other, until they hold a quarter of the scans."""
    centres, cut = np.zeros((0, 2)), np.zeros(len(train), bool)
    for point in np.random.default_rng(seed).permutation(train.xy):
        if cut.mean() < CUT_SHARE and (np.hypot(*(centres - point).T) > 2.5 * radius).all():
            centres = np.vstack([centres, point])
            cut |= np.hypot(*(train.xy - point).T) < radius
    return train.take(~cut), lambda xy: KDTree(centres).query(xy)[0] < radius


def pull_with_holes(train: Survey, test: Survey, radius: float, seed: int) -> pd.DataFrame:
    rest, in_hole = cut_holes(train, radius, seed)
    return pull(fit_maps(rest, ("gp", "dgp", "hgp"), seed=seed), test, in_hole)
