"""Segment Anything, frozen. Its encoder runs on a grid of any size, which spares it most of its work."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, pad

from damageseg.formats.photos import Size, resize
from damageseg.models.backbones import IMAGENET_MEAN, IMAGENET_STD, Backbone, Normalise, Origin
from damageseg.models.embedder import fingerprint
from damageseg.models.published import read_json
from damageseg.models.runtime import Runtime, unit_pixels

PROMPTS_AT_ONCE = 16


def _published(name: str) -> Backbone:
    folder = Path(name).expanduser()
    origin = Origin(name, "--sam", folder if folder.is_dir() else name)
    with origin.loading():
        config = read_json(origin.source, "config.json")
        if config.get("model_type") != "sam":
            raise ValueError("it is no SAM model, as facebook/sam-vit-base is")
    return Backbone("transformers", name, config, IMAGENET_MEAN, IMAGENET_STD, 0, origin)


class GridEncoder(nn.Module):
    """Pixels [1,H,W,3] uint8 to tokens [1,C,rows,columns]. The long side spans the position embedding."""

    def __init__(self, encoder: Any, backbone: Backbone) -> None:
        super().__init__()
        self.encoder, self.normalise = encoder, Normalise(backbone)

    def forward(self, pixels: Tensor) -> Tensor:
        encoder, (height, width) = self.encoder, pixels.shape[1:3]
        step = encoder.config.patch_size
        if max(height, width) == encoder.image_size:  # as published: padded to a square
            step = encoder.image_size
        padded = pad(self.normalise(unit_pixels(pixels)), (0, -width % step, 0, -height % step))
        tokens = encoder.patch_embed.projection(padded)
        rows, columns = tokens.shape[2:]
        places = interpolate(
            encoder.pos_embed.permute(0, 3, 1, 2).float(), max(rows, columns), mode="bicubic"
        )
        tokens = (tokens + places[..., :rows, :columns].to(tokens.dtype)).permute(0, 2, 3, 1)
        for layer in encoder.layers:
            tokens = layer(tokens)
        return encoder.neck(tokens).float()


@dataclass(frozen=True)
class Answers:
    logits: np.ndarray  # [prompts, h, w], from the photo's top left corner; above 0 is inside
    size: Size  # of the photo, whose long side they span
    confidences: np.ndarray  # SAM's estimate of each mask's IoU

    @property
    def scale(self) -> float:
        """Cells of `logits` to a pixel of the photo."""
        return max(self.logits.shape[1:]) / max(self.size)

    @property
    def covered(self) -> Size:
        """The cells that show the photo."""
        sides = zip(self.size, self.logits.shape[:0:-1], strict=True)
        width, height = (min(math.ceil(side * self.scale), cells) for side, cells in sides)
        return width, height


class Sam:
    def __init__(self, name: str, runtime: Runtime) -> None:
        from transformers import MODEL_MAPPING

        backbone = _published(name)
        self.model = backbone.transformers_model(MODEL_MAPPING).eval()
        self.fingerprint = fingerprint(self.model, {})
        config = self.model.config.vision_config
        self.full_side, self.patch = config.image_size, config.patch_size
        self.window = config.window_size * config.patch_size  # of attention, in pixels
        self.least_cells = self.full_side // self.patch // 2
        self.runtime = runtime
        self.model.to(runtime.device)  # the decoder is small, and keeps float32 for its coordinates
        self.encoder = runtime.place(GridEncoder(self.model.vision_encoder, backbone))

    def side_for(self, size: Size, max_side: int) -> int:
        """The long side at which to encode: the photo's, up to whole windows, which cost the same."""
        whole = math.ceil(max(size) / self.window) * self.window
        return min(whole, max(max_side // self.patch, 1) * self.patch, self.full_side)

    def encode(self, pixels: np.ndarray, side: int) -> np.ndarray:
        height, width = pixels.shape[:2]
        width, height = (max(round(each * side / max(width, height)), 1) for each in (width, height))
        return self.runtime.run(self.encoder, resize(pixels, (width, height))[None]).astype(np.float16)

    @torch.inference_mode()
    def answer(self, encoded: np.ndarray, size: Size, prompts: np.ndarray) -> Answers:
        """The most confident of three masks for each point [n,2] or box [n,4], in a photo of `size`."""
        model, device = self.model, self.runtime.device
        tokens = torch.tensor(encoded, device=device).float()
        # The decoder does markedly worse on a coarse grid than on the same tokens interpolated.
        cells = max(self.least_cells, *tokens.shape[2:])
        zoom = cells / max(tokens.shape[2:])
        rows, columns = (math.ceil(side * zoom - 1e-6) for side in tokens.shape[2:])
        tokens = interpolate(pad(tokens, (0, 1, 0, 1), "replicate"), scale_factor=zoom, mode="bilinear")
        tokens = tokens[..., :rows, :columns]
        xs, ys = ((torch.arange(side, device=device) + 0.5) / cells for side in (columns, rows))
        places = model.shared_image_embedding(torch.stack(torch.meshgrid(xs, ys, indexing="xy"), -1))
        places = places.permute(2, 0, 1)[None]
        scaled = torch.tensor(prompts * self.full_side / max(size), dtype=torch.float32, device=device)
        logits, confidences = [], []
        for part in scaled.split(PROMPTS_AT_ONCE):
            points = part[None, :, None] if part.shape[1] == 2 else None
            labels = None if points is None else torch.ones(points.shape[:3], device=device)
            sparse, dense = model.prompt_encoder(points, labels, part[None] if points is None else None, None)
            masks, scores = model.mask_decoder(tokens, places, sparse, dense[..., :rows, :columns], True)
            best, chosen = scores[0].max(1)
            logits.append(masks[0, range(len(part)), chosen].cpu())
            confidences.append(best.cpu())
        return Answers(torch.cat(logits).numpy(), size, torch.cat(confidences).numpy())
