"""Scores under resampling of the photos, and the intervals that follow from them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr, stdtrit

from damageseg.inference.box_scores import box_class_scores
from damageseg.inference.classifier_scores import HEADLINE_SCORES, accuracy
from damageseg.inference.scores import class_scores, defined_mean

RESAMPLES = 4000
BATCH = 200
CONFIDENCE = 0.95
MIN_PHOTOS = 5  # with fewer, a coin would favour one side on every photo too often

ClassScores = Callable[[np.ndarray], dict[str, np.ndarray]]  # from confusion matrices


@dataclass(frozen=True)
class Draws:
    """One result's counts, on many draws of its photos."""

    times_drawn: np.ndarray  # [draws, photos]
    confusions: np.ndarray  # [photos, classes, classes]
    by_class: ClassScores

    @cached_property
    def pooled(self) -> np.ndarray:  # [draws, classes, classes]
        return np.tensordot(self.times_drawn, self.confusions, 1)

    @cached_property
    def classes(self) -> dict[str, np.ndarray]:  # [draws, classes]
        return self.by_class(self.pooled)

    def miou_per_photo(self) -> np.ndarray:
        each = defined_mean(class_scores(self.confusions)["iou"])
        return self.times_drawn @ np.nan_to_num(each) / (self.times_drawn @ np.isfinite(each))


@dataclass(frozen=True)
class Headline:
    unit: str  # what is resampled
    scores: dict[str, Callable[[Draws], np.ndarray]]  # named as in metrics.json; the first one ranks
    item: str = "photo"  # what is timed
    shown_by_class: tuple[str, ...] = ("iou", "f1", "precision", "recall")
    by_class: ClassScores = class_scores

    @property
    def main(self) -> str:
        return next(iter(self.scores))

    @property
    def has_masks(self) -> bool:
        return "miou" in self.scores

    @property
    def class_score(self) -> str:
        return self.shown_by_class[0]


def _pooled(score: Callable[[np.ndarray], np.ndarray]) -> Callable[[Draws], np.ndarray]:
    return lambda draws: score(draws.pooled)


HEADLINES = {
    "segmentation": Headline(
        unit="photos",
        scores={
            "miou": lambda draws: defined_mean(draws.classes["iou"]),
            "mean_f1": lambda draws: defined_mean(draws.classes["f1"]),
            "pixel_accuracy": _pooled(accuracy),
            "miou_per_photo": Draws.miou_per_photo,
        },
    ),
    "grades": Headline(
        unit="tiles",
        scores={name: _pooled(score) for name, score in HEADLINE_SCORES.items()},
        item="building",
        shown_by_class=("f1", "precision", "recall"),
    ),
    # mAP ranks the boxes of all photos together, so no count for each photo could be drawn again for it.
    "boxes": Headline(
        unit="photos",
        scores={"mean_f1": lambda draws: defined_mean(draws.classes["f1"])},
        shown_by_class=("f1", "precision", "recall"),
        by_class=box_class_scores,
    ),
}
HEADLINES["footprints"] = HEADLINES["segmentation"]
HEADLINES["scenes"] = replace(HEADLINES["grades"], unit="photos", item="photo")


def resample(stacks: Sequence[np.ndarray], headline: Headline) -> list[dict[str, np.ndarray]]:
    """Each result's scores as [1 + RESAMPLES] or [1 + RESAMPLES, classes], the observed one first.

    All results meet the same draws, so the difference of two of these arrays is a paired bootstrap.
    """
    photos, generator = len(stacks[0]), np.random.default_rng(0)

    def score(times_drawn: np.ndarray) -> list[dict[str, np.ndarray]]:
        with np.errstate(invalid="ignore"):  # a draw may hold only photos that are wholly ignored
            return [
                {name: measure(draws) for name, measure in headline.scores.items()} | draws.classes
                for draws in (Draws(times_drawn, stack, headline.by_class) for stack in stacks)
            ]

    batches = [score(np.ones((1, photos)))]
    for _ in range(RESAMPLES // BATCH):
        batches.append(score(generator.multinomial(photos, np.full(photos, 1 / photos), BATCH).astype(float)))
    return [
        {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        for parts in zip(*batches, strict=True)
    ]


@dataclass(frozen=True)
class Estimate:
    value: float | None = None
    low: float | None = None
    high: float | None = None
    is_difference: bool = False

    @property
    def verdict(self) -> str:
        if self.low is None or self.high is None:
            return "too few to tell"
        return "better" if self.low > 0 else "worse" if self.high < 0 else "within noise"


def estimate(draws: np.ndarray, photos: int, is_difference: bool = False) -> Estimate:
    """An expanded percentile interval: plain percentiles are too narrow when photos are few."""
    observed, resampled = float(draws[0]), draws[1:][np.isfinite(draws[1:])]
    if np.isnan(observed):
        return Estimate()
    if photos < MIN_PHOTOS:
        return Estimate(observed, is_difference=is_difference)
    tail = ndtr(np.sqrt(photos / (photos - 1)) * stdtrit(photos - 1, (1 - CONFIDENCE) / 2))
    low, high = np.quantile(resampled, [tail, 1 - tail]).tolist()
    return Estimate(observed, low, high, is_difference)
