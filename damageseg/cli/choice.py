"""Which run `predict` means when none is named: the newest that suits the input."""

from itertools import pairwise
from pathlib import Path

from damageseg.cli.console import unsaid
from damageseg.errors import UserError
from damageseg.runs.folder import RUNS, WITHOUT_MASKS, Run

TASK_FOR = {False: "segmentation", True: "footprints"}  # by whether the input is georeferenced


def run_to_predict_with(flags: list[str]) -> Run:
    trained = {run.record["task"] for run in Run.finished()}
    tasks = trained & set(TASK_FOR.values()) or trained & WITHOUT_MASKS
    if not tasks and "grades" in trained:
        raise UserError(
            f"The runs under {RUNS}/ grade buildings, and make no masks. Use `damageseg grade`, "
            "or train a run for `predict` with `damageseg fit`."
        )
    if tasks >= set(TASK_FOR.values()) and (paths := _paths(flags)):
        tasks = {_task_for(paths)}
    return Run.newest(tasks)


def _paths(flags: list[str]) -> list[Path]:
    """The parser is not built until the run is known. Every option of it takes one value."""
    return [
        Path(flag)
        for before, flag in pairwise(["--", *flags])
        if not flag.startswith("-") and (before == "--" or "=" in before or not before.startswith("-"))
    ]


def _task_for(paths: list[Path]) -> str:
    from damageseg.formats.geotags import is_georeferenced
    from damageseg.inference.inputs import find_inputs

    with unsaid():  # the search that predicts them will say what it leaves out
        examples = {is_georeferenced(file.path): file.name for file in find_inputs(paths)}
    if len(examples) > 1:
        raise UserError(
            f"The input has georeferenced imagery, such as {examples[True]}, and plain photos, such as "
            f"{examples[False]}, and {RUNS}/ has a run for each kind. Predict them apart, or name one "
            "with --ckpt_path: a footprint run takes both, and a street-photo run skips the imagery."
        )
    return TASK_FOR[next(iter(examples))]
