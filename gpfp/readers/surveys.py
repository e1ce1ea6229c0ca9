"""The readers: from a file or a DataFrame to a Survey, or to a table of points."""

import logging
from dataclasses import replace
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from gpfp.core.errors import InputError, spelled
from gpfp.core.outputs import PathLike
from gpfp.core.survey import FLOOR_COLUMNS, SCAN_COLUMNS, Conventions, Survey
from gpfp.readers import checks
from gpfp.readers.cells import Table
from gpfp.readers.coordinates import Frame, check_not_degrees, place
from gpfp.readers.long import read_long
from gpfp.readers.names import counted, some
from gpfp.readers.options import MAX_SCANS, Options, check_limit
from gpfp.readers.paths import join_positions
from gpfp.readers.projection import to_degrees
from gpfp.readers.roles import Layout, find_column
from gpfp.readers.scan_columns import Columns, ScanColumns, Scans, join, pick, separate_walkers, typed_labels
from gpfp.readers.tables import open_table
from gpfp.readers.vocabulary import COORDINATES, LABELS
from gpfp.readers.wide import read_wide

_POSITION_OPTIONS = tuple(f"{role}_column" for role in (*COORDINATES, *FLOOR_COLUMNS))
Source: TypeAlias = Survey | pd.DataFrame | PathLike
log = logging.getLogger("gpfp")


def read_survey(source: Source, like: Conventions | None = None, **options: Any) -> Survey:
    """Read scans that all have a position, and a floor and building if the table has such columns.

    The reading options are needed only where the log or an error says so. They are the command line's, with
    underscores: ``x_column``, ``y_column``, ``latitude_column``, ``longitude_column``, ``floor_column``,
    ``building_column``, ``device_column``, ``trajectory_column``, ``time_column``, ``id_column``, ``bssid_column``,
    ``rss_column``, ``ap_columns``, ``ignore_columns``, ``radio``, ``missing``, ``rss_unit``, ``scale``,
    ``coordinates``, ``positions``, ``time_unit``, ``date_order``, ``scan_seconds``, ``no_header``, ``separator``,
    ``decimal``, ``encoding`` and ``sheet``. docs/survey-files.md describes them.

    Args:
        source: A path or a DataFrame. A Survey has been read already, and comes back as it is.
        like: The `conventions` of a survey or a map, to read this table in the same way.
        **options: The reading options.

    >>> table = pd.DataFrame({"east": [0, 5], "north": [1, 1], "lobby": [-50, 100], "stairs": [-70, -60]})
    >>> gpfp.read_survey(table, x_column="east", y_column="north").dense()
    array([[-50., -70.],
           [ nan, -60.]])
    """
    settings = Options.checked(options)
    if isinstance(source, Survey):
        if "x" not in source.scans or "y" not in source.scans:
            raise InputError("these scans have no x and y, and a survey needs them")
        return source
    _log((survey := read_quietly(source, like, settings, positioned=True)).notes)
    return survey


def read_scans(source: Source, like: Conventions | None = None, **options: Any) -> Survey:
    """Read every scan in order, also those without a position and those that heard nothing.

    Args:
        source: A path, a DataFrame or a Survey.
        like: The `conventions` of a survey or a map, to read this table in the same way.
        **options: The options of `read_survey`.

    >>> gpfp.read_scans(pd.DataFrame({"ap_1": [-50], "ap_2": [-70]})).aps
    ('ap_1', 'ap_2')
    """
    settings = Options.checked(options)
    if isinstance(source, Survey):  # whoever holds a Survey lines its fixes up with its `scans`
        return source if source.index is None else replace(source, index=None)
    _log((survey := read_quietly(source, like, settings, positioned=False)).notes)
    index = source.index if isinstance(source, pd.DataFrame) and len(source) == len(survey) else None
    return replace(survey, index=index)


