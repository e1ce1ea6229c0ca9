"""Data as text that a page can hold. `unpacked` in its script is the reverse."""

import base64
import json
import zlib
from typing import Any

import numpy as np


def packed(content: bytes, effort: int = 4) -> str:
    return base64.b64encode(zlib.compress(content, effort)).decode()


def packed_json(data: Any) -> str:
    return packed(json.dumps(data, allow_nan=False, separators=(",", ":")).encode())


def numbers(values: Any, decimals: int = 2) -> list[Any]:
    """An array as lists, with None for NaN."""
    rounded = np.asarray(values, float).round(decimals)
    known = np.isfinite(rounded)
    return (rounded if known.all() else np.where(known, rounded.astype(object), np.array(None))).tolist()
