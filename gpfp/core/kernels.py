"""Loops that Numba compiles, and that NumPy can run as they are when a few scans are not worth loading Numba for.

    for place in across(len(weights)):
        weight = exp(values[place] - peak)
        total = added(total, weight)

Compiled, `place` is each number in turn. Uncompiled, it is one slice of them all. The two give the same digits, as long
as all that meets a float32 in such a loop is a float32 too. Numba notices changes only to a kernel's own file, so
delete the `__pycache__` folders after changing this one.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

ZERO, HALF, ONE, TWO = np.array([0, 0.5, 1, 2], np.float32)
LANES = 16
"""How many float32 fit in a processor's widest register, and in a line of its cache."""
LEAST_EXPONENT = np.float32(-60)
"""Smaller numbers than its exp are very slow."""
_LOG_2, _ROOT_HALF_BITS = np.float32(np.log(2)), np.float32(0.5**0.5).view(np.int32)

_compiling = ContextVar("compiling", default=True)
is_compiling = _compiling.get


@contextmanager
def compiling(wanted: bool) -> Iterator[None]:
    """Whether this thread's kernels are compiled meanwhile."""
    token = _compiling.set(wanted)
    try:
        yield
    finally:
        _compiling.reset(token)


def kernel(function: Function) -> Function:
    """Its arguments are positional, and indices are not checked. Unsigned ones are faster."""

    @cache
    def compiled() -> Callable[..., Any]:
        from gpfp.core.compiling import exactly_compiled  # imports Numba

        return exactly_compiled(function)

    @wraps(function)
    def run(*arguments: Any) -> Any:
        return (compiled() if is_compiling() else function)(*arguments)

    return cast(Function, run)


def across(stop: int, start: int = 0) -> Any:
    """Compiled, `range(start, stop)`."""
    return [slice(start, stop)]


def added(total: float, values: Any) -> float:
    """A running sum, in double precision so that its order does not matter."""
    return total + np.sum(values, dtype=float)


def gather(table: np.ndarray, rows: np.ndarray, into: np.ndarray) -> None:
    """From these rows of a float32 table [..., K, LANES], into [K, rows * LANES]. Compiled, LANES move at once."""
    into[:] = table[rows].transpose(1, 0, 2).reshape(into.shape)


def aligned_empty(shape: tuple[int, ...]) -> np.ndarray:
    """A float32 array in which every LANES values lie in one line of the cache, and not across two."""
    size = 1
    for length in shape:
        size *= length
    memory = np.empty(size + LANES, np.float32)
    start = (LANES - memory.ctypes.data // 4 % LANES) % LANES
    return memory[int(start) : int(start) + size].reshape(shape)


def log(x: Any) -> Any:
    """Of a positive float32. Numba's own log and exp take one number at a time, and are ten times slower."""
    bits = np.float32(x).view(np.int32)
    exponent = np.int32(np.int32(bits - _ROOT_HALF_BITS) >> 23)
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    s = (mantissa - ONE) / (mantissa + ONE)  # log(mantissa) = 2 artanh(s)
    z = s * s
    series = TWO + z * (np.float32(2 / 3) + z * (np.float32(2 / 5) + z * np.float32(2 / 7)))
    return np.float32(exponent) * _LOG_2 + s * series


def exp(x: Any) -> Any:
    """Of a float32 up to 0."""
    x = np.maximum(x, LEAST_EXPONENT)
    exponent = np.int32(x * (ONE / _LOG_2) - HALF)
    r = x - np.float32(exponent) * _LOG_2
    series = np.float32(1 / 6) + r * (np.float32(1 / 24) + r * (np.float32(1 / 120) + r * np.float32(1 / 720)))
    return (ONE + r * (ONE + r * (HALF + r * series))) * np.int32((exponent + 127) << 23).view(np.float32)
