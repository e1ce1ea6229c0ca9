"""The size of Levene's test on simulated surveys whose noise is the same everywhere, and its power on the office.

python -m experiments.levene
"""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial.distance import cdist
from tabulate import tabulate

import gpfp
from gpfp.datasets.office import simulate_office

APS, OFFICES = 2000, 10
RANDOM = np.random.default_rng(0)
NOISES = {
    "Gaussian, 2 dB": lambda shape: RANDOM.normal(0, 2, shape),
    "Heavy tails (t, 4)": lambda shape: 2 * RANDOM.standard_t(4, shape),
    "Rayleigh fading": lambda shape: 10 * np.log10(RANDOM.exponential(size=shape)),
}


def repeats(points: int, fewest: int, most: int) -> pd.DataFrame:
    point = np.repeat(np.arange(points), RANDOM.integers(fewest, most + 1, points))
    return pd.DataFrame({"x": point % 10 * 2.0, "y": point // 10 * 2.0})


def signal(scans: pd.DataFrame) -> np.ndarray:
    """[scans, APS] path loss from APs anywhere on the floor, and rough shadowing of 4 dB."""
    points, point = np.unique(scans[["x", "y"]].to_numpy(), axis=0, return_inverse=True)
    distance = cdist(points, RANDOM.uniform(points.min(axis=0), points.max(axis=0), (APS, 2)))
    shadowing = np.linalg.cholesky(16 * np.exp(-cdist(points, points) / 6)) @ RANDOM.normal(size=distance.shape)
    return (shadowing - 35 - 25 * np.log10(np.hypot(distance, 1)))[point]


def sizes(scans: pd.DataFrame) -> dict[str, float]:
    row, means, names = {}, signal(scans), [f"ap_{number}" for number in range(APS)]
    for name, noise in NOISES.items():
        rss = (means + noise(means.shape)).round()
        row[name] = (gpfp.levene_table(gpfp.Survey.from_dense(scans, rss, names))["p_value"] < 0.05).mean()
        groups = [rss[rows] for rows in scans.groupby(["x", "y"]).indices.values()]
        if len(row) == 1 and min(map(len, groups)) >= 5:
            row["SciPy's, Gaussian"] = (stats.levene(*groups).pvalue < 0.05).mean()
    return row


def main() -> None:
    layouts = {
        "9 points of 5 scans": repeats(9, 5, 5),
        "80 points of 5 to 10": repeats(80, 5, 10),
        "20 points of 60": repeats(20, 60, 60),
        "The office's two walks": simulate_office().train.scans,
        "300 scattered scans": pd.DataFrame(RANDOM.random((300, 2)) * 30, columns=["x", "y"]),
    }
    table = pd.DataFrame({name: sizes(scans) for name, scans in layouts.items()}).T[[*NOISES, "SciPy's, Gaussian"]]
    print(tabulate(table.map("{:.1%}".format, na_action="ignore").fillna(""), "keys", "github"))
    found = pd.concat(gpfp.levene_table(simulate_office(seed).train) for seed in range(OFFICES))["heteroscedastic"]
    print(f"\nOn {OFFICES} simulated offices it flags {found.sum()} of {len(found)} APs, all noisy in the corridor.")


if __name__ == "__main__":
    main()
