"""The main job on the chessboard: simulate, fit, locate, draw."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from gpfp.analysis.metrics import evaluate
from gpfp.analysis.reliability import as_read
from gpfp.core.outputs import PathLike
from gpfp.core.radio_map import RadioMap
from gpfp.datasets.chessboard import simulate_chessboard
from gpfp.mapping.fitting import fit
from gpfp.plots.drawing import save
from gpfp.plots.map_plots import plot_maps
from gpfp.positioning.positioner import locate


def run_demo(folder: PathLike) -> str:
    """Write the files and pictures into `folder`, and return the comparison as text."""
    folder, simulation = Path(folder), simulate_chessboard()
    folder.mkdir(parents=True, exist_ok=True)
    maps, rows = {"True": simulation.true_map}, {}
    for model in ("gp", "dgp"):
        logging.getLogger("gpfp").info("Fitting %s to %d simulated scans...", model, len(simulation.train))
        maps[model.upper()] = fit(simulation.train, model, cell=1)
        maps[model.upper()].save(folder / f"{model}.nc")
    for name, radio_map in maps.items():
        figures = evaluate(as_read(locate(radio_map, simulation.test, "gaussian", "map")), simulation.test)
        rows[name] = {
            "MAP error (m)": figures["mean"],
            "variance correlation": variance_correlation(radio_map, maps["True"]),
        }
    save(plot_maps(maps, "ap_centre"), folder / "maps.png", dpi=90)
    table = pd.DataFrame(rows).T.to_string(float_format="{:.2f}".format)
    return (
        f"\nThe DGP paper's chessboard: 5 APs, 10 scans on each of 81 cells, {len(simulation.test):,} test scans."
        f"\n\n{table}\n\n"
        f"The correlation is with the true variance map, averaged over the APs. See {folder / 'maps.png'}."
    )


def variance_correlation(radio_map: RadioMap, truth: RadioMap) -> float:
    """The mean over APs, at the true map's cells of one floor. A flat map counts as 0."""
    floor, true_floor = radio_map.floors[0], truth.floors[0]
    pairs = zip(floor.variance[:, KDTree(floor.cells).query(true_floor.cells)[1]], true_floor.variance, strict=True)
    return float(np.mean([np.corrcoef(fitted, true)[0, 1] if np.ptp(fitted) else 0 for fitted, true in pairs]))