def read_points(source: Source, like: Conventions | None = None, **options: Any) -> pd.DataFrame:
    """`x` and `y` in metres, NaN where empty, with any other scan columns and `radius90`. Needs no readings.

    A long table gives a row a scan. `attrs["conventions"]` holds the origin and scale that were used.
    """
    if isinstance(source, Survey):
        points = read_survey(source, **options).scans.copy()
        points.attrs["conventions"] = source.conventions
        return points
    if (settings := Options.checked(options)).positions is not None:
        return read_points(read_scans(source, like, **options))
    columns, frame, table, layout = _read_points(source, like, settings)
    points = _as_frame(columns)
    # Fixes are in metres, and say what a unit was in the files of their survey.
    scale = np.fmax.reduce(columns.get("survey_scale", []), initial=0) or frame.scale
    points.attrs["conventions"] = replace(frame.conventions(like), scale=float(scale))
    _log(_notes(table, layout, counted(len(points), "point"), frame.account))
    return points


def _read_points(
    source: Any, like: Conventions | None, options: Options, by_order: bool = False
) -> tuple[Columns, Frame, Table, Layout]:
    """With `by_order`, two or three columns without a header are x, y and z."""
    with open_table(source, options) as table:
        if by_order and len(table.columns) in (2, 3) and not table.has_header:
            table.columns = ("x", "y", "z")[: len(table.columns)]
        layout, first, rest = checks.begin(table, options, positioned=True)
        parts, any_numbers = chain([first], rest), replace(options, rss_unit="db", missing=None)
        if layout.is_long:
            columns = read_long(parts, layout, any_numbers, None).columns
        else:
            # Bare separators are a point without a position only where a point has nothing else to show.
            only_places = len(layout.roles) == len(table.columns) and not layout.roles.keys() & {"id", "time"}
            reader, pieces = ScanColumns(layout, options), []
            for part in parts:
                pieces.append(pick(reader.read(part), ~part.blank | (table.bare and only_places)))
                check_limit(table.name, sum(len(piece["line"]) for piece in pieces), MAX_SCANS, "points")
            columns = join(pieces)
    _tidy_labels(columns, table)
    return columns, place(columns, _role_names(layout), table, options, like, needed=True), table, layout


def read_quietly(source: Any, like: Conventions | None, options: Options, positioned: bool) -> Survey:
    """The survey, with its notes not yet logged."""
    placed_here = positioned and options.positions is None
    with open_table(source, options) as table:
        layout, first, rest = checks.begin(table, _own_options(table, options, positioned), placed_here)
        if layout.is_long:
            scans = read_long(chain([first], rest), layout, options, like)
        else:
            scans = read_wide(first, rest, layout, options, like, placed_here)
    used = scans.used | {column for role, column in layout.roles.items() if role != "z"}
    unused = [c for c, name in enumerate(layout.names) if c not in used and (name or first.column(c).notna().any())]
    if unused:
        table.notes.insert(0, f"Ignored columns: {some([layout.names[c] or f'column {c + 1}' for c in unused], 20)}.")
    scans.columns.pop("radius90", None)
    _tidy_labels(scans.columns, table)
    if options.positions is None:
        frame = place(scans.columns, _role_names(layout), table, options, like, needed=positioned)
    else:
        frame = _place_from_log(scans, table, options, like, positioned)
    if positioned:
        _keep(scans, checks.positioned_rows(scans.columns, table))
        if options.coordinates is None and options.scale is None and frame.origin is None:
            check_not_degrees(np.column_stack([scans.columns["x"], scans.columns["y"]]), table.name)
        if "z" in scans.columns and "floor" not in scans.columns:
            checks.check_one_storey(scans.columns["z"], _role_names(layout).get("z", "z"), table.name)
    if is_wigle := {"AuthMode", "FirstSeen"} <= set(table.columns):
        table.notes.append("WiGLE logs a network only when it is new or stronger, so absence is not taken as silence.")
    shape = f"{counted(scans.readings.shape[0], 'scan')} of {counted(len(scans.aps), 'AP')}"
    shape += ", a row a reading" * (layout.is_long and table.scan_of_row is None)
    notes = _notes(table, layout, shape, frame.account, scans.scale.describe())
    weakest = float(scans.readings.data.min()) if scans.readings.nnz else None
    conventions = replace(
        frame.conventions(like),
        missing=scans.scale.markers,
        rss_unit=scans.scale.unit,
        weakest=weakest,
        absence_is_silence=not is_wigle,
    )
    return Survey(_as_frame(scans.columns), scans.readings, scans.aps, conventions, notes)


