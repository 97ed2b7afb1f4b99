import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from damageseg.classes import IGNORE
from damageseg.tasks.loss import segmentation_loss

WEIGHTS = torch.tensor([0.3, 1.3, 2.0])


def test_the_terms_agree_with_a_plain_computation():
    torch.manual_seed(0)
    logits, target = torch.randn(2, 3, 5, 7), torch.tensor([0, 1, 2, IGNORE])[torch.randint(4, (2, 5, 7))]
    known = (target != IGNORE).numpy()
    iou, dice = [], []
    for index in range(3):
        p, t = logits.softmax(1)[:, index].numpy()[known], (target == index).numpy()[known]
        iou.append(1 - (p[t].sum() + 1) / (t.sum() + p[~t].sum() + 1))
        dice.append(1 - (2 * p[t].sum() + 1) / (p.sum() + t.sum() + 1))
    expected = {
        "ce": cross_entropy(logits, target, WEIGHTS, ignore_index=IGNORE).item(),
        "iou": np.average(iou, weights=WEIGHTS.numpy()),
        "dice": np.average(dice, weights=WEIGHTS.numpy()),
    }
    expected["loss"] = 0.3 * expected["ce"] + 0.35 * expected["iou"] + 0.35 * expected["dice"]
    terms = segmentation_loss(logits, target.to(torch.uint8), WEIGHTS)
    assert {name: term.item() for name, term in terms.items()} == pytest.approx(expected, rel=1e-5)


def test_a_batch_that_is_all_ignored_costs_nothing():
    logits = torch.randn(1, 3, 4, 4, requires_grad=True)
    loss = segmentation_loss(logits, torch.full((1, 4, 4), IGNORE, dtype=torch.uint8), WEIGHTS)["loss"]
    loss.backward()
    assert loss == 0 and not logits.grad.any()
