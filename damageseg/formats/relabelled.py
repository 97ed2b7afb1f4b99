"""Samples with new masks, written as a dataset of images/ and masks/."""

import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from damageseg.classes import IGNORE
from damageseg.errors import UserError
from damageseg.formats.geotags import is_georeferenced, sidecars
from damageseg.formats.names import name_key, without_suffix
from damageseg.formats.sample import Dataset, Sample


def unique_names(samples: Sequence[Sample]) -> list[str]:
    """Their own names, or one in a numbered folder where two share it or it would lead out of images/."""
    paths = [PurePosixPath(sample.name.replace("\\", "/")) for sample in samples]
    # The file's suffix may differ from the name's, where it was converted or found by its stem.
    paths = [
        path if path.suffix.lower() == sample.photo.suffix.lower() else path.with_suffix(sample.photo.suffix)
        for path, sample in zip(paths, samples, strict=True)
    ]
    stems = Counter(name_key(path.with_suffix("")) for path in paths)
    return [
        f"{number}/{path.name}"
        if stems[name_key(path.with_suffix(""))] > 1
        or path.is_absolute()
        or {".."} & set(path.parts)
        or ":" in str(path)
        else str(path)
        for number, path in enumerate(paths, 1)
    ]


def corrected_copies(samples: Sequence[Sample], gold: Dataset, shown: Path) -> dict[Sample, Sample]:
    """Each tile's copy in `gold`: the same image, or one that was saved again under its name."""

    def key(sample: Sample) -> object:
        return without_suffix(name_key(sample.name)), sample.size

    drawn = [sample for sample in gold.samples if not sample.is_empty]
    by_digest = {sample.digest: sample for sample in drawn}
    own = {sample.digest for sample in samples}
    by_name = {key(sample): sample for sample in drawn if sample.digest not in own}
    found = {}
    for sample in samples:
        copy = by_digest.get(sample.digest) or by_name.get(key(sample))
        if copy and not _lie_apart(sample, copy):
            found[sample] = copy
    if not found:
        raise UserError(
            f"--gold {shown} has none of the dataset's tiles. Keep their images, or their names and places."
        )
    return found


def _lie_apart(*pair: Sample) -> bool:
    """`tiles` gives the same names in every dataset."""
    if not all(is_georeferenced(sample.photo) for sample in pair):
        return False
    from damageseg.formats.geo.rasters import Raster

    first, second = (Raster.open(sample.name, sample.photo, anywhere=True).grid for sample in pair)
    return first.offset_in(second) != (0, 0)


def write_pair(folder: Path, name: str, sample: Sample, mask: np.ndarray) -> Path:
    """Copy the image, and write its mask: a GeoTIFF on the image's grid if it has one, else a PNG."""
    image, path = folder / "images" / name, (folder / "masks" / name).with_suffix(".png")
    for parent in (image.parent, path.parent):
        parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(sample.photo, image)
    if not is_georeferenced(sample.photo):
        Image.fromarray(mask).save(path)
        return path
    from damageseg.formats.geo.chips import write_chip
    from damageseg.formats.geo.rasters import Raster

    for file in sidecars(sample.photo):
        shutil.copyfile(file, image.with_name(image.stem + file.name.removeprefix(sample.photo.stem)))
    write_chip(
        path := path.with_suffix(".tif"), Raster.open(name, image, anywhere=True).grid, mask, nodata=IGNORE
    )
    return path
