"""`validate` and `test`, and showing scores wherever they come from."""

import logging
from collections.abc import Sequence
from pathlib import Path

from lightning import Trainer

from damageseg.data.base import TaskData
from damageseg.files import check_unused, write_json
from damageseg.inference.scores import scores_by
from damageseg.reports.plots import plot_confusion
from damageseg.reports.score_text import score_text
from damageseg.reports.strata import strata_text, write_strata
from damageseg.runs.folder import Run
from damageseg.tasks.base import TaskModule

log = logging.getLogger(__name__)


def evaluate(
    trainer: Trainer,
    module: TaskModule,
    data: TaskData,
    run: Run,
    stage: str,
    out: Path | None,
    attributes: Path | None = None,
    by: Sequence[str] = (),
) -> None:
    if out and trainer.is_global_zero:
        check_unused(out)
    data.earlier_split = run.read_split()
    strata = data.strata(stage, attributes, by)
    data.setup(stage)
    module.scores_folder = out
    getattr(trainer, stage)(module, datamodule=data, verbose=False)
    if strata:
        module.metrics["by"] = scores_by(strata, module.metrics["photos"], list(module.metrics["classes"]))
    if trainer.is_global_zero:
        write_scores(module, out)


def write_scores(module: TaskModule, folder: Path | None) -> list[Path]:
    """Say the scores and, given a folder, write them. Returns the pictures that show photos."""
    metrics = module.metrics
    log.info(score_text(metrics))
    if "by" in metrics:
        log.info(strata_text(metrics["by"]))
    if folder is None:
        return []
    write_json(folder / "metrics.json", metrics)
    if "by" in metrics:
        write_strata(folder / "scores_by.csv", metrics["by"])
    plot_confusion(metrics["confusion"], list(metrics["classes"]), folder / "plots" / "confusion.png")
    pictures = module.write_pictures(folder / "plots")
    log.info("Scores and plots are in %s.", folder)
    return pictures
