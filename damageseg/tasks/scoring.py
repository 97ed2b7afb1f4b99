"""Scoring whole photos through the Segmenter that `predict` uses, with or without superpixels or both."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from damageseg.data.datasets import ScoredPhoto
from damageseg.data.entries import Entry
from damageseg.files import digest, file_digest
from damageseg.formats.photos import resize, scaled_size
from damageseg.inference.scores import confusion_matrix, summarise
from damageseg.inference.segmenter import Segmenter
from damageseg.inference.superpixels import check_fits, superpixels
from damageseg.reports.overlay import overlay
from damageseg.reports.sheets import contact_sheet
from damageseg.tasks.metrics import Confusions

PLAIN, REFINED = "plain", "superpixels"
EXAMPLES, EXAMPLE_SIDE = 8, 448


class Scoring:
    def __init__(
        self, segmenter: Segmenter, entries: Sequence[Entry], variants: Sequence[str], device: torch.device
    ) -> None:
        self.segmenter, self.entries = segmenter, entries
        self.confusions = {
            name: Confusions(len(entries), len(segmenter.scheme)).to(device) for name in variants
        }
        self.examples: list[tuple[np.ndarray, dict[str, np.ndarray]]] = []

    def add(self, item: ScoredPhoto) -> dict[str, np.ndarray]:
        """Returns the masks, by variant."""
        photo, start = item.prepared.photo, time.perf_counter()
        classified = self.segmenter.classify(item.prepared)
        shared_seconds = time.perf_counter() - start
        masks = {"truth": item.truth}
        for name, confusions in self.confusions.items():
            start, regions = time.perf_counter(), None
            if name == REFINED:
                check_fits(self.entries[item.index].size)
                regions = superpixels(photo.pixels)
            masks[name] = self.segmenter.finish(classified, photo.size, regions).mask
            seconds = shared_seconds + time.perf_counter() - start
            confusions.update(
                item.index, confusion_matrix(item.truth, masks[name], len(self.segmenter.scheme)), seconds
            )
        if len(self.examples) < EXAMPLES:
            size = scaled_size(photo.size, EXAMPLE_SIDE)
            small = {
                name: cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST_EXACT)
                for name, mask in masks.items()
            }
            self.examples.append((resize(photo.pixels, size), small))
        return masks

    def results(self, embedding_seconds: float) -> dict[str, Any]:
        """The best variant's scores, with all of them under `variants`. Every rank must call it."""
        variants = {}
        for name, confusions in self.confusions.items():
            matrices, seconds = confusions.gather()
            by_photo = {self.entries[index].sample.digest: matrix for index, matrix in matrices.items()}
            variants[name] = summarise(by_photo, self.segmenter.scheme)
            variants[name]["seconds_per_photo"] = seconds + embedding_seconds
        best = max(variants, key=lambda name: variants[name]["miou"] or 0)
        return variants[best] | {"superpixels": best == REFINED, "variants": variants}

    def labels_digest(self) -> str:
        return digest(sorted((entry.sample.digest, file_digest(entry.mask)) for entry in self.entries))

    def write_sheet(self, path: Path, refined: bool) -> None:
        scheme, shown = self.segmenter.scheme, ("truth", REFINED if refined else PLAIN)
        rows = [
            [pixels, *(overlay(pixels, masks[name], scheme) for name in shown)]
            for pixels, masks in self.examples
        ]
        contact_sheet(path, rows, scheme, headings=("Photo", "Truth", "Prediction"))
