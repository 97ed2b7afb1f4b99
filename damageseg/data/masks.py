"""What the DataModules of street photos and of tiles share: from datasets with masks to cached splits."""

import logging
import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from damageseg.classes import Scheme
from damageseg.data.base import FORWARD_SHARE, SPLITS, check_range
from damageseg.data.cache import cache_need
from damageseg.data.datasets import ScoredPhotos, TrainingWindows
from damageseg.data.entries import Entry, cache_photos, embedded
from damageseg.data.labelled import LabelledData
from damageseg.data.views import in_whole_patches
from damageseg.errors import UserError
from damageseg.formats.attribute_table import Strata, read_attributes
from damageseg.formats.labelled import Empty
from damageseg.formats.photos import Size
from damageseg.formats.sample import Sample
from damageseg.inference.settings import Settings
from damageseg.models.embedder import Embedder, load_embedder
from damageseg.models.engine import Embed
from damageseg.models.stored import SegmentationModel

log = logging.getLogger(__name__)


class MaskData(LabelledData):
    """A subclass says at what scale its photos are seen, and how they become training windows."""

    training_settings: Settings
    settings: Settings  # for scoring and predicting
    scheme: Scheme
    training: TrainingWindows
    smaller: str  # how to shrink the cache
    embedder: Embedder | None = None
    earlier: SegmentationModel | None
    trained: SegmentationModel | None

    def __init__(
        self,
        root: str | list[str],
        classes: str,
        empty: Empty | None,
        group_by: str | None,
        split_seed: int | None,
        embedder: str | None,
        token_depths: list[float] | None,
        views: int | None,
        batch_size: int,
        device_batch: int,
        workers: int | None,
    ) -> None:
        super().__init__(root, batch_size, device_batch, workers)
        for depth in token_depths or []:
            check_range("data.token_depths", depth, 0, 1)
        check_range("data.views", 1 if views is None else views, 1)
        if views and not token_depths:
            raise UserError("--data.views is for cached tokens, as in fast.yaml. Leave it out.")
        self.classes, self.empty, self.group_by, self.split_seed = classes, empty, group_by, split_seed
        self.embedder_name, self.token_depths, self.views = embedder, token_depths or [], views
        self.entries: dict[str, list[Entry]] = {}

    def learned_settings(self) -> Settings:
        """Those that a new run stores."""
        raise NotImplementedError

    def with_context(self, entries: dict[str, list[Entry]]) -> dict[str, list[Entry]]:
        """With what the embedder says of them, as far as that is worth caching."""
        raise NotImplementedError

    def prepare_training(self, entries: list[Entry]) -> None:
        raise NotImplementedError

    def view_bytes(self, sizes: list[Size]) -> int:
        """What views of training photos of these sizes add to the cache."""
        raise NotImplementedError

    def attribute_table(self, samples: Sequence[Sample]) -> Path | None:
        """The one that the dataset comes with."""
        return None

    def recipe(self) -> dict[str, Any]:
        """The options whose effect `compare` measures."""
        return {}

    @property
    def patch(self) -> int:
        return self.embedder.patch if self.embedder else 0

    def read(self, stage: str) -> None:
        if hasattr(self, "labelled"):
            return
        self.labelled = self.read_labelled()
        self.scheme = self.labelled.scheme
        if model := self.trained or self.earlier:
            self.embedder = model.embedder
        elif self.embedder_name:
            self.embedder = load_embedder(self.embedder_name, self.token_depths)
        if self.patch:
            self.training_settings = in_whole_patches(self.training_settings, self.patch)
        self.settings = self.trained.settings if self.trained else self.learned_settings()

    def setup(self, stage: str) -> None:
        splits = SPLITS.get(stage, ())
        if all(split in self.entries for split in splits):
            return
        self.read(stage)
        samples = self.samples_for(stage)
        settings = {split: self.training_settings if split == "train" else self.settings for split in splits}
        size = sum(self._cache_bytes(split, settings[split]) for split in splits)
        need = cache_need(size, "Use fewer photos" + f" or {self.smaller}" * (not self.trained))
        if stage == "fit":
            log.info("The data takes %s.", need)
        entries = cache_photos(samples, self.scheme, settings, self.labelled.problems)
        self.entries |= self.with_context(entries) if self.embedder else entries
        for split in splits:
            if split == "train":
                self.prepare_training(self.entries[split])
            else:
                self.scoring[split] = ScoredPhotos(self.entries[split], self.settings)

    def _cache_bytes(self, split: str, settings: Settings) -> int:
        samples = self.labelled.splits[split]
        sizes = list(map(settings.size_of, samples))
        pixels = sum(map(math.prod, sizes))
        if split != "train":  # a mask to score against keeps its own size
            return 3 * pixels + sum(math.prod(sample.size) for sample in samples)
        return 4 * pixels + (self.view_bytes(sizes) if self.patch and sizes else 0)

    def embedded(self, entries: dict[str, list[Entry]]) -> dict[str, list[Entry]]:
        assert self.embedder
        embed = partial(embedded, Embed(self.embedder, self.runtime))
        return {split: self.cache_each(embed, some, "Embedding") for split, some in entries.items()}

    def strata(self, stage: str, table: Path | None, columns: Sequence[str]) -> Strata:
        self.read(stage)
        samples = self.labelled.splits[SPLITS[stage][0]]
        if found := table or self.attribute_table(samples):
            try:
                return read_attributes(found, columns, samples)
            except UserError as error:
                if table or columns:
                    raise
                log.warning("No scores by column: %s", error)  # nobody asked for them
        if columns:
            raise UserError("--by names columns of a CSV file. Name the file with --attributes.")
        return {}

    def scoring_cost(self) -> float:
        stride = min(self.settings.stride, self.training_settings.window)
        windows = sum(math.prod(entry.size) for entry in self.entries["val"]) / stride**2
        return FORWARD_SHARE * windows / self.batching.draws
