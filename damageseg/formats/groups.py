"""Which photos show the same building: told by their folders, or by the survey's own table."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from damageseg.errors import UserError
from damageseg.formats.cvat_batch import batch_stem
from damageseg.formats.names import name_key, spellings, tails

MAX_TABLE_BYTES = 50_000_000
MAX_TITLE_ROWS = 20
PHOTO_HEADS = ("photo", "photoname", "photofile", "filename", "file", "image", "imagename", "path", "photoid")
BUILDING_HEADS = ("building", "buildingid", "buildingname", "group", "groupid")


@dataclass(frozen=True)
class Groups:
    building: dict[str, str]  # by photo name; a photo of no known building stands alone, under its own name
    columns: list[str] = field(default_factory=list)  # the survey's own
    details: dict[str, list[str]] = field(default_factory=dict)  # their values, by building
    alone: list[str] = field(default_factory=list)  # the photos of no known building


def read_groups(group_by: str, names: Sequence[str]) -> Groups:
    """`group_by` is "folder", or a CSV file with a `photo` and a `building` column."""
    if group_by.casefold() == "folder":
        folders = {name: name.rpartition("/")[0] for name in names}
        alone = [name for name in names if not folders[name]]
        return Groups({name: folders[name] or name for name in names}, alone=alone)

    path = Path(group_by)
    header, rows, photo_at, building_at = _read_table(path)
    own = [at for at, head in enumerate(header) if head and at not in (photo_at, building_at)]
    links = []
    buildings: dict[str, str] = {}
    values: dict[str, list[dict[str, None]]] = defaultdict(lambda: [{} for _ in own])  # ordered sets
    for line, row in rows:
        if not row[building_at]:
            continue
        building = buildings.setdefault(" ".join(row[building_at].casefold().split()), row[building_at])
        for seen, at in zip(values[building], own, strict=True):
            seen[" ".join(row[at].split())] = None
        links.append((f"{path}, line {line}", row[photo_at], building))
    index = _PhotoIndex(names)
    linked = _link(links, index)
    # The table may still list a.heic where `pick`, or a converter, has made a.jpg of it.
    converted = [
        (where, f"{batch_stem(photo)}.jpg", building)
        for where, photo, building in links
        if batch_stem(photo) != photo and not index.find(photo)
    ]
    linked |= _link(converted, _PhotoIndex([name for name in names if name not in linked]))
    if names and not linked:
        raise UserError(
            f"{path} links none of the photos to a building. Its {header[photo_at]} column "
            f"should hold names such as {names[0]}."
        )
    return Groups(
        {name: linked.get(name, name) for name in names},
        [header[at] for at in own],
        {building: ["; ".join(filter(None, seen)) for seen in cells] for building, cells in values.items()},
        [name for name in names if name not in linked],
    )


class _PhotoIndex:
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


def _link(links: Sequence[tuple[str, str, str]], index: _PhotoIndex) -> dict[str, str]:
    linked: dict[str, str] = {}
    for where, photo, building in links:
        matches = index.find(photo)
        if len(matches) > 1:
            raise UserError(
                f"{where}: {photo} could be {matches[0]} or {matches[1]}. "
                "Write it with its folder and suffix."
            )
        if matches and linked.setdefault(matches[0], building) != building:
            raise UserError(
                f"{where}: {matches[0]} is linked to both {linked[matches[0]]} and {building}. "
                "Keep one row for it."
            )
    return linked


def _read_table(path: Path) -> tuple[list[str], list[tuple[int, list[str]]], int, int]:
    """The header, the numbered rows under it, and where the photo and the building stand."""
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise UserError(f"{path} is over the limit of {MAX_TABLE_BYTES // 10**6} MB for --group_by.")
        text = path.read_text(encoding="utf-8-sig")
        for delimiter in ",;\t|":
            lines = io.StringIO(text)
            top = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            for header in islice(filter(any, top), MAX_TITLE_ROWS):
                photo_at, building_at = _column(header, PHOTO_HEADS), _column(header, BUILDING_HEADS)
                if photo_at is not None and building_at is not None:
                    # Strict, or a quote that is never closed would swallow the rows below it.
                    body = csv.reader(lines, top.dialect, strict=True)
                    rows = [
                        (top.line_num + body.line_num, _cells(row, len(header))) for row in body if any(row)
                    ]
                    return _cells(header, 0), rows, photo_at, building_at
    except OSError as error:
        raise UserError(f"--group_by takes `folder` or a CSV file, and {path}: {error.strerror}.") from error
    except csv.Error as error:
        raise UserError(f"{path} cannot be read ({error}). Check that its quotes come in pairs.") from error
    except UnicodeError as error:
        raise UserError(f'{path} cannot be read ({error}). Save it as "CSV UTF-8".') from error
    raise UserError(f"{path} has no header row with a `photo` and a `building` column. Name them so.")


def _cells(row: list[str], width: int) -> list[str]:
    return [cell.strip() for cell in row] + [""] * (width - len(row))


def _column(header: list[str], heads: Sequence[str]) -> int | None:
    keys = [re.sub(r"[\W_]", "", cell.casefold()) for cell in header]
    return next((keys.index(head) for head in heads if head in keys), None)
