"""`Heard.sums` for one scan at some of the places, at a cost that follows their number."""

from collections.abc import Sequence

import numpy as np

from gpfp.core.compiling import compiled


def sums_at(
    places: np.ndarray, tables: np.ndarray, rows: np.ndarray, *recipes: Sequence[tuple[int, np.ndarray]]
) -> np.ndarray:
    """[recipes, 1, places]"""
    coefficients = np.zeros((len(recipes), len(tables), len(rows)), np.float32)
    for number, recipe in enumerate(recipes):
        for table, values in recipe:
            coefficients[number, table] = values
    return _sums(places.astype(np.uint32), tables, rows, coefficients)[:, None]


@compiled
def _sums(places: np.ndarray, tables: np.ndarray, rows: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    sums, gathered = np.zeros((len(coefficients), len(places)), np.float32), np.empty(len(places), np.float32)
    for reading in range(len(rows)):
        for table in range(len(tables)):
            row = tables[table, rows[reading]]
            for place in range(len(places)):
                gathered[place] = row[places[place]]
            for recipe in range(len(coefficients)):
                coefficient = coefficients[recipe, table, reading]
                if coefficient != 0:
                    for place in range(len(places)):
                        sums[recipe, place] += coefficient * gathered[place]
    return sums
