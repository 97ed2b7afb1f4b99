"""A mask as separate regions. Working on its row runs keeps the cost with the outlines, not the pixels."""

from collections import Counter
from dataclasses import dataclass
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
    shapes, counts = [], Counter[int]()
    for class_id in np.unique(classes).tolist():
        runs = np.flatnonzero(classes == class_id)
        members = np.unique(region[runs])
        counted = members[areas[members] >= SPECK_SHARE * mask.size]
        counts[class_id] = len(counted)
        largest = counted[np.argsort(-areas[counted], kind="stable")][:MAX_SHAPES_PER_CLASS]
        slots = np.full(len(areas), len(largest))
        slots[largest] = np.arange(len(largest))
        slot = slots[region[runs]]
        for part in np.split(runs[np.argsort(slot, kind="stable")], np.cumsum(np.bincount(slot))[:-1]):
            shapes.append(_shape(class_id, starts[part], lengths[part], width))
    return Regions(shapes, counts)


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


def _shape(class_id: int, starts: np.ndarray, lengths: np.ndarray, photo_width: int) -> MaskShape:
    rows, columns = np.divmod(starts, photo_width)
    left, top = int(columns.min()), int(rows[0])
    width, height = int((columns + lengths).max()) - left, int(rows[-1]) + 1 - top
    begins = (rows - top) * width + columns - left
    ends = begins + lengths
    apart = begins[1:] != ends[:-1]  # a run that reaches the box's edge goes on in the next row
    bounds = np.column_stack([begins[np.append(True, apart)], ends[np.append(apart, True)]]).ravel()
    counts = np.trim_zeros(np.diff(bounds, prepend=0, append=width * height), "b")
    return MaskShape(class_id, left, top, width, height, str(counts.tolist())[1:-1])
