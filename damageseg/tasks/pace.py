"""How fast training goes, and how long it will take."""

import logging
import math
import time
from typing import Any

from lightning import Callback, LightningModule, Trainer

from damageseg.errors import counted

log = logging.getLogger(__name__)

WARM_UP_BATCHES = 2
MEASURED_BATCHES, MEASURED_SECONDS = 20, 5.0  # whichever comes first
WRITES_PER_EPOCH = 4  # the best weights, and the last with AdamW's two moments
WORTH_CORRECTING = 0.25, 60.0  # off by both this share and these seconds


def duration(seconds: float) -> str:
    if seconds < 90:
        return counted(math.ceil(seconds), "second")
    return f"{seconds / 60:.0f} minutes" if seconds < 90 * 60 else f"{seconds / 3600:.1f} hours"


class Pace(Callback):
    def __init__(self) -> None:
        self.batches, self.items, self.writing = 0, 0, 0.0
        self.promised: float | None = None  # the time by which training was said to end
        self.corrected = False

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """A fit that ended at max_steps resumes within its epoch, so that no epoch starts."""
        self.epoch_start, self.first_step = time.perf_counter(), trainer.global_step

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        elapsed, steps = time.perf_counter() - self.epoch_start, trainer.global_step - self.first_step
        if not steps:
            self.writing = elapsed  # of the untrained weights
        elif self.promised and not self.corrected and trainer.current_epoch > self.promised_in + 1:
            self._correct(_steps_left(trainer) * elapsed / steps)
        self.epoch_start, self.first_step, self.items = time.perf_counter(), trainer.global_step, 0

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        self.now = time.perf_counter()
        self.items += len(batch[0]) * trainer.world_size
        self.batches += 1
        measured = self.batches - WARM_UP_BATCHES
        if measured == 0:
            self.warm = self.now
        elif self.promised is None and measured > 0:
            last = trainer.is_last_batch
            if last or measured >= MEASURED_BATCHES or self.now - self.warm > MEASURED_SECONDS:
                self._tell(trainer, (self.now - self.warm) / measured)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        pl_module.log("samples_per_second", self.items / (self.now - self.epoch_start))

    def _tell(self, trainer: Trainer, batch_seconds: float) -> None:
        data = trainer.datamodule  # type: ignore[attr-defined]
        scoring = data.scoring_cost() / (trainer.check_val_every_n_epoch or 1)
        writing = WRITES_PER_EPOCH * self.writing / trainer.num_training_batches
        batches = _steps_left(trainer) * trainer.accumulate_grad_batches
        seconds = batches * (batch_seconds * (1 + scoring) + writing)
        self.promised, self.promised_in = self.now + seconds, trainer.current_epoch
        if 0 < seconds < math.inf:
            log.info("Training will take about %s.", duration(seconds))

    def _correct(self, seconds: float) -> None:
        """Once, from a whole epoch with its scoring and checkpoints. Not the first, which also warms up."""
        assert self.promised
        self.corrected, (share, least) = True, WORTH_CORRECTING
        if abs(time.perf_counter() + seconds - self.promised) > max(share * seconds, least):
            log.info("At this pace, the rest will take about %s.", duration(seconds))


def _steps_left(trainer: Trainer) -> float:
    return trainer.estimated_stepping_batches - trainer.global_step
