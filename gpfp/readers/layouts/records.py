"""Scans that each came with their own list of readings, as a long table."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpfp.readers.cells import Table, frame_table
from gpfp.readers.header import is_remark
from gpfp.readers.options import MAX_APS, MAX_WORKBOOK_CELLS, check_limit


class Record(NamedTuple):
    line: int
    fields: dict[str, Any]
    readings: list[dict[str, Any]]


def first_lines(text: str) -> list[str]:
    """The beginnings of the first lines that are neither empty nor remarks, to judge a layout by."""
    return [line[:2000] for line in text.split("\n", 400)[:400] if line.strip() and not is_remark(line)][:40]


def fields_of(records: list[Record], name: str) -> pd.DataFrame:
    """A row a record. It is dense, so its size is checked first."""
    count = len({key for record in records for key in record.fields})
    check_limit(name, count, MAX_APS, "different keys")
    check_limit(name, count * len(records), 3 * MAX_WORKBOOK_CELLS, "records times keys")
    return pd.DataFrame([record.fields for record in records], index=range(len(records)))


def long_table(fields: pd.DataFrame, records: list[Record], name: str, form: str) -> Table:
    """`fields` has a row for each record. A scan that heard nothing keeps one empty row."""
    scan = np.repeat(np.arange(len(records)), [len(record.readings) or 1 for record in records])
    readings = pd.DataFrame([reading for record in records for reading in record.readings or [{}]], dtype=object)
    fields = fields.drop(columns=["bssid", "rssi"], errors="ignore")  # of the network that the phone was connected to
    readings = readings.drop(columns=fields.columns, errors="ignore")
    frame = pd.concat([fields.iloc[scan].reset_index(drop=True), readings], axis=1)
    table = frame_table(frame, name, np.array([record.line for record in records])[scan])
    table.form, table.scan_of_row = [form], scan
    return table
