"""What the LightningModules of all tasks share: optimising, logging, and what a run asks of them."""

import math
from pathlib import Path
from typing import Any, ClassVar, Literal

import torch
from lightning import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR, ReduceLROnPlateau

from damageseg.data.base import check_range, global_seed
from damageseg.errors import UserError, quoted
from damageseg.formats.scheme_file import write_scheme
from damageseg.models.runtime import Runtime
from damageseg.models.stored import CHECKPOINT_FORMAT, DESCRIPTION
from damageseg.runs.folder import Run

Schedule = Literal["plateau", "cosine", "constant"]
WARM_UP = 0.05  # of all steps, under the cosine schedule


class TaskModule(LightningModule):
    task: str
    model: Any  # what a run stores, with its `scheme` and `embedder`
    monitor: ClassVar[str]  # the key of `metrics` that picks the best checkpoint; higher is better
    defining_options: ClassVar[tuple[str, ...]]  # those that trained weights fix
    keeps_last = False  # as its best weights, whatever validation says

    def __init__(self, lr: float, weight_decay: float, schedule: Schedule) -> None:
        super().__init__()
        check_range("model.lr", lr, 0)
        check_range("model.weight_decay", weight_decay, 0)
        self.lr, self.weight_decay, self.schedule = lr, weight_decay, schedule
        self.metrics: dict[str, Any] = {}  # the latest scores, as metrics.json holds them
        self.scores: dict[str, float] = {}  # those of them that are logged
        self.scores_folder: Path | None = None  # the --out of `validate` or `test`
        self.unused_score: float | None = None
        self.plateau: ReduceLROnPlateau | None = None
        self.plateau_state: dict[str, Any] = {}

    def build(self, data: Any) -> None:
        """Make the network, now that `data` knows the classes."""
        raise NotImplementedError

    def setup(self, stage: str) -> None:
        if not hasattr(self, "network"):
            self.build(self.data)

    def restore(self, run: Run, data: Any, checkpoint: Path | None = None) -> None:
        """Take a run's trained model, to resume, score or predict with."""
        raise NotImplementedError

    def start_from(self, run: Run, data: Any) -> None:
        """Take a run's best weights as the start of a new one."""
        raise NotImplementedError

    def override(self, max_side: int | None, stride: int | None, superpixels: bool | None, data: Any) -> None:
        """Apply the flags of `validate`, `test` and `predict` to a restored model."""

    def next_command(self, run: Run) -> str:
        return f"damageseg predict PHOTOS --ckpt_path {quoted(run.folder)}"

    def describe(self) -> dict[str, Any]:
        """Plain values from which `restore` rebuilds the model."""
        return self.model.describe()

    def recipe(self, data: Any) -> dict[str, Any]:
        """What sets this model apart in W&B and `compare`. It holds no paths."""
        raise NotImplementedError

    def save_fixed(self, run: Run) -> None:
        """Write what a run stores once, and not in each checkpoint."""
        write_scheme(run.classes, self.model.scheme)
        if self.model.embedder:
            self.model.embedder.save(run.embedder)

    def score_best(self) -> dict[str, Any]:
        """Score the weights that a finished fit kept. Returns what the run should remember."""
        self.trainer.validate(self, datamodule=self.data, verbose=False)
        return {}

    def write_pictures(self, folder: Path) -> list[Path]:
        """Draw the latest scoring. Returns the pictures that show photos."""
        return []

    @property
    def data(self) -> Any:
        return self.trainer.datamodule  # type: ignore[attr-defined]

    @property
    def scored_split(self) -> str:
        return "test" if self.trainer.testing else "val"

    @property
    def runtime(self) -> Runtime:
        return Runtime(self.trainer.strategy.root_device, self.trainer.precision)

    def configure_optimizers(self) -> OptimizerLRScheduler:
        parameters = [parameter for parameter in self.parameters() if parameter.requires_grad]
        # In mixed precision, even in bfloat16, Lightning refuses to clip a fused optimiser's gradients.
        fused = not (self.trainer.gradient_clip_val and self.trainer.precision.endswith("mixed"))
        optimizer = torch.optim.AdamW(parameters, self.lr, weight_decay=self.weight_decay, fused=fused)
        if self.schedule == "constant":
            return optimizer
        if self.schedule == "cosine":
            steps = self.trainer.estimated_stepping_batches
            if not math.isfinite(steps):
                raise UserError(
                    "The cosine schedule needs an end: give --trainer.max_epochs or --trainer.max_steps."
                )
            scheduler = LambdaLR(optimizer, lambda step: _warm_cosine(step, steps))
            return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}
        # Lightning would step this after the epoch's checkpoint is written, and lose a step on resuming.
        self.plateau = ReduceLROnPlateau(optimizer, mode="max", factor=0.4, patience=2)
        self.plateau.load_state_dict(self.plateau.state_dict() | self.plateau_state)
        return optimizer

    def on_train_start(self) -> None:
        if self.device.type == "mps":
            contiguous_batch_norms(self)

    def on_train_epoch_start(self) -> None:
        # Dropout then draws the same in an epoch, whether or not the run was resumed before it.
        torch.manual_seed(hash((global_seed(), self.current_epoch, self.global_rank)))

    def log_loss(self, terms: dict[str, Tensor], batch_size: int) -> Tensor:
        """Log `loss` and its terms, and return the loss."""
        loss = terms["loss"]
        if self.trainer.strategy.reduce_boolean_decision(not loss.isfinite(), all=False):
            raise UserError(
                f"The loss stopped being finite in epoch {self.current_epoch + 1}. The best checkpoint "
                "is kept. Start from it with --init_from, and a lower --model.lr or --trainer.precision 32."
            )
        means = {f"train/{name}": term for name, term in terms.items()}
        self.log_dict(means, on_step=False, on_epoch=True, sync_dist=True, batch_size=batch_size)
        self.log("step/loss", loss, prog_bar=True)
        return loss

    def log_scores(
        self, split: str, metrics: dict[str, Any], per_class: tuple[str, ...], **more: float
    ) -> None:
        self.metrics = {"task": self.task, "split": split} | metrics
        self.scores = scores = {
            name: value for name, value in metrics.items() if isinstance(value, float)
        } | more
        for name, values in metrics["classes"].items():
            scores |= {f"{score}/{name}": values[score] for score in per_class if values[score] is not None}
        if self.trainer.state.fn == "fit" and not self.trainer.sanity_checking:
            self.unused_score = metrics[self.monitor]
        self.log_dict({f"{split}/{name}": value for name, value in scores.items()})

    def on_train_epoch_end(self) -> None:
        self.log("lr", self.trainer.optimizers[0].param_groups[0]["lr"])
        if self.plateau and self.unused_score is not None:
            self.plateau.step(self.unused_score)
        self.unused_score = None

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        """Scoring and predicting take numpy arrays, as `damageseg.load` does."""
        return (
            super().transfer_batch_to_device(batch, device, dataloader_idx)
            if self.trainer.training
            else batch
        )

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint[DESCRIPTION] = {"format": CHECKPOINT_FORMAT, "task": self.task} | self.describe()
        checkpoint["plateau"] = self.plateau.state_dict() if self.plateau else {}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.plateau_state = checkpoint["plateau"]


def contiguous_batch_norms(network: nn.Module) -> None:
    """On Apple's GPUs, torch's batch norm has given wrong gradients for channels-last maps."""
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous())


def _warm_cosine(step: int, steps: float) -> float:
    return min((step + 1) / max(WARM_UP * steps, 1), (1 + math.cos(math.pi * min(step / steps, 1))) / 2)
