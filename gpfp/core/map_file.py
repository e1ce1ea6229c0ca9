"""The NetCDF file behind a RadioMap: named arrays, and one attribute of JSON. See docs/map-file.md."""

import io
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from gpfp.core.errors import InputError
from gpfp.core.outputs import PathLike, whole_file

FORMAT, VERSION = "gpfp radio map", 2
CHUNK = 2**16

Variable = tuple[str, tuple[str, ...], np.ndarray, str]
"""Name, dimensions, values and units."""


def write(path: PathLike, variables: Iterable[Variable], description: dict[str, Any]) -> None:
    import h5netcdf  # only writing needs it, and `locate` has to start fast

    # Built in memory: HDF5 does not survive a full disk.
    image = io.BytesIO()
    with h5netcdf.File(image, "w") as file:
        file.attrs.update(format=FORMAT, format_version=VERSION, description=json.dumps(description))
        for name, dimensions, values, units in variables:
            for dimension, size in zip(dimensions, values.shape, strict=True):
                if dimension not in file.dimensions:
                    file.dimensions[dimension] = size
            values = values.astype(object) if values.dtype.kind == "U" else values
            text = values.dtype == object
            packing = {"compression": "gzip", "compression_opts": 1, "shuffle": True, "chunks": (CHUNK,)}
            options = packing if values.ndim == 1 and values.size >= CHUNK and not text else {}
            if values.size and not text:
                options = options | {"fletcher32": True}
            dtype = h5py.string_dtype() if text else values.dtype
            file.create_variable(name, dimensions, dtype, data=values, **options).attrs.update(
                {"units": units} if units else {}
            )
    with whole_file(path) as scratch:
        scratch.write_bytes(image.getbuffer())


@contextmanager
def read(path: PathLike) -> Iterator[tuple[h5py.File, dict[str, Any], int]]:
    """The open file, its description and its version. Whatever goes wrong meanwhile is blamed on the file."""
    if not Path(path).is_file():
        raise InputError(f"there is no map file {path}")
    if not h5py.is_hdf5(path):
        raise InputError(f"{path} is not a gpfp map; make one with gpfp fit or gpfp import")
    try:
        with h5py.File(path, "r", locking=False) as file:
            if _text(file.attrs.get("format")) != FORMAT:
                raise InputError(f"{path} is not a gpfp map; make one with gpfp fit or gpfp import")
            version = int(np.ravel(file.attrs["format_version"])[0])
            if version > VERSION:
                raise InputError(f"{path} has format version {version}, newer than this gpfp's {VERSION}; upgrade gpfp")
            yield file, json.loads(_text(file.attrs["description"])), version
    except InputError:
        raise
    except (OSError, LookupError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{path} is cut short or damaged ({error}); copy or fit it again") from error


def array(file: h5py.File, name: str) -> np.ndarray:
    stored = file[name]
    return stored.asstr()[:].astype(str) if h5py.check_string_dtype(stored.dtype) else stored[:]


def _text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def joined(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Arrays of any shapes, one after the other."""
    return np.concatenate([np.ravel(array) for array in arrays])


def parted(values: np.ndarray, shapes: Sequence[Sequence[int]] | np.ndarray) -> list[np.ndarray]:
    """The reverse of `joined`."""
    ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])
    return [part.reshape(shape) for part, shape in zip(np.split(values, ends[:-1]), shapes, strict=True)]
