"""A sheet's building probabilities, kept on disk as levels of 0 to 255 to be read on each file's grid."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import rasterio
from rasterio.enums import Resampling
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from damageseg.formats.geo.grids import Grid
from damageseg.formats.geo.mask_rasters import create_raster
from damageseg.inference.map_plan import Sheet
from damageseg.inference.memory import release_memory
from damageseg.inference.segmenter import Segmenter
from damageseg.inference.threads import ahead
from damageseg.inference.windows import stitch_at

BUILDING = 1  # its class id; a footprint model has only that and the background
MAX_COLUMNS = 8192  # in hand at once, so that memory does not grow with a raster's width


class Strips:
    """A `WindowSource` that reads each row of windows while the network is busy with the one before."""

    def __init__(self, sheet: Sheet, xs: list[int], ys: list[int]) -> None:
        imagery, region = sheet.open(), sheet.region
        self.sheet, self.left, self.shape = sheet, xs[0], (region.grid.height, region.grid.width)

        def read(y: int) -> np.ndarray:
            return imagery.read(region.grid, *region.span(xs, [y]))[0]

        self.strips = zip(ys, ahead(read, ys, 1), strict=True)
        self.top, self.strip = next(self.strips)

    def __getitem__(self, window: tuple[slice, slice]) -> np.ndarray:
        rows, columns = window
        if rows.start != self.top:
            self.top, self.strip = next(self.strips)
        pixels = self.strip[:, columns.start - self.left : columns.stop - self.left]
        return pixels if (columns.start, rows.start) in self.sheet.corners else np.zeros_like(pixels)


def write_levels(
    path: Path, sheet: Sheet, segmenter: Segmenter, advance: Callable[[float], None] = lambda area: None
) -> None:
    """Run the network. `advance` is told of each part of the sheet's `area` that is done."""
    region, predict = sheet.region, partial(_unless_black, segmenter)
    all_xs, ys = region.windows(*sheet.members)
    rows, columns = region.span(all_xs, ys)
    grid = region.grid.window(rows, columns)
    release_memory()  # loading a network leaves twice its size behind
    with create_raster(path, grid) as levels:
        for left in range(columns.start, columns.stop, MAX_COLUMNS):
            xs, top = region.origins_over(all_xs, left, left + MAX_COLUMNS), 0
            source = Strips(sheet, xs, ys)
            for band in stitch_at(source, predict, region.window, xs, ys, segmenter.engine.batch, fade=True):
                kept = (band[BUILDING, :, left - xs[0] :][:, :MAX_COLUMNS] * 255 + 0.5).astype(np.uint8)
                height, width = kept.shape
                levels.write(kept, 1, window=Window(left - columns.start, top, width, height))
                advance(sheet.area * width * height / (grid.width * grid.height))
                top += height
    release_memory()


def _unless_black(segmenter: Segmenter, windows: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Nodata reads as black. A window of nothing else is background, and costs the network no time."""
    has_data = windows.any(axis=(1, 2, 3))
    if has_data.all():
        return _predict(segmenter, windows, positions)
    probabilities = np.zeros((len(windows), len(segmenter.scheme), *windows.shape[1:3]), np.float32)
    probabilities[:, 0] = 1
    if has_data.any():
        probabilities[has_data] = _predict(segmenter, windows[has_data], positions[has_data])
    return probabilities


def _predict(segmenter: Segmenter, windows: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """For a network that takes a scene embedding, each window is its own scene, as a training tile was."""
    scenes = [segmenter.engine.scene(window) for window in windows]
    if scenes[0] is None:
        return segmenter.probabilities(windows, positions)
    return np.concatenate(list(map(segmenter.probabilities, windows[:, None], positions[:, None], scenes)))


def read_levels(path: Path, grid: Grid) -> np.ndarray:
    """Resampling these, and not the mask, keeps slanted walls straight."""
    with rasterio.open(path) as levels:
        if offset := grid.offset_in(Grid(levels.crs, levels.transform, levels.width, levels.height)):
            return levels.read(1, window=Window(*offset, grid.width, grid.height))
        with WarpedVRT(levels, resampling=Resampling.bilinear, **grid.profile) as warped:
            return warped.read(1)
