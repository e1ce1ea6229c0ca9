"""An array in an open map file, whose rows are read when they are first needed."""

import math
from collections.abc import Sequence
from copy import copy
from typing import Any

import h5py
import numpy as np

from gpfp.core.chunks import read_into
from gpfp.core.map_file import blamed_on


class StoredRows(np.lib.mixins.NDArrayOperatorsMixin):
    """Indexing by an array of rows reads those, and `[..., columns]` reads none. Any other use reads them all."""

    def __init__(self, stored: h5py.Dataset, start: int, shape: Sequence[int]) -> None:
        self._stored, self._start, self._width = stored, start, math.prod(shape[1:])
        # Memory that is never written takes no room.
        self._values = self._shown = np.empty(shape, stored.dtype)
        self._path, self._missing = stored.file.filename, np.ones(shape[0], bool)

    def _read(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        if self._missing[rows].any():
            wanted = np.zeros_like(self._missing)
            wanted[rows] = self._missing[rows]
            for first, last in np.flatnonzero(np.diff(wanted, prepend=False, append=False)).reshape(-1, 2):
                with blamed_on(self._path):
                    read_into(self._values[first:last].reshape(-1), self._stored, self._start + first * self._width)
                self._missing[first:last] = False  # last, for the sake of other threads
        return self._shown

    def __getitem__(self, key: Any) -> Any:
        rows = key[0] if isinstance(key, tuple) else key
        if rows is Ellipsis:
            view = copy(self)
            view._shown = self._shown[key]
            return view
        return (self._read(rows) if isinstance(rows, np.ndarray) and rows.dtype.kind == "i" else self._read())[key]

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shown.shape

    def __len__(self) -> int:
        return len(self._shown)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._read(), dtype) if copy else np.asarray(self._read(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return getattr(ufunc, method)(*(x._read() if isinstance(x, StoredRows) else x for x in inputs), **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._read(), name)


def stored_parts(stored: h5py.Dataset, shapes: Sequence[Sequence[int]] | np.ndarray) -> list[Any]:
    """`map_file.parted`, without reading."""
    starts = np.cumsum([0, *map(math.prod, shapes)])
    if stored.shape != (starts[-1],):
        raise ValueError(f"{stored.name} has the wrong size")
    return [StoredRows(stored, start, shape) for start, shape in zip(starts, shapes, strict=False)]
