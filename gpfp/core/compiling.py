"""Numba, as all compiled loops use it. It is slow to import, so modules that need this one are loaded late."""

import numba
import numpy as np
from numba.extending import overload, register_jitable

from gpfp.core import kernels

compiled = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
"""Indices are not checked. The code is kept on disk, so only its first use waits for the compiler."""
compiled_with_nan = numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")
"""The same, for code in which NaN has a meaning."""
exactly_compiled = numba.njit(cache=True, nogil=True, error_model="numpy")
"""The same, but it rounds as NumPy does. For `kernels`, whose helpers follow."""

overload(kernels.across, strict=False, inline="always")(
    lambda stop, start=0: lambda stop, start=0: range(np.uintp(start), np.uintp(stop))
)
overload(kernels.added, strict=False, jit_options={"fastmath": {"reassoc"}})(
    lambda total, values: lambda total, values: total + values
)
for helper in (kernels.aligned_empty, kernels.log, kernels.exp):
    register_jitable(error_model="numpy", forceinline=True)(helper)

_ROW = np.dtype([("lanes", np.float32, kernels.LANES)])


def _gather(table: np.ndarray, rows: np.ndarray, into: np.ndarray) -> None:
    source, target = table.view(_ROW), into.view(_ROW)
    for number in range(len(rows)):
        for part in range(len(target)):
            target[part, number] = source[rows[number], part, 0]


overload(kernels.gather, strict=False, jit_options={"forceinline": True})(lambda table, rows, into: _gather)
