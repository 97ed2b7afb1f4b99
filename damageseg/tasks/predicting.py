"""`predict` through a Trainer: each rank takes its share of the inputs, and rank 0 builds the report."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from lightning import Callback, LightningModule, Trainer

from damageseg.files import file_digest
from damageseg.inference.segmenter import Prepared
from damageseg.inference.verdict import READING
from damageseg.reports.ranking import RankingFolder
from damageseg.reports.survey import Survey, SurveyOptions
from damageseg.runs.folder import Run
from damageseg.tasks.base import TaskModule
from damageseg.tasks.classification import Classification
from damageseg.tasks.segmentation import Segmentation


class SurveyLoop(Callback):
    """Both ends of the loop: the loader that `predict_step` is fed from, and the writer of its results."""

    def __init__(self, survey: Survey, trainer: Trainer) -> None:
        self.survey, self.trainer = survey, trainer

    def __iter__(self) -> Iterator[Prepared]:
        return self.survey.read(self.trainer.global_rank, self.trainer.world_size)

    def on_predict_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *args: Any, **kwargs: Any
    ) -> None:
        self.survey.write(outputs)

    def on_predict_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if isinstance(pl_module, Segmentation):
            self.survey.map(pl_module.segmenter, trainer.global_rank, trainer.world_size)
        self.survey.wait()
        trainer.strategy.barrier()


def predict(
    trainer: Trainer, module: TaskModule, run: Run, paths: Sequence[Path], options: SurveyOptions
) -> int:
    scheme, weights = module.model.scheme, file_digest(run.weights)
    if isinstance(module, Classification):
        survey = Survey(paths, options, scheme, READING, weights, RankingFolder)
    else:
        survey = Survey(paths, options, scheme, module.model.settings, weights)
    loop = SurveyLoop(survey, trainer)
    trainer.callbacks.append(loop)  # type: ignore[attr-defined]
    trainer.predict(module, dataloaders=loop, return_predictions=False)
    return survey.finish() if trainer.is_global_zero else 0
