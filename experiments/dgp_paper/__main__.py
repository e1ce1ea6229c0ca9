"""The experiments of "Measuring Uncertainty in Signal Fingerprinting with Gaussian Processes Going Deep".

The paper's own surveys are not public. `uji_library` and `ble_tetam` stand in for its Levene study, a simulated
office for V6, and `mall1_b1` for JCX. Tables are printed and figures are written to --out.

python -m experiments.dgp_paper DATA_FOLDER [--parts levene chessboard office mall holes] [--seeds N] [--out DIR]
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import gpfp
from experiments.dgp_paper.methods import against_gp, distances, fit_maps, over_seeds, papers_fixes, print_table, score
from experiments.dgp_paper.pull import pull, pull_with_holes
from gpfp.core.floor_plan import FloorPlan
from gpfp.core.radio_map import RadioMap
from gpfp.core.survey import Survey
from gpfp.datasets.chessboard import simulate_chessboard
from gpfp.datasets.office import in_unsurveyed_aisle, simulate_office
from gpfp.plots import drawing

HOLE_RADII = {"sod_hcxy": 4.0, "mall1_b1": 10.0}
DPI = 80


def levene(options: argparse.Namespace) -> None:
    """Section II-B and figure 1."""
    (figure, axes), rows = drawing.panels(1, 2), {}
    for ax, name in zip(axes[0], ("uji_library", "ble_tetam"), strict=True):
        survey = _read(options, name)[0]
        table = gpfp.levene_table(survey)
        # The paper tests only the APs that were "audible consistently".
        steady = table[table["groups"] >= 0.9 * table["groups"].max()]
        rows[name] = {
            title: f"{part['heteroscedastic'].sum()} of {len(part)}"
            for title, part in (("Heteroscedastic APs", table), ("Of those heard at 90% of points", steady))
        }
        gpfp.plot_levene(survey, ax=ax).set_title(name)
    print_table("Levene's test", pd.DataFrame.from_dict(rows, "index"))
    drawing.save(figure, options.out / "figure-1.png", DPI)


def chessboard(options: argparse.Namespace) -> None:
    """Section V-A, figures 2 and 5."""
    tables = []
    for seed in range(options.seeds):
        world = simulate_chessboard(seed)
        maps = {"true": world.true_map} | fit_maps(world.train, cell=1, seed=seed)
        tables.append(score(maps, world.test, world.true_map))
        if not seed:
            drawing.save(gpfp.plot_maps(_of_paper(maps), "ap_centre"), options.out / "figure-2.png", DPI)
            _save_cdf(_errors(maps, world.test), options.out / "figure-5.png")
    print_table("The chessboard", over_seeds(tables))


def office(options: argparse.Namespace) -> None:
    """Section V-B, figures 6 to 8."""
    tables, pulls = [], []
    for seed in range(options.seeds):
        world = simulate_office(seed)
        plan = world.true_map.floors[0].plan
        maps = {"true": world.true_map} | fit_maps(world.train, cell=0.5, seed=seed, floor_plan=plan)
        tables.append(score(maps, world.test, world.true_map))
        pulls.append(pull(maps, world.test, in_unsurveyed_aisle))
        if not seed:
            _save_walks(world.train, world.test, plan, options.out / "figure-6.png", 2.0)
            _save_variances(_of_paper(maps), world.train, options.out / "figure-7.png")
            _save_cdf(_errors(maps, world.test), options.out / "figure-8.png")
    print_table("The office", over_seeds(tables))
    print_table("The office: gaps are the unsurveyed aisles", _mean(pulls))


def mall(options: argparse.Namespace) -> None:
    """Section V-C, figures 9 and 10."""
    train, test = _read(options, "mall1_b1")
    maps = fit_maps(train)
    errors = _errors(maps, test)
    print_table("The mall", score(maps, test).assign(**{"Error less gp's (95% interval)": against_gp(errors, test)}))
    _save_walks(train, test, None, options.out / "figure-9.png", 4.0)
    _save_cdf(errors, options.out / "figure-10.png")


def holes(options: argparse.Namespace) -> None:
    """The pull towards surveyed ground, on real surveys."""
    for name, radius in HOLE_RADII.items():
        train, test = _read(options, name)
        tables = [pull_with_holes(train, test, radius, seed) for seed in range(options.hole_seeds)]
        print_table(f"{name}: gaps are holes of radius {radius:g} m", _mean(tables))


def _read(options: argparse.Namespace, name: str) -> tuple[Survey, Survey]:
    train = gpfp.read_survey(options.data / name / "train.csv.gz")
    return train, gpfp.read_survey(options.data / name / "test.csv.gz", train.conventions)


def _of_paper(maps: dict[str, RadioMap]) -> dict[str, RadioMap]:
    return {name: maps[name] for name in ("true", "gp", "dgp")}


def _errors(maps: dict[str, RadioMap], test: Survey) -> dict[str, np.ndarray]:
    return {name: distances(papers_fixes(radio_map, test), test) for name, radio_map in maps.items()}


def _mean(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables).groupby(level=0, sort=False).mean()


def _save_cdf(errors: dict[str, np.ndarray], path: Path) -> None:
    figure, axes = drawing.panels(1, 1, 6.5, 4.2)
    gpfp.plot_error_cdf(errors, axes[0, 0])
    drawing.save(figure, path, DPI)


def _save_variances(maps: dict[str, RadioMap], train: Survey, path: Path) -> None:
    """The corridor's AP: its raw readings, and each variance on its own scale, as in the paper."""
    (figure, axes), floor = drawing.panels(2, 2, 6.0, 2.1), maps["true"].floors[0]
    drawing.draw_plan(raw := axes[0, 0], floor.plan)
    dots = raw.scatter(train.xy[:, 0], train.xy[:, 1], 8, train.to_frame()["ap_corridor"])
    drawing.add_colour_bar(raw, dots, "RSS (dBm)")
    drawing.frame(raw, drawing.floor_extent(floor, maps["true"].cell))
    raw.set_title("readings")
    for ax, (name, radio_map) in zip(axes.flat[1:], maps.items(), strict=True):
        gpfp.plot_map(radio_map, "ap_corridor", "variance", ax=ax).set_title(name)
    drawing.save(figure, path, DPI)


def _save_walks(train: Survey, test: Survey, plan: FloorPlan | None, path: Path, height: float) -> None:
    def draw(ax: Axes, survey: Survey, title: str) -> None:
        drawing.draw_plan(ax, plan)
        for _, walk in survey.scans.sort_values("time").groupby("trajectory"):
            ax.plot(walk["x"], walk["y"], color=drawing.BLUE, linewidth=0.7)
        drawing.frame(ax, drawing.around(np.vstack([train.xy, test.xy]), 1))
        ax.set_title(title)

    figure, axes = drawing.panels(1, 2, 5.5, height)
    draw(axes[0, 0], train, "Training walks")
    draw(axes[0, 1], test, "Test walks")
    drawing.save(figure, path, DPI)


def main() -> None:
    parts = {part.__name__: part for part in (levene, chessboard, office, mall, holes)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="holds SURVEY/train.csv.gz and SURVEY/test.csv.gz")
    parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--seeds", type=int, default=3, help="of the simulations")
    parser.add_argument("--hole-seeds", type=int, default=2, help="how many times holes are cut")
    parser.add_argument("--out", type=Path, default=Path("build/dgp-paper"))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for name in options.parts:
        start, cpu = time.perf_counter(), time.process_time()
        parts[name](options)
        print(f"\n{name} took {time.perf_counter() - start:.0f} s ({time.process_time() - cpu:.0f} s of CPU).")


if __name__ == "__main__":
    main()
