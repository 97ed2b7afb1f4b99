"""Labelled photos in the cache: each one decoded, painted and embedded once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from damageseg.classes import Scheme
from damageseg.data.cache import cached, load, unusable
from damageseg.errors import UserError
from damageseg.files import file_digest
from damageseg.formats.paint import paint
from damageseg.formats.photos import Size
from damageseg.formats.sample import Sample
from damageseg.inference.settings import Settings
from damageseg.inference.threads import ahead, photo_threads
from damageseg.models.engine import Embed
from damageseg.progress import progress


@dataclass(frozen=True)
class Entry:
    sample: Sample
    size: Size  # of its pixels
    pixels: Path
    mask: Path  # as large as the pixels for training, and at the photo's full size for scoring
    context: Path | None = None


def cache_photos(
    splits: dict[str, list[Sample]], scheme: Scheme, settings: dict[str, Settings], problems: Sequence[str]
) -> dict[str, list[Entry]]:
    """Cache every split, or stop with all bad files listed, `problems` among them."""

    def attempt(split: str, sample: Sample) -> Entry | str:
        try:
            return _cache_photo(sample, scheme, settings[split], scored=split != "train")
        except UserError as error:
            return str(error)

    outcomes = {}
    for split, samples in splits.items():
        attempts = ahead(partial(attempt, split), samples, photo_threads())
        outcomes[split] = list(progress(attempts, f"Reading {split} photos", len(samples)))
    if bad := [*problems, *(each for split in outcomes.values() for each in split if isinstance(each, str))]:
        raise unusable(bad)
    return {
        split: [each for each in entries if isinstance(each, Entry)] for split, entries in outcomes.items()
    }


def _cache_photo(sample: Sample, scheme: Scheme, settings: Settings, scored: bool) -> Entry:
    size = settings.size_of(sample)
    mask_size = sample.size if scored else size
    # A scheme's colours name the classes of colour masks that have no labelmap.
    painting = (scheme.label_ids, scheme.palette.tolist(), scheme.smaller_on_top)
    mask_key = (sample.label_digest, sample.size, mask_size, painting)
    # A 16-bit tile's copy in 8 bits depends on the rest of its dataset.
    key = (file_digest(sample.photo) if settings.zoom else sample.digest, size)
    pixels = cached("photos", key, lambda: settings.read(sample).pixels)
    return Entry(sample, size, pixels, cached("masks", mask_key, lambda: paint(sample, scheme, mask_size)))


def embedded(embed: Embed, entry: Entry) -> Entry:
    key = (entry.pixels.stem, embed.embedder.fingerprint, embed.runtime.precision)
    return replace(entry, context=cached("embeddings", key, lambda: embed(load(entry.pixels))))
