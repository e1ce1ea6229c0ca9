"""SciPy's LAPACK for compiled loops. Each works in place on the lower triangle of a square float64 matrix."""

from collections.abc import Callable
from typing import cast

import numpy as np
from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address, register_jitable


def _routine(name: str, arguments: int) -> Callable[..., None]:
    """Known by a name and not by its address, so that Numba can keep the code that calls it on disk."""
    add_symbol(f"gpfp_{name}", get_cython_function_address("scipy.linalg.cython_lapack", name))
    return cast(Callable, types.ExternalFunction(f"gpfp_{name}", types.void(*[types.voidptr] * arguments)))


_potrf, _trtri, _lauum = _routine("dpotrf", 5), _routine("dtrtri", 6), _routine("dlauum", 5)
# LAPACK reads by columns, so our lower triangle is its upper one.
_UPPER, _NOT_UNIT = np.array([ord("U")], np.uint8), np.array([ord("N")], np.uint8)


@register_jitable
def invert_factor(matrix: np.ndarray) -> None:
    """K = L Lᵀ becomes L⁻¹, or NaN if it is not positive definite."""
    size, status = np.full(1, len(matrix), np.int32), np.zeros(1, np.int32)
    _potrf(_UPPER.ctypes, size.ctypes, matrix.ctypes, size.ctypes, status.ctypes)
    if status[0]:
        matrix[:] = np.nan
    else:
        _trtri(_UPPER.ctypes, _NOT_UNIT.ctypes, size.ctypes, matrix.ctypes, size.ctypes, status.ctypes)


@register_jitable
def multiply_out(matrix: np.ndarray) -> None:
    """L⁻¹ becomes K⁻¹."""
    size, status = np.full(1, len(matrix), np.int32), np.zeros(1, np.int32)
    _lauum(_UPPER.ctypes, size.ctypes, matrix.ctypes, size.ctypes, status.ctypes)
