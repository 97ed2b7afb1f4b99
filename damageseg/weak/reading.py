"""Finding `autolabel`'s photos, their names, and their copies among the true masks."""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from damageseg.errors import UserError, bullets, counted
from damageseg.formats.archive import unpacked
from damageseg.formats.datasets import Unlabelled, read_dataset
from damageseg.formats.merge import PRECEDENCE, merge
from damageseg.formats.names import File, folder_split, writable
from damageseg.formats.photo_search import find_photos, is_clutter
from damageseg.formats.photos import PHOTO_SUFFIXES
from damageseg.formats.sample import Dataset, Sample
from damageseg.formats.sample_checks import check_samples

log = logging.getLogger(__name__)


def read_input(paths: Sequence[Path]) -> Dataset:
    """One dataset, or photos with no labels."""
    dataset = _labelled(paths) or _unlabelled(paths)
    if not dataset.samples:
        raise UserError(f"No photo can be read:{bullets(dataset.problems)}")
    for what, count in (+dataset.skipped).items():
        log.info("Skipped %s: %d.", what, count)
    return dataset


def _mention_unlisted(dataset: Dataset) -> None:
    known = {sample.photo for sample in dataset.samples}
    beside = {path for folder in {path.parent for path in known} for path in folder.iterdir()}
    beside -= known | {sample.mask.path for sample in dataset.samples if sample.mask}
    photos = (
        path.name for path in beside if path.suffix.lower() in PHOTO_SUFFIXES and not is_clutter(path.name)
    )
    problems = "\n".join(dataset.problems)
    if unlisted := sorted(name for name in photos if name not in problems):
        log.warning(
            "Left out, as the dataset's label files do not name them: %s, such as %s.",
            *(counted(len(unlisted), "photo"), unlisted[0]),
        )


def _labelled(paths: Sequence[Path]) -> Dataset | None:
    for path in paths:
        is_lone_file = len(paths) == 1 and path.suffix.lower() not in PHOTO_SUFFIXES
        if path.is_dir() or (path.exists() and (is_lone_file or _is_zip(path))):
            with suppress(Unlabelled):
                dataset = read_dataset(path, keep_unlisted=True)
                if len(paths) > 1:
                    raise UserError(
                        f"{path} is a dataset, whose labels are read only when it is the one input. "
                        "Label it into an --out of its own; `fit` joins datasets with --data.root+."
                    )
                if path.suffix.lower() != ".txt":  # a list is meant to leave photos out
                    _mention_unlisted(dataset)
                return dataset
    return None


def _unlabelled(paths: Sequence[Path]) -> Dataset:
    photos = find_photos([unpacked(path) if _is_zip(path) else path for path in paths])
    dataset = Dataset([Sample(each.name, each.path, split=folder_split(File(each.name))) for each in photos])
    check_samples(dataset)
    return dataset


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def by_name(samples: Sequence[Sample]) -> dict[str, Sample]:
    """By their own names where those end their paths and tell them apart; else by their paths."""
    # Of a file that is listed twice, the last stays: the one with labels, and the one that is held out.
    ranked = sorted(samples, key=lambda sample: (not sample.is_empty, PRECEDENCE.index(sample.split)))
    files = {sample.photo.absolute(): sample for sample in ranked}
    named = {each.name: each for path, each in files.items() if path.as_posix().endswith(f"/{each.name}")}
    if len(named) < len(files):
        root = os.path.commonpath([path.parent for path in files])
        named = {writable(path.relative_to(root).as_posix()): each for path, each in files.items()}
    return dict(sorted(named.items()))


def true_copies(samples: Sequence[Sample], true: Sequence[Sample], gold: Path) -> dict[str, Sample]:
    """By the digest of a photo, which is the same file or was saved again. Cameras reuse names."""
    entries = (entry for entry in merge([samples, true]) if entry.origin < entry.latest)
    if not (found := {entry.copies[0].digest: entry.copies[-1] for entry in entries}):
        raise UserError(f"--gold {gold} has labels for none of these photos. Check the path.")
    return found
