"""The NetCDF file behind a RadioMap: named arrays, and one attribute of JSON. See docs/map-file.md."""

import io
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from isal import isal_zlib

from gpfp.core import chunks
from gpfp.core.errors import InputError
from gpfp.core.outputs import PathLike, check_map_output, whole_file

FORMAT, VERSION = "gpfp radio map", 2
CHUNK = 2**16
CHUNK_OF_ROWS = 2**13
"""Along a long dimension `value`, of which locating reads single rows."""
_SEAL = b"\ngpfp crc32 "
"""After the end of the HDF5 data come these bytes, and eight hex digits of the checksum of all before them."""

Variable = tuple[str, tuple[str, ...], np.ndarray | list[np.ndarray], str]
"""Name, dimensions, values and units. A list stands for its arrays of any shapes, one after the other."""


def write(path: PathLike, variables: Iterable[Variable], description: dict[str, Any]) -> None:
    import h5netcdf  # only writing needs it, and `locate` has to start fast

    check_map_output(path)
    # HDF5 does not survive a full disk, so all but the large arrays is built in memory.
    image, large = io.BytesIO(), {}
    with h5netcdf.File(image, "w") as file:
        file.attrs.update(format=FORMAT, format_version=VERSION, description=json.dumps(description), checksum="crc32")
        for name, dimensions, values, units in variables:
            parts = values if isinstance(values, list) else [values]
            shape = (sum(part.size for part in parts),) if isinstance(values, list) else values.shape
            for dimension, size in zip(dimensions, shape, strict=True):
                if dimension not in file.dimensions:
                    file.dimensions[dimension] = size
            dtype, options = np.result_type(*{part.dtype for part in parts}), dict[str, Any]()
            if len(shape) == 1 and shape[0] >= CHUNK and dtype.kind not in "OU":
                chunk = CHUNK_OF_ROWS if dimensions == ("value",) and shape[0] > 16 * CHUNK else CHUNK
                large[name], options = parts, chunks.OPTIONS | {"chunks": (chunk,)}
            else:
                options["data"] = np.concatenate([np.ravel(part) for part in parts]).reshape(shape)
            if dtype.kind in "OU":
                dtype, options["data"] = h5py.string_dtype(), options["data"].astype(object)
            file.create_variable(name, dimensions, dtype, **options).attrs.update({"units": units} if units else {})
    with whole_file(path) as scratch:
        scratch.write_bytes(image.getbuffer())
        with _FailingLate(scratch, "r+") as disk, h5py.File(disk, "r+") as file:
            for name, parts in large.items():
                chunks.write(file[name], parts, disk.check)
        disk.check()
        seal = _SEAL + b"%08x" % _checksum(scratch, scratch.stat().st_size)
        with scratch.open("ab") as end:
            end.write(seal)


class _FailingLate(io.FileIO):
    """Hides a failed write from HDF5, which would crash on it. `check` raises the error instead."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        try:
            while rest:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        return 0 if self.failure else super().truncate(size)

    def check(self) -> None:
        if self.failure:
            raise self.failure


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
    except (OSError, LookupError, ValueError, TypeError, RuntimeError, isal_zlib.error) as error:  # type: ignore[misc]
        raise InputError(f"{path} is cut short or damaged ({error}); copy or fit it again") from error


def _check_seal(path: PathLike) -> bool:
    """Whether the file ends in a checksum. A wrong one is found here, before HDF5 follows any damaged pointer."""
    end = max(Path(path).stat().st_size - len(_SEAL) - 8, 0)
    with Path(path).open("rb") as file:
        file.seek(end)
        seal = file.read()
    if seal.startswith(_SEAL) and seal != _SEAL + b"%08x" % _checksum(path, end):
        raise ValueError("its checksum is wrong")
    return seal.startswith(_SEAL)


def _checksum(path: PathLike, end: int) -> int:
    checksum = 0
    with Path(path).open("rb") as file:
        while block := file.read(min(end - file.tell(), 2**20)):
            checksum = isal_zlib.crc32(block, checksum)
    return checksum


def array(file: h5py.File, name: str) -> np.ndarray:
    stored = file[name]
    if h5py.check_string_dtype(stored.dtype):
        return stored.asstr()[:].astype(str)
    return chunks.read_into(np.empty(stored.shape, stored.dtype), stored)


def _text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def parted(values: np.ndarray, shapes: Sequence[Sequence[int]] | np.ndarray) -> list[np.ndarray]:
    """The list that a variable was written from."""
    ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])
    return [part.reshape(shape) for part, shape in zip(np.split(values, ends[:-1]), shapes, strict=True)]
