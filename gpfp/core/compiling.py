"""Numba, as all compiled loops use it. It is slow to import, so modules that need this one are loaded late."""

import numba

compiled = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
"""Indices are not checked. The code is kept on disk, so only its first use waits for the compiler."""
