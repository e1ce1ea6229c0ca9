"""The NetCDF file behind a RadioMap: named arrays, and one attribute of JSON. See docs/map-file.md."""

import io
import json
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from gpfp.core.errors import InputError
from gpfp.core.outputs import PathLike, check_map_output, whole_file

FORMAT, VERSION = "gpfp radio map", 2
CHUNK = 2**16
CHUNK_OF_ROWS = 2**13
"""Along a long dimension `value`, of which locating reads single rows."""
_SEAL = b"\ngpfp crc32 "
"""After the end of the HDF5 data come these bytes, and eight hex digits of the checksum of all before them."""

Variable = tuple[str, tuple[str, ...], np.ndarray, str]
"""Name, dimensions, values and units."""


def write(path: PathLike, variables: Iterable[Variable], description: dict[str, Any]) -> None:
    import h5netcdf  # only writing needs it, and `locate` has to start fast

    check_map_output(path)
    # Built in memory: HDF5 does not survive a full disk.
    image = io.BytesIO()
    with h5netcdf.File(image, "w") as file:
        file.attrs.update(format=FORMAT, format_version=VERSION, description=json.dumps(description), checksum="crc32")
        for name, dimensions, values, units in variables:
            for dimension, size in zip(dimensions, values.shape, strict=True):
                if dimension not in file.dimensions:
                    file.dimensions[dimension] = size
            values = values.astype(object) if values.dtype.kind == "U" else values
            text = values.dtype == object
            chunk = CHUNK_OF_ROWS if dimensions == ("value",) and values.size > 16 * CHUNK else CHUNK
            packing = {"compression": "gzip", "compression_opts": 1, "shuffle": True, "chunks": (chunk,)}
            options = packing if values.ndim == 1 and values.size >= CHUNK and not text else {}
            if values.size and not text:
                options = options | {"fletcher32": True}
            dtype = h5py.string_dtype() if text else values.dtype
            file.create_variable(name, dimensions, dtype, data=values, **options).attrs.update(
                {"units": units} if units else {}
            )
    image.seek(0, io.SEEK_END)
    image.write(_SEAL + b"%08x" % zlib.crc32(image.getbuffer()))
    with whole_file(path) as scratch:
        scratch.write_bytes(image.getbuffer())


def is_map(source: object) -> bool:
    """Whether this is the path of a file that could only be meant as a map. A pipe is not looked into."""
    return isinstance(source, str | os.PathLike) and Path(source).is_file() and h5py.is_hdf5(source)


@contextmanager
def read(path: PathLike) -> Iterator[tuple[h5py.File, dict[str, Any], int]]:
    """The open file, its description and its version."""
    if not Path(path).is_file():
        raise InputError(f"there is no map file {path}")
    if not h5py.is_hdf5(path):
        raise InputError(f"{path} is not a gpfp map; make one with gpfp fit or gpfp import")
    with ExitStack() as stack:
        with blamed_on(path):
            sealed = _check_seal(path)
            file = stack.enter_context(h5py.File(path, "r", locking=False))
            if _text(file.attrs.get("format")) != FORMAT:
                raise InputError(f"{path} is not a gpfp map; make one with gpfp fit or gpfp import")
            version = int(np.ravel(file.attrs["format_version"])[0])
            if version > VERSION:
                raise InputError(f"{path} has format version {version}, newer than this gpfp's {VERSION}; upgrade gpfp")
            if "checksum" in file.attrs and not sealed:
                raise ValueError("its checksum is gone")
            description = json.loads(_text(file.attrs["description"]))
        yield file, description, version


@contextmanager
def blamed_on(path: PathLike) -> Iterator[None]:
    """Whatever goes wrong meanwhile is the file's fault."""
    try:
        yield
    except InputError:
        raise
    except (OSError, LookupError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{path} is cut short or damaged ({error}); copy or fit it again") from error


def _check_seal(path: PathLike) -> bool:
    """Whether the file ends in a checksum. A wrong one is found here, before HDF5 follows any damaged pointer."""
    checksum, end = 0, Path(path).stat().st_size - len(_SEAL) - 8
    with Path(path).open("rb") as file:
        while block := file.read(max(0, min(end - file.tell(), 2**20))):
            checksum = zlib.crc32(block, checksum)
        seal = file.read()
    if seal.startswith(_SEAL) and seal != _SEAL + b"%08x" % checksum:
        raise ValueError("its checksum is wrong")
    return seal.startswith(_SEAL)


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
