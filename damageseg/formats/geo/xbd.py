"""xBD as it is downloaded: {train,tier3,test,hold}/{images,labels}/DISASTER_NUMBER_{pre,post}_disaster.*"""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import shapely
from rasterio import Affine

from damageseg.errors import UserError
from damageseg.formats.geo.grids import WGS84, Grid
from damageseg.formats.names import File
from damageseg.formats.readers.xbd_names import TileFiles, tile_files
from damageseg.formats.shapes import coordinates
from damageseg.formats.tree import Tree

USUAL = {"width": 1024, "height": 1024, "gsd": 0}
AREAS = (shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON)
FITTED_BUILDINGS = 16
PAN_SHARPENING = 4  # `gsd` is that of the colour bands, before they were sharpened


@dataclass(frozen=True)
class Building:
    uid: str
    polygon: shapely.Polygon  # in pixels, as drawn: it may be invalid, or reach past the tile
    lng_lat: shapely.Polygon | None
    subtype: str | None  # no-damage, minor-damage, major-damage, destroyed or un-classified; None before


@dataclass(frozen=True)
class Tile:
    name: str  # hurricane-harvey_00000137
    disaster: str
    split: str | None  # train, tier3, test or hold; None in a folder of another name
    before: Path | None
    after: Path | None
    resolution: float | None  # metres a pixel
    grid: Grid | None  # of the later image, fitted to its buildings; None where it has none
    files: TileFiles = field(repr=False)
    tree: Tree = field(repr=False, compare=False)

    @property
    def is_labelled(self) -> bool:
        return "post" in self.files.labels

    @cached_property
    def buildings(self) -> list[Building]:
        """On the later image, with their grades. They are read on first use: all of xBD has 400,000."""
        return self._buildings("post")

    @property
    def buildings_before(self) -> list[Building]:
        return self._buildings("pre")

    def _buildings(self, phase: str) -> list[Building]:
        file = self.files.labels.get(phase)
        return _read_labels(self.tree, file)[0] if file else []


def find_tiles(root: Path | Tree) -> list[Tile]:
    """The tiles below a folder or in a zip, in a fixed order. There are none if it is not xBD."""
    tree = root if isinstance(root, Tree) else Tree(root)
    tiles = [_tile(tree, files) for files in tile_files(tree)]
    measured = defaultdict(list)
    for tile in tiles:
        if tile.grid:
            measured[tile.disaster].append(tile.grid.resolution)
    # A disaster's images were resampled alike, so its other tiles know better than the sensor's figure.
    typical = {disaster: median(found) for disaster, found in measured.items()}
    return [t if t.grid else replace(t, resolution=typical.get(t.disaster, t.resolution)) for t in tiles]


def _tile(tree: Tree, files: TileFiles) -> Tile:
    grid = resolution = None
    if file := files.labels.get("post") or files.labels.get("pre"):
        buildings, metadata = _read_labels(tree, file, FITTED_BUILDINGS)
        with tree.reading(file):
            width, height, gsd = coordinates([metadata.get(key) or usual for key, usual in USUAL.items()])
            grid = _fitted_grid(buildings, int(width), int(height))
            try:
                resolution = grid.resolution if grid else abs(gsd.item()) / PAN_SHARPENING or None
            except UserError as error:
                raise ValueError("its longitudes and latitudes are not on Earth") from error
    before, after = (tree.root / files.images[p] if p in files.images else None for p in ("pre", "post"))
    return Tile(
        files.name, files.name.rpartition("_")[0], files.split, before, after, resolution, grid, files, tree
    )


def _read_labels(tree: Tree, file: File, at_most: int | None = None) -> tuple[list[Building], dict[str, Any]]:
    content = tree.read_json(file)
    with tree.reading(file):
        features = content["features"]
        places = {each["properties"].get("uid"): each["wkt"] for each in features.get("lng_lat", ())}
        places.pop(None, None)
        drawn = features["xy"][:: -(-len(features["xy"]) // at_most) or 1] if at_most else features["xy"]
        uids = [each["properties"].get("uid") for each in drawn]
        grades = [each["properties"].get("subtype") for each in drawn]
        pixels = _polygons([str(each["wkt"]) for each in drawn])
        degrees = _polygons([places.get(uid) for uid in uids])
        buildings = [
            Building(str(uid or number), polygon, place, str(grade) if grade else None)
            for number, (uid, polygon, place, grade) in enumerate(
                zip(uids, pixels, degrees, grades, strict=True)
            )
        ]
        return buildings, content.get("metadata", {})


@np.errstate(all="ignore")
def _polygons(texts: list[str | None]) -> np.ndarray:
    shapes = shapely.from_wkt(
        np.array([text and text.encode() for text in texts], object), on_invalid="ignore"
    )
    is_area = np.isin(shapely.get_type_id(shapes), AREAS) & ~shapely.is_empty(shapes)
    if is_area.sum() < len(texts) - texts.count(None):
        raise ValueError("it has a broken outline")
    coordinates(shapely.get_coordinates(shapes))
    return shapes


def _fitted_grid(buildings: list[Building], width: int, height: int) -> Grid | None:
    """The labels give each corner both in pixels and in degrees."""
    pairs = [(shapely.get_coordinates(b.polygon), shapely.get_coordinates(b.lng_lat)) for b in buildings]
    matched = [np.hstack(pair) for pair in pairs if len(pair[0]) == len(pair[1])]
    points = np.vstack([np.empty((0, 4)), *matched])
    pixels = np.column_stack([points[:, :2], np.ones(len(points))])
    if len(points) < 3 or np.linalg.matrix_rank(pixels) < 3:
        return None
    transform = Affine(*np.linalg.lstsq(pixels, points[:, 2:])[0].T.ravel().tolist())
    return None if transform.is_degenerate else Grid(WGS84, transform, width, height)
