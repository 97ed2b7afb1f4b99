"""New masks against true ones, whose classes may have other names."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from damageseg.classes import IGNORE, Scheme, SchemeClass
from damageseg.errors import UserError, counted
from damageseg.formats.paint import paint
from damageseg.formats.presets import GREY, RED
from damageseg.formats.sample import Sample
from damageseg.formats.schemes import listed
from damageseg.inference.scores import confusion_matrix, summarise
from damageseg.reports.score_text import figure
from damageseg.reports.tables import aligned
from damageseg.weak.schemes import namesake

BINARY = Scheme((SchemeClass("Undamaged", GREY), SchemeClass("Damaged", RED, role="damage")))


@dataclass(frozen=True)
class Scorer:
    scheme: Scheme  # that the scores are in
    true_scheme: Scheme
    true_ids: list[int]  # the class in `scheme` of each true class,
    new_ids: list[int]  # and of each class of the new masks

    @classmethod
    def between(cls, true: Scheme, new: Scheme) -> "Scorer":
        """By class where the truth has them all. Otherwise damaged against undamaged, as in the paper."""
        matches = [namesake(true, entry) for entry in new.classes[1:]]
        if None not in matches and len(set(matches)) == len(matches):
            true_ids = [matches.index(at) + 1 if at in matches else 0 for at in range(len(true))]
            return cls(new, true, true_ids, list(range(len(new))))
        return cls(BINARY, true, _is_damage(true, "true"), _is_damage(new, "new"))

    def confusions(self, truth: Sample, masks: Mapping[str, np.ndarray]) -> dict[str, Any]:
        height, width = next(iter(masks.values())).shape
        true = _table(self.true_ids, IGNORE)[paint(truth, self.true_scheme, (width, height))]
        return {
            source: confusion_matrix(true, _table(self.new_ids, 0)[mask], len(self.scheme)).tolist()
            for source, mask in masks.items()
        }

    def metrics(self, photos: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
        """From `confusions` by photo digest. The last source is the masks that were written."""
        sources = {
            source: summarise({photo: np.array(each[source]) for photo, each in photos.items()}, self.scheme)
            for source in next(iter(photos.values()))
        }
        return list(sources.values())[-1] | {"prompts": sources}

    def report(self, metrics: dict[str, Any], is_model_labelled: bool) -> str:
        photos = counted(len(metrics["photos"]), "photo")
        heading = f"Against the true masks of {photos}."
        if is_model_labelled:
            heading = f"Against the model-labelled masks of {photos}, so this is agreement and not accuracy."
        counted_as = zip(self.true_scheme.names, (self.scheme.names[at] for at in self.true_ids), strict=True)
        if changed := [f"{true} as {scored}" for true, scored in list(counted_as)[1:] if true != scored]:
            heading += f" They count {', '.join(changed)}."
        return f"{heading}\n{_score_table(metrics)}"


def _score_table(metrics: dict[str, Any]) -> str:
    names = list(metrics["classes"])[1:]
    rows = [["", "miou", "pixel accuracy", *(f"IoU {name}" for name in names)]]
    for source, scores in metrics["prompts"].items():
        ious = (scores["classes"][name]["iou"] for name in names)
        rows.append([source, *map(figure, (scores["miou"], scores["pixel_accuracy"], *ious))])
    return aligned(rows)


def _is_damage(scheme: Scheme, which: str) -> list[int]:
    if not (damage := scheme.ids("damage") or ([1] if len(scheme) == 2 else [])):
        raise UserError(
            f"It is unclear which class of the {which} masks means damage. "
            f"Name it with --damage, from {listed(scheme.names[1:])}."
        )
    return [int(at in damage) for at in range(len(scheme))]


def _table(ids: list[int], ignored: int) -> np.ndarray:
    return np.array(ids + [ignored] * (256 - len(ids)), np.uint8)
