"""A run's learning curves and confusion matrix, and the drawing surface that all plots share."""

import csv
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import MaxNLocator

from damageseg import files

MAX_LABEL = 32
MAX_ANNOTATED_CLASSES = 20
MAX_MARKED_POINTS = 40
SCORE_PANELS = ("Validation", "IoU by class", "AP by class", "F1 by class")


@contextmanager
def drawing(out: Path, width: float, height: float) -> Iterator[Figure]:
    """Yield a figure of this size in inches, then save it in the format that the suffix names."""
    style = matplotlib.rc_context(
        {
            "text.parse_math": False,  # a class called "$5 to $10" is not a formula
            "text.usetex": False,
            "font.size": 9,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.prop_cycle": cycler(linestyle=["-", "--", ":"])
            * matplotlib.rcParamsDefault["axes.prop_cycle"],
            "grid.alpha": 0.3,
            "legend.frameon": False,
            "svg.fonttype": "none",
        }
    )
    with style, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure((width, height), dpi=120, layout="constrained")
        yield figure
        with files.atomic(out) as scratch:
            figure.savefig(scratch, format=out.suffix[1:])


def shorten(text: str, limit: int = MAX_LABEL) -> str:
    """Keep both ends, where names that are alike tend to differ."""
    half = limit // 2
    return text if len(text) <= limit else f"{text[: half - 1]}…{text[-half:]}"


def plot_curves(metrics_csv: Path, out: Path) -> None:
    panels: dict[str, dict[str, list[tuple[float, float]]]] = {
        title: defaultdict(list) for title in ("Loss", *SCORE_PANELS, "Learning rate")
    }
    with metrics_csv.open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            for column, cell in row.items():
                if cell and (place := _place(column)):
                    panels[place[0]][place[1]].append((float(row["step"]), float(cell)))
    if panels["IoU by class"]:  # F1 would say the same again
        del panels["F1 by class"]
    filled = {title: curves for title, curves in panels.items() if curves} or {"Nothing was logged": {}}
    columns, rows = min(len(filled), 2), (len(filled) + 1) // 2
    with drawing(out, 6.2 * columns, 3.4 * rows) as figure:
        for index, (title, curves) in enumerate(filled.items(), 1):
            axes = figure.add_subplot(rows, columns, index, title=title, xlabel="step")
            lines = [
                axes.plot(*np.transpose(points), marker="." if len(points) <= MAX_MARKED_POINTS else "")[0]
                for points in curves.values()
            ]
            if title != "Learning rate":
                labels = [shorten(name) for name in curves]
                axes.legend(lines[:16], labels[:16], loc="upper left", bbox_to_anchor=(1, 1))
            axes.set_ylim(0, 1.02 if title in SCORE_PANELS else None)
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
            axes.grid()


def _place(column: str) -> tuple[str, str] | None:
    """The panel and label of a column of metrics.csv, if it is drawn."""
    match column.split("/", 2):
        case ["lr"]:
            return "Learning rate", column
        case ["val", "iou", name]:
            return "IoU by class", name
        case ["val", "ap", name]:
            return "AP by class", name
        case ["val", "f1", name]:
            return "F1 by class", name
        case ["val", "loss"]:
            return "Loss", "validation loss"
        case ["val", score] if "second" not in score:
            return "Validation", score
        case ["train", term] if "second" not in term:
            return "Loss", term
    return None


def plot_confusion(confusion: np.ndarray | Sequence[Sequence[int]], names: Sequence[str], out: Path) -> None:
    """Each row as shares of its true class, so that rare classes stay visible."""
    counts = np.asarray(confusion, float)
    with np.errstate(invalid="ignore"):
        shares = counts / counts.sum(1, keepdims=True)
    labels = [shorten(name) for name in names]
    side = min(2.2 + 0.55 * len(names) + 0.06 * max(map(len, labels)), 24)
    with drawing(out, side + 0.4, side) as figure:
        axes = figure.add_subplot(title="Share of each true class", xlabel="predicted", ylabel="true")
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        axes.set_xticks(range(len(names)), labels, rotation=40, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(names)), labels)
        if len(names) <= MAX_ANNOTATED_CLASSES:
            for (row, column), share in np.ndenumerate(shares):
                text = "–" if np.isnan(share) else f"{share:.1%}"
                axes.text(column, row, text, ha="center", va="center", color="w" if share > 0.55 else "k")
