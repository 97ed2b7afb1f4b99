"""The DataModule for photos with boxes: drawn as such, or taken around polygons and masks."""

import math
from collections import Counter
from typing import Literal

import numpy as np
from torch.utils.data import DataLoader

from damageseg.classes import Scheme
from damageseg.data.base import SPLITS, check_range
from damageseg.data.box_photos import BoxedPhoto, TrainingPhotos, padded_batch
from damageseg.data.cache import cache_need, cached, unusable
from damageseg.data.labelled import LabelledData
from damageseg.errors import UserError, counted
from damageseg.formats.boxes import Boxes, boxes_of
from damageseg.formats.sample import Sample
from damageseg.inference.whole_photo import LONGEST_SIDE, WholePhoto
from damageseg.models.detector import DetectionModel

SHORTEST_SIDE = 224  # smaller photos are enlarged, or the coarsest feature map would be a few cells
FORWARD_SHARE = 0.6  # of a training step's time, most of which the frozen backbone takes


class BoxData(LabelledData):
    scheme: Scheme
    settings: WholePhoto
    training: TrainingPhotos
    earlier: DetectionModel | None
    trained: DetectionModel | None

    def __init__(
        self,
        root: str | list[str] = "data",
        classes: str = "auto",
        damage: list[str] | None = None,
        empty: Literal["keep", "skip"] | None = None,
        group_by: str | None = None,
        split_seed: int | None = None,
        max_side: int = 800,
        batch_size: int = 4,
        device_batch: int = 4,
        workers: int | None = None,
    ) -> None:
        """Labelled photos. Each shape, and each region of a mask, gives one box.

        Args:
            root: A dataset's folder or zip. `--data.root+ MORE` adds one.
            classes: war3, war6, eidseg, auto (the dataset's own labels) or a classes.yaml file.
            damage: With auto classes, the labels that mean damage.
            empty: Whether photos with no labels are empty (keep) or not labelled yet (skip).
            group_by: `folder` or a CSV that links photos to buildings; a building stays in one split.
            split_seed: Seed of the 85:15 split, if not seed_everything.
            max_side: Photos are brought to the training photos' usual long side, but at most to this.
            batch_size: The effective batch, over all devices. It shrinks to give 15 steps an epoch.
            device_batch: Most photos on a device at once. Lower it when memory runs out.
            workers: Loader processes; by default the cores that training leaves free.
        """
        super().__init__(root, batch_size, device_batch, workers)
        check_range("data.max_side", max_side, 32, LONGEST_SIDE)
        self.classes, self.damage, self.empty, self.group_by = classes, damage or [], empty, group_by
        self.split_seed, self.max_side = split_seed, max_side
        self.photos: dict[str, list[BoxedPhoto]] = {}

    def read(self, stage: str) -> None:
        if hasattr(self, "labelled"):
            return
        self.labelled = self.read_labelled()
        self.scheme = self.labelled.scheme
        usual = np.median([max(sample.size) for sample in self.labelled.splits["train"]] or [0])
        learned = WholePhoto.at(min(max(int(usual), SHORTEST_SIDE), self.max_side))
        self.settings = self.trained.settings if self.trained else learned

    def setup(self, stage: str) -> None:
        if all(split in self.photos for split in SPLITS.get(stage, ())):
            return
        self.read(stage)
        if self.labelled.problems:
            raise unusable(self.labelled.problems)
        for split, samples in self.samples_for(stage).items():
            sizes = (self.settings.working_size(sample.size) for sample in samples)
            cache_need(3 * sum(map(math.prod, sizes)), "Lower --data.max_side")
            photos = self.cache_each(self._boxed, samples, f"Reading {split} photos")
            if not any(photo.boxes for photo in photos):
                raise UserError(
                    f"The {split} split of {', '.join(map(str, self.roots))} has "
                    f"{counted(len(photos), 'photo')} and no box of {', '.join(self.scheme.names[1:])}. "
                    f"Label more photos, or list some that have boxes in {split}.txt."
                )
            self.photos[split] = photos
            if split == "train":
                self.training = TrainingPhotos(photos)
            else:
                self.scoring[split] = photos

    def _boxed(self, sample: Sample) -> BoxedPhoto:
        def table() -> np.ndarray:
            boxes = boxes_of(sample, self.scheme)
            return np.column_stack([boxes.corners, boxes.classes])

        size = self.settings.working_size(sample.size)
        pixels = cached("photos", (sample.digest, size), lambda: self.settings.read(sample.photo).pixels)
        rows = np.load(cached("boxes", (sample.label_digest, sample.size, self.scheme.to_dict()), table))
        return BoxedPhoto(sample, pixels, Boxes(rows[:, :4], rows[:, 4]))

    def most_boxes(self) -> int:
        """In any one training photo."""
        self.setup("fit")
        return max(len(photo.boxes) for photo in self.photos["train"])

    def train_dataloader(self) -> DataLoader:
        loader = super().train_dataloader()
        loader.collate_fn = padded_batch
        return loader

    def scoring_cost(self) -> float:
        return FORWARD_SHARE * len(self.photos["val"]) / self.batching.draws

    def describe(self) -> str:
        counts = Counter(Boxes.joined([photo.boxes for photo in self.photos["train"]]).classes.tolist())
        classes = (
            f"{name} ({counted(counts[at], 'box')})" for at, name in enumerate(self.scheme.names) if at
        )
        return (
            f"Classes: {', '.join(classes)}.\n"
            f"Photos: {len(self.photos['train'])} train, {len(self.photos['val'])} val, "
            f"seen at {self.settings.max_side} px on the long side."
        )
