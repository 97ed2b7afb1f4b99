"""A cloud mask that comes with imagery, as a raster or as polygons."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import rasterio
import shapely
from rasterio.features import geometry_mask
from rasterio.warp import reproject

from damageseg.errors import UserError
from damageseg.formats.geo.grids import Grid, is_on_earth
from damageseg.formats.geo.outlines import read_outlines
from damageseg.formats.geo.rasters import reading
from damageseg.formats.geotags import MAP_SUFFIXES
from damageseg.formats.photos import PHOTO_SUFFIXES

CloudMask = Callable[[slice, slice], np.ndarray]  # rows and columns of a grid -> bool [h, w]


def read_clouds(path: Path, grid: Grid) -> CloudMask:
    is_raster = path.suffix.lower() in PHOTO_SUFFIXES | MAP_SUFFIXES
    cloudy = _raster(path, grid) if is_raster else _polygons(path, grid)
    return lambda rows, columns: cloudy(grid.window(rows, columns))


def _raster(path: Path, grid: Grid) -> Callable[[Grid], np.ndarray]:
    """Any value in the first band but 0 and nodata is cloud."""
    with reading(path):
        dataset = rasterio.open(path)
    own = Grid(dataset.crs, dataset.transform, dataset.width, dataset.height)
    if not is_on_earth(own.crs) or not own.footprint.intersects(grid.footprint_in(own.crs)):
        raise UserError(
            f"The cloud mask {path} has no CRS, or does not overlap the later imagery. Give its own mask."
        )

    def cloudy(window: Grid) -> np.ndarray:
        values = np.zeros((window.height, window.width), np.float32)
        target = {"dst_transform": window.transform, "dst_crs": window.crs, "dst_nodata": 0}
        with reading(path):
            reproject(rasterio.band(dataset, 1), values, **target)
        return values != 0

    return cloudy


def _polygons(path: Path, grid: Grid) -> Callable[[Grid], np.ndarray]:
    index = shapely.STRtree(read_outlines(path).to_crs(grid.crs).geometries)

    def cloudy(window: Grid) -> np.ndarray:
        shape, near = (window.height, window.width), index.query(window.footprint, "intersects")
        if not len(near):
            return np.zeros(shape, bool)
        return geometry_mask(index.geometries[near], shape, window.transform, invert=True)

    return cloudy
