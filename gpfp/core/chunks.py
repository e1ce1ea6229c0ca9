"""A map's long arrays in HDF5 chunks, shuffled and gzipped as any NetCDF reader expects.

HDF5's own filters use zlib on one core. ISA-L on all cores is several times faster, which a campus's gigabytes need.
"""

from collections.abc import Callable, Iterator

import h5py
import numpy as np
from h5py._objects import phil  # the lock that h5py holds for its other calls; HDF5 crashes without it
from isal import isal_zlib

from gpfp.core.parallel import in_threads

OPTIONS: dict[str, object] = {"compression": "gzip", "shuffle": True}
"""For creating such a dataset."""
CHUNKS_A_TASK = 16


def write(stored: h5py.Dataset, parts: list[np.ndarray], after_chunk: Callable[[], None]) -> None:
    """Fills a dataset with these arrays, one after the other."""
    (size,) = stored.chunks
    for number, chunk in enumerate(_compressed(parts, size, stored.dtype)):
        with phil:
            stored.id.write_direct_chunk((number * size,), chunk)
        after_chunk()


def _compressed(parts: list[np.ndarray], size: int, dtype: np.dtype) -> Iterator[bytes]:
    def compress(values: np.ndarray) -> list[bytes]:
        by_chunk = values.view(np.uint8).reshape(-1, size, dtype.itemsize)
        return [isal_zlib.compress(chunk.T.copy(), 2) for chunk in by_chunk]

    pending, step = np.zeros(0, dtype), CHUNKS_A_TASK * size
    for part in [*parts, np.zeros(-sum(part.size for part in parts) % size, dtype)]:
        pending = np.concatenate([pending, np.ravel(part)], dtype=dtype)
        whole, pending = np.split(pending, [len(pending) // size * size])
        for chunks in in_threads(compress, np.split(whole, range(step, len(whole), step))):
            yield from chunks


def read_into(values: np.ndarray, stored: h5py.Dataset, start: int = 0) -> np.ndarray:
    """Fills a flat array with the dataset's values from `start` on."""
    if stored.compression is None or "checksum" not in stored.file.attrs:  # format 1 has one more filter
        values[:] = stored[start : start + len(values)]
        return values
    (size,), width, stop = stored.chunks, values.itemsize, start + len(values)
    by_byte, step = values.view(np.uint8).reshape(-1, width), CHUNKS_A_TASK * size

    def read(task: int) -> None:
        for first in range(task, min(task + step, stop), size):
            with phil:
                chunk = stored.id.read_direct_chunk((first,))[1]
            shuffled = isal_zlib.decompress(chunk, bufsize=size * width)
            low, high = max(first, start), min(first + size, stop)
            for byte, plane in enumerate(np.frombuffer(shuffled, np.uint8).reshape(width, size)):
                by_byte[low - start : high - start, byte] = plane[low - first : high - first]

    list(in_threads(read, range(start // size * size, stop, step)))
    return values
