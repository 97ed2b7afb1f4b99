"""Upright boxes with classes: drawn by people, taken from finer labels, or found by a detector."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice

import numpy as np
from numpy.typing import ArrayLike

from damageseg.classes import IGNORE, Scheme
from damageseg.formats.paint import in_paint_order, paint
from damageseg.formats.photos import Size
from damageseg.formats.regions import MAX_SHAPES_PER_CLASS, find_regions
from damageseg.formats.sample import Sample
from damageseg.formats.shapes import Box, window


class Boxes:
    """The boxes of one photo, in pixels of the full-size upright photo. `Boxes()` has none."""

    def __init__(
        self, corners: ArrayLike = (), classes: ArrayLike = (), scores: ArrayLike | None = None
    ) -> None:
        self.corners = np.array(corners, float).reshape(-1, 4)  # left, top, right, bottom
        self.classes = np.array(classes, np.int64)  # ids in the scheme; never the background
        self.scores = np.ones(len(self)) if scores is None else np.array(scores, float)

    @classmethod
    def joined(cls, parts: Sequence["Boxes"]) -> "Boxes":
        fields = zip(*((part.corners, part.classes, part.scores) for part in [cls(), *parts]), strict=True)
        return cls(*map(np.concatenate, fields))

    def __len__(self) -> int:
        return len(self.corners)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Boxes":
        return Boxes(self.corners[chosen], self.classes[chosen], self.scores[chosen])

    @property
    def sides(self) -> np.ndarray:  # [n, 2] width, height
        return self.corners[:, 2:] - self.corners[:, :2]

    def clipped(self, size: Size) -> "Boxes":
        """Cut at the photo's edges, without the boxes that have no area there."""
        inside = Boxes(self.corners.clip(0, size * 2), self.classes, self.scores)
        return inside[inside.sides.min(1) > 0]

    def filled(self, size: Size) -> np.ndarray:
        """[h, w] uint8 class ids for a photo of `size` (width, height), smaller boxes over larger."""
        xs, ys = (np.arange(side) + 0.5 for side in size)
        mask = np.zeros((len(ys), len(xs)), np.uint8)
        for index in np.argsort(-self.sides.prod(1), kind="stable"):
            mask[window(self.corners[index].tolist(), xs, ys)] = self.classes[index]
        return mask


def boxes_of(sample: Sample, scheme: Scheme) -> Boxes:
    """A box around each shape, and around each region of a mask file that is more than a speck."""
    found = [(shape.box, class_id) for shape, class_id in in_paint_order(sample, scheme)]
    if sample.mask:
        found += _around_regions(paint(replace(sample, shapes=()), scheme))
    boxes = Boxes([box for box, _ in found], [class_id for _, class_id in found])
    return boxes[~np.isin(boxes.classes, (0, IGNORE))].clipped(sample.size)


def _around_regions(mask: np.ndarray) -> Iterator[tuple[Box, int]]:
    regions = find_regions(mask)
    for class_id, shapes in groupby(regions.shapes, lambda shape: shape.class_id):
        for shape in islice(shapes, min(regions.counts[class_id], MAX_SHAPES_PER_CLASS)):
            yield (shape.left, shape.top, shape.left + shape.width, shape.top + shape.height), class_id
