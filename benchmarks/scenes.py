"""The photo classifier: its val accuracy and its time to train, on buildings and on spalling."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import DAMAGESEG, Bench, Measured, Row

SPALLING = 2  # its index in the masks of `walls`


def spalling_mask(walls: Path, photo: str) -> np.ndarray:
    return np.asarray(Image.open(walls / "masks" / f"{Path(photo).stem}.png")) == SPALLING


def sort_photos(walls: Path, out: Path) -> Path:
    """Into train and val folders of `spalling` and `intact`, by whether a mask holds any spalling."""
    for split in ("train", "val"):
        for photo in (walls / f"{split}.txt").read_text().split():
            folder = out / split / ("spalling" if spalling_mask(walls, photo).any() else "intact")
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(walls / "images" / photo, folder / photo)
    return out


def fit_classifier(bench: Bench, dataset: str) -> tuple[Path, Measured]:
    root = bench.data / dataset
    if dataset == "walls":
        root = sort_photos(root, bench.work / "walls-sorted")
    fit = (*DAMAGESEG, "fit", "--config", "scenes.yaml", "--data.root", root)
    return bench.once(f"scenes-{dataset}", *fit, cold=True)


def rows(bench: Bench) -> Iterator[Row]:
    for dataset in ("scenes", "walls"):
        run, measured = fit_classifier(bench, dataset)
        metrics = json.loads((run / "metrics.json").read_text())
        confusion = np.array(metrics["confusion"])
        yield {
            "Photos": f"`{dataset}`",
            "Val photos right": f"{confusion.trace()} of {confusion.sum()}",
            "macro_f1": f"{metrics['macro_f1']:.3f}",
            "Seconds to fit": f"{measured.seconds:.0f}",
            "Seconds a photo": f"{metrics['seconds_per_photo']:.2f}",
        }
