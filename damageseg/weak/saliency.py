"""Transformer Input Sampling: a patch is salient if the class scores high on the subsets that hold it."""

import warnings
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from scipy.cluster.vq import kmeans2
from torch import Tensor, nn

from damageseg.models.classifier import ClassificationModel
from damageseg.models.runtime import Runtime
from damageseg.models.tuned import FrozenBlocks, TunedBlocks

CPU_TOKENS, DEVICE_TOKENS = 1024, 32768  # in one batch of subsets


@dataclass(frozen=True)
class Sampling:
    masks: int
    share: float  # of the patches, in each mask
    whole_passes: bool  # subsets pass through every block, and not the tuned ones alone
    odds: bool  # score by log-odds, which still differ where probabilities are all near 1


SAMPLINGS = {
    "paper": Sampling(masks=1024, share=0.5, whole_passes=True, odds=False),
    # Half of a photo nearly always holds some of its damage. A few patches tell more, and cost less.
    "fast": Sampling(masks=256, share=0.02, whole_passes=False, odds=True),
}


class Saliency:
    def __init__(self, model: ClassificationModel, sampling: Sampling, runtime: Runtime) -> None:
        frozen, tuned = model.features, model.network.encoder
        assert isinstance(frozen, FrozenBlocks) and isinstance(tuned, TunedBlocks)
        self.frozen, self.tuned = deepcopy((frozen, tuned))
        runtime.place(nn.ModuleList([self.frozen, self.tuned]))
        self.head, self.sampling, self.device = (
            model.network.head.to(runtime.device),
            sampling,
            runtime.device,
        )

    @torch.inference_mode()
    def __call__(self, square: np.ndarray, class_id: int, rng: np.random.Generator) -> np.ndarray:
        """From the [S,S,3] pixels that the classifier sees, to a value for each patch: [rows, columns]."""
        layers = list(self.frozen.layers(torch.tensor(square, device=self.device)[None, None]))
        start = layers[0 if self.sampling.whole_passes else -1][0]
        for block in self.tuned.blocks:
            layers.append(block(layers[-1]))
        activations = torch.cat(layers[1:], 2)[0, 1:].T.float().cpu().numpy()
        kept = choose_masks(activations, self.sampling, rng)
        with_class_token = torch.tensor(np.pad(kept + 1, ((0, 0), (1, 0))), device=self.device)
        batch = max((CPU_TOKENS if self.device.type == "cpu" else DEVICE_TOKENS) // kept.shape[1], 1)
        scores = torch.cat([self._score(start[some], class_id) for some in with_class_token.split(batch)])
        patches = activations.shape[1]
        return mean_scores(kept, scores.cpu().numpy(), patches).reshape(round(patches**0.5), -1)

    def _score(self, tokens: Tensor, class_id: int) -> Tensor:
        for block in self.frozen.blocks if self.sampling.whole_passes else ():
            tokens = block(tokens)
        logits = self.head(self.tuned(tokens))
        if not self.sampling.odds:
            return logits.softmax(1)[:, class_id]
        others = torch.arange(logits.shape[1], device=self.device) != class_id
        return logits[:, class_id] - logits[:, others].logsumexp(1)


def choose_masks(activations: np.ndarray, sampling: Sampling, rng: np.random.Generator) -> np.ndarray:
    """From [channels, patches] to [masks, kept]: the patches where each cluster of channels is highest."""
    with warnings.catch_warnings(action="ignore"):  # an empty cluster keeps its centre, which is a mask too
        centres, _ = kmeans2(activations, min(sampling.masks, len(activations)), minit="points", rng=rng)
    return np.argsort(-centres, axis=1, kind="stable")[:, : max(round(sampling.share * centres.shape[1]), 1)]


def mean_scores(kept: np.ndarray, scores: np.ndarray, patches: int) -> np.ndarray:
    """Each patch's mean over the masks that keep it. One that none keeps gets the lowest."""
    counts = np.bincount(kept.ravel(), minlength=patches)
    means = np.bincount(kept.ravel(), scores.repeat(kept.shape[1]), patches) / np.maximum(counts, 1)
    return np.where(counts, means, means[counts > 0].min())
