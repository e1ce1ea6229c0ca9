"""A user's download of a data set: a folder, a zip archive or a single file."""

import io
import re
import zipfile
import zlib
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import pandas as pd

from gpfp.core.errors import InputError
from gpfp.core.outputs import PathLike
from gpfp.readers.names import some

MAX_FILE_BYTES = 1_000_000_000


class Download:
    """Files by their path within the download, with forward slashes. Nothing is unpacked to disk."""

    def __init__(self, source: PathLike, select: str | None = None) -> None:
        self.source, self.select = Path(source), select
        self.single: str | None = None
        self.is_archive = self.source.is_file() and zipfile.is_zipfile(self.source)
        if not self.source.exists():
            raise InputError(f"cannot read {source}: No such file or directory")
        if self.is_archive:
            try:
                with zipfile.ZipFile(self.source) as archive:
                    names = archive.namelist()
            except zipfile.BadZipFile as error:
                raise InputError(f"{source} is a damaged archive: {error}") from None
        elif self.source.is_dir():
            names = [path.relative_to(self.source).as_posix() for path in self.source.rglob("*") if path.is_file()]
        else:
            self.single, names = self.source.name, [self.source.name]
        # Archives made on a Mac have a shadow of every file.
        self.names = sorted(name for name in names if not Path(name).name.startswith("._"))

    def matching(self, pattern: str) -> list[str]:
        """The selected files whose names match a regular expression."""
        names = [name for name in self.names if re.fullmatch(pattern, Path(name).name, re.IGNORECASE)]
        return [name for name in names if not self.select or fnmatchcase(f"/{name}", f"*{self.select}*")]

    def all(self, pattern: str, what: str) -> list[str]:
        if names := self.matching(pattern):
            return names
        selected = f" matching --select {self.select}" if self.select else ""
        raise InputError(f"{self.source} has no {what}{selected}; it has {some(self.names, 5) or 'no files'}")

    def one(self, pattern: str, what: str) -> str:
        names = self.all(pattern, what)
        if len(names) > 1:
            raise InputError(f"{self.source} has more than one {what}; choose with --select among {some(names)}")
        return names[0]

    def path(self, name: str) -> Path:
        """The file on disk that holds a name's content."""
        if self.is_archive:
            return self.source
        return (self.source.parent if self.single else self.source) / name

    def has(self, name: str) -> bool:
        return name in self.names if self.is_archive else self.path(name).is_file()

    def content(self, name: str) -> bytes:
        if not self.has(name):
            raise InputError(f"{self.source} lacks {name}")
        try:
            if self.is_archive:
                with zipfile.ZipFile(self.source) as archive, archive.open(name) as member:
                    content = member.read(MAX_FILE_BYTES + 1)
            else:
                with self.path(name).open("rb") as file:
                    content = file.read(MAX_FILE_BYTES + 1)
        except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as error:
            raise InputError(f"cannot read {name} in {self.source}: {error}") from None
        if len(content) > MAX_FILE_BYTES:
            raise InputError(f"{name} is larger than the limit of {MAX_FILE_BYTES:,} bytes")
        return content

    def table(self, name: str, **settings: Any) -> pd.DataFrame:
        content = self.content(name)
        try:
            return pd.read_csv(io.BytesIO(content), encoding_errors="replace", low_memory=False, **settings)
        except (ValueError, OverflowError) as error:
            raise InputError(f"{name} is not as published: {error}") from None
