"""Keeping a run's best and latest checkpoints, whatever happens to the process or the folder."""

import logging
from pathlib import Path
from typing import Any

import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins.io import TorchCheckpointIO

from damageseg.files import atomic
from damageseg.runs.folder import Run
from damageseg.tasks.base import TaskModule

log = logging.getLogger(__name__)


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning stages a checkpoint in the system's temporary folder, from where a move is not atomic."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with atomic(Path(path)) as scratch, scratch.open("wb") as file:
            try:
                torch.save(checkpoint, file)
            except RuntimeError as error:  # torch reports a full disk as a failed zip writer
                raise OSError(f"{path} could not be written: is the disk full?") from error


class KeepCheckpoints(Checkpoint):
    """ModelCheckpoint forgets its best score when the folder moves, and skips `last` unless it improves."""

    run: Run

    def __init__(self) -> None:
        self.best: float | None = None
        self.score: float | None = None  # of this epoch

    def state_dict(self) -> dict[str, Any]:
        return {"best": self.best}

    @property
    def state_key(self) -> str:
        return "damageseg"  # the default is the class's name, which may change

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best = state_dict["best"]

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self.run = trainer.strategy.broadcast(self.run if trainer.is_global_zero else None)  # type: ignore[assignment]  # rank 0 chose the folder

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.global_step == 0:
            trainer.save_checkpoint(self.run.last, weights_only=False)

    def on_train_batch_end(self, trainer: Trainer, *args: Any) -> None:
        if trainer.global_step == trainer.max_steps:
            trainer.should_stop = True  # or a last epoch that is cut short would never be validated

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.state.fn != "fit" or trainer.sanity_checking:
            return
        assert isinstance(pl_module, TaskModule)
        self.score = score = pl_module.metrics[pl_module.monitor] or 0.0
        if not pl_module.keeps_last and (self.best is None or score > self.best):
            self.best = score
            trainer.save_checkpoint(self.run.best, weights_only=True)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.best is None:  # until a validation has run, the latest weights are the best known
            trainer.save_checkpoint(self.run.best, weights_only=True)
        loss = trainer.callback_metrics["train/loss"]
        done = f"Epoch {trainer.current_epoch + 1}/{trainer.max_epochs}"
        if 0 < trainer.max_steps == trainer.estimated_stepping_batches:
            done = f"Step {trainer.global_step}/{trainer.max_steps}"
        line = f"{done}: loss {loss:.3f}"
        if self.score is not None:
            line += (
                f", val {pl_module.monitor} {self.score:.3f}{' (best)' if self.score == self.best else ''}"
            )
        self.score = None
        trainer.save_checkpoint(self.run.last, weights_only=False)
        log.info(line)
