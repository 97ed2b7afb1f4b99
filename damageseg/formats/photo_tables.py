"""CSV files with a row for each photo, as people and spreadsheets write them."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from damageseg.errors import UserError
from damageseg.formats.names import name_key, spellings, tails

MAX_TABLE_BYTES = 50_000_000
MAX_CELLS = 10_000_000
MAX_TITLE_ROWS = 20
PHOTO_HEADS = ("photo", "photoname", "photofile", "filename", "file", "image", "imagename", "path", "photoid")


class PhotoIndex:
    """Finds a photo as people write it: in any case, with fewer or more folders, or without its suffix."""

    def __init__(self, names: Sequence[str]) -> None:
        self.exact = set(names)
        self.whole: dict[str, list[str]] = defaultdict(list)
        self.shortened: dict[str, list[str]] = defaultdict(list)
        for name in names:
            for key in spellings(name_key(name)):
                self.whole[key].append(name)
                for tail in tails(key)[1:]:
                    self.shortened[tail].append(name)

    def find(self, written: str) -> list[str]:
        if written in self.exact:
            return [written]
        key = name_key(written)
        return (
            self.whole.get(key)
            or self.shortened.get(key)
            or next(filter(None, map(self.whole.get, tails(key))), [])
        )


def link(links: Sequence[tuple[str, str, str]], index: PhotoIndex) -> dict[str, str]:
    """What each photo is linked to, from (place in the table, photo as written, value)."""
    linked: dict[str, str] = {}
    for where, photo, value in links:
        matches = index.find(photo)
        if len(matches) > 1:
            raise UserError(
                f"{where}: {photo} could be {matches[0]} or {matches[1]}. "
                "Write it with its folder and suffix."
            )
        if matches and linked.setdefault(matches[0], value) != value:
            raise UserError(
                f"{where}: {matches[0]} is linked to both {linked[matches[0]]} and {value}. "
                "Keep one row for it."
            )
    return linked


def read_table(
    path: Path, option: str, *columns: Sequence[str]
) -> tuple[list[str], list[tuple[int, list[str]]], list[int]]:
    """The header, the numbered rows under it, and where `columns` stand, each known by any of its heads."""
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise UserError(f"{path} is over the limit of {MAX_TABLE_BYTES // 10**6} MB for {option}.")
        text = path.read_text(encoding="utf-8-sig")
        for delimiter in ",;\t|":
            lines = io.StringIO(text)
            top = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            for header in islice(filter(any, top), MAX_TITLE_ROWS):
                places = [at for heads in columns if (at := column_at(header, heads)) is not None]
                if len(places) == len(columns) and sum(map(bool, header)) > 1:
                    if len(header) * text.count("\n") > MAX_CELLS:
                        raise UserError(f"{path} is over the limit of {MAX_CELLS:,} cells for {option}.")
                    # Strict, or a quote that is never closed would swallow the rows below it.
                    body = csv.reader(lines, top.dialect, strict=True)
                    rows = [
                        (top.line_num + body.line_num, _cells(row, len(header))) for row in body if any(row)
                    ]
                    return _cells(header, 0), rows, places
    except OSError as error:
        choices = "`folder` or a CSV file" if option == "--group_by" else "a CSV file"
        raise UserError(f"{option} takes {choices}, and {path}: {error.strerror}.") from error
    except csv.Error as error:
        raise UserError(f"{path} cannot be read ({error}). Check that its quotes come in pairs.") from error
    except UnicodeError as error:
        raise UserError(f'{path} cannot be read ({error}). Save it as "CSV UTF-8".') from error
    wanted = [f"a `{heads[0]}`" for heads in columns] + ["one more"] * (len(columns) == 1)
    raise UserError(f"{path} has no header row with {' and '.join(wanted)} column. Name them so.")


def _cells(row: list[str], width: int) -> list[str]:
    return [cell.strip() for cell in row] + [""] * (width - len(row))


def column_at(header: Sequence[str], heads: Sequence[str]) -> int | None:
    """Heads match whatever their case, spacing and punctuation."""
    keys = list(map(_head_key, header))
    return next((keys.index(head) for head in map(_head_key, heads) if head in keys), None)


def _head_key(head: str) -> str:
    return re.sub(r"[\W_]", "", head.casefold())
