"""Segmentation from above, where the one class is building."""

from pathlib import Path
from typing import Any

from torch import Tensor

from damageseg.data.base import check_range
from damageseg.errors import quoted
from damageseg.inference.segmenter import Segmenter
from damageseg.runs.folder import Run
from damageseg.tasks.base import TaskModule
from damageseg.tasks.loss import building_loss
from damageseg.tasks.scoring import Scoring
from damageseg.tasks.segmentation import Segmentation
from damageseg.tasks.tile_scoring import TileScoring


class Footprints(Segmentation):
    task, monitor = "footprints", "building_iou"

    def __init__(self, dice: float = 1.0, gap_weight: float = 1.0, **kwargs: Any) -> None:
        """The network, and its loss.

        Args:
            dice: The Dice loss's share of the loss. The rest is cross-entropy.
            gap_weight: How many times a pixel counts where it lies in a narrow gap between buildings.
        """
        super().__init__(**kwargs)
        check_range("model.dice", dice, 0, 1)
        check_range("model.gap_weight", gap_weight, 1)
        self.dice, self.gap_weight = dice, gap_weight

    def loss(self, logits: Tensor, mask: Tensor) -> dict[str, Tensor]:
        return building_loss(logits, mask, self.dice, self.gap_weight)

    def start_scoring(self, segmenter: Segmenter) -> Scoring:
        folder = self.scores_folder / "errors" if self.scores_folder else None
        return TileScoring(
            segmenter, self.data.entries[self.scored_split], self._variant, self.device, folder
        )

    def score_best(self) -> dict[str, Any]:
        """Superpixels are not tried: they would join the roofs that the network keeps apart."""
        return TaskModule.score_best(self)

    def write_pictures(self, folder: Path) -> list[Path]:
        return [*super().write_pictures(folder), folder / "errors.jpg"]

    def next_command(self, run: Run) -> str:
        return f"damageseg predict IMAGERY --ckpt_path {quoted(run.folder)}"
