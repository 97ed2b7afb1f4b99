"""The paper's loss: cross-entropy, soft IoU and soft Dice, each weighted by class."""

import torch
from torch import Tensor

from damageseg.classes import IGNORE

MIX = {"ce": 0.3, "iou": 0.35, "dice": 0.35}
SMOOTH = 1.0  # a pixel, so that a class that is absent and not predicted costs nothing


def segmentation_loss(logits: Tensor, target: Tensor, weights: Tensor) -> dict[str, Tensor]:
    """`loss` and its terms, from logits [N,K,H,W] and ids [N,H,W]. Overlaps are pooled over the batch."""
    # With few classes, a softmax is several times quicker when they are not last in memory.
    log_p = logits.to(torch.float32, memory_format=torch.contiguous_format).flatten(2).log_softmax(1)
    target = target.flatten(1)[:, None]  # [N,1,pixels]
    truth = (target == torch.arange(len(weights), device=target.device)[:, None]).float()  # [N,K,pixels]
    p = log_p.exp() * (target != IGNORE)
    true, predicted, hits = truth.sum((0, 2)), p.sum((0, 2)), (p * truth).sum((0, 2))  # [K]
    share = weights / weights.sum()
    terms = {
        "ce": -(share * (log_p * truth).sum((0, 2))).sum() / (share * true).sum().clamp(min=1e-8),
        "iou": (share * (1 - (hits + SMOOTH) / (true + predicted - hits + SMOOTH))).sum(),
        "dice": (share * (1 - (2 * hits + SMOOTH) / (true + predicted + SMOOTH))).sum(),
    }
    return {"loss": torch.stack([MIX[name] * term for name, term in terms.items()]).sum(), **terms}
