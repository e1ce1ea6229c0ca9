"""Public data sets, read from a user's download as their authors publish them."""

import logging
import re
from dataclasses import replace

from gpfp.core.errors import InputError
from gpfp.core.outputs import PathLike
from gpfp.core.survey import Survey
from gpfp.datasets.published import tables, walks
from gpfp.datasets.published.download import Download
from gpfp.readers.names import counted
from gpfp.readers.options import Options
from gpfp.readers.surveys import read_quietly

# Each format's reader, and the names of the files that it is known by.
FORMATS = {
    "uji-indoorloc": (tables.uji_indoorloc, tables.UJI_INDOORLOC.values()),
    "uji-library": (tables.uji_library, tables.UJI_LIBRARY.values()),
    "tampere": (tables.tampere, tables.TAMPERE.values()),
    "sod": (tables.sod, tables.SOD.values()),
    "location-competition": (walks.location_competition, [walks.WALK]),
}
log = logging.getLogger("gpfp")


def read_published(
    source: PathLike, format: str | None = None, split: str = "train", select: str | None = None
) -> Survey:
    """A published data set from its folder, its zip archive or one of its files.

    `format` is one of FORMATS, by default the one whose files are there. `split` is "train" or "test".
    `select` is a part of the paths of the files to read, such as a month, a building or a floor.
    """
    if format is not None and format not in FORMATS:
        raise InputError(f"--format must be one of {', '.join(FORMATS)}, not {format!r}")
    if split not in ("train", "test"):
        raise InputError(f"--split must be train or test, not {split!r}")
    download = Download(source, select)
    format = format or _format_of(download)
    notes: list[str] = []
    table = FORMATS[format][0](download, split, notes)
    try:
        survey = read_quietly(table, None, Options(missing=(tables.NOT_HEARD,), coordinates="metres"), positioned=True)
    except InputError as error:
        raise InputError(f"{source} is not as published: {error}") from None
    size = f"{counted(len(survey), 'scan')} of {counted(len(survey.aps), 'AP')}"
    summary, notes = f"Read {source} as {format}: {size}; x, y in metres.", [*notes, *survey.notes[1:]]
    for line in filter(None, (summary, " ".join(notes))):
        log.info("%s", line)
    return replace(survey, notes=(summary, *notes))


def _format_of(download: Download) -> str:
    found = [name for name, (_, patterns) in FORMATS.items() if download.matching("|".join(patterns))]
    if len(found) != 1:
        held = f"several data sets ({', '.join(found)})" if found else "no known data set"
        selected = f" matching --select {download.select}" if download.select else ""
        raise InputError(
            f"{download.source} holds {held}{selected}; give a survey file, or --format {'|'.join(FORMATS)}"
        )
    return found[0]


def is_published_name(name: str) -> bool:
    """Whether a file of this name belongs to one of the data sets."""
    names = {name, re.sub("crd|tms|ids|coordinates|date|device", "rss", name)}
    patterns = [pattern for _, known in FORMATS.values() for pattern in known]
    return any(re.fullmatch(pattern, spelling, re.IGNORECASE) for pattern in patterns for spelling in names)
