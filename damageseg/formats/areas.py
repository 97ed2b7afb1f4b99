"""Buildings together with the imagery that shows them: a team's own, or a tile of xBD."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely
from rasterio import Affine

from damageseg.formats.alignment import ImagePair
from damageseg.formats.buildings import Building, Scene, array_reader
from damageseg.formats.clouds import CloudMask, read_clouds
from damageseg.formats.grids import EQUAL_AREA, Grid
from damageseg.formats.imagery import Imagery
from damageseg.formats.outlines import Outlines
from damageseg.formats.photos import read_photo
from damageseg.formats.rasters import Raster
from damageseg.formats.xbd import Tile

log = logging.getLogger(__name__)

COARSER = 2  # times the run's pixel, past which its grades are not to be trusted
MIN_FOUND_AREA = 4  # square metres: less is a speck of the footprint run's noise

Finder = Callable[[Imagery], Outlines]


@dataclass(frozen=True)
class Area:
    name: str
    outlines: Outlines  # on Earth, with their attributes
    shapes: np.ndarray  # the same in the scene's pixels; empty where they are outside it
    open: Callable[[], Scene]
    clouds: CloudMask | None = None
    notes: Sequence[str] = ()  # what a reader of the results should know

    def building(self, row: int) -> Building:
        return Building.from_shape(self.shapes[row])


def imagery_area(
    pair: ImagePair, footprints: Outlines | Finder, resolution: float, clouds: Path | None
) -> Area:
    if clouds:
        read_clouds(clouds, pair.after.grid)  # a bad mask must not show only after the long search
    if isinstance(footprints, Outlines):
        outlines = footprints
    else:
        outlines = _without_specks(traced := footprints(pair.before or pair.after))
        specks = len(traced) - len(outlines)
        log.info(
            "Found %d buildings, and left out %d specks under %d m².", len(outlines), specks, MIN_FOUND_AREA
        )
    placed = pair.place(outlines, resolution, found=outlines is not footprints)
    notes = [placed.note] if placed.note else []
    own = max(imagery.grid.resolution for imagery in (pair.after, pair.before) if imagery)
    log.info("Reading imagery of %.2f m a pixel at %.2f m.", own, placed.scene.resolution)
    if own > COARSER * placed.scene.resolution:
        notes.append(
            f"The imagery has {own:.2f} m a pixel, but the run learned at {placed.scene.resolution:.2f} m, "
            "so its grades are unreliable. Fit a run on buildings graded in this imagery."
        )
        log.warning("%s", notes[-1])
    mask = read_clouds(clouds, placed.grid) if clouds else None
    return Area("", outlines, placed.shapes, lambda: placed.scene, mask, notes)


def tile_area(tile: Tile, finder: Finder | None, resolution: float) -> Area:
    """Its images are taken as they come, as in training. `resolution` serves where it tells none."""
    resolution = tile.resolution or resolution
    if finder and tile.before:
        shapes, own = _found_in(tile.before, finder, resolution), {}
        places = tile.grid.from_pixels(shapes) if tile.grid else np.full(len(shapes), shapely.Polygon())
    else:
        shapes = np.array([building.polygon for building in tile.buildings], object)
        places = np.array([building.lng_lat or shapely.Polygon() for building in tile.buildings], object)
        own = {key: [getattr(building, key) for building in tile.buildings] for key in ("uid", "subtype")}
    columns = {"tile": [tile.name] * len(shapes), "disaster": [tile.disaster] * len(shapes)} | own
    places = shapely.make_valid(places, method="structure", keep_collapsed=False)

    def open_scene() -> Scene:
        after, before = (path and array_reader(read_photo(path).pixels) for path in (tile.after, tile.before))
        return Scene(after, before, resolution)  # type: ignore[arg-type]

    outlines = Outlines(places, {name: np.array(values, object) for name, values in columns.items()})
    return Area(tile.name, outlines, shapes, open_scene)


def _found_in(image: Path, finder: Finder, resolution: float) -> np.ndarray:
    """In pixels. A tile without labelled buildings has no place, so each is laid on the same flat ground."""
    raster = Raster.open(image.name, image, anywhere=True)
    flat = Grid(EQUAL_AREA, Affine.scale(1, -1), raster.grid.width, raster.grid.height)
    across, down = flat.pixel_size
    flat = replace(flat, transform=Affine.scale(resolution / across, -resolution / down))
    return flat.to_pixels(_without_specks(finder(Imagery([replace(raster, grid=flat)]))).geometries)


def _without_specks(found: Outlines) -> Outlines:
    return found[found.areas() >= MIN_FOUND_AREA]
