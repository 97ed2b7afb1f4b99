"""CSV files that a spreadsheet opens as they were meant."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

from damageseg.files import write_text

# Where the decimal mark is a comma, spreadsheets also start a new cell at a semicolon.
FORMULA_START = re.compile(r"(^|[;\t\r\n])(?= *[=+\-@])(?! *[+-]?\d+([.,]\d+)?(;|$))")
DECIMALS = 6


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """None becomes an empty cell, and text that would run as a formula gets an apostrophe before it."""
    buffer = io.StringIO()
    csv.writer(buffer).writerows(map(_cell, row) for row in chain([header], rows))
    text = buffer.getvalue()
    write_text(path, text if text.isascii() else f"\ufeff{text}")  # Excel knows UTF-8 only by this mark


def _cell(value: object) -> object:
    if isinstance(value, str):
        return FORMULA_START.sub(r"\1'", value)
    return round(value, DECIMALS) if isinstance(value, float) else value
