"""What the DataModules of all classifiers share. A subclass only has to find its groups of items."""

import logging
from collections import Counter
from typing import Any, ClassVar, Literal

import numpy as np

from damageseg.classes import Scheme
from damageseg.data.base import SPLITS, TaskData, check_range, global_seed
from damageseg.data.drawing import assign_splits, balancing_weights, undersample
from damageseg.data.items import Cached, Group, ScoredGroups, TrainingItems, cache_features, cache_pixels
from damageseg.data.segmentation import FORWARD_SHARE
from damageseg.errors import UserError, bullets
from damageseg.files import digest
from damageseg.models.classifier import ClassificationModel
from damageseg.models.embedder import Embedder, load_embedder
from damageseg.models.features import Extractor, Features
from damageseg.progress import progress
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

    def find(self, stage: str) -> dict[Group, str | None]:
        """Every labelled group, with `val` or `test` where the dataset says so."""
        raise NotImplementedError

    def read(self, stage: str) -> None:
        if hasattr(self, "splits"):
            return
        declared = self.find(stage)
        if self.trained and self.scheme.names != self.trained.scheme.names:
            raise UserError(
                f"--data.classes has the classes {', '.join(self.scheme.names)}, but the run has "
                f"{', '.join(self.trained.scheme.names)}. Leave it out to use the run's."
            )
        earlier = self.earlier_split
        self.splits = assign_splits(declared, earlier, self.val_share, global_seed(), testing=stage == "test")
        if seen := [group for group in self.splits["test"] if earlier.get(group.place) == "train"]:
            raise UserError(
                f"The run trained on {len(seen)} of the test {self.unit}, such as {seen[0].name}, which "
                "would flatter it. Test on others, or fit a run that holds them out from its start."
            )
        if stage == "test" and (met := len(self.splits["train"] + self.splits["val"])):
            log.info("Left out: %d %s that are for training or validation.", met, self.unit)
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
        if self.embedder and (step := 2 * self.embedder.patch) and self.shape[1] % step:
            raise UserError(
                f"{self.embedder.name} needs a multiple of {step} px. "
                f"Try --data.side {-(-self.shape[1] // step) * step}."
            )

    def next_command(self, run: Run) -> str:
        raise NotImplementedError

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
        """Each rank starts at another place, so that together they do every group once."""
        groups, (rank, ranks) = self.splits[split], self.ranks
        enough = -(-ENOUGH_VECTORS // sum(len(group.labels) for group in groups))
        views = range(min(self.views, enough)) if split == "train" else [None]
        extract = self.embedder and Extractor(Features(self.embedder), self.runtime, self.device_batch)
        start, done, problems = len(groups) * rank // ranks, {}, []
        for group in progress(groups[start:] + groups[:start], f"Reading {split} {self.unit}"):
            try:
                done[group] = cache_features(group, views, extract) if extract else cache_pixels(group)
            except UserError as error:
                problems.append(error)
        if problems:
            raise UserError(
                f"Some files of the dataset cannot be used. Mend or remove them:{bullets(problems)}"
            )
        return [done[group] for group in groups]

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
        return 0.0 if self.embedder else FORWARD_SHARE * scored / self.batching.draws

    def split_record(self) -> list[dict[str, str]]:
        """Also what only earlier rounds met, since the weights still know it."""
        rows = {place: ("", "", split) for place, split in self.earlier_split.items()}
        for split, groups in self.splits.items():
            rows |= {
                each.place: (each.name, digest(each.digest, each.label_digest), split) for each in groups
            }
        return [
            {"name": name, "digest": place, "labels": labels, "split": split}
            for place, (name, labels, split) in rows.items()
        ]

    def describe(self) -> str:
        lines = []
        labels = {
            "train": self.training.labels,
            "val": np.concatenate([g.labels for g in self.splits["val"]]),
        }
        for split, each in labels.items():
            counts = Counter(each.tolist())
            classes = ", ".join(f"{counts[index]} {name}" for index, name in enumerate(self.scheme.names))
            lines.append(
                f"{split}: {len(each)} {self.item}s in {len(self.splits[split])} {self.unit} ({classes})."
            )
        return "\n".join(lines)
