"""Tables for a terminal, and CSV files that a spreadsheet opens as they were meant."""

import csv
import io
import re
from collections.abc import Container, Iterable, Sequence
from itertools import chain
from pathlib import Path

from rich.cells import cell_len

from damageseg.files import write_text

# Where the decimal mark is a comma, spreadsheets also start a new cell at a semicolon.
FORMULA_START = re.compile(r"(^|[;\t\r\n])(?= *[=+\-@])(?! *[+-]?\d+([.,]\d+)?(;|$))")
DECIMALS = 6


def aligned(rows: Sequence[Sequence[str]], left: Container[int] = (0,)) -> str:
    """Columns of text, flush right but for those in `left`. Letters of double width count twice."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(at: int, cell: str) -> str:
        gap = " " * (widths[at] - cell_len(cell))
        return cell + gap if at in left else gap + cell

    return "\n".join("  ".join(padded(*each) for each in enumerate(row)).rstrip() for row in rows)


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
