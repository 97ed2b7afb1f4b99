"""How fast training goes, and how long it will take."""

import logging
import math
import time
from typing import Any

from lightning import Callback, LightningModule, Trainer

log = logging.getLogger(__name__)

WARM_UP_BATCHES = 2
MEASURED_BATCHES, MEASURED_SECONDS = 20, 5.0  # whichever comes first


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{math.ceil(seconds)} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 90 * 60 else f"{seconds / 3600:.1f} hours"


class Pace(Callback):
    def __init__(self) -> None:
        self.batches, self.told = 0, False

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.epoch_start, self.items = time.perf_counter(), 0

    on_train_start = on_train_epoch_start  # a fit that ended at max_steps resumes within its epoch

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        self.now = time.perf_counter()
        self.items += len(batch[0]) * trainer.world_size
        self.batches += 1
        measured = self.batches - WARM_UP_BATCHES
        if measured == 0:
            self.warm = self.now
        elif not self.told and measured > 0:
            last = trainer.is_last_batch
            if last or measured >= MEASURED_BATCHES or self.now - self.warm > MEASURED_SECONDS:
                self._tell(trainer, (self.now - self.warm) / measured)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        pl_module.log("samples_per_second", self.items / (self.now - self.epoch_start))

    def _tell(self, trainer: Trainer, batch_seconds: float) -> None:
        self.told = True
        steps = trainer.estimated_stepping_batches - trainer.global_step
        if math.isfinite(steps):
            data = trainer.datamodule  # type: ignore[attr-defined]
            scoring = data.scoring_cost() / (trainer.check_val_every_n_epoch or 1)
            seconds = steps * trainer.accumulate_grad_batches * batch_seconds * (1 + scoring)
            log.info("Training will take about %s.", duration(seconds))
