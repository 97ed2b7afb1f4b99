"""One vector for each item, from its images and its outline."""

import time
from collections.abc import Callable
from copy import deepcopy
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d

from damageseg.models.attention import use_quick_attention
from damageseg.models.embedder import Embedder
from damageseg.models.runtime import Runtime, unit_pixels
from damageseg.models.tuned import FrozenBlocks

PLAIN_VITS = ("dinov2", "deit", "vit")


class Features(nn.Module):
    """Images [N,T,S,S,3] and outlines [N,S,S], both uint8, to [N,width].

    A second image gives its difference from the first. Tokens are averaged inside the outline and around it,
    twice: for the whole crop at half its size, and for its middle at full size.
    """

    version = 2  # of what it computes

    def __init__(self, embedder: Embedder) -> None:
        super().__init__()
        self.embedder = embedder

    def width(self, images: int) -> int:
        return images * self.embedder.width * (4 if self.embedder.patch else 1)

    def forward(self, images: Tensor, outlines: Tensor) -> Tensor:
        pixels, items = unit_pixels(images.flatten(0, 1)), images.shape[:2]
        if patch := self.embedder.patch:
            tokens = self._embed(_far_and_near(pixels).flatten(0, 1)).unflatten(0, (*items, 2))
            inside = avg_pool2d(_far_and_near(outlines / 255), patch)  # [N,2,rows,columns]
            regions = torch.stack([inside, 1 - inside], 2) + 1e-6
            found = torch.einsum("nzrhw,ntzhwc->ntzrc", regions / regions.sum((3, 4), keepdim=True), tokens)
        else:
            found = self._embed(pixels).unflatten(0, items)
        return torch.cat([found[:, :1], found[:, :1] - found[:, 1:]], 1).flatten(1)

    def _embed(self, pixels: Tensor) -> Tensor:
        return self.embedder(pixels.to(next(self.parameters()).dtype)).float()


def frozen_features(embedder: Embedder, tuned_blocks: int) -> Features | FrozenBlocks:
    """What is cached of an embedder: its features, or the tokens from which its tuned blocks go on."""
    return FrozenBlocks(embedder, tuned_blocks) if tuned_blocks else Features(embedder)


def _far_and_near(planes: Tensor) -> Tensor:
    """[N,...,S,S] to [N,2,...,S/2,S/2]."""
    side = planes.shape[-1] // 2
    middle = slice(side // 2, side // 2 + side)
    return torch.stack([avg_pool2d(planes, 2), planes[..., middle, middle]], 1)


def unchanged(features: Tensor) -> Tensor:
    """From the features of two images, those that the second would give if it were seen twice."""
    first, difference = features.chunk(2, 1)
    return torch.cat([first - difference, torch.zeros_like(difference)], 1)


class Extractor:
    """`Features` of numpy arrays, in the float16 that the cache stores."""

    def __init__(self, features: Features | FrozenBlocks, runtime: Runtime, batch: int) -> None:
        self.features, self.runtime, self.batch = features, runtime, batch

    @cached_property
    def graph(self) -> nn.Module:
        features = deepcopy(self.features)
        if features.embedder.description["backbone"]["config"].get("model_type") in PLAIN_VITS:
            use_quick_attention(getattr(features.embedder, "encoder", features.embedder).model)
        return self.runtime.place(features)

    @property
    def fingerprint(self) -> tuple[object, ...]:
        """Of a frozen embedder's answers."""
        return self.features.version, self.features.embedder.fingerprint, self.runtime.precision

    def seconds(self, shape: tuple[int, int], classify: Callable[[np.ndarray], object]) -> float:
        """What one item takes to extract and classify."""
        images, side = shape
        batch = self.runtime.at_once(self.batch, images * side**2)
        blank = np.zeros((batch, images, side, side, 3), np.uint8)
        self(blank, blank[:, 0, ..., 0])  # the first call also sets up
        start = time.perf_counter()
        classify(self(blank, blank[:, 0, ..., 0]))
        return (time.perf_counter() - start) / len(blank)

    def __call__(self, images: np.ndarray, outlines: np.ndarray) -> np.ndarray:
        batch = self.runtime.at_once(self.batch, images[0, ..., 0].size)
        parts = (slice(start, start + batch) for start in range(0, len(images), batch))
        found = [self.runtime.run(self.graph, images[part], outlines[part]) for part in parts]
        return np.concatenate(found).astype(np.float16)
