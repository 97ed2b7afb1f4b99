"""Buildings together with the imagery that shows them: a team's own, or a tile of xBD."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely
from rasterio import Affine

from damageseg.errors import UserError, counted
from damageseg.formats.geo.alignment import ImagePair
from damageseg.formats.geo.buildings import Building, Scene, array_reader
from damageseg.formats.geo.clouds import CloudMask, read_clouds
from damageseg.formats.geo.grids import EQUAL_AREA, Grid
from damageseg.formats.geo.imagery import Imagery
from damageseg.formats.geo.outlines import Outlines
from damageseg.formats.geo.rasters import Raster
from damageseg.formats.geo.xbd import Tile
from damageseg.formats.photos import read_photo

log = logging.getLogger(__name__)

COARSER, TOO_COARSE = 2, 5  # times the run's pixel: its grades are in doubt, and a house is a blur
MAX_UNSEARCHED = 0.1  # of the later imagery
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
    notes = _check_resolution(pair, resolution)
    # A bad mask must not show only after the long search.
    cloudy = read_clouds(clouds, pair.after.grid.resampled(resolution)) if clouds else None
    if isinstance(footprints, Outlines):
        outlines = footprints
    else:
        earlier = pair.before or pair.after
        outlines, notes = _search(footprints, earlier), notes + _unsearched(pair.after, earlier)
    for note in notes:
        log.warning("%s", note)
    placed = pair.place(outlines, resolution, found=outlines is not footprints)
    mask = (lambda *window: cloudy(*placed.in_later(*window))) if cloudy else None
    return Area(
        "", outlines, placed.shapes, lambda: placed.scene, mask, [*filter(None, [placed.note, *notes])]
    )


def _check_resolution(pair: ImagePair, resolution: float) -> list[str]:
    notes = []
    for imagery in filter(None, (pair.after, pair.before)):
        coarsest = max(imagery.files, key=lambda file: file.grid.resolution)
        own = coarsest.grid.resolution
        cause = f"{coarsest.name} has {own:.2f} m a pixel, but buildings are graded at {resolution:.2f} m"
        remedy = "Give finer imagery, or fit a run on buildings graded in this one."
        if imagery is pair.after and own > TOO_COARSE * resolution:
            raise UserError(f"{cause}, so no damage would show. {remedy}")
        if own > COARSER * resolution:
            notes.append(f"{cause}, so grades may be unreliable. {remedy}")
    log.info("Reading imagery of %.2f m a pixel at %.2f m.", pair.after.grid.resolution, resolution)
    return notes


def _search(finder: Finder, imagery: Imagery) -> Outlines:
    found = _without_specks(traced := finder(imagery))
    specks = len(traced) - len(found)
    counts = counted(len(found), "building"), counted(specks, "speck")
    log.info("Found %s, and left out %s under %d m².", *counts, MIN_FOUND_AREA)
    return found


def _unsearched(after: Imagery, before: Imagery) -> list[str]:
    """Land without buildings on the map must not pass for empty land."""
    later, earlier = (shapely.union_all(each.footprints(after.grid.crs)) for each in (after, before))
    if (share := (later - earlier).area / later.area) <= MAX_UNSEARCHED:
        return []
    return [
        f"The earlier imagery lacks {share:.0%} of the later one's ground. The buildings there are missing."
    ]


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
