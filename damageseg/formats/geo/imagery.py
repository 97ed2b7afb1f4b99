"""Georeferenced files, read window by window as one 8-bit RGB mosaic on any grid."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import shapely
from rasterio.crs import CRS

from damageseg.formats.geo.grids import WGS84, Grid, touching_groups
from damageseg.formats.geo.mosaics import Mosaic, Reader, paste
from damageseg.formats.geo.rasters import Raster, shared_limits
from damageseg.formats.geotags import MAP_SUFFIXES, is_georeferenced
from damageseg.formats.photo_search import PhotoFile, find_photos
from damageseg.formats.photos import PHOTO_SUFFIXES

Source = Path | PhotoFile | Raster  # a file or folder, a file with its name, or what is open already
TOUCHING_PIXELS = 2


class Imagery:
    """Where files overlap, the first that has data there is seen."""

    def __init__(self, files: Sequence[Raster], reader: Reader | None = None) -> None:
        self.files = list(files)
        self._reader = reader or Reader(shared_limits(files))

    @classmethod
    def open(cls, sources: Source | str | Sequence[Source | str]) -> "Imagery":
        given = [sources] if isinstance(sources, Source | str) else sources
        paths = [Path(source) for source in given if isinstance(source, Path | str)]
        files = [source for source in given if isinstance(source, PhotoFile | Raster)]
        files += find_imagery(paths) if paths else []
        return cls(
            [file if isinstance(file, Raster) else Raster.open(file.name, file.path) for file in files]
        )

    @cached_property
    def grid(self) -> Grid:
        """The grid of its finest file, widened to hold all of them."""
        finest = min(file.grid.resolution for file in self.files)
        base = next(file.grid for file in self.files if file.grid.resolution < 1.01 * finest)
        return base.window(*base.around(self.footprints(base.crs), clip=False))

    def footprints(self, crs: CRS) -> np.ndarray:
        """A polygon for each file."""
        return np.array([file.grid.footprint_in(crs) for file in self.files])

    def parts(self) -> list["Imagery"]:
        """Its groups of touching files, so that the land between far places costs nothing."""
        outlines = self.footprints(self._crs)
        pixel = np.sqrt(shapely.area(outlines) / [file.grid.width * file.grid.height for file in self.files])
        groups = touching_groups(outlines, TOUCHING_PIXELS * pixel)
        return [self.only([self.files[at] for at in group]) for group in groups]

    def only(self, files: Sequence[Raster]) -> "Imagery":
        """Some of its files, in this order, scaled as the whole is."""
        return Imagery(files, self._reader)

    def read(
        self, grid: Grid, rows: slice = slice(None), columns: slice = slice(None)
    ) -> tuple[np.ndarray, np.ndarray]:
        """RGB [h, w, 3], black where there is no data, and `valid` [h, w]. The window may lie anywhere."""
        window = grid.window(rows, columns)
        canvas = np.zeros((window.height, window.width, 4), np.uint8)
        mosaics, index = self._mosaics
        for at in sorted(index.query(window.footprint_in(self._crs)), reverse=True):
            part = slice(None), slice(None)
            if len(mosaics) > 1:
                part = window.around(mosaics[at].grid.footprint_in(window.crs))
            if canvas[part].size:
                paste(canvas[part], mosaics[at].read(window.window(*part)))
        return cv2.cvtColor(canvas, cv2.COLOR_RGBA2RGB), canvas[..., 3] > 0

    @cached_property
    def _crs(self) -> CRS:
        """One in which all files have a place."""
        first = self.files[0].grid.crs
        return first if all(file.grid.crs == first for file in self.files) else WGS84

    @cached_property
    def _mosaics(self) -> tuple[list[Mosaic], shapely.STRtree]:
        groups: list[list[Raster]] = []
        for file in self.files:
            # Trying only the first group and the latest keeps this linear in the number of files.
            fitting = (group for group in groups[:1] + groups[-1:] if file.grid.offset_in(group[0].grid))
            if group := next(fitting, None):
                group.append(file)
            else:
                groups.append([file])
        mosaics = [Mosaic(group, self._reader) for group in groups]
        return mosaics, shapely.STRtree([mosaic.grid.footprint_in(self._crs) for mosaic in mosaics])


def find_imagery(paths: Sequence[Path]) -> list[PhotoFile]:
    """The files that are named, and the maps in the folders. A folder's previews and photos are left out."""
    named = set(paths)
    # A VRT in a folder only repeats the files beside it.
    found = find_photos(paths, PHOTO_SUFFIXES | MAP_SUFFIXES - {".vrt"})
    is_map = [
        file.path in named or file.path.suffix.lower() in (".tif", ".tiff") or is_georeferenced(file.path)
        for file in found
    ]
    return [file for file, wanted in zip(found, is_map, strict=True) if wanted or not any(is_map)]
