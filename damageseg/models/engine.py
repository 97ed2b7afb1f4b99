"""The torch engine behind a Segmenter. Its two graphs are also what `export` writes."""

import time
from copy import deepcopy
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from damageseg.formats.photos import Size, resize
from damageseg.models.embedder import Embedder
from damageseg.models.network import Network
from damageseg.models.runtime import Runtime, unit_pixels


class EmbeddingGraph(nn.Module):
    """[n, h, w, 3] uint8 -> embeddings, in the float16 that the cache stores."""

    def __init__(self, embedder: Embedder) -> None:
        super().__init__()
        self.embedder = deepcopy(embedder)

    def forward(self, photos: Tensor) -> Tensor:
        return self.embedder(unit_pixels(photos).to(_dtype(self))).half()


class WindowGraph(nn.Module):
    """[n, h, w, 3] uint8 -> probabilities [n, classes, h, w]."""

    def __init__(self, network: Network, embedder: Embedder | None = None) -> None:
        super().__init__()
        self.network = network.for_inference()
        self.tokens = deepcopy(embedder) if network.takes_tokens else None

    def forward(self, windows: Tensor, positions: Tensor, context: Tensor | None = None) -> Tensor:
        dtype = _dtype(self)
        pixels = unit_pixels(windows).to(dtype)
        if context is not None:
            context = context.to(dtype).expand(windows.shape[0], *context.shape)
        elif self.tokens:
            context = self.tokens(pixels)
        logits = self.network(pixels, context, positions.to(dtype))
        return logits.to(torch.float32, memory_format=torch.contiguous_format).softmax(1)


class Embed:
    """A photo's embedding. The embedder goes to the device only when one is first asked for."""

    def __init__(self, embedder: Embedder, runtime: Runtime) -> None:
        self.embedder, self.runtime = embedder, runtime

    @cached_property
    def graph(self) -> nn.Module:
        return self.runtime.place(EmbeddingGraph(self.embedder))

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        if not self.embedder.patch:
            pixels = resize(pixels, (self.embedder.side, self.embedder.side))
        return self.runtime.run(self.graph, pixels[None])[0]


class TorchEngine:
    def __init__(
        self, network: Network, embedder: Embedder | None, runtime: Runtime, window: int, batch: int
    ) -> None:
        self.runtime = runtime
        self.graph = runtime.place(WindowGraph(network, embedder))
        self.embed = Embed(embedder, runtime) if embedder and not embedder.patch else None
        self.batch = runtime.at_once(batch, window**2)

    def scene(self, pixels: np.ndarray) -> np.ndarray | None:
        return self.embed(pixels) if self.embed else None

    def __call__(self, windows: np.ndarray, positions: np.ndarray, context: np.ndarray | None) -> np.ndarray:
        return self.runtime.run(self.graph, windows, positions, context)


def embedding_seconds(embedder: Embedder | None, runtime: Runtime, size: Size) -> float:
    """What scoring saves on each photo by taking its embedding from the cache."""
    if embedder is None:
        return 0.0
    embed, blank = Embed(embedder, runtime), np.zeros((size[1], size[0], 3), np.uint8)
    embed(blank)  # the first call also sets up
    start = time.perf_counter()
    embed(blank)
    return time.perf_counter() - start


def _dtype(module: nn.Module) -> torch.dtype:
    return next(module.parameters()).dtype
