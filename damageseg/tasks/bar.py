"""One bar for all of training, and one for each scoring. Lightning's own restart, and count epochs from 0."""

from typing import Any

from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import ProgressBar

from damageseg.progress import bars


class Bar(ProgressBar):
    def __init__(self) -> None:
        super().__init__()
        self.bars = bars()

    def disable(self) -> None:
        self.bars.disable = True

    def enable(self) -> None:
        self.bars = bars()

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        steps = trainer.estimated_stepping_batches
        self.training = self.bars.add_task("Training", total=steps if steps > 0 else None)
        self.bars.start()

    def on_train_batch_end(self, trainer: Trainer, *args: Any) -> None:
        self.bars.update(self.training, completed=trainer.global_step)

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        total = sum(trainer.num_test_batches if trainer.testing else trainer.num_val_batches)
        self.scoring = self.bars.add_task("Scoring", total=total)
        self.bars.start()

    def on_validation_batch_end(self, *args: Any, **kwargs: Any) -> None:
        self.bars.advance(self.scoring)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.bars.remove_task(self.scoring)

    def teardown(self, *args: Any, **kwargs: Any) -> None:
        if self.bars.live.is_started:
            self.bars.stop()
        for task in self.bars.task_ids:
            self.bars.remove_task(task)

    on_test_start, on_test_batch_end, on_test_end = (
        on_validation_start,
        on_validation_batch_end,
        on_validation_end,
    )
    on_exception = teardown
