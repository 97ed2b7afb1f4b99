"""`validate` and `test`, and showing scores wherever they come from."""

import logging
from pathlib import Path

from lightning import Trainer

from damageseg.data.base import TaskData
from damageseg.files import check_unused, write_json
from damageseg.reports.plots import plot_confusion
from damageseg.reports.score_text import score_text
from damageseg.runs.folder import Run
from damageseg.tasks.base import TaskModule

log = logging.getLogger(__name__)


def evaluate(
    trainer: Trainer, module: TaskModule, data: TaskData, run: Run, stage: str, out: Path | None
) -> None:
    if out and trainer.is_global_zero:
        check_unused(out)
    data.earlier_split = run.read_split()
    data.setup(stage)
    getattr(trainer, stage)(module, datamodule=data, verbose=False)
    if trainer.is_global_zero:
        write_scores(module, out)


def write_scores(module: TaskModule, folder: Path | None) -> list[Path]:
    """Say the scores and, given a folder, write them. Returns the pictures that show photos."""
    metrics = module.metrics
    log.info(score_text(metrics))
    if folder is None:
        return []
    write_json(folder / "metrics.json", metrics)
    plot_confusion(metrics["confusion"], list(metrics["classes"]), folder / "plots" / "confusion.png")
    pictures = module.write_pictures(folder / "plots")
    log.info("Scores and plots are in %s.", folder)
    return pictures
