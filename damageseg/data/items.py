"""The things that a classifier learns from, as cached features or as crops of cached pixels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from torch.utils.data import Dataset

from damageseg.data.cache import cached, load
from damageseg.data.samplers import Draw
from damageseg.inference.crops import Crop, in_batches
from damageseg.models.features import Extractor

mapped = lru_cache(128)(load)  # each holds a file open, and macOS allows 256


@dataclass(eq=False)
class Group:
    """Items that are decoded together and stay in one split: a tile's buildings, or one photo."""

    name: str
    digest: str  # of its image
    label_digest: str
    labels: np.ndarray  # each item's class id
    subset: str | None  # scores are also given by this

    @property
    def place(self) -> str:
        """By which a later run knows it, and keeps its split."""
        return self.digest

    def pixels_key(self) -> Any:
        """Everything that `decode` depends on."""
        raise NotImplementedError

    def items_key(self) -> Any:
        """Everything else that `cut` depends on."""
        raise NotImplementedError

    def decode(self) -> np.ndarray:
        raise NotImplementedError

    def cut(self, pixels: np.ndarray, item: int, view: int | None) -> Crop:
        """An item of the decoded pixels: augmented in a way that `view` seeds, or with None as it is."""
        raise NotImplementedError

    def features(self, pixels: np.ndarray, view: int | None, extract: Extractor) -> np.ndarray:
        crops = (self.cut(pixels, item, view) for item in range(len(self.labels)))
        return np.concatenate([extract(*batch) for batch in in_batches(crops, extract.batch)])


class Cached(NamedTuple):
    group: Group
    path: Path  # of its features [views, items, width], or else of its pixels


def cache_pixels(group: Group) -> Cached:
    return Cached(group, cached("groups", group.pixels_key(), group.decode))


def cache_features(group: Group, views: Sequence[int | None], extract: Extractor) -> Cached:
    def make() -> np.ndarray:
        pixels = group.decode()
        return np.stack([group.features(pixels, view, extract) for view in views])

    key = (group.pixels_key(), group.items_key(), list(views), extract.fingerprint)
    return Cached(group, cached("features", key, make))


class TrainingItems(Dataset):
    """Gives an item's features, or its images and outline; then its label and its weight in the loss."""

    weights: np.ndarray

    def __init__(self, entries: Sequence[Cached], frozen: bool) -> None:
        self.entries, self.frozen = entries, frozen
        self.labels = np.concatenate([group.labels for group, _ in entries])
        self.places = np.array(
            [(index, item) for index, (group, _) in enumerate(entries) for item in range(len(group.labels))]
        )

    def keep(self, chosen: np.ndarray) -> None:
        self.labels, self.places = self.labels[chosen], self.places[chosen]

    def subsets(self) -> np.ndarray:
        """A number for each item's subset."""
        names = [group.subset or "" for group, _ in self.entries]
        return np.unique(names, return_inverse=True)[1][self.places[:, 0]]

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, draw: Draw) -> tuple[Any, ...]:
        index, seed = draw
        entry, item = self.places[index].tolist()
        group, path = self.entries[entry]
        stored = mapped(path)
        inputs = (
            [np.array(stored[seed % len(stored), item])] if self.frozen else group.cut(stored, item, seed)
        )
        return *inputs, self.labels[index], self.weights[index]

    def feature_moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Each feature's mean and standard deviation."""
        count, sums, squares = 0, 0, 0
        for features in self._features():
            count, sums, squares = (
                count + len(features),
                sums + features.sum(0),
                squares + (features**2).sum(0),
            )
        return sums / count, np.sqrt(np.maximum(squares / count - (sums / count) ** 2, 0))  # type: ignore[return-value]

    def _features(self) -> Iterator[np.ndarray]:
        return (view.astype(float) for _, path in self.entries for view in load(path))


class ScoredGroups(Dataset):
    def __init__(self, entries: Sequence[Cached]) -> None:
        self.entries = entries

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: int) -> dict[str, Any]:
        group, path = self.entries[index]
        return {"index": index, "group": group, "stored": load(path)}
