"""Which photos show the same building: told by their folders, or by the survey's own table."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from damageseg.errors import UserError
from damageseg.formats.cvat_batch import batch_stem
from damageseg.formats.names import split_named
from damageseg.formats.photo_tables import PHOTO_HEADS, PhotoIndex, link, read_table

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
    header, rows, (photo_at, building_at) = read_table(path, "--group_by", PHOTO_HEADS, BUILDING_HEADS)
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
    index = PhotoIndex(names)
    linked = link(links, index)
    # The table may still list a.heic where `pick`, or a converter, has made a.jpg of it.
    converted = [
        (where, f"{batch_stem(photo)}.jpg", building)
        for where, photo, building in links
        if batch_stem(photo) != photo and not index.find(photo)
    ]
    linked |= link(converted, PhotoIndex([name for name in names if name not in linked]))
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


def split_groups(names: Sequence[str], group_by: str | None) -> list[Hashable]:
    """The building of each photo of a dataset, or else its position: it is a group by itself."""
    if not group_by:
        return list(range(len(names)))
    # A split's folder is no building.
    paths = (name.partition("/") for name in names)
    names = [rest if rest and split_named(top) else top + slash + rest for top, slash, rest in paths]
    groups = read_groups(group_by, list(dict.fromkeys(names)))
    alone = set(groups.alone)
    return [index if name in alone else groups.building[name] for index, name in enumerate(names)]
