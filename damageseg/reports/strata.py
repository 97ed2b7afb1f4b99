"""Scores by the columns of a CSV of attributes, for the terminal and as a table."""

from pathlib import Path
from typing import Any

from damageseg.reports.plots import shorten
from damageseg.reports.score_text import figure
from damageseg.reports.tables import aligned, write_csv

MAX_SHOWN_VALUES = 20
SCORES = ("iou", "f1", "precision", "recall")


def strata_text(by: dict[str, Any]) -> str:
    """With one class besides the background, its scores; with more, the IoU of each."""
    lines = []
    for column, values in by.items():
        if len(values) > MAX_SHOWN_VALUES:
            lines.append(f"{column} has {len(values)} values. --out writes their scores to scores_by.csv.")
            continue
        cells = {value: _shown(scores) for value, scores in values.items()}
        rows = [[shorten(column), *next(iter(cells.values()))]]
        rows += [[shorten(value), *shown.values()] for value, shown in cells.items()]
        lines += [aligned(rows), ""]
    return "\n" + "\n".join(lines)


def _shown(scores: dict[str, Any]) -> dict[str, str]:
    _, *classes = scores["classes"].items()
    figures = (
        classes[0][1] if len(classes) == 1 else {shorten(name, 9): each["iou"] for name, each in classes}
    )
    figures = figures | {"miou": scores["miou"]}
    return {"photos": str(scores["photos"])} | {name: figure(value) for name, value in figures.items()}


def write_strata(path: Path, by: dict[str, Any]) -> None:
    rows = (
        [column, value, scores["photos"], name, *(each[score] for score in SCORES)]
        for column, values in by.items()
        for value, scores in values.items()
        for name, each in scores["classes"].items()
    )
    write_csv(path, ["column", "value", "photos", "class", *SCORES], rows)
