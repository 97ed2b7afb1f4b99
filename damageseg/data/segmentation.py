"""The DataModule for street photos with masks."""

import math
import statistics
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from damageseg.data.balance import weights_from_counts, window_weights
from damageseg.data.base import check_range
from damageseg.data.copy_paste import CopyPaste
from damageseg.data.datasets import TrainingWindows
from damageseg.data.entries import Entry
from damageseg.data.masks import MaskData
from damageseg.data.views import StreetViews, TokenWindows, over_whole_photos, plan_views, with_views
from damageseg.errors import UserError
from damageseg.formats.photos import Size, scaled_size
from damageseg.inference.settings import Settings

SCALE_QUANTILE = 0.9  # of the training photos' long sides: a few large ones do not set a run's scale


class SegmentationData(MaskData):
    smaller = "a lower --data.max_side"
    loss_weights: list[float]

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
        super().__init__(
            *(root, classes, empty, group_by, split_seed, embedder, token_depths, views),
            *(batch_size, device_batch, workers),
        )
        check_range("data.rare_windows", rare_windows, 0, 1)
        check_range("data.copy_paste", copy_paste, 0, 1)
        if token_depths and (copy_paste or not max_side):
            raise UserError(
                "Tokens are embedded once, from whole photos: "
                "--data.max_side cannot be 0, and --data.copy_paste must be."
            )
        self.training_settings = Settings(window, stride, max(window, min_side), max_side)
        self.damage, self.class_weights = damage or [], class_weights
        self.rare_windows, self.copy_paste = rare_windows, copy_paste

    def learned_settings(self) -> Settings:
        settings = self.training_settings
        sides = [max(scaled_size(sample.size, settings.max_side)) for sample in self.labelled.splits["train"]]
        learned = replace(settings, max_side=int(np.quantile(sides or [0], SCALE_QUANTILE, method="higher")))
        return over_whole_photos(learned) if self.patch else learned

    def view_bytes(self, sizes: list[Size]) -> int:
        assert self.embedder
        pixels = sum(map(math.prod, sizes))
        _, size = plan_views(pixels, self.views, self.embedder, StreetViews.most)
        return size - 4 * pixels  # the first view is the photo itself

    def with_context(self, entries: dict[str, list[Entry]]) -> dict[str, list[Entry]]:
        if self.embedder and self.patch:
            if "train" not in entries:  # one scoring gains nothing by cached tokens
                return entries
            entries["train"] = with_views(entries["train"], self.views, self.embedder, StreetViews())
        return self.embedded(entries)

    def prepare_training(self, entries: list[Entry]) -> None:
        settings = self.training_settings
        paste = CopyPaste(entries, self.scheme, settings.window, self.copy_paste) if self.copy_paste else None
        self.training = (
            TokenWindows(entries, settings) if self.patch else TrainingWindows(entries, settings, paste)
        )
        self.loss_weights = [entry.weight for entry in self.scheme.classes]
        if self.rare_windows or self.class_weights == "data":
            counts = self.training.pixel_counts(len(self.scheme))
            self.draw_weights = window_weights(counts, self.rare_windows) if self.rare_windows else None
            if self.class_weights == "data":
                self.loss_weights = weights_from_counts(counts.sum(0)).tolist()

    def recipe(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("copy_paste", "rare_windows", "class_weights")}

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
