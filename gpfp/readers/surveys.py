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
from gpfp.readers.roles import Layout
from gpfp.readers.scan_columns import (
    Columns,
    ScanColumns,
    join,
    pick,
    separate_walkers,
    typed_labels,
    without_unknown_floors,
)
from gpfp.readers.tables import open_table
from gpfp.readers.vocabulary import COORDINATES, LABELS
from gpfp.readers.wide import Scans, read_wide

Source: TypeAlias = Survey | pd.DataFrame | PathLike
log = logging.getLogger("gpfp")


def read_survey(source: Source, like: Conventions | None = None, **options: Any) -> Survey:
    """Read scans that all have a position, and a floor and building if the table has such columns.

    The reading options are needed only where the log or an error says so. They are the command line's, with
    underscores: ``x_column``, ``y_column``, ``latitude_column``, ``longitude_column``, ``floor_column``,
    ``building_column``, ``device_column``, ``trajectory_column``, ``time_column``, ``id_column``, ``bssid_column``,
    ``rss_column``, ``ap_columns``, ``ignore_columns``, ``missing``, ``rss_unit``, ``scale``, ``coordinates``,
    ``positions``, ``time_unit``, ``date_order``, ``scan_seconds``, ``no_header``, ``separator``, ``decimal``,
    ``encoding`` and ``sheet``. docs/survey-files.md describes them.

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
    return _told(_read(source, like, settings, positioned=True))


def read_quietly(source: pd.DataFrame | PathLike, **options: Any) -> Survey:
    """read_survey for a caller that gives its own account of the reading."""
    return _read(source, None, Options.checked(options), positioned=True)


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
    survey = _told(_read(source, like, settings, positioned=False))
    row_a_scan = isinstance(source, pd.DataFrame) and len(source) == len(survey)
    return replace(survey, index=source.index) if row_a_scan else survey


def read_points(source: Source, like: Conventions | None = None, **options: Any) -> pd.DataFrame:
    """`x` and `y` in metres, NaN where empty, with any other scan columns and `radius90`. Needs no readings.

    A long table gives a row a scan. `attrs["conventions"]` holds the origin and scale that were used.
    """
    if isinstance(source, Survey):
        points = read_survey(source, **options).scans.copy()
        points.attrs["conventions"] = source.conventions
        return points
    settings = Options.checked(options)
    if settings.positions is not None:
        return read_points(read_scans(source, like, **options))
    columns, frame, table, layout = _read_points(source, like, settings)
    # Fixes are in metres, and say what a unit was in the files of their survey.
    scale = np.fmax.reduce(columns.get("survey_scale", []), initial=0) or frame.scale
    points = _as_frame(columns)
    points.attrs["conventions"] = Conventions(origin=frame.origin, scale=float(scale))
    _log(_notes(table, [counted(len(points), "point"), frame.account, *_roles_account(layout)]))
    return points


def _read_points(source: Any, like: Conventions | None, options: Options) -> tuple[Columns, Frame, Table, Layout]:
    with open_table(source, options) as table:
        layout, first, rest = checks.begin(table, options, positioned=True, with_readings=False)
        if layout.is_long:
            columns = read_long(first, rest, layout, replace(options, rss_unit="as-is"), None).columns
        else:
            # Bare separators are a point without a position only where a point has nothing else to show.
            keep_blank = (
                table.bare and len(layout.roles) == len(table.columns) and not layout.roles.keys() & {"id", "time"}
            )
            reader, pieces, count = ScanColumns(layout, options), [], 0
            for part in chain([first], rest):
                pieces.append(pick(reader.read(part), ~part.blank | keep_blank))
                count += len(part)
                check_limit(table.name, count, MAX_SCANS, "points")
            columns = join(pieces)
    separate_walkers(columns)
    _drop_empty_floor_columns(columns, table)
    return columns, place(columns, _role_names(layout), table, options, like, needed=True), table, layout


def _read(source: Any, like: Conventions | None, options: Options, positioned: bool) -> Survey:
    from_log = options.positions is not None
    with open_table(source, options) as table:
        layout, first, rest = checks.begin(table, options, positioned and not from_log, with_readings=True)
        if layout.is_long:
            scans = read_long(first, rest, layout, options, like)
        else:
            scans = read_wide(first, rest, layout, options, like, positioned)
            checks.check_not_long(first, layout, scans, options)
        ignored = checks.ignored_columns(first, layout, scans)
    scans.columns.pop("radius90", None)
    separate_walkers(scans.columns)
    _drop_empty_floor_columns(scans.columns, table)
    if from_log:
        frame = _place_from_log(scans, table, options, like, positioned)
    else:
        frame = place(scans.columns, _role_names(layout), table, options, like, needed=positioned)
    if positioned:
        _keep(scans, checks.positioned_rows(scans.columns, table))
        if options.coordinates is None and options.scale is None and frame.origin is None:
            check_not_degrees(np.column_stack([scans.columns["x"], scans.columns["y"]]), table.name)

    rss = scans.readings.data
    if ignored:
        table.notes.insert(0, f"Ignored columns: {some(ignored, 20)}.")
    shape = f"{counted(scans.readings.shape[0], 'scan')} of {counted(len(scans.aps), 'AP')}"
    shape += ", a row a reading" if layout.is_long else ""
    notes = _notes(table, [shape, frame.account, *_roles_account(layout), scans.scale.describe()])
    weakest = float(rss.min()) if len(rss) else None
    conventions = Conventions(scans.scale.markers, frame.origin, frame.scale, scans.scale.unit, weakest)
    return Survey(_as_frame(scans.columns), scans.readings, scans.aps, conventions, notes)


def _place_from_log(scans: Scans, table: Table, options: Options, like: Conventions | None, drop: bool) -> Frame:
    """The options that speak of positions are the log's; those that name other columns are the scans'."""
    own = [f"{role}_column" for role in (*COORDINATES, *FLOOR_COLUMNS)]
    own += ["scale", "coordinates", "time_unit", "date_order"]
    log_options = Options(**{name: getattr(options, name) for name in own})
    positions, frame, log_table, _ = _read_points(options.positions, like, log_options)
    table.notes += [f"{log_table.name}: {note}" for note in log_table.notes]
    for role in COORDINATES:
        scans.columns.pop(role, None)
    covered = join_positions(scans.columns, positions, (table.name, log_table.name))
    if outside := int((~covered).sum()):
        fate, where = "Dropped" if drop else "No position for", " or between floors" * ("floor" in positions)
        table.notes.append(f"{fate} {counted(outside, 'scan')} outside the span of the position log{where}.")
    if drop:
        _keep(scans, covered)
    if frame.origin:
        xy = np.column_stack([scans.columns["x"], scans.columns["y"]])
        scans.columns["latitude"], scans.columns["longitude"] = to_degrees(xy, Conventions(origin=frame.origin))
    return replace(frame, account=f"positions interpolated from {log_table.name}, {frame.account}")


def _keep(scans: Scans, rows: np.ndarray) -> None:
    if not rows.all():
        scans.columns, scans.readings = pick(scans.columns, rows), scans.readings[np.flatnonzero(rows)]


def _drop_empty_floor_columns(columns: Columns, table: Table) -> None:
    for role in columns.keys() & set(FLOOR_COLUMNS):
        columns[role] = without_unknown_floors(columns[role])
        if pd.isna(columns[role]).all():
            del columns[role]
            table.notes.append(f"The {role} column is empty and is not used.")


def _as_frame(columns: Columns) -> pd.DataFrame:
    roles = [role for role in (*SCAN_COLUMNS, "radius90") if role in columns]
    typed = {role: typed_labels(role, columns[role]) if role in LABELS else columns[role] for role in roles}
    return pd.DataFrame(typed, index=pd.RangeIndex(len(columns["line"])), copy=False)


def _role_names(layout: Layout) -> dict[str, str]:
    return {role: some([layout.names[column]]) for role, column in layout.roles.items()}


def _roles_account(layout: Layout) -> list[str]:
    names = {role: name for role, name in _role_names(layout).items() if role not in COORDINATES}
    told = [role if name == role else f"{role} from {name}" for role, name in names.items()]
    return ["with " + ", ".join(told)] if told else []


def _notes(table: Table, facts: list[str]) -> tuple[str, ...]:
    form = f" ({', '.join(table.form)})" if table.form else ""
    return (f"Read {table.name}{form}: {'; '.join(facts)}.", *map(spelled, table.notes))


def _log(notes: tuple[str, ...]) -> None:
    """A line of facts, and a line of cautions if there are any."""
    log.info("%s", notes[0])
    if notes[1:]:
        log.info("%s", " ".join(notes[1:]))


def _told(survey: Survey) -> Survey:
    _log(survey.notes)
    return survey
