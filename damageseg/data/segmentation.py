"""The DataModule for photos with masks."""

import logging
import statistics
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from damageseg.classes import Scheme
from damageseg.data.balance import weights_from_counts, window_weights
from damageseg.data.base import SPLITS, TaskData, check_range, global_seed
from damageseg.data.copy_paste import CopyPaste
from damageseg.data.datasets import ScoredPhotos, TrainingWindows
from damageseg.data.entries import Entry, cache_photos, with_embeddings
from damageseg.data.views import StreetViews, TokenWindows, in_whole_patches, over_whole_photos, with_views
from damageseg.errors import UserError
from damageseg.formats.attribute_table import Strata, read_attributes
from damageseg.formats.labelled import Labelled, load_labelled
from damageseg.formats.photos import scaled_size
from damageseg.formats.sample import Sample
from damageseg.inference.settings import Settings
from damageseg.models.embedder import Embedder, load_embedder
from damageseg.models.engine import Embed
from damageseg.models.stored import SegmentationModel

log = logging.getLogger(__name__)

FORWARD_SHARE = 0.2  # of a training step's time
SCALE_QUANTILE = 0.9  # of the training photos' long sides: a few large ones do not set a run's scale


class SegmentationData(TaskData):
    scheme: Scheme
    settings: Settings  # for scoring and predicting
    embedder: Embedder | None
    loss_weights: list[float]
    training: TrainingWindows

    def __init__(
        self,
        root: str | list[str] = "data",
        classes: str = "auto",
        damage: list[str] | None = None,
        empty: Literal["keep", "skip"] | None = None,
        group_by: str | None = None,
        split_seed: int | None = None,
        embedder: str | None = None,
        token_depths: list[float] | None = None,
        views: int | None = None,
        max_side: int = 2048,
        min_side: int = 0,
        window: int = 224,
        stride: int = 180,
        batch_size: int = 96,
        device_batch: int = 16,
        workers: int | None = None,
        class_weights: Literal["scheme", "data"] = "scheme",
        rare_windows: float = 0.0,
        copy_paste: float = 0.0,
    ) -> None:
        """Labelled photos.

        Args:
            root: A dataset's folder or zip. `--data.root+ MORE` adds one.
            classes: war3, war6, eidseg, auto (the dataset's own labels) or a classes.yaml file.
            damage: With auto classes, the labels that mean damage.
            empty: Whether photos with no labels are empty (keep) or not labelled yet (skip).
            group_by: `folder` or a CSV that links photos to buildings; a building stays in one split.
            split_seed: Seed of the 85:15 split, if not seed_everything.
            embedder: The frozen model that embeds each photo: a timm or transformers id, or a folder.
            token_depths: Embed a grid of tokens, from the blocks at these shares of the embedder's depth.
            views: With tokens, the augmented views of each photo to embed; by default fewer for more photos.
            max_side: Larger photos are scaled down to this; 0 keeps native resolution.
            min_side: Photos with a side shorter than this, or than a window, are enlarged.
            window: Side of the windows that the network sees.
            stride: Distance between windows.
            batch_size: The effective batch, over all devices. It shrinks to give 15 steps an epoch.
            device_batch: Most windows on a device at once. Lower it when memory runs out.
            workers: Loader processes; by default the cores that training leaves free.
            class_weights: Take the loss's weights from the scheme, or from the pixel shares of the data.
            rare_windows: Share of the windows that are drawn evenly by class.
            copy_paste: Chance that a window gets rare damage pasted in from another photo.
        """
        super().__init__(root, batch_size, device_batch, workers)
        check_range("data.rare_windows", rare_windows, 0, 1)
        check_range("data.copy_paste", copy_paste, 0, 1)
        self.classes, self.damage, self.empty, self.group_by = classes, damage or [], empty, group_by
        self.split_seed, self.embedder_name = split_seed, embedder
        self.training_settings = Settings(window, stride, max(window, min_side), max_side)
        self.token_depths, self.views = token_depths or [], views
        for depth in self.token_depths:
            check_range("data.token_depths", depth, 0, 1)
        check_range("data.views", 1 if views is None else views, 1)
        if views and not token_depths:
            raise UserError("--data.views is for cached tokens, as in fast.yaml. Leave it out.")
        if token_depths and (copy_paste or not max_side):
            raise UserError(
                "Tokens are embedded once, from whole photos: "
                "--data.max_side cannot be 0, and --data.copy_paste must be."
            )
        self.class_weights, self.rare_windows, self.copy_paste = class_weights, rare_windows, copy_paste
        self.entries: dict[str, list[Entry]] = {}
        self.earlier: SegmentationModel | None = None  # a model that is only a starting point
        self.trained: SegmentationModel | None = None  # a model whose classes and scale hold

    def read(self, stage: str) -> None:
        if hasattr(self, "labelled"):
            return
        self.labelled = self._read()
        self.scheme = self.labelled.scheme
        if model := self.trained or self.earlier:
            self.embedder = model.embedder
        else:
            self.embedder = (
                load_embedder(self.embedder_name, self.token_depths) if self.embedder_name else None
            )
        if self.patch:
            self.training_settings = in_whole_patches(self.training_settings, self.patch)
        self.settings = self.trained.settings if self.trained else self._learned_settings()

    def setup(self, stage: str) -> None:
        splits = SPLITS.get(stage, ())
        if all(split in self.entries for split in splits):
            return
        self.read(stage)
        self._check_splits(stage)
        settings = {split: self.training_settings if split == "train" else self.settings for split in splits}
        samples = {split: self.labelled.splits[split] for split in splits}
        entries = self._embedded(cache_photos(samples, self.scheme, settings, self.labelled.problems))
        self.entries |= entries
        self.scoring |= {
            split: ScoredPhotos(entries[split], self.settings) for split in splits if split != "train"
        }
        if "train" in splits:
            self._prepare_training(entries["train"])

    def strata(self, stage: str, table: Path | None, columns: Sequence[str]) -> Strata:
        self.read(stage)
        samples = self.labelled.splits[SPLITS[stage][0]]
        if found := table or self._attribute_table(samples):
            try:
                return read_attributes(found, columns, samples)
            except UserError as error:
                if table or columns:
                    raise
                log.warning("No scores by column: %s", error)  # nobody asked for them
        if columns:
            raise UserError("--by names columns of a CSV file. Name the file with --attributes.")
        return {}

    def _attribute_table(self, samples: Sequence[Sample]) -> Path | None:
        """The one that the dataset comes with."""
        return None

    def _embedded(self, entries: dict[str, list[Entry]]) -> dict[str, list[Entry]]:
        if self.embedder and self.patch:
            if "train" not in entries:  # one scoring gains nothing by cached tokens
                return entries
            entries["train"] = with_views(entries["train"], self.views, self.embedder, StreetViews())
        return self._with_embeddings(entries)

    def _with_embeddings(self, entries: dict[str, list[Entry]]) -> dict[str, list[Entry]]:
        if not self.embedder:
            return entries
        embed = Embed(self.embedder, self.runtime)
        return {split: with_embeddings(some, embed, *self.ranks) for split, some in entries.items()}

    @property
    def patch(self) -> int:
        return self.embedder.patch if self.embedder else 0

    def _read(self) -> Labelled:
        labelled = load_labelled(
            self.roots,
            classes=self.trained.scheme if self.trained and self.classes == "auto" else self.classes,
            damage=self.damage,
            empty=self.empty,
            seed=global_seed() if self.split_seed is None else self.split_seed,
            group_by=self.group_by,
            earlier_scheme=self.earlier.scheme if self.earlier else None,
            earlier_split=self.earlier_split or None,
        )
        for note in labelled.notes:
            log.info(note)
        if self.trained and labelled.scheme.names != self.trained.scheme.names:
            raise UserError(
                f"--data.classes {self.classes} has the classes {', '.join(labelled.scheme.names)}, "
                f"but the run has {', '.join(self.trained.scheme.names)}. Leave it out to use the run's."
            )
        return labelled

    def _check_splits(self, stage: str) -> None:
        labelled = self.labelled
        if not labelled.problems and (
            empty := [split for split in SPLITS[stage] if not labelled.splits[split]]
        ):
            counts = ", ".join(f"{len(samples)} {split}" for split, samples in labelled.splits.items())
            raise UserError(
                f"The {empty[0]} split of {', '.join(map(str, self.roots))} is empty (photos: {counts}). "
                f"Label more photos, or list some in {empty[0]}.txt."
            )

    def _learned_settings(self) -> Settings:
        settings = self.training_settings
        sides = [max(scaled_size(sample.size, settings.max_side)) for sample in self.labelled.splits["train"]]
        learned = replace(settings, max_side=int(np.quantile(sides or [0], SCALE_QUANTILE, method="higher")))
        return over_whole_photos(learned) if self.patch else learned

    def _windows(self, entries: list[Entry]) -> TrainingWindows:
        settings = self.training_settings
        paste = CopyPaste(entries, self.scheme, settings.window, self.copy_paste) if self.copy_paste else None
        return TokenWindows(entries, settings) if self.patch else TrainingWindows(entries, settings, paste)

    def _prepare_training(self, entries: list[Entry]) -> None:
        self.training = self._windows(entries)
        self.loss_weights = [entry.weight for entry in self.scheme.classes]
        if self.rare_windows or self.class_weights == "data":
            counts = self.training.pixel_counts(len(self.scheme))
            self.draw_weights = window_weights(counts, self.rare_windows) if self.rare_windows else None
            if self.class_weights == "data":
                self.loss_weights = weights_from_counts(counts.sum(0)).tolist()

    def scoring_cost(self) -> float:
        window, stride = self.training_settings.window, self.settings.stride
        areas = (entry.size[0] * entry.size[1] for entry in self.entries["val"])
        windows = sum(areas) / min(stride, window) ** 2
        return FORWARD_SHARE * windows / self.batching.draws

    def split_record(self) -> list[dict[str, str]]:
        return [
            {"name": sample.name, "digest": sample.digest, "labels": sample.label_digest, "split": split}
            for split, samples in self.labelled.splits.items()
            for sample in samples
        ]

    def describe(self) -> str:
        classes = (
            f"{entry.name} ({f'{entry.role}, ' if entry.role else ''}weight {weight:.2g})"
            for entry, weight in zip(self.scheme.classes, self.loss_weights, strict=True)
        )
        width, height = statistics.mode(entry.size for entry in self.entries["train"])
        return (
            f"Classes: {', '.join(classes)}.\n"
            f"Photos: {len(self.labelled.splits['train'])} train, {len(self.labelled.splits['val'])} val, "
            f"seen at about {width} x {height} px."
        )
