"""`damageseg clean`."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from damageseg.classes import IGNORE, Scheme
from damageseg.errors import UserError, bullets, counted, quoted
from damageseg.files import write_json
from damageseg.formats.datasets import read_dataset
from damageseg.formats.labelled import label_problem, split_datasets
from damageseg.formats.names import name_key
from damageseg.formats.paint import paint
from damageseg.formats.relabelled import corrected_copies, unique_names, write_pair
from damageseg.formats.sample import Dataset, Sample
from damageseg.formats.written import check_destination, describe, new_dataset
from damageseg.inference.consensus import consensus, opening_side
from damageseg.inference.scores import METRICS_FORMAT, confusion_matrix, summarise
from damageseg.inference.segmenter import Prepared, Segmenter
from damageseg.jobs.loading import load_segmenter
from damageseg.progress import progress
from damageseg.reports.cleaning import Change, score_table, write_changes
from damageseg.runs.folder import Run

log = logging.getLogger(__name__)

MAX_OPENING = 255


def clean(
    data: Path,
    *,
    runs: list[Path],
    out: Path,
    gold: Path | None = None,
    opening: int | None = None,
    splits: Sequence[Literal["train", "val", "test"]] = ("train",),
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
        splits: Those whose masks are replaced. Voted val or test masks flatter models like the runs.
    """
    check_destination(out, [data])
    if len(runs) < 2:
        raise UserError("One run and the mask itself make no majority. Give two or more --runs.")
    if opening is not None and not (0 < opening <= MAX_OPENING and opening % 2):
        raise UserError(f"--opening is {opening}, but must be an odd number from 1 to {MAX_OPENING}.")
    dataset = read_dataset(data, keep_unlisted=True)
    references = [read_dataset(gold, keep_unlisted=True)] if gold else []
    voters = _voters(runs)
    scheme = voters[0].scheme
    samples = _split(dataset, scheme)
    corrected = corrected_copies(samples, references[0], gold) if gold else {}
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
                is_wanted = (sample.split or "train") in splits
                voted = (
                    _voted(sample, before, voters, opening) if is_wanted or sample in corrected else before
                )
                truth = paint(corrected[sample], scheme) if sample in corrected else None
            except UserError as error:
                skipped.append(str(error))
                continue
            after = voted if is_wanted else before
            path = write_pair(folder, name, sample, after)
            changes.append(Change(name, sample, path, _confusion(before, after, scheme)))
            if truth is not None:
                for version, mask in (("before", before), ("after", voted)):
                    confusions[version][sample.digest] = _confusion(truth, mask, scheme)
        if not changes:
            raise UserError(f"{data} has no labelled tile that can be read.{bullets(skipped)}")
        _describe(folder, changes, scheme, dataset.lists_val)
        if confusions["after"]:
            scores = {version: summarise(found, scheme) for version, found in confusions.items()}
            write_json(folder / "gold.json", {"format": METRICS_FORMAT} | scores)
            log.info(
                "Before and after the vote, against %s:\n%s",
                counted(len(confusions["after"]), "corrected tile"),
                score_table(scores, scheme),
            )
    _report(changes, len(dataset.samples) - len(samples), out, splits)
    if skipped:
        log.warning("Skipped %d:%s", len(skipped), bullets(skipped))
    config = "footprints_fast.yaml" if voters[0].settings.zoom else "fast.yaml"
    roles = Run(runs[0]).classes  # a labelmap holds only names, and cannot say which are damage
    classing = ("--data.classes", roles) if roles.is_file() and not voters[0].settings.zoom else ()
    log.info("Next: damageseg fit --config %s --data.root %s", config, quoted(out, *classing))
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


def _split(dataset: Dataset, scheme: Scheme) -> list[Sample]:
    """Its labelled samples. Where `fit` would draw the val split, it is drawn now, to be spared."""
    samples = [sample for sample in dataset.samples if not sample.is_empty]
    declared = {sample.split for sample in samples}
    if not dataset.lone_subset and (dataset.lists_val or "val" in declared):
        return samples
    listed = [sample for sample in samples if sample.split or "train" not in declared]
    drawn = split_datasets([replace(dataset, samples=listed)], scheme, False, None).splits
    by_digest = {sample.digest: split for split, found in drawn.items() for sample in found}
    return [replace(sample, split=by_digest.get(sample.digest)) for sample in samples]


def _voted(sample: Sample, mask: np.ndarray, voters: list[Segmenter], opening: int | None) -> np.ndarray:
    votes = [v.predict(Prepared(v.settings.read(sample))).mask for v in voters]
    is_from_above = voters[0].settings.zoom is not None  # on a facade, the opening would erase every crack
    side = opening or (opening_side(sample.resolution) if is_from_above else 1)
    return consensus(mask, votes, len(voters[0].scheme), side)


def _confusion(truth: np.ndarray, mask: np.ndarray, scheme: Scheme) -> np.ndarray:
    return confusion_matrix(np.where(mask == IGNORE, mask, truth), mask, len(scheme))


def _describe(folder: Path, changes: list[Change], scheme: Scheme, lists_val: bool) -> None:
    splits = {change.name: change.sample.split for change in changes}
    resolutions = {
        c.name: c.sample.resolution for c in changes if c.sample.resolution and c.mask.suffix == ".png"
    }
    describe(folder, scheme, splits, resolutions, lists_val)
    write_changes(folder, changes, scheme)


def _report(changes: list[Change], unlabelled: int, out: Path, splits: Sequence[str]) -> None:
    total = sum(change.confusion for change in changes)
    log.info(
        "Changed %.1f%% of the pixels of %s. The dataset is %s, and its changes.csv and changes-1.png "
        "show the tiles that changed most.",
        *(100 - 100 * np.trace(total) / max(np.sum(total), 1), counted(len(changes), "tile"), out),
    )
    if unlabelled:
        log.info("Left out, because they have no labels: %d.", unlabelled)
    held_out = Counter(c.sample.split in splits for c in changes if c.sample.split in ("val", "test"))
    if held_out[False]:
        log.info(
            "Held-out masks left as they were: %d. --splits chooses which are replaced.", held_out[False]
        )
    if held_out[True]:
        log.info("Held-out masks replaced, which flatters models like these runs: %d.", held_out[True])
