"""A mask as separate regions. Working on its row runs keeps the cost with the outlines, not the pixels."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

SPECK_SHARE = 1 / 20_000  # of the photo; a smaller region is not counted, and gets no shape of its own
MAX_SHAPES_PER_CLASS = 100


class MaskShape(NamedTuple):
    """Pixels of one class, as CVAT stores a brush mask."""

    class_id: int
    left: int
    top: int
    width: int
    height: int
    rle: str  # run lengths inside the box, row by row, background first


@dataclass(frozen=True)
class Regions:
    shapes: list[MaskShape]  # together, exactly the pixels that are not background
    counts: Counter[int]  # regions by class id, without specks


def find_regions(mask: np.ndarray) -> Regions:
    """A shape for each region, largest first, and one for all that remains of each class."""
    width = mask.shape[1]
    starts, lengths, classes = _runs(mask)
    if not len(starts):
        return Regions([], Counter())
    region = _connect(starts, lengths, classes, width)
    areas = np.bincount(region, lengths)
    region_class = np.zeros(len(areas), np.uint8)
    region_class[region] = classes
    counts = Counter[int]()
    slot = np.zeros(len(areas), int)  # regions that share one make one shape
    for class_id in np.unique(region_class).tolist():
        members = np.flatnonzero(region_class == class_id)
        counts[class_id] = int((areas[members] >= SPECK_SHARE * mask.size).sum())
        places = np.minimum(np.arange(len(members)), min(counts[class_id], MAX_SHAPES_PER_CLASS))
        slot[members[np.argsort(-areas[members], kind="stable")]] = slot.max() + 1 + places
    order = np.argsort(slot[region], kind="stable")
    return Regions(
        _shapes(slot[region[order]] - 1, starts[order], lengths[order], classes[order], width), counts
    )


def _runs(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Flat start, length and class of each stretch of one class within a row, without the background."""
    flat = mask.ravel()
    begins = np.empty(flat.size, bool)
    np.not_equal(flat[1:], flat[:-1], out=begins[1:])
    begins[:: mask.shape[1]] = True
    starts = np.flatnonzero(begins)
    lengths, classes = np.diff(starts, append=flat.size), flat[starts]
    drawn = classes != 0
    return starts[drawn], lengths[drawn], classes[drawn]


def _connect(starts: np.ndarray, lengths: np.ndarray, classes: np.ndarray, width: int) -> np.ndarray:
    """The region of each run. Runs that touch at a corner are joined, as a thin crack's do."""
    from scipy.sparse import coo_array, csgraph

    ends = starts + lengths
    next_row = (starts // width + 1) * width
    first = np.searchsorted(ends, np.maximum(starts + width - 1, next_row), "right")
    touching = np.searchsorted(starts, np.minimum(ends + width + 1, next_row + width)) - first
    upper = np.repeat(np.arange(len(starts)), touching)
    lower = np.arange(len(upper)) + np.repeat(first - (np.cumsum(touching) - touching), touching)
    same = classes[upper] == classes[lower]
    graph = coo_array((np.ones(same.sum(), bool), (upper[same], lower[same])), shape=(len(starts),) * 2)
    return csgraph.connected_components(graph, directed=False)[1]


def _shapes(
    shape: np.ndarray, starts: np.ndarray, lengths: np.ndarray, classes: np.ndarray, photo_width: int
) -> list[MaskShape]:
    """All at once, from runs that are sorted by their `shape` number and then by position."""
    is_first = np.diff(shape, prepend=-1) > 0
    first = np.flatnonzero(is_first)
    rows, columns = np.divmod(starts, photo_width)
    left, top = np.minimum.reduceat(columns, first), rows[first]
    width = np.maximum.reduceat(columns + lengths, first) - left
    height = np.maximum.reduceat(rows, first) + 1 - top

    begins = (rows - top[shape]) * width[shape] + columns - left[shape]  # within the box
    ends = begins + lengths
    gaps = begins - np.where(is_first, 0, np.roll(ends, 1))
    new = np.flatnonzero(is_first | (gaps > 0))  # a run that reaches the box's edge goes on in the next row
    pairs = np.column_stack([gaps[new], np.add.reduceat(lengths, new)]).ravel()
    bounds = pairwise([*(2 * np.searchsorted(new, first)).tolist(), len(pairs)])
    rests = (width * height - np.maximum.reduceat(ends, first)).tolist()
    boxes = np.column_stack([classes[first], left, top, width, height]).tolist()
    return [
        MaskShape._make([*box, str(pairs[start:stop].tolist() + ([rest] if rest else []))[1:-1]])
        for box, (start, stop), rest in zip(boxes, bounds, rests, strict=True)
    ]
