"""What the DataModules of all tasks share: loaders that are right on any number of devices."""

import os
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from lightning import LightningDataModule
from torch.utils.data import DataLoader, Dataset

from damageseg.classes import Scheme
from damageseg.data.batching import Batching
from damageseg.data.cache import unusable
from damageseg.data.samplers import ScoringSampler, TrainSampler
from damageseg.errors import UserError
from damageseg.formats.attribute_table import Strata
from damageseg.formats.labelled import SEED
from damageseg.inference.threads import cores
from damageseg.models.runtime import Runtime
from damageseg.progress import progress

Item = TypeVar("Item")
Made = TypeVar("Made")

MAX_WORKERS = 12 if sys.platform == "linux" else 4  # elsewhere they are spawned, and each loads torch anew
FORWARD_SHARE = 0.2  # of a training step's time
SPLITS = {"fit": ("train", "val"), "validate": ("val",), "test": ("test",)}  # that each stage needs


def global_seed() -> int:
    """The one that `seed_everything` set."""
    return int(os.environ.get("PL_GLOBAL_SEED", SEED))


def check_range(option: str, value: float, lowest: float, highest: float = float("inf")) -> None:
    if not lowest <= value <= highest:
        wanted = f"at least {lowest}" if highest == float("inf") else f"from {lowest} to {highest}"
        raise UserError(f"--{option} is {value}, but must be {wanted}.")


def check_classes(given: Scheme, trained: Scheme) -> None:
    if given.names != trained.names:
        raise UserError(
            f"--data.classes has the classes {', '.join(given.names)}, but the run has "
            f"{', '.join(trained.names)}. Leave it out to use the run's."
        )


class TaskData(LightningDataModule):
    """Subclasses fill `training` and `scoring` in `setup`."""

    training: Dataset  # indexed by a samplers.Draw
    draw_weights: np.ndarray | None = None

    def __init__(
        self, root: str | list[str], batch_size: int, device_batch: int, workers: int | None
    ) -> None:
        super().__init__()
        check_range("data.batch_size", batch_size, 1)
        check_range("data.device_batch", device_batch, 1)
        check_range("data.workers", workers or 0, 0)
        self.roots = [Path(each).expanduser() for each in (root if isinstance(root, list) else [root])]
        self.batch_size, self.device_batch, self.workers = batch_size, device_batch, workers
        self.scoring: dict[str, Any] = {}  # by split: items by index, with a length
        self.first_epoch = 0  # later, when a run is resumed
        self.earlier_split: dict[str, str] = {}  # of the run that is continued or scored

    def read(self, stage: str) -> None:
        """The quick part of `setup`: enough to build the network, and so to find its mistakes early."""
        raise NotImplementedError

    def split_record(self) -> list[dict[str, str]]:
        """The `name`, `digest`, `labels` (their digest) and `split` of everything labelled."""
        raise NotImplementedError

    def describe(self) -> str:
        """What `fit` says about the data before it starts."""
        raise NotImplementedError

    def strata(self, stage: str, table: Path | None, columns: Sequence[str]) -> Strata:
        """The photos that the stage scores, sorted by columns of a CSV file."""
        if table or columns:
            raise UserError("--attributes and --by are for runs that draw masks. Leave them out.")
        return {}

    def scoring_cost(self) -> float:
        """Roughly, one validation's time over one epoch's."""
        return 0.0

    def with_earlier_rounds(self, record: list[dict[str, str]]) -> list[dict[str, str]]:
        """A `split_record`, and what only earlier rounds met, since the weights still know it."""
        present = {row.get(key) for row in record for key in ("digest", "original")}
        return record + [
            {"name": "", "digest": digest, "labels": "", "split": split}
            for digest, split in self.earlier_split.items()
            if digest not in present
        ]

    def cache_each(self, make: Callable[[Item], Made], items: Sequence[Item], description: str) -> list[Made]:
        """Stops with all bad files listed. Ranks start at different items, so each is made only once."""
        (rank, ranks), made, problems = self.ranks, {}, []
        for at in progress(np.roll(range(len(items)), -(len(items) * rank // ranks)), description):
            try:
                made[at] = make(items[at])
            except UserError as error:
                problems.append(error)
        if problems:
            raise unusable(problems)
        return [made[at] for at in range(len(items))]

    @property
    def runtime(self) -> Runtime:
        return (
            Runtime(self.trainer.strategy.root_device, self.trainer.precision)
            if self.trainer
            else Runtime.best()
        )

    @property
    def ranks(self) -> tuple[int, int]:
        """This process's rank, and how many there are."""
        return (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)

    @property
    def batching(self) -> Batching:
        sizes, trainer = (self.batch_size, self.device_batch, self.ranks[1]), self.trainer
        if trainer and trainer.max_steps > 0 and trainer.max_epochs in (None, -1):
            return Batching.for_steps(trainer.max_steps, *sizes)
        return Batching.plan(len(self.training), *sizes)  # type: ignore[arg-type]

    def train_dataloader(self) -> DataLoader:
        batching, items = self.batching, len(self.training)  # type: ignore[arg-type]
        sampler = TrainSampler(items, batching.draws, *self.ranks, global_seed(), self.draw_weights)
        sampler.set_epoch(self.first_epoch)  # workers start drawing before Lightning sets it
        if self.trainer and self.trainer.accumulate_grad_batches == 1:
            self.trainer.accumulate_grad_batches = batching.accumulate
        workers = self._spare_cores() if self.workers is None else self.workers
        return DataLoader(
            self.training,
            batching.per_device,
            sampler=sampler,
            num_workers=workers,
            persistent_workers=workers > 0,
            pin_memory=self.runtime.device.type == "cuda",
            worker_init_fn=_ignore_ctrl_c,
            generator=torch.Generator(),  # or starting the loader would shift the draws of dropout
        )

    def val_dataloader(self) -> DataLoader:
        return self._scoring_loader(self.scoring["val"])

    def test_dataloader(self) -> DataLoader:
        return self._scoring_loader(self.scoring["test"])

    def _scoring_loader(self, items: Any) -> DataLoader:
        """It gives None where a rank has no item left, but must take as many steps as the others."""
        sampler = ScoringSampler(len(items), *self.ranks)
        return DataLoader(
            range(sampler.total_size),  # type: ignore[arg-type]
            batch_size=None,
            sampler=sampler,
            collate_fn=lambda index: items[index] if index < len(items) else None,  # type: ignore[operator]
        )

    def _spare_cores(self) -> int:
        """A CPU that trains has none to spare."""
        if self.runtime.device.type == "cpu":
            return 0
        return min(MAX_WORKERS, max(cores() // (self.trainer.num_devices if self.trainer else 1) - 1, 1))


def _ignore_ctrl_c(worker: int) -> None:
    """A terminal sends it to every process, and the main one stops its workers."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
