"""Measure damageseg beside its baselines, and write the tables of docs/benchmarks.md."""

import argparse
import os
from importlib import import_module
from pathlib import Path

from benchmarks.harness import Bench

# A child inherits this process's peak memory, so the one section that loads models here comes last.
SECTIONS = ("training", "labelling", "scaling", "architectures", "predicting")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "sections", nargs="*", default=SECTIONS, help=f"by default all: {', '.join(SECTIONS)}"
    )
    parser.add_argument(
        "--data", type=Path, default=os.environ.get("DAMAGESEG_DATA"), help="walls/, facades/, large/"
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
    for section in options.sections:
        rows = []
        for row in import_module(f"benchmarks.{section}").rows(bench):
            print(row, flush=True)
            rows.append(row)
        lines = [rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)]
        table = "".join(f"| {' | '.join(map(str, cells))} |\n" for cells in lines)
        (bench.work / f"{section}.md").write_text(table, encoding="utf-8")
        print(table)


main()
