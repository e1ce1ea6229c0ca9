"""The main job on the chessboard: simulate, fit, locate, draw."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gpfp.analysis.metrics import evaluate
from gpfp.datasets.chessboard import simulate_chessboard
from gpfp.files import PathLike, whole_file
from gpfp.fitting import fit
from gpfp.positioning.positioner import locate
from gpfp.radio_map import RadioMap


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
        figures = evaluate(locate(radio_map, simulation.test, "gaussian", "map"), simulation.test)
        rows[name] = {
            "MAP error (m)": figures["mean"],
            "variance correlation": variance_correlation(radio_map, maps["True"]),
        }
    with whole_file(folder / "maps.png") as scratch:
        _draw(maps).savefig(scratch, dpi=110)
    table = pd.DataFrame(rows).T.to_string(float_format="{:.2f}".format)
    return (
        f"\nThe DGP paper's chessboard: 5 APs, 10 scans on each of 81 cells, {len(simulation.test):,} test scans.\n\n{table}\n\n"
        f"The correlation is with the true variance map, averaged over the APs. See {folder / 'maps.png'}."
    )


def variance_correlation(radio_map: RadioMap, truth: RadioMap) -> float:
    """The mean over APs, on a floor whose cells the two maps share. A flat map counts as 0."""
    pairs = zip(radio_map.floors[0].variance, truth.floors[0].variance, strict=True)
    return float(np.mean([np.corrcoef(fitted, true)[0, 1] if np.ptp(fitted) else 0 for fitted, true in pairs]))


def _draw(maps: dict[str, RadioMap]) -> Figure:
    figure = Figure(figsize=(10, 6.2), layout="constrained")
    figure.suptitle("The central AP of the chessboard")
    grids = {name: radio_map.to_xarray().isel(ap=0) for name, radio_map in maps.items()}
    rows = figure.subplots(2, len(maps), sharex=True, sharey=True)
    for axes, quantity, unit, colours in zip(
        rows, ("mean", "variance"), ("dBm", "dB²"), ("viridis", "magma"), strict=True
    ):
        low, high = np.quantile([grid[quantity] for grid in grids.values()], [0, 1])
        for ax, (name, grid) in zip(axes, grids.items(), strict=True):
            mesh = ax.pcolormesh(grid["x"], grid["y"], grid[quantity], cmap=colours, vmin=low, vmax=high)
            ax.set(title=f"{name} {quantity}", xlabel="x (m)", ylabel="y (m)", aspect="equal")
            ax.label_outer()
        figure.colorbar(mesh, ax=axes, label=f"{quantity} ({unit})")
    return figure
