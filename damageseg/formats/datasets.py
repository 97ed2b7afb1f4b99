"""Recognise a dataset from its files, read it, and hold its photos against its labels."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from damageseg.errors import UserError, require
from damageseg.files import digest, file_digest
from damageseg.formats import coco, cvat, labelme, mask_folders, xbd_footprints, yolo
from damageseg.formats.geotags import is_georeferenced
from damageseg.formats.names import File
from damageseg.formats.paint import check_mask_size
from damageseg.formats.photos import photo_size
from damageseg.formats.sample import Dataset, Sample
from damageseg.formats.shapes import Shape
from damageseg.formats.split_lists import apply_lists, find_lists, keep_listed
from damageseg.formats.tree import Tree
from damageseg.formats.written import stated_resolutions

# A reader returns None for files that are not its kind. The first that answers wins.
READERS: dict[str, Callable[[Tree], Dataset | None]] = {
    "CVAT for images 1.1": cvat.read,
    "xBD": xbd_footprints.read,
    "LabelMe": labelme.read,
    "COCO": coco.read,
    "images/ with masks/": mask_folders.read,
    "YOLO": yolo.read,
}
TRY_SAMPLE = "To try damageseg without data of your own, run: damageseg sample {}"


def read_dataset(source: Path, *, keep_unlisted: bool = False) -> Dataset:
    """`source` may also be a part of a dataset: one version of its masks, or a list of photos to score."""
    if not source.exists():
        raise UserError(
            f"There is no dataset at {source}. Give the folder or zip that holds your labelled photos. "
            + TRY_SAMPLE.format(source.with_suffix("") if source.suffix == ".zip" else source)
        )
    is_list = source.is_file() and source.suffix.lower() == ".txt"
    if source.is_file() and source.suffix.lower() != ".zip" and not is_list:
        raise UserError(f"{source} is a single file. Give the folder or zip that holds photos and labels.")
    masks = source.name if mask_folders.MASK_VERSION.fullmatch(source.name) else None
    tree = Tree(source.parent, masks) if is_list or masks else Tree(source)
    dataset = next((found for read in READERS.values() if (found := read(tree))), None)
    if dataset is None:
        raise UserError(_unrecognised(tree))
    if is_list:
        keep_listed(dataset, tree, File(source.name))
    else:
        apply_lists(dataset, tree, find_lists(tree), keep_unlisted)
    _place_tiles(dataset, tree)
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(_identify, dataset.samples))
    dataset.samples = [
        _with_sound_shapes(result, dataset) for result in results if isinstance(result, Sample)
    ]
    dataset.problems += [
        result.replace(str(tree.root), str(tree.source)) for result in results if isinstance(result, str)
    ]
    if dataset.problems and not tree.photos and not dataset.samples:
        raise UserError(f'{source} holds labels but no photos. Add them, or export again with "Save images".')
    return dataset


def _unrecognised(tree: Tree) -> str:
    kinds = f"The supported kinds are: {'; '.join(READERS)}."
    if any(b"<annotation>" in tree.head(file) for file in tree.with_suffix(".xml")[:10]):
        return f"{tree.source} holds Pascal VOC boxes, which are not supported. {kinds}"
    if tree.photos:
        return f"{tree.source} holds photos but no labels. {kinds} `damageseg pick` chooses photos to label."
    return f"{tree.source} holds no dataset. {kinds} {TRY_SAMPLE.format('FOLDER')}"


def _place_tiles(dataset: Dataset, tree: Tree) -> None:
    """Give images from above their resolution and nodata."""
    stated = stated_resolutions(tree.root)
    samples = [replace(s, resolution=stated.get(s.name, s.resolution)) for s in dataset.samples]
    results: dict[int, Sample | str] = dict(enumerate(samples))
    if placed := [at for at, sample in enumerate(samples) if is_georeferenced(sample.photo)]:
        require("geo", "rasterio", "shapely")
        from damageseg.formats.chips import as_chips

        results.update(zip(placed, as_chips([samples[at] for at in placed]), strict=True))
    dataset.samples = [result for result in results.values() if isinstance(result, Sample)]
    dataset.problems += [result for result in results.values() if isinstance(result, str)]


def _identify(sample: Sample) -> Sample | str:
    """The sample with its size and digests, or what is wrong with it."""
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
