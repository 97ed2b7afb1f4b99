"""xBD's files, told by their names alone, so that other datasets need no geo extra."""

import re
from dataclasses import dataclass, field

from damageseg.formats.names import File, within
from damageseg.formats.tree import Tree

TILE_NAME = re.compile(r"(.+_\d+)_(pre|post)_disaster", re.IGNORECASE)
SPLIT_FOLDERS = {"train": "train", "tier1": "train", "tier3": "tier3", "test": "test", "hold": "hold"}


@dataclass(frozen=True)
class TileFiles:
    name: str
    split: str | None
    images: dict[str, File] = field(default_factory=dict, compare=False)  # by "pre" and "post"
    labels: dict[str, File] = field(default_factory=dict, compare=False)


def tile_files(tree: Tree) -> list[TileFiles]:
    tiles: dict[tuple[str, str], TileFiles] = {}
    for file in [*tree.photos, *tree.with_suffix(".json")]:
        if not (match := TILE_NAME.fullmatch(file.stem)) or within(file, ("masks", "targets")):
            continue
        folders = (part.lower() for part in (*reversed(file.parent.parts), tree.source.resolve().stem))
        split = next(filter(None, map(SPLIT_FOLDERS.get, folders)), None)
        tile = tiles.setdefault((split or "", match[1]), TileFiles(match[1], split))
        (tile.labels if file.suffix.lower() == ".json" else tile.images).setdefault(match[2].lower(), file)
    return [tiles[key] for key in sorted(tiles)]
