"""From errors per city to Markdown: the four tables, and the paper's findings put to the test.

`results` has one row for each table, variance, transmitters, cell, method and city, with `mae` and `mse`.
Scans of one city share its streets, so the intervals resample whole cities.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from experiments.priors_paper.tables import TABLES, Table

RESAMPLES = 2000
METRICS = ("MAE", "RMSE")
CONDITION = ["table", "variance", "transmitters"]

Comparison = tuple[str, str, str]
"""A table, the method said to be better, and the one said to be worse."""


def _variants(table: str, better: str, worse: Sequence[str], families: Sequence[str]) -> list[Comparison]:
    return [(table, f"{family} {better}", f"{family} {other}".strip()) for family in families for other in worse]


def _under_strongest(better: str, *worse: str) -> list[Comparison]:
    return _variants("III", better, worse, ["PME"]) + _variants("IV", better, worse, ["PME_G", "PME_H"])


FINDINGS: dict[str, list[Comparison]] = {
    "PME beats kNN": [("I", "PME_G", "kNN"), ("I", "PME_G win", "kNN win"), ("I", "PME_H win", "kNN win")],
    "The window helps under random assignment": [
        *_variants("I", "win", [""], ["PME_G", "kNN"]),
        ("II", "PME win", "PME"),
    ],
    "PME_H beats PME_G under mismatch": [
        ("I", "PME_H win", "PME_G win"),
        *[("IV", f"PME_H{prior}", f"PME_G{prior}") for prior in ("", " win", " appr", " perfect")],
    ],
    "The approximate prior helps under strongest assignment": _under_strongest("appr", ""),
    "The perfect prior beats every other": [
        *_variants("II", "perfect", ["", "win"], ["PME"]),
        *_under_strongest("perfect", "", "win", "appr", "soft"),
    ],
    "The soft prior beats the approximate one (not in the paper)": _under_strongest("soft", "appr"),
}


def resampled(cities: pd.DataFrame) -> np.ndarray:
    """MAE and RMSE [2, 1 + RESAMPLES]: of the cities as they are, then of each resample.

    The resamples are the same at every call, so differences between methods are paired.
    """
    errors = cities.sort_values("city")[["mae", "mse"]].to_numpy()
    picks = np.random.default_rng(0).integers(len(errors), size=(RESAMPLES, len(errors)))
    mae, mse = errors[np.vstack([np.arange(len(errors)), picks])].mean(axis=1).T
    return np.stack([mae, np.sqrt(mse)])


def interval(samples: np.ndarray) -> np.ndarray:
    """The low and the high ends [2, metrics] of the 95% intervals."""
    return np.percentile(samples[:, 1:], [2.5, 97.5], axis=1)


def tally(results: pd.DataFrame, comparisons: Sequence[Comparison]) -> np.ndarray:
    """For MAE and RMSE, how many comparisons [2, 3] held, were within the interval, and were reversed."""
    counts = np.zeros((2, 3), int)
    for table, better, worse in comparisons:
        for _, rows in results[results.table == table].groupby(CONDITION):
            low, high = interval(resampled(rows[rows.method == better]) - resampled(rows[rows.method == worse]))
            counts[[0, 1], np.select([high < 0, low > 0], [0, 2], 1)] += 1
    return counts


def markdown(results: pd.DataFrame) -> str:
    finest = results[results.cell == results.cell.min()]
    findings = [
        [claim, *(" / ".join(map(str, counts)) for counts in tally(finest, comparisons))]
        for claim, comparisons in FINDINGS.items()
    ]
    parts = ["### Findings", _grid(["Finding", *(f"{name}: held / unclear / reversed" for name in METRICS)], findings)]
    for table in TABLES:
        parts.extend(_table_parts(table, results[results.table == table.name]))
    return "\n\n".join(parts)


def _table_parts(table: Table, results: pd.DataFrame) -> Iterator[str]:
    cells = sorted(results.cell.unique())
    sources = ["paper", *(f"{cell:g} m" for cell in cells)]
    measured = dict(iter(results.groupby(["method", "variance", "transmitters", "cell"])))
    for variance in table.variances:
        noise = f"σ² = {variance:g} dB²" if variance else "robustness scenario"
        yield f"### Table {table.name}: {table.assignment} transmitters, {noise}"
        rows = []
        for method, published in table.published.items():
            row = [method]
            for count in table.transmitters:
                start = 2 * table.kinds.index((count, variance))
                row.append(" / ".join(f"{value:.2f}" for value in published[start : start + 2]))
                row.extend(_figures(measured.get((method, variance, count, cell))) for cell in cells)
            rows.append(row)
        yield _grid(["Method", *(f"{count} Tx, {source}" for count in table.transmitters for source in sources)], rows)


def _figures(cities: pd.DataFrame | None) -> str:
    if cities is None:
        return ""
    samples = resampled(cities)
    low, high = interval(samples)
    digits = 2 if samples[0, 0] < 10 else 1
    pairs = zip(samples[:, 0], (high - low) / 2, strict=True)
    return " / ".join(f"{value:.{digits}f}±{half:.{digits}f}" for value, half in pairs)


def _grid(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
