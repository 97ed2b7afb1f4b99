"""What `clean` changed: a ranking, sheets of before and after, and scores against corrected masks."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from damageseg.classes import Scheme
from damageseg.formats.masks import open_mask
from damageseg.formats.paint import paint
from damageseg.formats.photos import read_photo
from damageseg.formats.sample import Sample
from damageseg.reports.overlay import overlay
from damageseg.reports.score_text import figure
from damageseg.reports.sheets import CELL_PIXELS, contact_sheet
from damageseg.reports.tables import aligned, write_csv

SHEETS, SHEET_ROWS = 3, 6
SCORES = ("iou", "f1", "precision", "recall")


@dataclass(frozen=True)
class Change:
    name: str
    sample: Sample
    mask: Path  # the new one
    confusion: np.ndarray  # rows: before, columns: after

    @property
    def shares(self) -> tuple[float, float, float]:
        """Of its known pixels: all that changed, those that were background, and those that became it."""
        counts = self.confusion
        changed = counts.sum() - counts.trace(), counts[0, 1:].sum(), counts[1:, 0].sum()
        changed_share, added, removed = (float(count / max(counts.sum(), 1)) for count in changed)
        return changed_share, added, removed


def write_changes(folder: Path, changes: Sequence[Change], scheme: Scheme) -> None:
    ranked = sorted(changes, key=lambda change: -change.shares[0])
    rows = ([change.name, change.sample.split, *change.shares] for change in ranked)
    write_csv(folder / "changes.csv", ["tile", "split", "changed", "added", "removed"], rows)
    for number, start in enumerate(range(0, min(len(ranked), SHEETS * SHEET_ROWS), SHEET_ROWS), 1):
        shown = ranked[start : start + SHEET_ROWS]
        contact_sheet(
            folder / f"changes-{number}.png",
            [_pictures(change, scheme) for change in shown],
            scheme,
            ("Image", "Before", "After"),
            [f"{change.name}: {change.shares[0]:.1%} changed" for change in shown],
        )


def _pictures(change: Change, scheme: Scheme) -> list[np.ndarray]:
    pixels = read_photo(change.sample.photo, CELL_PIXELS).pixels
    masks = paint(change.sample, scheme), open_mask(change.mask).values
    return [pixels, *(overlay(pixels, mask, scheme) for mask in masks)]


def score_table(scores: dict[str, dict[str, Any]], scheme: Scheme) -> str:
    """`scores` holds the content of a metrics.json for each version of the masks."""
    rows = [
        [f"{name}, {version}", *(figure(metrics["classes"][name][score]) for score in SCORES)]
        for name in scheme.names[1:]
        for version, metrics in scores.items()
    ]
    return aligned([["", "IoU", "F1", "Precision", "Recall"], *rows])
