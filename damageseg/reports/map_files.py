"""What is kept of each georeferenced input, and the layer of buildings that is joined from it."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import shapely
from rasterio import Affine
from rasterio.crs import CRS
from rasterio.windows import Window

from damageseg.errors import UserError
from damageseg.files import write_text
from damageseg.formats.geo.grids import Grid
from damageseg.formats.geo.imagery import Imagery
from damageseg.formats.geo.mask_rasters import mask_raster
from damageseg.formats.geo.outlines import Outlines
from damageseg.formats.photo_search import PhotoFile
from damageseg.formats.photos import resize, scaled_size
from damageseg.inference.joining import FileOutlines, join_files
from damageseg.inference.mapping import Box, map_file
from damageseg.inference.memory import release_memory
from damageseg.reports.overlay import resize_mask
from damageseg.reports.pictures import MAX_PICTURE_SIDE, write_views
from damageseg.reports.records import Ground, Record

if TYPE_CHECKING:
    from damageseg.reports.predictions import PredictionFolder


def write_map(
    folder: "PredictionFolder", photo: PhotoFile, alone: Imagery, levels: Path, ground: Ground
) -> None:
    """`alone` is the input as a one-file imagery, and `levels` lies in a scratch folder."""
    grid, scheme = alone.files[0].grid, folder.scheme
    width, height = scaled_size((grid.width, grid.height), MAX_PICTURE_SIDE)
    picture, small_mask = np.zeros((height, width, 3), np.uint8), np.zeros((height, width), np.uint8)

    def write(box: Box, pixels: np.ndarray, mask: np.ndarray) -> None:
        raster.write(mask, 1, window=Window.from_slices(*box))
        small = _shrunk(box[0], height, grid.height), _shrunk(box[1], width, grid.width)
        if all(size := small_mask[small].shape[::-1]):
            picture[small], small_mask[small] = resize(pixels, size), resize_mask(mask, size)

    files = folder.make_room(photo, georeferenced=True)
    try:
        with mask_raster(folder.out / files.mask, grid, scheme, levels.parent) as raster:
            mapped = map_file(alone, levels, scheme, write)
            release_memory()
    except UserError as error:
        folder.skip(photo, str(error))
        return
    polygons = mapped.outlines.polygons
    write_views(folder.out, files, picture, small_mask, scheme)
    write_text(folder.out / files.shapes, json.dumps(shapely.to_wkb(polygons, hex=True).tolist()))
    folder.record(
        photo,
        files,
        width=grid.width,
        height=grid.height,
        pixels=mapped.pixels,
        regions=[0, len(polygons)],
        uncertainty=mapped.uncertainty,
        ground=ground,
    )


def _shrunk(span: slice, to: int, of: int) -> slice:
    return slice(span.start * to // of, span.stop * to // of)


def grid_of(record: Record) -> Grid:
    assert record.ground
    return Grid(
        CRS.from_wkt(record.ground.crs), Affine(*record.ground.transform), record.width, record.height
    )


def read_layer(folder: Path, records: Sequence[Record]) -> Outlines:
    def polygons(record: Record) -> np.ndarray:
        return shapely.from_wkb(np.array(json.loads((folder / record.files.shapes).read_bytes()), object))

    files = [FileOutlines(record.name, grid_of(record), polygons(record)) for record in records]
    return join_files(files, dates_apart=True)
