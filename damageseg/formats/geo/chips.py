"""The georeferenced images of a dataset: their ground resolution, their nodata, and their colours."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import rasterio
from rasterio.windows import Window

from damageseg.errors import UserError
from damageseg.files import atomic, cache_folder, digest, file_digest
from damageseg.formats.geo.grids import Grid
from damageseg.formats.geo.mosaics import Reader
from damageseg.formats.geo.rasters import Raster, reading, shared_limits
from damageseg.formats.photos import MAX_PIXELS, open_photo
from damageseg.formats.sample import Sample

PILLOW_COMPRESSIONS = (None, "raw", "tiff_lzw", "tiff_adobe_deflate", "tiff_deflate", "packbits", "jpeg")


def as_chips(samples: Sequence[Sample]) -> list[Sample | str]:
    """Each sample with its resolution and an 8-bit RGB image, or what is wrong with it.

    Other images are converted into the cache, all with one scaling, so that they read as photos from here on.
    """
    opened = list(map(_open, samples))
    limits = shared_limits([raster for raster in opened if isinstance(raster, Raster)])

    def finished(sample: Sample, raster: Raster | str) -> Sample | str:
        if isinstance(raster, str):
            return raster
        bands = raster.bands
        try:
            photo = sample.photo if _is_photo(raster) else _converted(raster, limits)
            resolution = raster.grid.resolution if raster.grid.is_placed else sample.resolution
        except UserError as error:
            return str(error)
        across, down = raster.grid.pixel_size if raster.grid.is_placed else (1, 1)
        has_gaps = bands.masked or bands.alpha or bands.palette or "float" in bands.dtype
        nodata = "declared" if has_gaps else sample.nodata
        return replace(sample, photo=photo, resolution=resolution, aspect=down / across, nodata=nodata)

    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(finished, samples, opened))


def _open(sample: Sample) -> Raster | str:
    try:
        raster = Raster.open(sample.name, sample.photo, anywhere=True)
    except UserError as error:
        return str(error)
    if raster.grid.width * raster.grid.height > MAX_PIXELS:
        return f"{sample.photo} is over the limit of {MAX_PIXELS // 10**6} megapixels. Use `damageseg tiles`."
    return raster


def _is_photo(raster: Raster) -> bool:
    if (raster.bands.colors, raster.bands.dtype) != ((1, 2, 3), "uint8"):
        return False
    try:
        with open_photo(Path(raster.path)) as image:
            return image.mode == "RGB" and image.info.get("compression") in PILLOW_COMPRESSIONS
    except UserError:
        return False


def _converted(raster: Raster, limits: Mapping[str, tuple[float, float]]) -> Path:
    key = digest([file_digest(Path(part)) for part in raster.parts], limits.get(raster.bands.dtype))
    path = cache_folder() / "chips" / f"{key}.tif"
    if not path.exists():
        pixels = Reader(limits).read(raster, None, Window(0, 0, raster.grid.width, raster.grid.height))
        write_chip(path, raster.grid, pixels[..., :3], pixels[..., 3] > 0)
    return path


def declared_data(path: Path) -> np.ndarray:
    """[h, w] bool: where an image holds data."""
    with reading(path), rasterio.open(path) as dataset:
        return dataset.dataset_mask() > 0


def write_chip(
    path: Path, grid: Grid, pixels: np.ndarray, valid: np.ndarray | None = None, nodata: int | None = None
) -> None:
    """A lossless GeoTIFF of uint8 RGB, or of one band."""
    bands = np.moveaxis(np.atleast_3d(pixels), 2, 0)
    layout = {"count": len(bands), "dtype": "uint8", "compress": "deflate", "predictor": 2, "zlevel": 1}
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True), rasterio.MemoryFile() as memory:
        with memory.open(driver="GTiff", nodata=nodata, **grid.profile, **layout) as file:
            file.write(bands)
            if valid is not None and not valid.all():
                file.write_mask(valid)
        with atomic(path) as scratch:  # GDAL only logs that a disk is full, while Python raises
            scratch.write_bytes(memory.read())
