"""What the DataModules of all classifiers share. A subclass only has to find its groups of items."""

import logging
from collections import Counter
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np

from damageseg.classes import Scheme
from damageseg.data.base import FORWARD_SHARE, SPLITS, TaskData, check_classes, check_range, global_seed
from damageseg.data.drawing import assign_splits, balancing_weights, undersample
from damageseg.data.items import Cached, Group, ScoredGroups, TrainingItems, cache_features, cache_pixels
from damageseg.errors import UserError, counted
from damageseg.files import digest
from damageseg.models.classifier import ClassificationModel
from damageseg.models.embedder import Embedder, load_embedder
from damageseg.models.features import Extractor, frozen_features
from damageseg.models.tuned import check_tunable
from damageseg.runs.folder import Run

log = logging.getLogger(__name__)

Balance = Literal["none", "undersample", "weights"]
ENOUGH_VECTORS = 100_000  # with this many training items, one view of each is cached


class ClassificationData(TaskData):
    task: ClassVar[str]
    item: ClassVar[str]  # what is classified, as in "building"
    unit: ClassVar[str]  # what its groups are, as in "tiles"
    subset: ClassVar[str] = "subset"  # what `Group.subset` names, as in "disaster"

    # `find` sets these three.
    scheme: Scheme
    inputs: dict[str, Any]  # plain values that a run stores, to make its images in the same way again
    shape: tuple[int, int]  # an item's images: how many, and their side

    embedder: Embedder | None = None
    tuned_blocks = 0  # the last of the embedder, which learn; the cache holds the tokens that they take
    training: TrainingItems

    def __init__(
        self,
        root: str | list[str],
        embedder: str | None,
        token_depths: list[float] | None,
        views: int,
        balance: Balance,
        val_share: float,
        batch_size: int,
        device_batch: int,
        workers: int | None,
    ) -> None:
        super().__init__(root, batch_size, device_batch, workers)
        check_range("data.views", views, 1)
        check_range("data.val_share", val_share, 0, 0.5)
        for depth in token_depths or []:
            check_range("data.token_depths", depth, 0, 1)
        self.embedder_name, self.token_depths, self.views = embedder, token_depths or [], views
        self.balance, self.val_share = balance, val_share
        self.entries: dict[str, list[Cached]] = {}
        self.earlier: ClassificationModel | None = None  # a model that is only a starting point
        self.trained: ClassificationModel | None = None  # a model whose classes hold

    @property
    def group(self) -> str:
        return self.unit.removesuffix("s")

    def find(self, stage: str) -> dict[Group, str | None]:
        """Every labelled group, with `val` or `test` where the dataset says so."""
        raise NotImplementedError

    def read(self, stage: str) -> None:
        if hasattr(self, "splits"):
            return
        declared = self.find(stage)
        if self.trained:
            check_classes(self.scheme, self.trained.scheme)
        earlier = self.earlier_split
        self.splits = assign_splits(declared, earlier, self.val_share, global_seed(), testing=stage == "test")
        if seen := [group for group in self.splits["test"] if earlier.get(group.place) == "train"]:
            raise UserError(
                f"The run trained on {len(seen)} of the test {self.unit}, such as {seen[0].name}, which "
                "would flatter it. Test on others, or fit a run that holds them out from its start."
            )
        if stage == "test" and (met := len(self.splits["train"] + self.splits["val"])):
            log.info("Left out, as they are for training or validation: %s.", counted(met, self.group))
        if empty := [split for split in SPLITS[stage] if not self.splits[split]]:
            counts = ", ".join(f"{len(groups)} {split}" for split, groups in self.splits.items())
            raise UserError(
                f"The {empty[0]} split of {', '.join(map(str, self.roots))} is empty "
                f"({self.unit}: {counts}). {self.remedy(empty[0])}"
            )
        if model := self.trained or self.earlier:
            self.embedder = model.embedder
        elif self.embedder_name:
            self.embedder = load_embedder(self.embedder_name, self.token_depths, self.shape[1])
        if self.embedder and self.tuned_blocks:
            check_tunable(self.embedder, self.tuned_blocks)
        if self.embedder and (step := 2 * self.embedder.patch) and self.shape[1] % step:
            raise UserError(
                f"{self.embedder.name} needs a multiple of {step} px. "
                f"Try --data.side {-(-self.shape[1] // step) * step}."
            )

    def with_roles(self, scheme: Scheme) -> Scheme:
        """With the damage classes that its options name."""
        return scheme

    def next_command(self, run: Run) -> str | None:
        """What to do with a finished run, if not `predict`."""
        return None

    def remedy(self, empty: str) -> str:
        return f"Label more {self.unit}."

    def setup(self, stage: str) -> None:
        for split in SPLITS.get(stage, ()):
            if split not in self.entries:
                self.read(stage)
                self.entries[split] = self._cache(split)
                if split == "train":
                    self._prepare_training()
                else:
                    self.scoring[split] = ScoredGroups(self.entries[split])

    def _cache(self, split: str) -> list[Cached]:
        groups = self.splits[split]
        enough = -(-ENOUGH_VECTORS // sum(len(group.labels) for group in groups))
        views = range(min(self.views, enough)) if split == "train" else [None]
        frozen = self.embedder and frozen_features(self.embedder, self.tuned_blocks)
        extract = frozen and Extractor(frozen, self.runtime, self.device_batch)
        make = partial(cache_features, views=views, extract=extract) if extract else cache_pixels
        return self.cache_each(make, groups, f"Reading {split} {self.unit}")

    def _prepare_training(self) -> None:
        self.training = items = TrainingItems(self.entries["train"], frozen=bool(self.embedder))
        if self.balance == "undersample":
            items.keep(undersample(items.labels, global_seed()))
        counts = np.bincount(items.labels, minlength=len(self.scheme))
        absent = ", ".join(name for name, count in zip(self.scheme.names, counts, strict=True) if not count)
        if np.count_nonzero(counts) < 2:
            raise UserError(f"Training needs two classes, but has no {self.item} of {absent}. Label some.")
        if absent:
            log.warning("Training has no %s of %s, so it cannot learn that.", self.item, absent)
        weights = np.array([entry.weight for entry in self.scheme.classes])[items.labels]
        if self.balance == "weights":
            weights = weights * balancing_weights(items.labels, items.subsets())
        items.weights = (weights / weights.mean()).astype(np.float32)

    def scoring_cost(self) -> float:
        scored = sum(len(group.labels) for group in self.splits["val"])
        is_cached = self.embedder and not self.tuned_blocks
        return 0.0 if is_cached else FORWARD_SHARE * scored / self.batching.draws

    def split_record(self) -> list[dict[str, str]]:
        return self.with_earlier_rounds(
            [
                {
                    "name": g.name,
                    "digest": g.place,
                    "labels": digest(g.digest, g.label_digest),
                    "split": split,
                }
                for split, groups in self.splits.items()
                for g in groups
            ]
        )

    def describe(self) -> str:
        lines = []
        labels = {
            "train": self.training.labels,
            "val": np.concatenate([g.labels for g in self.splits["val"]]),
        }
        for split, each in labels.items():
            counts = Counter(each.tolist())
            classes = ", ".join(f"{counts[index]} {name}" for index, name in enumerate(self.scheme.names))
            groups = "" if self.item == self.group else f" in {counted(len(self.splits[split]), self.group)}"
            lines.append(f"{split}: {counted(len(each), self.item)}{groups} ({classes}).")
        return "\n".join(lines)
