"""Measure damageseg beside its baselines, and write the tables of docs/benchmarks.md."""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.harness import Bench

SECTIONS = (
    *("training", "labelling", "scaling", "architectures", "predicting"),
    *("footprints", "cleaning", "mapping", "grades", "held_out_disasters", "grading"),
    *("scenes", "points", "boxes", "weak_labels", "timings"),
)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "sections", nargs="*", default=SECTIONS, help=f"by default all: {', '.join(SECTIONS)}"
    )
    parser.add_argument(
        "--data", type=Path, default=os.environ.get("DAMAGESEG_DATA"), help="the folder of datasets"
    )
    parser.add_argument(
        "--yardstick", type=Path, help="the published procedure; by default DATA/../yardstick/"
    )
    parser.add_argument(
        "--work", type=Path, default=Path("build/benchmarks"), help="fits found here are reused"
    )
    options = parser.parse_args()
    if options.data is None:
        parser.error("give --data, or set DAMAGESEG_DATA")
    data = options.data.resolve()
    bench = Bench(
        data, options.work.resolve(), options.yardstick or data.parent / "yardstick" / "paper_method.py"
    )
    bench.work.mkdir(parents=True, exist_ok=True)
    # A command inherits its parent's peak memory, so each section gets a new one.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for section in options.sections:
            print(pool.submit(bench.table, section).result())


main()
