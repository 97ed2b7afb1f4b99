"""Every command on a small input and on one ten times as large, from a shell and inside a warm Python.

TIMINGS=fit,predict measures only those rows. A finished row is kept, until its file is deleted.
"""

import contextlib
import io
import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

from benchmarks.harness import DAMAGESEG, Bench, Row
from benchmarks.timing_inputs import BRIEF, FAST, STREETS, Inputs
from damageseg.cli.main import main


@dataclass(frozen=True)
class Case:
    unit: str
    small: int
    command: Callable[[int], Sequence[object]]
    cold: bool = True  # or it finds the cache that `fit` left


def cases(inputs: Inputs, out: Path) -> dict[str, Case]:
    streets, run, to = inputs.streets, inputs.street_run, ("--out", out)

    def scoring(command: str, split: str) -> Case:
        given = (command, *to, "--superpixels", "false", "--data.root")
        return Case("photos", 6, lambda n: (*given, inputs.split(split, n), "--ckpt_path", run()))

    def predicting(model: Callable[[], Path]) -> Case:
        given = ("predict", *to, "--superpixels", "false")
        return Case("photos", 6, lambda n: (*given, streets(n) / "images", "--ckpt_path", model()))

    prompts = ("--classes", "war6", "--boxes", "regions", "--sam_side", 336)
    study = ("--configs", "fast.yaml", "--classes", "war6", f"--flags={' '.join(map(str, BRIEF))}", *to)
    return {
        "sample": Case("photos", 6, lambda n: ("sample", out, "--photos", n, *STREETS)),
        "inspect": Case("photos", 6, lambda n: ("inspect", streets(n), "--classes", "war6", *to)),
        "pick": Case(
            "photos",
            6,
            lambda n: ("pick", streets(n), "--n", n // 6, "--ckpt_path", run(), "--out", out / "batch.zip"),
        ),
        "fit": Case("photos", 6, lambda n: ("fit", *FAST, "--data.root", streets(n), *to)),
        "validate": scoring("validate", "val"),
        "test": scoring("test", "test"),
        "predict": predicting(run),
        "predict-bundle": predicting(inputs.bundle),
        "export": Case(
            "× the weights",
            1,
            lambda n: (
                "export",
                "--ckpt_path",
                inputs.voter(0) if n == 1 else run(),
                "--out",
                out / "bundle",
            ),
        ),
        "tiles": Case("buildings", 900, lambda n: ("tiles", *inputs.town(n)[:3], *to)),
        "clean": Case(
            "tiles", 8, lambda n: ("clean", inputs.chips(n), "--runs", inputs.voter(0), inputs.voter(1), *to)
        ),
        "grade": Case(
            "buildings", 30, lambda n: ("grade", *inputs.town(n), "--ckpt_path", inputs.grader(), *to)
        ),
        "autolabel": Case("photos", 2, lambda n: ("autolabel", streets(n), *prompts, *to)),
        "study": Case("photos", 6, lambda n: ("study", streets(n), *study)),
        "compare": Case("results", 3, lambda n: ("compare", inputs.results(n), *to)),
        "configs": Case("parents", 5, lambda n: ("configs", inputs.family(n))),
        "cache": Case("photos", 6, lambda n: ("cache",), cold=False),
    }


def in_python(cache: Path, args: Sequence[object]) -> float:
    os.environ.update(DAMAGESEG_CACHE=str(cache), WANDB_MODE="offline")
    output, start = io.StringIO(), time.perf_counter()
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
        status = main([str(arg) for arg in args])
    if status:
        raise RuntimeError(f"{args} failed:\n{output.getvalue()}")
    return time.perf_counter() - start


def rows(bench: Bench) -> Iterator[Row]:
    (folder := bench.work / "timings").mkdir(exist_ok=True)
    # Python's share runs apart, since a command inherits its parent's peak memory.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:

        def warm(cache: Path, args: Sequence[object]) -> float:
            return pool.submit(in_python, cache, args).result()

        inputs = Inputs(bench.data, folder, lambda *args: warm(bench.work / "cache", args))
        known = cases(inputs, bench.work / "out")
        for name in os.environ.get("TIMINGS", ",".join(known)).split(","):
            if not (record := folder / f"{name}.json").exists():
                record.write_text(json.dumps(measure(bench, name, known[name], warm)))
            yield json.loads(record.read_text())


def measure(bench: Bench, name: str, case: Case, warm: Callable[..., float]) -> Row:
    def prepared(size: int) -> tuple[Path, Sequence[object]]:
        args, cache = case.command(size), f"timings/cache-{name if case.cold else 'fit'}-{size}"
        bench.fresh("out").mkdir()
        if not case.cold and not (bench.work / cache).exists():
            raise RuntimeError(f"Measure fit before {name}, as in TIMINGS=fit,{name}.")
        return bench.fresh(cache) if case.cold else bench.work / cache, args

    small, large = case.small, 10 * case.small
    warm(*prepared(small))  # which pays for the imports
    python = [warm(*prepared(size)) for size in (small, large)]
    shell = [
        bench.python(*DAMAGESEG, *args, cache=str(cache)) for cache, args in map(prepared, (small, large))
    ]
    return {
        "Command": f"`{name}`",
        "Input": f"{small:,} and {large:,} {case.unit}",
        "CLI, small": f"{shell[0].seconds:.1f}",
        "CLI, large": f"{shell[1].seconds:.1f}",
        "Python, small": f"{python[0]:.2f}",
        "Python, large": f"{python[1]:.2f}",
        "Peak GB": " and ".join(f"{each.gigabytes:.2f}" for each in shell),
    }
