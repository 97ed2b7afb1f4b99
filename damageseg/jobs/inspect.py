"""What a dataset holds, and what is wrong with it."""

import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from damageseg.classes import IGNORE, Scheme
from damageseg.errors import UserError, bullets, counted, quoted
from damageseg.files import check_unused, numbered, write_json
from damageseg.formats.datasets import read_dataset
from damageseg.formats.labelled import (
    Empty,
    choose_scheme,
    empty_problem,
    label_problem,
    label_uses,
    split_datasets,
)
from damageseg.formats.paint import paint
from damageseg.formats.photo_search import INSPECTION_MARKER
from damageseg.formats.photos import read_photo, scaled_size
from damageseg.formats.sample import Sample
from damageseg.formats.schemes import unknown_labels
from damageseg.progress import progress
from damageseg.reports.overlay import overlay
from damageseg.reports.sheets import CELL_PIXELS, contact_sheet
from damageseg.reports.tables import aligned

log = logging.getLogger(__name__)

FORMAT = 1
COUNTING_SIDE = 1024
SHEET_COLUMNS, SHEET_PHOTOS = 3, 18
CAPTION_LETTERS = 24


def inspect(
    data: Path,
    *,
    classes: str = "auto",
    damage: list[str] | None = None,
    empty: Empty | None = None,
    group_by: str | None = None,
    out: Path | None = None,
) -> int:
    """Check a dataset before training: photos per split, class shares, problems and a contact sheet.

    Example: damageseg inspect export.zip --data.classes war3

    Args:
        data: The dataset, as a folder or a zip.
        classes: war3, war6, eidseg, buildings, auto (the dataset's own labels) or a classes file.
        damage: The labels that count as damage.
        empty: Whether photos with no labels show only background (keep) or are not labelled yet (skip).
        group_by: Keep a building's photos in one split: `folder`, or a CSV file of photos and buildings.
        out: A new folder for the contact sheet and the figures. By default inspection-N.
    """
    out = out or numbered(Path("inspection"))
    check_unused(out)
    datasets = [read_dataset(data)]
    scheme = choose_scheme(datasets, classes, damage or ())
    problems = list(
        filter(
            None, [label_problem(datasets, scheme), empty_problem(datasets, scheme, empty, "--data.empty")]
        )
    )
    scheme = replace(scheme, ignore=(*scheme.ignore, *unknown_labels(scheme, label_uses(datasets))))
    labelled = split_datasets(datasets, scheme, empty == "keep", group_by)
    problems += labelled.problems + labelled.flaws

    photos, shares = {}, {}
    sound: list[tuple[Sample, np.ndarray]] = []
    for split, samples in labelled.splits.items():
        with ThreadPoolExecutor(4) as pool:
            counts = pool.map(partial(_count_pixels, scheme), samples)
            results = list(
                zip(samples, progress(counts, f"Reading {split} photos", len(samples)), strict=True)
            )
        problems += [found for _, found in results if isinstance(found, str)]
        usable = [(sample, found) for sample, found in results if not isinstance(found, str)]
        sound += usable
        photos[split] = len(usable)
        if usable:
            pixels = sum((found for _, found in usable), np.zeros(len(scheme) + 1))
            shares[split] = (pixels / pixels.sum()).tolist()
            absent = [name for name, count in zip(scheme.names[1:], pixels[1:-1], strict=True) if not count]
            problems += [f"The class {name!r} is absent from the {split} split." for name in absent]
        elif split != "test":
            problems.append(f"The {split} split is empty, and `fit` needs photos in it.")

    report = {
        "classes": [*scheme.names, "(ignored)"],
        "photos": photos,
        "shares": shares,
        "problems": problems,
    }
    write_json(out / INSPECTION_MARKER, {"format": FORMAT, "notes": labelled.notes} | report)
    for text in (_table(scheme, photos, shares), *labelled.notes):
        log.info("%s", text)
    if sound:
        _draw_sheet(out / "sheet.png", sound, scheme)
        log.info("Contact sheet: %s", out / "sheet.png")
    if problems:
        log.warning("%s:%s", counted(len(problems), "problem"), bullets(problems))
        return 1
    config = "footprints_fast.yaml" if any(sample.resolution for sample, _ in sound) else "fast.yaml"
    given: dict[str, Any] = {"root": [data], "classes": [classes] * (classes != "auto"), "damage": damage}
    given |= {"empty": empty and [empty], "group_by": group_by and [group_by]}
    flags = [word for name, values in given.items() if values for word in (f"--data.{name}", *values)]
    log.info("No problems found.\nNext: damageseg fit --config %s %s", config, quoted(*flags))
    return 0


def _count_pixels(scheme: Scheme, sample: Sample) -> np.ndarray | str:
    """Full-size pixels of each class and then the ignored ones, or why the sample cannot be used."""
    try:
        read_photo(sample.photo, CELL_PIXELS)  # only decoding finds a truncated file
        mask = paint(sample, scheme, scaled_size(sample.size, COUNTING_SIDE))
    except UserError as error:
        return str(error)
    counts = np.bincount(mask.ravel(), minlength=IGNORE + 1)[[*range(len(scheme)), IGNORE]]
    return counts * (sample.size[0] * sample.size[1] / mask.size)


def _table(scheme: Scheme, photos: dict[str, int], shares: dict[str, list[float]]) -> str:
    names = [entry.name + (f" ({entry.role})" if entry.role else "") for entry in scheme.classes]
    rows = [["", *shares], ["Photos", *(f"{photos[split]:,}" for split in shares)]]
    for index, name in enumerate([*names, "Ignored"]):
        column = [values[index] for values in shares.values()]
        if index < len(scheme) or any(column):
            rows.append([name, *(f"{share:.2%}" if share else "none" for share in column)])
    return aligned(rows)


def _draw_sheet(path: Path, sound: list[tuple[Sample, np.ndarray]], scheme: Scheme) -> None:
    """The photo with the most of each class, so that rare ones show, and then an even spread."""
    shares = np.array([pixels / pixels.sum() for _, pixels in sound])[:, 1:-1]
    spread = np.linspace(0, len(sound) - 1, SHEET_PHOTOS).round().astype(int)
    chosen = list(dict.fromkeys([*shares.argmax(0), *np.random.default_rng(0).permutation(spread)]))
    samples = [sound[index][0] for index in sorted(chosen[:SHEET_PHOTOS])]
    rows = [samples[start : start + SHEET_COLUMNS] for start in range(0, len(samples), SHEET_COLUMNS)]

    def drawn(sample: Sample) -> np.ndarray:
        pixels = read_photo(sample.photo, CELL_PIXELS).pixels
        return overlay(pixels, paint(sample, scheme, (pixels.shape[1], pixels.shape[0])), scheme)

    # Photos of one survey share the start of their names, so the end is what tells them apart.
    captions = ["  |  ".join(PurePosixPath(s.name).stem[-CAPTION_LETTERS:] for s in row) for row in rows]
    contact_sheet(path, [[drawn(sample) for sample in row] for row in rows], scheme, captions=captions)
