"""What `--data.root` names for grades: xBD folders, and vector layers over a team's own imagery."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from damageseg.classes import label_key
from damageseg.data.layer_sites import layer_sites, read_graded
from damageseg.data.sites import Site, stacked
from damageseg.errors import UserError
from damageseg.files import file_digest
from damageseg.formats.geo.alignment import ImagePair
from damageseg.formats.geo.buildings import Building
from damageseg.formats.geo.outlines import Outlines
from damageseg.formats.geo.xbd import Tile, find_tiles
from damageseg.formats.photos import photo_size, read_photo
from damageseg.inference.crops import Framing
from damageseg.progress import progress

XBD_RESOLUTION = 0.5
UNTRAINED = ("test", "hold")
FINEST_RESOLUTION = 0.25  # by default: a crop of a few dozen pixels must still hold a house


@dataclass(frozen=True)
class Sources:
    tiles: list[Tile]
    graded: Outlines | None
    pair: ImagePair | None
    skipped: Counter[str]  # buildings, by the reason

    @classmethod
    def open(cls, roots: Sequence[Path], after: str | None, before: str | None, column: str) -> "Sources":
        tiles, layers, skipped = [], [], Counter[str]()
        for root in roots:
            found = find_tiles(root) if root.is_dir() or root.suffix.lower() == ".zip" else []
            if labelled := [tile for tile in found if tile.is_labelled]:
                tiles += labelled
            elif root.is_dir():
                raise UserError(
                    f"{root} has no xBD labels, such as train/labels/NAME_00000001_post_disaster.json. "
                    "For imagery of your own, give the graded layer as --data.root, with --data.after."
                )
            else:
                layers.append(root)
        if not layers:
            return cls(tiles, None, None, skipped)
        graded = read_graded(layers, column, skipped)
        if not after:
            raise UserError(
                f"{layers[0]} is a layer of outlines. Name the imagery that they lie in with --data.after."
            )
        pair = ImagePair.open(Path(after).expanduser(), Path(before).expanduser() if before else None)
        return cls(tiles, graded, pair, skipped)

    def for_testing(self, held_out: set[str]) -> "Sources":
        """Without the tiles that cannot be tested: most of xBD, whose images would all be read."""
        tiles = [
            tile
            for tile in self.tiles
            if (label_key(tile.disaster) in held_out if held_out else tile.split in UNTRAINED)
        ]
        return replace(self, tiles=tiles or self.tiles)

    def resolution(self) -> float:
        if self.pair and not self.tiles:
            return round(max(self.pair.after.grid.resolution, FINEST_RESOLUTION), 3)
        return round(median(tile.resolution or XBD_RESOLUTION for tile in self.tiles), 3)

    def lacking_before(self) -> str | None:
        """What has no imagery from before the event, if anything."""
        if self.pair and not self.pair.before:
            return "--data.before is not given"
        return next(
            (f"{tile.name} has no pre_disaster image" for tile in self.tiles if not tile.before), None
        )

    def sites(self, framing: Framing, place_size: float) -> list[Site]:
        sites = [self._tile_site(tile, framing.before) for tile in progress(self.tiles, "Reading labels")]
        if self.graded and self.pair:
            sites += layer_sites(self.graded, self.pair, framing, place_size, self.skipped)
        return sites

    def _tile_site(self, tile: Tile, with_before: bool) -> Site:
        if tile.after is None:
            raise UserError(
                f"{tile.tree.source} has labels of {tile.name}, but no post_disaster image. Add it."
            )
        paths = [tile.after, tile.before] if with_before and tile.before else [tile.after]
        content = [file_digest(path) for path in paths]
        drawn = (each for each in tile.buildings if each.polygon.length)
        buildings = [Building.from_shape(each.polygon, each.subtype) for each in drawn]
        self.skipped["with no outline"] += len(tile.buildings) - len(buildings)
        split = tile.split if tile.split in UNTRAINED else None
        resolution, decode = tile.resolution or XBD_RESOLUTION, partial(_decode, paths)
        nbytes = len(paths) * _decoded_bytes(tile.after)
        return Site(
            tile.name, content[0], tile.disaster, split, buildings, resolution, content, decode, nbytes
        )


def _decoded_bytes(path: Path) -> int:
    try:
        return 4 * math.prod(photo_size(path))
    except UserError:  # it is listed with the other bad files when they are decoded
        return 0


def _decode(paths: list[Path]) -> np.ndarray:
    images = [read_photo(path).pixels for path in paths]
    if images[0].shape != images[-1].shape:
        raise UserError(f"{paths[0]} and {paths[-1]} differ in size, but a pair must show the same ground.")
    return stacked(*((image, np.ones(image.shape[:2], bool)) for image in images))
