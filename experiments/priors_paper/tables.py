"""The priors paper's Tables I to IV: what each measures, its rows, and the figures that the paper prints."""

from dataclasses import dataclass
from itertools import product

from gpfp.datasets.city_maps import Scenario
from gpfp.datasets.city_scans import Assignment


@dataclass(frozen=True)
class Table:
    name: str
    scenario: Scenario
    assignment: Assignment
    transmitters: tuple[int, ...]
    variances: tuple[float, ...]
    """Of the noise added to readings, in dB². The paper gives no unit."""
    published: dict[str, tuple[float, ...]]
    """By method, MAE and RMSE in metres for each of `kinds` in turn. Empty for a row that the paper does not have."""

    @property
    def kinds(self) -> list[tuple[int, float]]:
        """The kinds of scan: a transmitter count and a noise variance."""
        return [(count, variance) for variance, count in product(self.variances, self.transmitters)]


TABLES = (
    Table("I", "robustness", "deployed", (5,), (0.0,), {
        "PME_G": (20.43, 31.05),
        "PME_G win": (16.16, 23.47),
        "PME_H win": (14.73, 23.18),
        "kNN": (27.38, 41.68),
        "kNN win": (19.64, 28.89),
        "LocUNet": (13.14, 21.78),
    }),
    Table("II", "gaussian", "random", (1, 3, 5), (5.0, 8.0), {
        "PME perfect": (46.96, 54.10, 17.72, 26.62, 8.38, 13.49, 47.68, 54.85, 20.91, 30.11, 10.55, 16.43),
        "PME": (54.97, 61.75, 25.24, 37.37, 11.63, 20.22, 54.95, 61.65, 28.66, 40.51, 14.96, 24.64),
        "PME win": (47.32, 54.42, 18.80, 28.18, 8.93, 14.67, 48.20, 55.29, 21.96, 31.52, 11.39, 18.25),
        "LocUNet": (47.23, 54.18, 18.56, 27.54, 9.06, 14.62, 48.05, 54.95, 21.17, 30.41, 11.28, 17.63),
        "LocUNet win": (47.22, 54.23, 18.33, 27.48, 9.22, 14.97, 48.01, 54.93, 21.61, 31.05, 11.43, 17.85),
    }),
    Table("III", "gaussian", "strongest", (1, 3, 5), (5.0, 8.0), {
        "PME perfect": (6.05, 7.25, 2.24, 3.24, 1.51, 2.69, 6.21, 7.45, 2.52, 3.57, 1.70, 2.89),
        "PME": (10.00, 13.87, 5.53, 9.91, 3.51, 7.27, 10.07, 14.11, 6.4, 10.84, 4.42, 8.30),
        "PME win": (10.57, 15.81, 5.60, 10.69, 3.37, 7.29, 10.73, 16.17, 6.65, 12.01, 4.35, 8.77),
        "PME appr": (6.94, 9.17, 4.62, 8.35, 3.90, 6.77, 7.50, 10.38, 5.55, 9.34, 4.80, 8.61),
        "PME soft": (),
        "LocUNet": (9.20, 12.73, 4.07, 7.47, 2.32, 4.11, 9.44, 12.65, 4.03, 6.24, 2.54, 3.88),
        "LocUNet win": (8.95, 11.72, 3.94, 8.10, 2.24, 3.76, 8.78, 10.89, 4.11, 6.57, 2.4, 3.70),
    }),
    Table("IV", "robustness", "strongest", (1, 3, 5), (0.0,), {
        "PME_G perfect": (6.29, 8.31, 2.15, 3.01, 1.37, 2.06),
        "PME_H perfect": (5.88, 8.17, 1.17, 2.28, 0.68, 1.61),
        "PME_G": (10.29, 14.88, 5.30, 10.21, 2.94, 7.13),
        "PME_G win": (11.16, 17.12, 5.59, 11.42, 2.85, 7.29),
        "PME_G appr": (6.64, 10.13, 2.93, 5.11, 2.62, 5.59),
        "PME_G soft": (),
        "PME_H": (10.16, 14.75, 3.06, 8.96, 1.79, 6.80),
        "PME_H win": (10.61, 16.23, 3.10, 9.56, 1.64, 6.78),
        "PME_H appr": (6.16, 9.44, 1.64, 3.43, 1.40, 3.75),
        "PME_H soft": (),
        "LocUNet": (9.52, 13.45, 3.40, 8.13, 2.25, 6.81),
        "LocUNet win": (9.51, 13.02, 3.03, 7.40, 2.24, 6.09),
    }),
)  # fmt: skip
