"""From georeferenced files of any size to masks on their own grids, and to building outlines."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from damageseg.classes import IGNORE, Scheme
from damageseg.formats.geo.grids import Grid
from damageseg.formats.geo.imagery import Imagery
from damageseg.formats.geo.mask_rasters import BLOCK
from damageseg.formats.geo.outlines import Outlines
from damageseg.formats.geo.rasters import Raster
from damageseg.inference.joining import FileOutlines, join_files
from damageseg.inference.map_levels import BUILDING, MAX_COLUMNS, read_levels, write_levels
from damageseg.inference.map_plan import fine_enough, plan
from damageseg.inference.prediction import Prediction
from damageseg.inference.segmenter import Segmenter, winner
from damageseg.inference.threads import ahead
from damageseg.inference.tracing import Mender, trace
from damageseg.progress import progress

BOX_PIXELS = BLOCK * MAX_COLUMNS

Box = tuple[slice, slice]  # rows and columns
BoxWriter = Callable[[Box, np.ndarray, np.ndarray], None]  # given the imagery's pixels there, and the mask


@dataclass(frozen=True)
class Mapped:
    outlines: FileOutlines
    pixels: list[int]  # by class
    uncertainty: float


def map_file(alone: Imagery, levels: Path, scheme: Scheme, write: BoxWriter = lambda *box: None) -> Mapped:
    """Decide each pixel of a one-file imagery from its sheet's levels, and trace the buildings."""
    (file,) = alone.files
    grid, size = file.grid, (file.grid.width, file.grid.height)

    def decide(box: Box) -> tuple[Box, np.ndarray, Prediction]:
        picture, valid = alone.read(grid, *box)
        building = read_levels(levels, grid.window(*box))
        mask, best = winner([~building, building])
        np.putmask(mask, ~valid, IGNORE)
        return box, picture, Prediction(mask, scheme, 1 - cv2.mean(best, valid.view(np.uint8))[0] / 255)

    pixels, doubt, mender, band, traced = np.zeros(len(scheme), np.int64), 0.0, Mender(size), [], []
    for (rows, columns), picture, prediction in ahead(decide, _boxes(grid), 1):
        write((rows, columns), picture, prediction.mask)
        pixels += prediction.pixels
        doubt += prediction.uncertainty * sum(prediction.pixels)
        band.append(prediction.mask == BUILDING)
        if columns.stop == grid.width:
            whole, pieces = trace(np.hstack(band), rows.start, size)
            traced.append(grid.from_pixels(np.concatenate([whole, mender.add(pieces, rows.stop)])))
            band = []
    outlines = FileOutlines(file.name, grid, np.concatenate(traced))
    return Mapped(outlines, pixels.tolist(), doubt / max(int(pixels.sum()), 1))


def _boxes(grid: Grid) -> Iterator[Box]:
    height = max(BOX_PIXELS // (grid.width * BLOCK), 1) * BLOCK
    for top, left in product(range(0, grid.height, height), range(0, grid.width, MAX_COLUMNS)):
        yield slice(top, min(top + height, grid.height)), slice(left, min(left + MAX_COLUMNS, grid.width))


def _with_levels(segmenter: Segmenter, files: list[Raster]) -> Iterator[tuple[Imagery, Path]]:
    files = [fine_enough(file, segmenter.settings) for file in files]
    for sheet in progress(plan(files, segmenter.settings), "Finding buildings"):
        with TemporaryDirectory(prefix="damageseg-") as scratch:
            write_levels(levels := Path(scratch, "levels.tif"), sheet, segmenter)
            yield from ((alone, levels) for alone in sheet.open_each())


def find_buildings(segmenter: Segmenter, imagery: Imagery) -> Outlines:
    """One polygon for each building, however many files show it, with its `area_m2` and `source`."""
    found = (map_file(*each, segmenter.scheme).outlines for each in _with_levels(segmenter, imagery.files))
    return join_files(list(found))


def predict_raster(segmenter: Segmenter, path: Path) -> Prediction:
    """The mask that `predict` writes, whole in memory."""
    file = Raster.open(path.name, path)
    mask = np.empty((file.grid.height, file.grid.width), np.uint8)

    def write(box: Box, picture: np.ndarray, part: np.ndarray) -> None:
        mask[box] = part

    (mapped,) = (map_file(*each, segmenter.scheme, write) for each in _with_levels(segmenter, [file]))
    return Prediction(mask, segmenter.scheme, mapped.uncertainty)
