"""Reading many small windows of large imagery, without decoding and resampling any pixel twice."""

from functools import lru_cache
from itertools import product

import numpy as np
import shapely

from damageseg.formats.geo.buildings import Reader

BLOCK = 256
CELL = 4 * BLOCK
KEPT_BLOCKS = 64  # a cell and its surroundings


def by_blocks(read: Reader) -> Reader:
    """The same windows, cut from the blocks that were read last."""

    @lru_cache(KEPT_BLOCKS)
    def block(top: int, left: int) -> tuple[np.ndarray, np.ndarray]:
        return read(slice(top, top + BLOCK), slice(left, left + BLOCK))

    def window(rows: slice, columns: slice) -> tuple[np.ndarray, np.ndarray]:
        shape = (rows.stop - rows.start, columns.stop - columns.start)
        rgb, valid = np.empty((*shape, 3), np.uint8), np.empty(shape, bool)
        for (top, from_y, to_y), (left, from_x, to_x) in product(_pieces(rows), _pieces(columns)):
            rgb[to_y, to_x], valid[to_y, to_x] = (plane[from_y, from_x] for plane in block(top, left))
        return rgb, valid

    return window


def spatial_order(shapes: np.ndarray) -> np.ndarray:
    """The positions of shapes in pixels, such that neighbours follow each other."""
    columns, rows = (shapely.bounds(shapes)[:, :2] // CELL).T
    return np.lexsort([columns, rows])


def _pieces(span: slice) -> list[tuple[int, slice, slice]]:
    """For each block that it crosses: where that starts, and their common part in the block and the span."""
    starts = range(int(span.start) // BLOCK * BLOCK, span.stop, BLOCK)
    parts = ((start, max(start, span.start), min(start + BLOCK, span.stop)) for start in starts)
    return [
        (start, slice(first - start, last - start), slice(first - span.start, last - span.start))
        for start, first, last in parts
    ]
