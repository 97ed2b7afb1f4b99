"""From georeferenced files of any size to masks on their own grids, and to building outlines."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from damageseg.classes import IGNORE, Scheme
from damageseg.errors import UserError
from damageseg.formats.imagery import Imagery
from damageseg.formats.mask_rasters import BLOCK
from damageseg.formats.outlines import Outlines
from damageseg.formats.rasters import Raster
from damageseg.inference.joining import FileOutlines, join_files
from damageseg.inference.map_levels import BUILDING, read_levels, write_levels
from damageseg.inference.map_plan import COARSE_REMEDY, is_too_coarse, plan
from damageseg.inference.prediction import Prediction
from damageseg.inference.segmenter import Segmenter, winner
from damageseg.inference.threads import ahead, photo_threads
from damageseg.inference.tracing import Mender, trace
from damageseg.progress import progress

BAND_PIXELS = 6_000_000
MAX_BANDS = 3  # in work at once, so that memory does not grow with the cores

# The first row, the imagery's pixels and the mask of one band of a file
BandWriter = Callable[[int, np.ndarray, np.ndarray], None]


@dataclass(frozen=True)
class Mapped:
    outlines: FileOutlines
    pixels: list[int]  # by class
    uncertainty: float


def map_file(alone: Imagery, levels: Path, scheme: Scheme, write: BandWriter = lambda *band: None) -> Mapped:
    """Decide each pixel of a one-file imagery from its sheet's levels, and trace the buildings."""
    (file,) = alone.files
    grid, size = file.grid, (file.grid.width, file.grid.height)
    height = max(BAND_PIXELS // (grid.width * BLOCK), 1) * BLOCK

    def decide(top: int) -> tuple[int, np.ndarray, Prediction, tuple[np.ndarray, np.ndarray]]:
        band = grid.window(slice(top, min(top + height, grid.height)), slice(None))
        picture, valid = alone.read(band)
        building = read_levels(levels, band)
        mask, best = winner([~building, building])
        np.putmask(mask, ~valid, IGNORE)
        uncertainty = 1 - cv2.mean(best, valid.view(np.uint8))[0] / 255
        return top, picture, Prediction(mask, scheme, uncertainty), trace(mask == BUILDING, top, size)

    pixels, doubt, mender, traced = np.zeros(len(scheme), np.int64), 0.0, Mender(size), []
    bands = ahead(decide, range(0, grid.height, height), min(photo_threads(), MAX_BANDS))
    for top, picture, prediction, (whole, pieces) in bands:
        write(top, picture, prediction.mask)
        pixels += prediction.pixels
        doubt += prediction.uncertainty * sum(prediction.pixels)
        traced += [whole, mender.add(pieces, top + len(picture))]
    outlines = FileOutlines(file.name, grid, grid.from_pixels(np.concatenate(traced)))
    return Mapped(outlines, pixels.tolist(), doubt / max(int(pixels.sum()), 1))


def _with_levels(segmenter: Segmenter, files: list[Raster]) -> Iterator[tuple[Imagery, Path]]:
    for sheet in progress(plan(files, segmenter.settings), "Finding buildings"):
        with TemporaryDirectory(prefix="damageseg-") as scratch:
            write_levels(levels := Path(scratch, "levels.tif"), sheet, segmenter)
            yield from ((alone, levels) for alone in sheet.open_each())


def find_buildings(segmenter: Segmenter, imagery: Imagery) -> Outlines:
    """The layer that `predict` writes: a polygon for each building, with its `area_m2` and `source`."""
    if coarse := next((file for file in imagery.files if is_too_coarse(file, segmenter.settings)), None):
        raise UserError(
            f"{coarse.shown} has {coarse.grid.resolution:.3g} m a pixel, too coarse for a footprint model "
            f"that learned {segmenter.settings.resolution:.3g} m. {COARSE_REMEDY}"
        )
    found = (map_file(*each, segmenter.scheme).outlines for each in _with_levels(segmenter, imagery.files))
    return join_files(list(found))


def predict_raster(segmenter: Segmenter, path: Path) -> Prediction:
    """The mask that `predict` writes, whole in memory."""
    file = Raster.open(path.name, path)
    mask = np.empty((file.grid.height, file.grid.width), np.uint8)

    def write(top: int, picture: np.ndarray, band: np.ndarray) -> None:
        mask[top : top + len(band)] = band

    (mapped,) = (map_file(*each, segmenter.scheme, write) for each in _with_levels(segmenter, [file]))
    return Prediction(mask, segmenter.scheme, mapped.uncertainty)
