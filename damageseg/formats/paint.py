"""From a sample's shapes or mask file to class ids."""

import numpy as np

from damageseg.classes import IGNORE, Scheme, label_key
from damageseg.errors import UserError
from damageseg.formats.mask_values import class_ids
from damageseg.formats.masks import MaskFile, open_mask
from damageseg.formats.nodata import missing
from damageseg.formats.sample import Sample
from damageseg.formats.shapes import Shape, window


def paint(sample: Sample, scheme: Scheme, size: tuple[int, int] | None = None) -> np.ndarray:
    """[h, w] uint8 class ids or IGNORE, at `size` (width, height): a pixel gets what is at its centre."""
    xs, ys = (
        (np.arange(side) + 0.5) * full / side
        for side, full in zip(size or sample.size, sample.size, strict=True)
    )
    if sample.mask:
        canvas = _read_mask(sample.mask, sample.size, scheme, xs, ys)
    else:
        canvas = np.zeros((len(ys), len(xs)), np.uint8)
    for shape, class_id in in_paint_order(sample, scheme):
        rows, columns = window(shape.box, xs, ys)
        if (part := canvas[rows, columns]).size:
            np.copyto(part, class_id, where=shape.covers(xs[columns], ys[rows]))
    if sample.nodata:
        canvas[missing(sample).take(ys.astype(int), 0).take(xs.astype(int), 1)] = IGNORE
    return canvas


def in_paint_order(sample: Sample, scheme: Scheme) -> list[tuple[Shape, int]]:
    shapes = []
    for shape in sample.shapes:
        if (class_id := scheme.label_ids.get(label_key(shape.label))) is None:
            raise UserError(f"{sample.photo} has the label {shape.label!r}, which the class scheme lacks.")
        shapes.append((shape, class_id))
    # The sort is stable, so file order settles ties.
    return sorted(shapes, key=lambda s: (s[0].z_order, -s[0].area if scheme.smaller_on_top else 0, s[1]))


def check_mask_size(mask: MaskFile, found: tuple[int, int], size: tuple[int, int]) -> None:
    if found != size:
        raise UserError(
            f"{mask.path} is {found[0]} × {found[1]} pixels, but its photo is {size[0]} × {size[1]} "
            "when upright. Export the mask at the photo's size."
        )


def _read_mask(
    mask: MaskFile, size: tuple[int, int], scheme: Scheme, xs: np.ndarray, ys: np.ndarray
) -> np.ndarray:
    image = open_mask(mask.path)
    check_mask_size(mask, (image.values.shape[1], image.values.shape[0]), size)
    ids = class_ids(mask, image, scheme)
    values = image.values
    if (len(xs), len(ys)) != size:
        values = values.take(ys.astype(int), 0).take(xs.astype(int), 1)
    table = np.zeros(max(ids) + 1, np.uint8)
    table[list(ids)] = list(ids.values())
    return table[values]
