"""Files that share one lattice of pixels, read as one picture and resampled onto any grid."""

import threading
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import rasterio
import shapely
from rasterio.io import DatasetReader
from rasterio.windows import Window

from damageseg.formats.geo.bands import Limits
from damageseg.formats.geo.grids import Grid
from damageseg.formats.geo.rasters import Raster, reading

OPEN_FILES = 64
MAX_SIDE = 2560  # of the source pixels that are in memory at once
MAX_BEND = 0.02  # pixels by which a change of CRS may depart from an affine map


class Reader:
    """Windows of files as RGBA. GDAL's handles are not thread-safe, so each thread has its own."""

    def __init__(self, limits: Mapping[str, Limits]) -> None:
        self.limits = limits
        self._open = lru_cache(OPEN_FILES)(_open)

    def __reduce__(self) -> tuple[type, tuple[object]]:
        return Reader, (self.limits,)

    def dataset(self, raster: Raster, level: int | None) -> DatasetReader:
        with reading(raster.shown):
            return self._open(raster.path, level, threading.get_ident())

    def read(self, raster: Raster, level: int | None, window: Window) -> np.ndarray:
        with reading(raster.shown):
            values, valid = raster.bands.values(self.dataset(raster, level), window)
        return cv2.merge(raster.bands.planes(values, valid, self.limits.get(raster.bands.dtype)))


def _open(path: Path | str, level: int | None, thread: int) -> DatasetReader:
    return rasterio.open(path, **({} if level is None else {"overview_level": level}))


class Mosaic:
    """Joining files before resampling leaves no trace of their borders."""

    def __init__(self, rasters: Sequence[Raster], reader: Reader, level: int | None = None) -> None:
        self.rasters, self.reader, self.level = rasters, reader, level
        grids = [raster.grid for raster in rasters]
        if level is not None:
            overview = reader.dataset(rasters[0], level)
            grids = [Grid(grids[0].crs, overview.transform, overview.width, overview.height)]
        self.lattice = grids[0]
        corners = np.array([grid.offset_in(self.lattice) for grid in grids])
        self.boxes = np.hstack([corners, corners + [(grid.width, grid.height) for grid in grids]])
        self.index = shapely.STRtree(shapely.box(*self.boxes.T))
        (left, top), (right, bottom) = self.boxes.min(0)[:2].tolist(), self.boxes.max(0)[2:].tolist()
        self.grid = self.lattice.window(slice(top, bottom), slice(left, right))

    def read(self, grid: Grid) -> np.ndarray:
        """RGBA on any grid, all 0 where there is no data."""
        if offset := grid.offset_in(self.lattice):
            return self._pasted(*offset, grid.width, grid.height)
        probes = np.vstack([grid.corners, grid.corners.mean(0)])
        found = grid.pixels_in(self.lattice, probes)
        if not self.index.query(shapely.box(*found.min(0), *found.max(0))).size:
            return np.zeros((grid.height, grid.width, 4), np.uint8)
        known = np.column_stack([probes, np.ones(len(probes))])
        affine = np.linalg.lstsq(known, found)[0].T
        step = float(np.hypot(*affine[:, :2]).min())  # source pixels to one of the grid
        levels = [level for level, factor in enumerate(self.rasters[0].overviews) if 2 * factor <= step]
        if levels and self.level is None and len(self.rasters) == 1:
            return Mosaic(self.rasters, self.reader, levels[-1]).read(grid)
        is_bent = np.abs(known @ affine.T - found).max() > MAX_BEND * step
        if grid.width * grid.height > 1 and (is_bent or np.ptp(found, axis=0).max() > MAX_SIDE):
            return self._in_halves(grid)
        return self._warped(grid, affine, found, min(max(round(step), 1), MAX_SIDE // 4))

    def _in_halves(self, grid: Grid) -> np.ndarray:
        middle, whole = max(grid.width, grid.height) // 2, slice(None)
        halves = slice(middle), slice(middle, None)
        if grid.height > grid.width:
            return np.vstack([self.read(grid.window(half, whole)) for half in halves])
        return np.hstack([self.read(grid.window(whole, half)) for half in halves])

    def _warped(self, grid: Grid, affine: np.ndarray, found: np.ndarray, shrink: int) -> np.ndarray:
        """Average whole blocks of the lattice, which are the same in every window, and then interpolate."""
        first, last = np.floor(found.min(0) / shrink) - 1, np.ceil(found.max(0) / shrink) + 1
        (left, top), (width, height) = (np.array([first, last - first], int) * shrink).tolist()
        source = self._pasted(left, top, width, height)

        def warp(picture: np.ndarray, scale: int, method: int) -> np.ndarray:
            # OpenCV counts from the centres of pixels, and grids from their corners.
            shift = (affine @ (0.5, 0.5, 1) - (left, top)) / scale - 0.5
            matrix = np.column_stack([affine[:, :2] / scale, shift + 1e-3 * (method == cv2.INTER_NEAREST)])
            return cv2.warpAffine(
                picture, matrix, (grid.width, grid.height), flags=method | cv2.WARP_INVERSE_MAP
            )

        blocks = cv2.resize(source, (width // shrink, height // shrink), interpolation=cv2.INTER_AREA)
        pixels, opacity = warp(blocks, shrink, cv2.INTER_LINEAR), cv2.extractChannel(source, 3)
        if opacity.all():
            return pixels
        valid = warp(opacity, 1, cv2.INTER_NEAREST)
        pixels = cv2.cvtColor(pixels, cv2.COLOR_mRGBA2RGBA)  # nodata must not darken its neighbours
        pixels[..., 3] = 255
        return cv2.copyTo(pixels, valid, np.zeros_like(pixels))

    def _pasted(self, left: int, top: int, width: int, height: int) -> np.ndarray:
        canvas = np.zeros((height, width, 4), np.uint8)
        for at in sorted(self.index.query(shapely.box(left, top, left + width, top + height)), reverse=True):
            box = self.boxes[at]
            (x0, y0), (x1, y1) = box.reshape(2, 2).clip((left, top), (left + width, top + height)).tolist()
            for y in range(y0, y1 if x1 > x0 else y0, rows := max(MAX_SIDE**2 // width, 1)):
                window = Window(x0 - box[0], y - box[1], x1 - x0, min(rows, y1 - y))
                part = self.reader.read(self.rasters[at], self.level, window)
                paste(canvas[y - top : y - top + len(part), x0 - left : x1 - left], part)
        return canvas


def paste(canvas: np.ndarray, pixels: np.ndarray) -> None:
    """Lay RGBA pixels over others, where they hold data."""
    np.copyto(canvas.view(np.uint32), pixels.view(np.uint32), where=pixels[..., 3:] > 0)
