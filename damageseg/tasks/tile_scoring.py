"""Scoring tiles: the pixel scores of any photo, with counts of buildings and maps of the errors."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch

from damageseg.data.datasets import ScoredPhoto
from damageseg.data.entries import Entry
from damageseg.inference.counts import count_buildings, summarise_counts
from damageseg.inference.segmenter import Segmenter
from damageseg.reports.error_maps import OUTCOMES, error_map, write_error_map
from damageseg.reports.naming import choose_stems
from damageseg.reports.sheets import contact_sheet
from damageseg.tasks.metrics import Confusions
from damageseg.tasks.scoring import Scoring


class TileScoring(Scoring):
    def __init__(
        self,
        segmenter: Segmenter,
        entries: Sequence[Entry],
        variant: str,
        device: torch.device,
        maps_folder: Path | None,
    ) -> None:
        super().__init__(segmenter, entries, [variant], device)
        self.variant, self.maps_folder = variant, maps_folder
        self.buildings = Confusions(len(entries), 2).to(device)
        self.stems = _stems([entry.sample.name for entry in entries])

    def add(self, item: ScoredPhoto) -> dict[str, np.ndarray]:
        masks, settings = super().add(item), self.segmenter.settings
        resolution = self.entries[item.index].sample.resolution or settings.usual_resolution
        self.buildings.update(item.index, count_buildings(item.truth, masks[self.variant], resolution))
        if self.maps_folder:
            outcomes = error_map(item.truth, masks[self.variant])
            write_error_map(self.maps_folder / f"{self.stems[item.index]}.png", outcomes)
        return masks

    def results(self, embedding_seconds: float) -> dict[str, Any]:
        results = super().results(embedding_seconds)
        by_tile, _ = self.buildings.gather()
        return results | {
            "building_iou": results["classes"][self.segmenter.scheme.names[1]]["iou"],
            "buildings": summarise_counts(np.sum(list(by_tile.values()), 0)),
        }

    def write_sheet(self, path: Path, refined: bool) -> None:
        super().write_sheet(path, refined)
        rows = [
            [pixels, OUTCOMES.palette[error_map(masks["truth"], masks[self.variant])]]
            for pixels, masks in self.examples
        ]
        pairs = [list(chain(*rows[at : at + 2])) for at in range(0, len(rows), 2)]
        contact_sheet(path.with_stem("errors"), pairs, OUTCOMES)


def _stems(names: Sequence[str]) -> list[str]:
    """Tiles of two datasets may share a name."""
    seen: dict[str, int] = {}
    unique = []
    for name in names:
        seen[name] = copy = seen.get(name, 0) + 1
        unique.append(name if copy == 1 else f"copy-{copy}/{name}")
    stems = choose_stems(unique, ())
    return [stems[name] for name in unique]
