"""The footprint configs on `aerial`: the whole fast recipe, and the others cut short to suit a CPU."""

import json
from collections.abc import Iterator

from benchmarks.harness import DAMAGESEG, Bench, Row

SHORT = ("--data.batch_size", 4, "--data.window", 128, "--data.stride", 96, "--data.resolution", 0.15)
PRETRAINED = ("--model.encoder", "resnet18.a1_in1k", "--model.lr", 0.001)
FITS = {
    "fast": (),
    **dict.fromkeys(
        ("unet", "pspnet", "fpn", "deeplabv3", "pan", "segformer"),
        (*SHORT, *PRETRAINED, "--trainer.max_steps", 150),
    ),
    **dict.fromkeys(("fcn", "plain_unet"), (*SHORT, "--trainer.max_steps", 45)),
}


def row(bench: Bench, name: str) -> Row:
    config = f"footprints_{name}"
    given = ("--config", f"{config}.yaml", "--data.root", bench.data / "aerial", *FITS[name])
    run, measured = bench.once(config, *DAMAGESEG, "fit", *given, cold=True)
    metrics = json.loads((run / "metrics.json").read_text())
    counts = metrics["buildings"]
    return {
        "Config": f"`{config}`",
        "Building IoU": f"{metrics['building_iou']:.3f}",
        "Buildings, predicted / true": f"{counts['predicted']} / {counts['true']}",
        "Matched": counts["matched"],
        "Seconds": f"{measured.seconds:.0f}",
        "Peak GB": f"{measured.gigabytes:.1f}",
    }


def rows(bench: Bench) -> Iterator[Row]:
    return (row(bench, name) for name in FITS)
