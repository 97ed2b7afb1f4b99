"""The DataModule for photos that are sorted into a folder for each class."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from damageseg.classes import IGNORE, Scheme, label_key
from damageseg.data.base import SPLITS, check_range
from damageseg.data.cache import cache_need
from damageseg.data.classification import Balance, ClassificationData
from damageseg.data.items import Group
from damageseg.errors import UserError
from damageseg.formats.readers.sorted_photos import SortedPhoto, read_sorted
from damageseg.formats.scene_schemes import INTACT, folder_scheme, scene_damage
from damageseg.formats.schemes import is_auto, listed, resolve_scheme, unknown_labels
from damageseg.inference.crops import Crop
from damageseg.inference.verdict import READ_SIDE, READING, squared, whole_crop

log = logging.getLogger(__name__)

PATCH = 14  # pixels to the side of a DINOv2 token


@dataclass(eq=False)
class ScenePhoto(Group):
    path: Path
    side: int

    def pixels_key(self) -> Any:
        return "scene", self.digest, self.side

    def items_key(self) -> Any:
        return None

    def decode(self) -> np.ndarray:
        return squared(READING.read(self.path).pixels, self.side)

    def cut(self, pixels: np.ndarray, item: int, view: int | None) -> Crop:
        return whole_crop(pixels[:, ::-1] if view and view % 2 else pixels)


class ScenesData(ClassificationData):
    task, item, unit = "scenes", "photo", "photos"

    def __init__(
        self,
        root: str | list[str] = "data",
        classes: str = "auto",
        damage: list[str] | None = None,
        val_share: float = 0.15,
        side: int = 224,
        embedder: str | None = None,
        tuned_blocks: int = 3,
        balance: Balance = "weights",
        batch_size: int = 32,
        device_batch: int = 32,
        workers: int | None = None,
    ) -> None:
        """Photos in a folder for each class.

        Args:
            root: The folder or zip that holds them, perhaps in train, val and test. `--data.root+` adds one.
            classes: `auto` takes the folders' names; a classes.yaml file can merge or ignore some.
            damage: The classes that mean damage.
            val_share: Share of each class that validates, where there is no val folder.
            side: Photos are squeezed into a square of this many pixels.
            embedder: The backbone, whose frozen part is cached: a timm or transformers id, or a folder.
            tuned_blocks: How many of the embedder's last blocks learn. Above 0, it must be a DINOv2.
            balance: Even out the classes by leaving photos out (undersample), or in the loss (weights).
            batch_size: The effective batch, over all devices. It shrinks to give 15 steps an epoch.
            device_batch: Most photos on a device at once. Lower it when memory runs out.
            workers: Loader processes; by default the cores that training leaves free.
        """
        views = 2  # as it is, and mirrored
        super().__init__(root, embedder, None, views, balance, val_share, batch_size, device_batch, workers)
        check_range("data.side", side, 28, READ_SIDE)
        check_range("data.tuned_blocks", tuned_blocks, 0)
        self.classes, self.damage, self.side = classes, damage or [], side
        self.tuned_blocks = tuned_blocks if embedder else 0

    def find(self, stage: str) -> dict[Group, str | None]:
        model = self.trained or self.earlier
        if model:
            self.side, self.tuned_blocks = model.inputs["side"], model.tuned_blocks
        self.inputs, self.shape = {"side": self.side}, (1, self.side)
        known = model.scheme if model else None
        given = known if is_auto(self.classes) else resolve_scheme(self.classes, {})
        photos = read_sorted(
            self.roots, [*(given.label_ids if given else INTACT), *map(label_key, self.damage)]
        )
        self.scheme = self.with_roles(self._scheme(given, {photo.label for photo in photos}))
        if met := [p for p in photos if p.split == "val" and self.earlier_split.get(p.digest) == "train"]:
            log.warning(
                "The run trained on %d of the val photos, such as %s, which flatters its scores.",
                *(len(met), met[0].name),
            )
        return {
            group: None if photo.split == "train" else photo.split
            for photo in photos
            if (group := self._group(photo))
        }

    def setup(self, stage: str) -> None:
        if stage in SPLITS:
            self.read(stage)
            pixels = self.side**2 * sum(len(self.splits[split]) for split in SPLITS[stage])
            width = self.embedder.width if self.embedder and self.tuned_blocks else 0
            each = 2 * self.views * width / PATCH**2 if self.embedder else 3  # float16 tokens, or RGB
            cache_need(round(pixels * each), "Lower --data.side")
        super().setup(stage)

    def with_roles(self, scheme: Scheme) -> Scheme:
        return scene_damage(scheme, self.damage)

    def _scheme(self, given: Scheme | None, labels: set[str]) -> Scheme:
        if given and not unknown_labels(given, labels):
            return given
        if not given or (is_auto(self.classes) and not self.trained):
            return folder_scheme(labels)
        raise UserError(
            f"{', '.join(map(str, self.roots))} has folders that are in no class: "
            f"{listed(unknown_labels(given, labels)[:20])}. The classes are {listed(given.names)}. "
            "Rename the folders, or map them in a file for --data.classes."
        )

    def _group(self, photo: SortedPhoto) -> ScenePhoto | None:
        if (label := self.scheme.label_ids[label_key(photo.label)]) == IGNORE:
            return None
        return ScenePhoto(
            photo.name, photo.digest, str(label), np.array([label]), None, photo.path, self.side
        )

    def remedy(self, empty: str) -> str:
        if empty == "test":
            return "Add a test folder, or name photos that the run has not seen with --data.root."
        return "Add photos, or move some from another split's folder."

    def describe(self) -> str:
        damage = [self.scheme.names[at] for at in self.scheme.ids("damage")]
        said = f"{listed(damage)} (--data.damage names others)" if damage else "none yet (use --data.damage)"
        lines = [super().describe(), f"Classes that mean damage: {said}."]
        scored = {group.labels[0] for group in self.splits["val"]}
        if unscored := [name for at, name in enumerate(self.scheme.names) if at not in scored]:
            lines.append(f"No val photo is of {listed(unscored)}, so the scores say nothing of finding that.")
        return "\n".join(lines)
