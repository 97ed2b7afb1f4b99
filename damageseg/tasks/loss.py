"""The losses: for street photos cross-entropy, soft IoU and soft Dice by class, and one for footprints."""

import torch
from torch import Tensor

from damageseg.classes import IGNORE
from damageseg.data.overhead import GAP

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


def building_loss(logits: Tensor, target: Tensor, dice: float, gap_weight: float) -> dict[str, Tensor]:
    """Dice on the building class, pooled over the batch, mixed with cross-entropy. Shapes as above."""
    # The softmax of two logits is the sigmoid of their difference.
    odds, truth = logits[:, 1].float() - logits[:, 0].float(), (target == 1).float()
    weights = (target != IGNORE) + (gap_weight - 1) * (target == GAP).float()
    p = odds.sigmoid() * weights
    entropy = torch.nn.functional.binary_cross_entropy_with_logits(odds, truth, weights, reduction="sum")
    terms = {
        "ce": entropy / weights.sum().clamp(min=1),
        "dice": 1 - (2 * (p * truth).sum() + SMOOTH) / (p.sum() + truth.sum() + SMOOTH),
    }
    return {"loss": dice * terms["dice"] + (1 - dice) * terms["ce"], **terms}
