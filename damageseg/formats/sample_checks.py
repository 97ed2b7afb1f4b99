"""What every kind of dataset gets once it is read: sizes checked, digests, and only sound shapes."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from damageseg.errors import UserError, require
from damageseg.files import digest, file_digest
from damageseg.formats.cvat_batch import original_of
from damageseg.formats.geotags import is_georeferenced
from damageseg.formats.names import writable
from damageseg.formats.paint import check_mask_size
from damageseg.formats.photos import photo_size
from damageseg.formats.sample import Dataset, Sample
from damageseg.formats.shapes import Shape


def check_samples(dataset: Dataset) -> None:
    """Those that cannot be used become problems."""
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(_identify, _with_tiles_placed(dataset.samples)))
    dataset.samples = [_with_sound_shapes(each, dataset) for each in results if isinstance(each, Sample)]
    dataset.problems += [each for each in results if isinstance(each, str)]


def _with_tiles_placed(samples: list[Sample]) -> list[Sample | str]:
    """Give images from above their resolution and nodata."""
    results: dict[int, Sample | str] = dict(enumerate(samples))
    if placed := [at for at, sample in enumerate(samples) if is_georeferenced(sample.photo)]:
        require("geo", "rasterio", "shapely")
        from damageseg.formats.geo.chips import as_chips

        results.update(zip(placed, as_chips([samples[at] for at in placed]), strict=True))
    return list(results.values())


def _identify(sample: Sample | str) -> Sample | str:
    """The sample with its size and digests, or what is wrong with it."""
    if isinstance(sample, str):
        return sample
    try:
        size = photo_size(sample.photo)
        if sample.size not in ((0, 0), size):
            raise UserError(
                f"{sample.photo} is {size[0]} × {size[1]} pixels when upright, but its labels were drawn on "
                f"{sample.size[0]} × {sample.size[1]}. Use the photo that was labelled."
            )
        labels: list[object] = [size, _shape_keys(sample.shapes)]
        if mask := sample.mask:
            if mask.path.suffix.lower() in (".jpg", ".jpeg"):
                raise UserError(f"{mask.path} is a JPEG, which blurs a mask's values. Export it as PNG.")
            check_mask_size(mask, photo_size(mask.path), size)
            labels += [file_digest(mask.path), mask.labelmap, mask.binary]
        content = file_digest(sample.photo)
        labels += [sample.nodata, content] if sample.nodata else []
        sample = replace(sample, name=writable(sample.name), original=original_of(sample.photo))
        return replace(sample, size=size, digest=content, label_digest=digest(*labels))
    except (UserError, OSError) as error:
        return str(error)


def _shape_keys(shapes: Sequence[Shape]) -> list[object]:
    def plain(value: object) -> object:
        if isinstance(value, tuple):
            return [plain(part) for part in value]
        return value.tobytes().hex() if isinstance(value, np.ndarray) else value

    return [[type(shape).__name__, *map(plain, vars(shape).values())] for shape in shapes]


def _with_sound_shapes(sample: Sample, dataset: Dataset) -> Sample:
    sound = []
    for shape in sample.shapes:
        left, top, right, bottom = shape.box
        if not shape.label.strip():
            flaw = "has no label"
        elif shape.area < 1e-6:
            flaw = "is degenerate: it has no area"
        elif right <= 0 or bottom <= 0 or left >= sample.size[0] or top >= sample.size[1]:
            flaw = "is degenerate: it lies outside the photo"
        else:
            sound.append(shape)
            continue
        dataset.skipped["shapes with no label, or no area within the photo"] += 1
        dataset.flaws.append(f"{sample.name}: the shape {shape.label!r} at ({left:.0f}, {top:.0f}) {flaw}.")
    return replace(sample, shapes=tuple(sound))
