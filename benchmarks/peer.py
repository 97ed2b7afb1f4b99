"""What a user would write instead: a segmentation-models-pytorch U-Net on pretrained ResNet-18.

It gets what makes such a script good: bfloat16, channels-last, a one-cycle schedule, scale, flip and
colour augmentation, cross-entropy with Dice, and the best of several validations.
"""

import argparse
import json
import time
from pathlib import Path

import albumentations as A
import numpy as np
import segmentation_models_pytorch as smp
import torch
from PIL import Image
from torch.nn.functional import cross_entropy, interpolate, pad

from damageseg.classes import IGNORE
from damageseg.formats.labelled import load_labelled
from damageseg.formats.paint import paint
from damageseg.formats.photos import read_photo
from damageseg.inference.scores import confusion_matrix, summarise
from damageseg.models.runtime import Runtime

CROP, BATCH, VALIDATIONS = 224, 8, 3
MEAN, STD = (
    torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1),
    torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1),
)
RUNTIME = Runtime.best()


def logits_of(network: torch.nn.Module, pixels: np.ndarray) -> torch.Tensor:
    x = (torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255 - MEAN) / STD
    height, width = x.shape[2:]
    x = pad(x, (0, -width % 32, 0, -height % 32)).to(RUNTIME.device, memory_format=torch.channels_last)
    with torch.autocast(RUNTIME.device.type, torch.bfloat16, enabled=RUNTIME.dtype == torch.bfloat16):
        return network(x)[..., :height, :width].float().contiguous()


@torch.inference_mode()
def predict(network: torch.nn.Module, path: Path, max_side: int) -> np.ndarray:
    photo = read_photo(path, max_side)
    logits = interpolate(logits_of(network.eval(), photo.pixels[None]), photo.size[::-1], mode="bilinear")
    return logits[0].max(0).indices.byte().cpu().numpy()


def train(root: Path, steps: int, out: Path) -> None:
    torch.manual_seed(0)
    labelled, rng = load_labelled([root], classes=str(root / "classes.yaml")), np.random.default_rng(0)
    scheme, val = labelled.scheme, labelled.splits["val"]
    photos = [(read_photo(each.photo).pixels, paint(each, scheme)) for each in labelled.splits["train"]]
    augment = A.Compose(
        [
            A.RandomScale(0.25),
            A.RandomCrop(CROP, CROP, pad_if_needed=True, fill_mask=IGNORE),
            A.HorizontalFlip(),
            A.ColorJitter(0.2, 0.2, 0.2, 0.03),
        ],
        seed=0,
    )
    network = smp.Unet("tu-resnet18", classes=len(scheme)).to(
        RUNTIME.device, memory_format=torch.channels_last
    )
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, steps, pct_start=0.1)
    weights = torch.tensor([entry.weight for entry in scheme.classes], device=RUNTIME.device)
    dice, best = smp.losses.DiceLoss("multiclass", ignore_index=IGNORE), 0.0
    out.mkdir(parents=True)
    for step in range(1, steps + 1):
        batch = [
            augment(image=photos[n][0], mask=photos[n][1]) for n in rng.integers(len(photos), size=BATCH)
        ]
        logits = logits_of(network.train(), np.stack([each["image"] for each in batch]))
        target = torch.from_numpy(np.stack([each["mask"] for each in batch])).long().to(RUNTIME.device)
        optimizer.zero_grad()
        (cross_entropy(logits, target, weights, ignore_index=IGNORE) + dice(logits, target)).backward()
        optimizer.step()
        schedule.step()
        if step in {steps - n * steps // 10 for n in range(VALIDATIONS)}:
            confusions = {
                s.digest: confusion_matrix(paint(s, scheme), predict(network, s.photo, 0), len(scheme))
                for s in val
            }
            if (metrics := summarise(confusions, scheme))["miou"] > best:
                best = metrics["miou"]
                (out / "metrics.json").write_text(json.dumps(metrics))
                torch.save(network.state_dict(), out / "weights.pt")


def seconds_per_photo(run: Path, photos: list[Path], max_side: int) -> float:
    """From file to mask file. It makes no overlays, shapes or report."""
    weights = torch.load(run / "weights.pt")
    network = smp.Unet("tu-resnet18", encoder_weights=None, classes=len(weights["segmentation_head.0.bias"]))
    network.load_state_dict(weights)
    network.to(RUNTIME.device, memory_format=torch.channels_last)
    predict(network, photos[0], max_side)
    start = time.perf_counter()
    for path in photos:
        Image.fromarray(predict(network, path, max_side)).save(run / "mask.png", compress_level=1)
    return (time.perf_counter() - start) / len(photos)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--out", type=Path, required=True)
    train(**vars(parser.parse_args()))
