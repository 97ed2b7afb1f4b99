"""One entry per photo, however many times the datasets hold it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from damageseg.errors import UserError
from damageseg.formats.cvat_batch import batch_stem
from damageseg.formats.names import name_key
from damageseg.formats.photos import read_photo
from damageseg.formats.sample import Sample

PRECEDENCE = (None, "train", "test", "val")  # of a photo's splits, the last of these wins
# Saving a JPEG again moves a cell of a 32 × 32 thumbnail by a few grey levels; its colours move more.
THUMBNAIL, MAX_CELL_CHANGE, MAX_MEAN_CHANGE = (32, 32), 24, 3


@dataclass
class Entry:
    sample: Sample  # the copy whose labels count
    origin: int  # the first dataset that holds it
    latest: int  # the dataset that `sample` has its labels from
    copies: list[Sample] = field(default_factory=list)

    @property
    def split(self) -> str | None:
        return max((copy.split for copy in self.copies), key=PRECEDENCE.index)

    @property
    def digests(self) -> set[str]:
        """All by which a run may know it."""
        return {digest for copy in self.copies for digest in (copy.digest, copy.original) if digest}


def merge(datasets: Sequence[Sequence[Sample]]) -> list[Entry]:
    """Photos in the order in which they first appear, each with its latest labels."""
    entries: list[Entry] = []
    by_digest: dict[str, Entry] = {}
    by_stem: dict[str, list[Entry]] = defaultdict(list)
    thumbnail = cache(_thumbnail)

    def saved_again(sample: Sample, original: Sample) -> bool:
        if abs(sample.size[0] * original.size[1] / (sample.size[1] * original.size[0]) - 1) > 0.01:
            return False
        change = np.abs(thumbnail(sample.photo) - thumbnail(original.photo))
        return bool(change.max() <= MAX_CELL_CHANGE and change.mean() <= MAX_MEAN_CHANGE)

    for number, samples in enumerate(datasets):
        for sample in samples:
            # `pick` saves photos again under their names; cameras reuse names, so the pixels must agree too.
            namesakes = by_stem[name_key(batch_stem(PurePosixPath(sample.name).name))]
            entry = by_digest.get(sample.digest) or next(
                (e for e in namesakes if e.origin < number and saved_again(sample, e.sample)), None
            )
            if entry is None:
                entry = Entry(sample, number, number)
                entries.append(entry)
                namesakes.append(entry)
            else:
                _relabel(entry, sample, number)
            entry.copies.append(sample)
            by_digest[sample.digest] = entry
    return entries


def _relabel(entry: Entry, later: Sample, number: int) -> None:
    known = entry.sample
    if later.is_empty and not known.is_empty and number == entry.latest:
        return
    if number > entry.latest and later.size == known.size:
        # The original file stays, so that runs and the cache go on knowing the photo.
        entry.sample = replace(later, name=known.name, photo=known.photo, digest=known.digest)
    elif number > entry.latest or PRECEDENCE.index(later.split) >= PRECEDENCE.index(known.split):
        entry.sample = later
    entry.latest = number


def _thumbnail(path: Path) -> np.ndarray:
    try:
        image = Image.fromarray(read_photo(path, max_side=512).pixels).convert("L")
    except UserError:  # equal to nothing; whoever decodes it for training reports it
        return np.full(THUMBNAIL, np.nan, np.float32)
    return np.asarray(image.resize(THUMBNAIL, Image.Resampling.BOX), np.float32)
