"""Samples with new masks, written as a dataset of images/ and masks/."""

import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from damageseg.classes import IGNORE
from damageseg.formats.geotags import is_georeferenced, sidecars
from damageseg.formats.names import name_key
from damageseg.formats.sample import Sample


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


def write_pair(folder: Path, name: str, sample: Sample, mask: np.ndarray) -> Path:
    """Copy the image, and write its mask: a GeoTIFF on the image's grid if it has one, else a PNG."""
    image, path = folder / "images" / name, (folder / "masks" / name).with_suffix(".png")
    for parent in (image.parent, path.parent):
        parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(sample.photo, image)
    if not is_georeferenced(sample.photo):
        Image.fromarray(mask).save(path)
        return path
    from damageseg.formats.chips import write_chip
    from damageseg.formats.rasters import Raster

    for file in sidecars(sample.photo):
        shutil.copyfile(file, image.with_name(image.stem + file.name.removeprefix(sample.photo.stem)))
    write_chip(
        path := path.with_suffix(".tif"), Raster.open(name, image, anywhere=True).grid, mask, nodata=IGNORE
    )
    return path
