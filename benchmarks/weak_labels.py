"""Masks of spalling in `walls` from photo labels and boxes. The val masks only score them."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.boxes import fit_detector, spalling_data
from benchmarks.harness import DAMAGESEG, Bench, Row
from benchmarks.scenes import fit_classifier

TRUE_BOXES = ("--boxes", "regions")


def row(name: str, scores: dict, seconds: float | None) -> Row:
    _, spalling = scores["classes"].values()  # points spell it as their folder does
    return {
        "Masks": name,
        "Spalling IoU": f"{spalling['iou']:.3f}",
        "`miou`": f"{scores['miou']:.3f}",
        "Pixel accuracy": f"{scores['pixel_accuracy']:.3f}",
        "Seconds a photo": "" if seconds is None else f"{seconds:.2f}",
    }


def metrics_in(folder: Path) -> dict:
    return json.loads((folder / "metrics.json").read_text())


def autolabel(bench: Bench, name: str, data: Path, *flags: object, cold: bool = False) -> tuple[Path, float]:
    """`data` is the dataset, or one of its lists."""
    classes = (data if data.is_dir() else data.parent) / "classes.yaml"
    out, measured = bench.once(name, *DAMAGESEG, "autolabel", data, "--classes", classes, *flags, cold=cold)
    return out, measured.seconds


def fast_model(bench: Bench, name: str, labelled: Path, true: Path) -> Row:
    run, _ = bench.fit(f"{labelled.name}-fast", "fast.yaml", labelled)
    test = (
        *DAMAGESEG,
        "test",
        "--ckpt_path",
        run,
        "--data.root",
        true,
        "--data.classes",
        true / "classes.yaml",
    )
    scores = metrics_in(bench.once(f"{run.name}-test", *test)[0])
    return row(name, scores, scores["seconds_per_photo"])


def rows(bench: Bench) -> Iterator[Row]:
    detector = ("--detector", fit_detector(bench)[0])
    classifier = ("--classifier", fit_classifier(bench, "walls")[0])
    data = spalling_data(bench)
    sources = {"true boxes": TRUE_BOXES, "detected boxes": detector, "points": classifier}
    for name, flags in (sources | {"detected boxes and points": detector + classifier}).items():
        out, seconds = autolabel(bench, f"val from {name}", data / "test.txt", *flags, cold=True)
        scores = metrics_in(out)
        if flags == TRUE_BOXES:
            yield row("Filled true boxes", scores["prompts"]["filled boxes"], None)
        yield row(f"SAM from {name}", scores, seconds / len(scores["photos"]))
    for name, flags in {"detected boxes and points": detector + classifier, "true boxes": TRUE_BOXES}.items():
        labelled, _ = autolabel(bench, f"all from {name}", data, *flags)
        yield fast_model(bench, f"`fast.yaml` on SAM's masks from {name}", labelled, data)
    yield fast_model(bench, "`fast.yaml` on true masks", data, data)
