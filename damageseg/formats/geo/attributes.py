"""A vector layer's columns, with their types and nulls kept from reading to writing.

Null is masked in whole numbers and booleans, NaN in floats, NaT in dates, and None in everything else.
"""

import json
from collections.abc import Iterable, Mapping
from datetime import datetime
from itertools import count
from typing import Any

import numpy as np

UTC_FLAG, MINUTES_PER_FLAG = 100, 15  # how GDAL codes a time zone; 0 is unknown


def restored(values: np.ndarray, dtype: str) -> np.ndarray:
    """A column in its declared type. pyogrio gives floats where integers have nulls, and times as text."""
    if dtype.startswith("datetime"):
        texts = [text and text.replace("/", "-") for text in values]
        if dtype == "datetime64[D]":
            return np.array([text or None for text in texts], dtype)
        return np.array([datetime.fromisoformat(text) if text else None for text in texts], object)
    if values.dtype.kind == "f" and dtype.startswith(("int", "bool")):
        return np.ma.array(np.nan_to_num(values).astype(dtype), mask=np.isnan(values))
    return values


def free_name(name: str, taken: Iterable[str]) -> str:
    """`name`, or `name_1` and so on. A GeoPackage's columns must differ in more than letter case."""
    used = {each.lower() for each in taken}
    names = (f"{name}_{number}" if number else name for number in count())
    return next(each for each in names if each.lower() not in used)


def for_writing(columns: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """The arguments that pyogrio's `write` takes for these columns."""
    fields: dict[str, np.ndarray] = {}
    masks, zones = [], {}
    for given, column in columns.items():
        name, values = free_name(given, fields), np.ma.getdata(column)
        if values.dtype == object and any(isinstance(value, datetime) for value in values):
            zones[name] = np.array([_zone(value) for value in values])
            values = np.array([value and value.replace(tzinfo=None) for value in values], "datetime64[ms]")
        elif values.dtype.kind in "OU":
            values = np.array([_text(value) for value in values], object)
        fields[name] = values
        masks.append(np.ma.getmaskarray(column) if np.ma.is_masked(column) else None)
    data = list(fields.values())
    return {"fields": list(fields), "field_data": data, "field_mask": masks, "gdal_tz_offsets": zones}


def _zone(time: datetime | None) -> int:
    offset = time.utcoffset() if time else None
    return 0 if offset is None else UTC_FLAG + int(offset.total_seconds() / 60 / MINUTES_PER_FLAG)


def _text(value: object) -> str | None:
    if isinstance(value, np.ndarray):  # a GeoPackage has no lists
        return json.dumps(value.tolist(), ensure_ascii=False)
    return None if value is None else value.hex() if isinstance(value, bytes) else str(value)
