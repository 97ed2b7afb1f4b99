"""One confusion matrix for each scored item, gathered across ranks."""

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric


class Confusions(Metric):
    """Every rank fills in the rows of its own items, so a sum gathers them and counts none twice."""

    counts: Tensor
    seconds: Tensor
    scored: Tensor

    def __init__(self, items: int, classes: int) -> None:
        super().__init__()
        self.add_state("counts", torch.zeros(items, classes, classes, dtype=torch.int64), "sum")
        self.add_state("seconds", torch.zeros(items), "sum")
        self.add_state("scored", torch.zeros(items, dtype=torch.int64), "sum")

    def update(
        self, index: int | None = None, confusion: np.ndarray | None = None, seconds: float = 0
    ) -> None:
        if index is not None:
            self.counts[index] = torch.as_tensor(confusion)
            self.seconds[index], self.scored[index] = seconds, 1

    def compute(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.counts, self.seconds, self.scored

    def gather(self) -> tuple[dict[int, np.ndarray], float]:
        """Confusion matrices by item, and the median seconds that one took. Every rank must call it."""
        self.update()  # a rank may have had no item
        counts, seconds, scored = (state.cpu().numpy() for state in self.compute())
        rows = np.flatnonzero(scored)
        counts = counts.reshape(self.counts.shape)  # torchmetrics squeezes a lone item
        return {int(row): counts[row] for row in rows}, float(np.median(seconds.reshape(-1)[rows]))
