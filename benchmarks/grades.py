"""Damage grades on xBD: each recipe's scores, time to train, and buildings a second."""

import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.harness import DAMAGESEG, Bench, Measured, Row

# The paper's recipes are cut to what a CPU can do in minutes.
RECIPES = {
    "fast": ("grades_fast.yaml",),
    "fast-after": ("grades_fast.yaml", "--data.use_before", "false"),
    "dinov2-frozen": ("grades_dinov2_frozen.yaml", "--data.views", 1),
    "dinov2": ("grades_dinov2.yaml", "--trainer.max_steps", 10, "--trainer.limit_val_batches", 0),
}
TIMED_SECONDS = 5


def fit_and_test(bench: Bench, name: str, *recipe: object, cold: bool = False) -> tuple[Path, Measured, Any]:
    data = ("--data.root", bench.data / "xbd")
    run, measured = bench.once(f"grades-{name}", *DAMAGESEG, "fit", *data, "--config", *recipe, cold=cold)
    scores, _ = bench.once(f"grades-{name}-test", *DAMAGESEG, "test", "--ckpt_path", run)
    return run, measured, json.loads((scores / "metrics.json").read_text())


def rows(bench: Bench) -> Iterator[Row]:
    for name, recipe in RECIPES.items():
        run, measured, metrics = fit_and_test(bench, name, *recipe, cold=True)
        speed = bench.python("-m", "benchmarks.grades", run, bench.data / "xbd" / "test").output.split()[-1]
        yield {
            "Recipe": f"`{' '.join(map(str, recipe))}`",
            **{score: f"{metrics[score]:.3f}" for score in ("macro_f1", "weighted_f1", "accuracy")},
            "Seconds to fit": f"{measured.seconds:.0f}",
            "Buildings a second": speed,
        }


def buildings_a_second(run: Path, root: Path) -> float:
    """Cropping and grading the buildings of the fullest tile, once it is decoded and the run is warm."""
    from damageseg.formats.geo.buildings import Building, Scene, array_reader
    from damageseg.formats.geo.xbd import find_tiles
    from damageseg.formats.photos import read_photo
    from damageseg.models.grader import Grader
    from damageseg.runs.folder import Run

    grader, tile = Grader.load(Run.open(run)), max(find_tiles(root), key=lambda tile: len(tile.buildings))
    scene = Scene(
        *(array_reader(read_photo(path).pixels) for path in (tile.after, tile.before)), tile.resolution
    )
    buildings = [Building.from_shape(each.polygon) for each in tile.buildings][: grader.extract.batch]
    grader(scene, buildings)
    start, done = time.perf_counter(), 0
    while (seconds := time.perf_counter() - start) < TIMED_SECONDS:
        done += len(grader(scene, buildings))
    return done / seconds


if __name__ == "__main__":
    print(f"{buildings_a_second(*map(Path, sys.argv[1:])):.1f}")
