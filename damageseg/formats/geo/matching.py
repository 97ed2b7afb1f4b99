"""Matching later imagery and building outlines with the earlier imagery."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import shapely

from damageseg.formats.geo.buildings import Building, Reader
from damageseg.formats.geo.grids import Grid
from damageseg.formats.geo.imagery import Imagery
from damageseg.formats.geo.shifts import WINDOW, drawing, measure_shift, outline_fit

MAX_SHIFT = 25  # metres
HARMLESS_SHIFT = 3  # metres by which hand-drawn outlines and leaning roofs are off anyway
TRIED_PLACES, FITTED_OUTLINES = 64, 200
MIN_OUTLINES, CLEARLY_BETTER = 10, 1.5  # fewer, or a smaller gain, could be a match with the neighbours


@dataclass(frozen=True)
class Matcher:
    """Shapes and shifts are in the pixels of `grid`, and readers in those of `coarse`."""

    before: Imagery
    grid: Grid
    coarse: Grid
    found: bool  # whether the shapes were found in the earlier image, and so lie right in it

    def shift(self, read: Reader | None, shapes: np.ndarray) -> np.ndarray | None:
        """Of the earlier image from this one, or with None from the shapes themselves."""
        scale = np.array([self.grid.width / self.coarse.width, self.grid.height / self.coarse.height])
        shapes = shapely.transform(shapes, lambda points: points / scale)
        cells = shapely.bounds(shapes)[:, :2] // WINDOW
        cells = cells[np.sort(np.unique(cells, axis=0, return_index=True)[1])][:TRIED_PLACES]
        earlier, reach = partial(self.before.read, self.coarse), math.ceil(MAX_SHIFT / self.coarse.resolution)
        shift = measure_shift(read or drawing(shapes), earlier, (cells + 0.5) * WINDOW, reach + 1)
        return None if shift is None else shift * scale

    def differ(self, one: np.ndarray, other: np.ndarray) -> bool:
        return np.hypot(*one - other) * self.grid.resolution > HARMLESS_SHIFT

    def offsets(self, shift: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        """The x and y by which the later and the earlier image show the shapes off."""
        move = np.round(shift).astype(int)  # whole pixels need no blurring
        in_earlier = 0 * move if self.found else self._best_fit(move, shapes)
        return np.array([in_earlier - move, in_earlier])

    def _best_fit(self, move: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        """Outlines were drawn on the later image, the earlier or a third. Only the earlier has all roofs."""
        sample = [Building.from_shape(shape) for shape in shapes[:FITTED_OUTLINES]]
        fit = partial(outline_fit, partial(self.before.read, self.grid), sample)
        best = max(move, 0 * move, key=fit) if move.any() else move
        third = self.shift(None, shapes) if len(shapes) >= MIN_OUTLINES else None
        if third is None or not self.differ(third, best):
            return best
        third = np.round(third).astype(int)
        return third if fit(third) > CLEARLY_BETTER * abs(fit(best)) else best
