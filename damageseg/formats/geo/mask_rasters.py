"""Masks as GeoTIFFs, written window by window."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.io import DatasetWriter

from damageseg.classes import IGNORE, Scheme
from damageseg.files import atomic
from damageseg.formats.geo.grids import Grid

BLOCK = 256


def create_raster(path: Path, grid: Grid, nodata: int | None = None) -> DatasetWriter:
    """A scratch file of bytes, compressed for speed."""
    layout = {"tiled": True, "blockxsize": BLOCK, "blockysize": BLOCK, "bigtiff": "if_safer"}
    packing = {"compress": "zstd", "zstd_level": 1}
    content = {"count": 1, "dtype": "uint8", "nodata": nodata}
    return rasterio.open(path, "w", "GTiff", **content, **grid.profile, **layout, **packing)


@contextmanager
def mask_raster(path: Path, grid: Grid, scheme: Scheme, scratch: Path) -> Iterator[DatasetWriter]:
    """What is written becomes a cloud-optimised GeoTIFF of class ids. `scratch` is a folder to work in."""
    plain, optimised = scratch / "plain.tif", scratch / "optimised.tif"
    with create_raster(plain, grid, nodata=IGNORE) as mask:
        mask.write_colormap(1, {at: (*color, 255) for at, color in enumerate(scheme.palette.tolist())})
        mask.update_tags(1, **{f"CLASS_{at}": name for at, name in enumerate(scheme.names)})
        yield mask
    options = {"compress": "deflate", "resampling": "nearest", "bigtiff": "if_safer"}
    try:
        rasterio.shutil.copy(plain, optimised, driver="COG", **options)
    except CPLE_BaseError as error:  # such as a full disk
        raise OSError(str(error)) from error
    with atomic(path) as whole:
        shutil.move(optimised, whole)
