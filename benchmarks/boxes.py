"""A DETR that finds spalling in `walls`, from boxes taken around the masks."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import DAMAGESEG, Bench, Measured, Row

DETR = ("--model.detector", "facebook/detr-resnet-50")
HELD_OUT = 0.15
SPALLING_ONLY = """\
classes:
  - {name: Background, color: "#d3d3d3", labels: [Crack]}
  - {name: Spalling, color: "#aa00ff", role: damage}
"""


def spalling_data(bench: Bench) -> Path:
    """`walls` without cracks. Part of train picks the epoch and threshold, and val is the test split."""
    source = bench.data / "walls"
    names = (source / "train.txt").read_text().split()
    folder = bench.subset("spalling-boxes-data", source, names)
    random.Random(0).shuffle(names)
    held_out = round(HELD_OUT * len(names))
    (folder / "val.txt").rename(folder / "test.txt")
    (folder / "val.txt").write_text("\n".join(names[:held_out]))
    (folder / "train.txt").write_text("\n".join(names[held_out:]))
    (folder / "classes.yaml").write_text(SPALLING_ONLY)
    return folder


def fit_detector(bench: Bench) -> tuple[Path, Measured]:
    return bench.fit("spalling-boxes", "boxes.yaml", spalling_data(bench), *DETR)


def rows(bench: Bench) -> Iterator[Row]:
    run, fitted = fit_detector(bench)
    tested, _ = bench.once("spalling-boxes-test", *DAMAGESEG, "test", "--ckpt_path", run)
    for photos, folder in (("held out of train", run), ("val", tested)):
        metrics = json.loads((folder / "metrics.json").read_text())
        scores = metrics | metrics["classes"]["Spalling"]
        yield {
            "Photos": f"{len(metrics['photos'])} {photos}",
            **{name: f"{scores[name]:.3f}" for name in ("map", "map50", "precision", "recall")},
            "Seconds a photo": f"{metrics['seconds_per_photo']:.2f}",
            "Minutes to fit": f"{fitted.seconds / 60:.1f}",
        }
