"""One georeferenced file or map service."""

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.crs import CRS
from rasterio.errors import CRSError, NodataShadowWarning, NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from damageseg.errors import UserError
from damageseg.formats.geo.bands import Bands, Limits, find_limits
from damageseg.formats.geo.grids import Grid, is_on_earth
from damageseg.formats.geotags import sidecar
from damageseg.formats.photos import PHOTO_SUFFIXES

SAMPLED_FILES, SAMPLED_PIXELS = 256, 1_000_000
BLOCK_CACHE_BYTES = 128 * 2**20
# GDAL goes by content, and a VRT that is called a.png could name any file or address.
PICTURE_DRIVERS = ["GTiff", "PNG", "JPEG", "WEBP", "BMP"]
# The keys and passwords in addresses, and advice to programmers.
NOT_FOR_USERS = re.compile(r"\?\w+=\S*|(?<=//)[^/\s]*@|; It might help.*|Add the HTTP status.*")

if "GDAL_CACHEMAX" not in os.environ:  # by default GDAL fills a twentieth of the machine's memory
    rasterio.env.set_gdal_config("GDAL_CACHEMAX", BLOCK_CACHE_BYTES)
warnings.simplefilter("ignore", NotGeoreferencedWarning)  # `Raster.open` gives the message
warnings.simplefilter("ignore", NodataShadowWarning)  # both are heeded


class Unreadable(UserError):
    """A file that GDAL fails on."""

    def __init__(self, shown: object, message: str) -> None:
        super().__init__(message)
        self.shown = str(shown)


@contextmanager
def reading(shown: object) -> Iterator[None]:
    try:
        with rasterio.Env():  # GDAL's own messages go to the log, and not to the terminal
            yield
    except (RasterioError, CRSError, CPLE_BaseError) as error:
        raise unreadable(shown, error.__cause__ or error, "imagery, such as a GeoTIFF,") from error
    except UnicodeEncodeError as error:
        raise Unreadable(shown, f"{shown} has a name that is not UTF-8 text. Rename it.") from error


def unreadable(shown: object, error: object, wanted: str) -> Unreadable:
    cause = " ".join(NOT_FOR_USERS.sub("", str(error)).split()).strip(" .,")
    return Unreadable(shown, f"{shown} cannot be read: {cause}. Give {wanted} that opens in QGIS.")


@dataclass(frozen=True)
class Raster:
    name: str  # unique within its imagery: relative, with forward slashes
    path: Path | str  # a file, or what GDAL opens a service by
    grid: Grid
    bands: Bands
    overviews: tuple[int, ...] = ()  # how many times coarser each one is
    parts: tuple[str, ...] = ()  # every file that it is read from, such as the sources of a VRT

    @classmethod
    def open(cls, name: str, path: Path | str, *, anywhere: bool = False) -> "Raster":
        """`anywhere` lets a raster pass that has no CRS."""
        shown = str(path) if isinstance(path, Path) else name
        is_picture = isinstance(path, Path) and path.suffix.lower() in PHOTO_SUFFIXES
        drivers = PICTURE_DRIVERS if is_picture else None
        with reading(shown), DatasetReader(os.fspath(path), driver=drivers) as dataset:
            grid = Grid(dataset.crs or _sidecar_crs(path), dataset.transform, dataset.width, dataset.height)
            if not anywhere or grid.is_placed:
                _check_place(grid, shown)
            bands = Bands.of(dataset, shown)
            return cls(
                name, path, grid, bands, tuple(dataset.overviews(bands.colors[0])), tuple(dataset.files)
            )

    @property
    def shown(self) -> str:
        return str(self.path) if isinstance(self.path, Path) else self.name


def _sidecar_crs(path: Path | str) -> CRS | None:
    """GDAL reads a picture's world file, but not the .prj that comes with it."""
    file = sidecar(path, ".prj") if isinstance(path, Path) else None
    return CRS.from_user_input(file.read_text("utf-8-sig", "replace").strip()) if file else None


def _check_place(grid: Grid, shown: str) -> None:
    if grid.transform.is_identity or grid.transform.is_degenerate:
        raise UserError(
            f"{shown} has no CRS and grid that place it on Earth. Give an orthophoto, such as a GeoTIFF; "
            "if it has only control points or RPCs, warp it first (QGIS: Raster > Projections > Warp)."
        )
    if not is_on_earth(grid.crs):
        raise UserError(
            f"{shown} has no CRS, so its coordinates could be anywhere. "
            "Set the one that it is in, for example with: rio edit-info --crs EPSG:32633 FILE"
        )
    try:
        _ = grid.pixel_size
    except UserError as error:
        raise UserError(f"{shown}: {error}") from error


def shared_limits(rasters: Sequence[Raster]) -> dict[str, Limits]:
    """One scaling for all files of each data type that has more than 8 bits."""
    by_dtype = defaultdict(list)
    for raster in rasters:
        if raster.bands.needs_limits:
            by_dtype[raster.bands.dtype].append(raster)
    return {dtype: find_limits(_sample(files)) for dtype, files in by_dtype.items()}


def _sample(rasters: list[Raster]) -> np.ndarray:
    rasters = rasters[:: -(-len(rasters) // SAMPLED_FILES)]
    step = max((sum(each.grid.width * each.grid.height for each in rasters) / SAMPLED_PIXELS) ** 0.5, 1)
    found = []
    for raster in rasters:
        shape = max(int(raster.grid.height / step), 1), max(int(raster.grid.width / step), 1)
        with reading(raster.shown), rasterio.open(raster.path) as dataset:
            values, valid = raster.bands.values(dataset, shape=shape)
        found.append(values[:, valid & values.any(0)].ravel())  # zeros are fill that nothing declares
    return np.concatenate(found)