def _own_options(table: Table, options: Options, positioned: bool) -> Options:
    """The options without those that are meant for the file of positions, or for the survey and not for its scans."""
    unset: dict[str, Any] = dict.fromkeys(_POSITION_OPTIONS)
    if options.positions is not None:
        return replace(options, **unset, ignore_columns=tuple(set(options.ignore_columns) - {"z"}))
    if not (positioned or table.has_header or table.named or options.named or options.ap_columns or options.no_header):
        raise InputError(f"{table.name} has no header row; give --no-header, or the options that its survey needed")
    absent = unset.keys() & {f"{role}_column" for role, c in options.named if find_column(table.columns, c) is None}
    return options if positioned else replace(options, **{name: unset[name] for name in absent})


def _place_from_log(scans: Scans, table: Table, options: Options, like: Conventions | None, drop: bool) -> Frame:
    own = {n: vars(options)[n] for n in (*_POSITION_OPTIONS, "scale", "coordinates", "time_unit", "date_order")}
    positions, frame, log_table, _ = _read_points(options.positions, like, Options(**own), "time" not in scans.columns)
    table.notes += [f"{log_table.name}: {note}" for note in log_table.notes]
    positions = {role: values for role, values in positions.items() if role not in options.ignore_columns}
    scans.columns = {role: values for role, values in scans.columns.items() if role not in (*COORDINATES, "z")}
    covered, how = join_positions(scans.columns, positions, (table.name, log_table.name))
    if outside := int((~covered).sum()):
        fate, where = "Dropped" if drop else "No position for", " or between floors" * ("floor" in positions)
        table.notes.append(f"{fate} {counted(outside, 'scan')} outside the span of the position log{where}.")
    _keep(scans, covered | (not drop))
    if frame.origin:
        xy = np.column_stack([scans.columns["x"], scans.columns["y"]])
        scans.columns["latitude"], scans.columns["longitude"] = to_degrees(xy, frame.conventions(like))
    return frame._replace(account=f"positions {how} from {log_table.name}, {frame.account}")


def _keep(scans: Scans, rows: np.ndarray) -> None:
    if not rows.all():
        scans.columns, scans.readings = pick(scans.columns, rows), scans.readings[np.flatnonzero(rows)]


def _tidy_labels(columns: Columns, table: Table) -> None:
    separate_walkers(columns)
    for role in columns.keys() & set(FLOOR_COLUMNS):
        if pd.isna(columns[role]).all():
            del columns[role]
            table.notes.append(f"The {role} column is empty and is not used.")


def _as_frame(columns: Columns) -> pd.DataFrame:
    roles = [role for role in (*SCAN_COLUMNS, "radius90") if role in columns]
    typed = {role: typed_labels(role, columns[role]) if role in LABELS else columns[role] for role in roles}
    return pd.DataFrame(typed, index=pd.RangeIndex(len(columns["line"])), copy=False)


def _role_names(layout: Layout) -> dict[str, str]:
    return {role: some([layout.names[column]]) for role, column in layout.roles.items()}


def _notes(table: Table, layout: Layout, shape: str, positions: str, *more: str) -> tuple[str, ...]:
    untold = (*COORDINATES, "z", "kind", *dict(table.named))
    told = [r if name == r else f"{r} from {name}" for r, name in _role_names(layout).items() if r not in untold]
    facts = [shape, positions, *["with " + ", ".join(told)] * bool(told), *more]
    form = f" ({', '.join(table.form)})" if table.form else ""
    return (f"Read {table.name}{form}: {'; '.join(facts)}.", *map(spelled, table.notes))


def _log(notes: tuple[str, ...]) -> None:
    """A line of facts, and a line of cautions if there are any."""
    for line in filter(None, (notes[0], " ".join(notes[1:]))):
        log.info("%s", line)
