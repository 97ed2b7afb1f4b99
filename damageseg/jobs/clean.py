"""`damageseg clean`."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from damageseg.classes import IGNORE, Scheme
from damageseg.errors import UserError, bullets
from damageseg.files import write_json
from damageseg.formats.datasets import read_dataset
from damageseg.formats.labelled import label_problem
from damageseg.formats.names import name_key, without_suffix
from damageseg.formats.paint import paint
from damageseg.formats.relabelled import unique_names, write_pair
from damageseg.formats.sample import Dataset, Sample
from damageseg.formats.written import check_destination, describe, new_dataset
from damageseg.inference.consensus import consensus, opening_side
from damageseg.inference.scores import METRICS_FORMAT, confusion_matrix, summarise
from damageseg.inference.segmenter import Prepared, Segmenter
from damageseg.jobs.loading import load_segmenter
from damageseg.progress import progress
from damageseg.reports.cleaning import Change, score_table, write_changes

log = logging.getLogger(__name__)

MAX_OPENING = 255


def clean(
    data: Path,
    *,
    runs: list[Path],
    out: Path,
    gold: Path | None = None,
    opening: int | None = None,
    keep: Sequence[Literal["train", "val", "test"]] = (),
) -> int:
    """Repair noisy masks by the majority of several runs and the masks themselves, into a new dataset.

    Example: damageseg clean data --runs runs/a runs/b runs/c runs/d --out data-clean

    Args:
        data: The dataset.
        runs: Runs or bundles with the same classes. An even number leaves no ties.
        out: A new folder for the dataset, the ranking changes.csv and sheets of before and after.
        gold: A dataset of corrected masks for some of the tiles. Both versions are scored against it.
        opening: Remove what a square of this many pixels cannot fill; an odd number, and 1 removes nothing.
            By default 13, or 1.3 m where that is less, and 1 for street photos.
        keep: Splits whose masks stay as they are.
    """
    check_destination(out, [data])
    if len(runs) < 2:
        raise UserError("One run and the mask itself make no majority. Give two or more --runs.")
    if opening is not None and not (0 < opening <= MAX_OPENING and opening % 2):
        raise UserError(f"--opening is {opening}, but must be an odd number from 1 to {MAX_OPENING}.")
    dataset = read_dataset(data, keep_unlisted=True)
    samples = [sample for sample in dataset.samples if not sample.is_empty]
    references = [read_dataset(gold, keep_unlisted=True)] if gold else []
    corrected = _corrected(samples, references[0], gold) if gold else {}
    voters = _voters(runs)
    scheme = voters[0].scheme
    if problem := label_problem([dataset, *references], scheme):
        raise UserError(f"{runs[0]} was trained on other classes. {problem.partition(' Set the')[0]}")

    changes, skipped = [], [problem for each in (dataset, *references) for problem in each.problems]
    confusions: dict[str, dict[str, np.ndarray]] = {"before": {}, "after": {}}
    with new_dataset(out) as folder:
        for name, sample in progress(
            zip(unique_names(samples), samples, strict=True), "Voting", len(samples)
        ):
            try:
                before = paint(sample, scheme)
                after = before if sample.split in keep else _voted(sample, before, voters, opening)
                truth = paint(corrected[sample], scheme) if sample in corrected else None
            except UserError as error:
                skipped.append(str(error))
                continue
            path = write_pair(folder, name, sample, after)
            changes.append(Change(name, sample, path, _confusion(before, after, scheme)))
            if truth is not None:
                for version, mask in (("before", before), ("after", after)):
                    confusions[version][sample.digest] = _confusion(truth, mask, scheme)
        if not changes:
            raise UserError(f"{data} has no labelled tile that can be read.{bullets(skipped)}")
        _describe(folder, changes, scheme)
        if confusions["after"]:
            scores = {version: summarise(found, scheme) for version, found in confusions.items()}
            write_json(folder / "gold.json", {"format": METRICS_FORMAT} | scores)
            log.info("Against %d corrected tiles:\n%s", len(confusions["after"]), score_table(scores, scheme))
    _report(changes, len(dataset.samples) - len(samples), out)
    if skipped:
        log.warning("Skipped %d:%s", len(skipped), bullets(skipped))
    return int(bool(skipped))


def _voters(runs: list[Path]) -> list[Segmenter]:
    voters = [load_segmenter(run, None, None, False) for run in runs]
    for run, voter in zip(runs, voters, strict=True):
        if name_key("/".join(voter.scheme.names)) != name_key("/".join(voters[0].scheme.names)):
            raise UserError(
                f"{run} has the classes {', '.join(voter.scheme.names)}, but {runs[0]} has "
                f"{', '.join(voters[0].scheme.names)}. Give runs with the same classes."
            )
    return voters


def _corrected(samples: list[Sample], gold: Dataset, shown: Path) -> dict[Sample, Sample]:
    """Each tile's corrected copy: the same image, or one that was saved again under its name."""

    def key(sample: Sample) -> object:
        return without_suffix(name_key(sample.name)), sample.size

    drawn = [sample for sample in gold.samples if not sample.is_empty]
    by_digest = {sample.digest: sample for sample in drawn}
    own = {sample.digest for sample in samples}
    by_name = {key(sample): sample for sample in drawn if sample.digest not in own}
    found = {s: copy for s in samples if (copy := by_digest.get(s.digest) or by_name.get(key(s)))}
    if not found:
        raise UserError(f"--gold {shown} has none of the dataset's tiles. Keep their images or their names.")
    return found


def _voted(sample: Sample, mask: np.ndarray, voters: list[Segmenter], opening: int | None) -> np.ndarray:
    votes = [v.predict(Prepared(v.settings.read(sample.photo, sample.resolution))).mask for v in voters]
    is_from_above = voters[0].settings.zoom is not None  # on a facade, the opening would erase every crack
    side = opening or (opening_side(sample.resolution) if is_from_above else 1)
    return consensus(mask, votes, len(voters[0].scheme), side)


def _confusion(truth: np.ndarray, mask: np.ndarray, scheme: Scheme) -> np.ndarray:
    return confusion_matrix(np.where(mask == IGNORE, mask, truth), mask, len(scheme))


def _describe(folder: Path, changes: list[Change], scheme: Scheme) -> None:
    splits = {change.name: change.sample.split for change in changes}
    resolutions = {
        c.name: c.sample.resolution for c in changes if c.sample.resolution and c.mask.suffix == ".png"
    }
    describe(folder, scheme, splits, resolutions)
    write_changes(folder, changes, scheme)


def _report(changes: list[Change], unlabelled: int, out: Path) -> None:
    total = sum(change.confusion for change in changes)
    log.info(
        "Changed %.1f%% of the pixels of %d tiles. The dataset is %s, and its changes.csv and changes-1.png "
        "show the tiles that changed most.",
        *(100 - 100 * np.trace(total) / max(np.sum(total), 1), len(changes), out),
    )
    if unlabelled:
        log.info("Left out, because they have no labels: %d.", unlabelled)
    if any(change.sample.split in ("val", "test") and change.shares[0] for change in changes):
        log.info("Held-out masks were voted on too, which flatters models. `--keep val test` leaves them.")
